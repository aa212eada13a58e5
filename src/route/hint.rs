//! Why a push has no target at all, with the likeliest slip.

use super::Router;
use crate::{
    config::{Scope, Selector},
    model::Kind,
    report::Why,
};

const LIST: &str = "`fluxhook check` and the status page list the names";

impl Router<'_> {
    pub(super) fn no_targets(&self, selectors: Option<&[&Selector]>) -> Why {
        let name = self.push.repository.as_str();
        if let Some(selectors) = selectors {
            let message = match selectors {
                [] => format!("the config lists {name:?} with no entries, which switches it off"),
                _ => format!(
                    "the config's entries for {name:?} pick nothing that this key may reach"
                ),
            };
            return Why::new("NoTargets", message);
        }
        let sources = self
            .view
            .list(Kind::GitRepository, None)
            .filter(|_| self.config.discovery);
        let paths =
            sources.filter_map(|object| Some((&*object.source()?.location.path, Some(object))));
        let names = paths.chain(
            self.config
                .repositories
                .keys()
                .map(|listed| (listed.as_str(), None)),
        );
        let near = names
            .filter(|(other, _)| *other != name && is_tail(name, other))
            .find(|(other, object)| {
                self.scope.has_repository(other, self.push.any_case)
                    && object.is_none_or(|o| self.scope.covers(o, self.view))
            });
        let barred = self
            .push
            .aliases
            .iter()
            .find(|alias| !self.names.contains(&alias.as_str()));
        let message = match near {
            Some((near, _)) => {
                let rule = if near.len() == name.len() {
                    "letter case counts"
                } else {
                    "the whole path counts"
                };
                format!("no repository {name:?}, but there is {near:?}: {rule}")
            }
            None if let Some(path) = barred => {
                format!(
                    "no repository {name:?}, and this key's `repositories` do not allow its URL's path {path:?}"
                )
            }
            None if !self.config.discovery => {
                format!("{name:?} is not in the config, and discovery is off")
            }
            None if *self.scope == Scope::default() => {
                format!("no GitRepository's URL has the path {name:?}: {LIST}")
            }
            None => format!(
                "no GitRepository that this key may reach has the path {name:?} in its URL: {LIST}"
            ),
        };
        Why::new("UnknownRepository", message)
    }
}

/// Whether `name` is the last segments of `path`, in any letter case.
fn is_tail(name: &str, path: &str) -> bool {
    let parts = path
        .len()
        .checked_sub(name.len())
        .and_then(|start| path.split_at_checked(start));
    parts.is_some_and(|(head, tail)| {
        (head.is_empty() || head.ends_with('/')) && tail.eq_ignore_ascii_case(name)
    })
}
