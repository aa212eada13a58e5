//! Why a push has no target at all, with the likeliest slip.

use super::Router;
use crate::{
    api::Why,
    config::{Scope, Selector},
    git::Medium,
};

const LIST: &str = "`fluxhook check` and the status page list the names";

impl Router<'_> {
    pub(super) fn no_targets(&self, selectors: Option<&[&Selector]>) -> Why {
        let name = self.push.repository.as_str();
        let message = match selectors {
            None => return Why::new("UnknownRepository", self.unknown(name)),
            Some([]) => format!("the config lists {name:?} with no entries, which switches it off"),
            Some(_) => {
                format!("the config's entries for {name:?} pick nothing that this key may reach")
            }
        };
        Why::new("NoTargets", message)
    }

    fn unknown(&self, name: &str) -> String {
        if let Some(near) = self.names_in_scope(|other| is_tail(name, other)).first() {
            let is_whole = near.len() == name.len();
            let rule = if is_whole {
                "letter case counts"
            } else {
                "the whole path counts"
            };
            return format!("no repository {name:?}, but there is {near:?}: {rule}");
        }
        let mut aliases = self.push.aliases.iter();
        if let Some(path) =
            aliases.find(|alias| !self.scope.has_repository(alias, self.push.any_case))
        {
            let rule = "this key's `repositories` do not allow its URL's path";
            return format!("no repository {name:?}, and {rule} {path:?}");
        }
        let similar = self.names_in_scope(|other| is_slip(name, other));
        if let Some(near) = similar
            .iter()
            .min_by_key(|other| strsim::osa_distance(name, other))
        {
            return format!("no repository {name:?}: did you mean {near:?}?");
        }
        let source = match self.push.medium {
            Medium::Git => "git source",
            Medium::Registry => "OCI source",
        };
        if !self.config.discovery {
            format!("{name:?} is not in the config, and discovery is off")
        } else if *self.scope == Scope::default() {
            format!("no {source}'s URL has the path {name:?}: {LIST}")
        } else {
            format!("no {source} that this key may reach has the path {name:?} in its URL: {LIST}")
        }
    }

    /// The other names that are `near`, and that this key could push.
    fn names_in_scope(&self, near: impl Fn(&str) -> bool) -> Vec<&str> {
        let any_case = self.push.any_case;
        let is_wanted = |name: &str| name != self.push.repository && near(name);
        let mut names = Vec::new();
        if self.config.discovery {
            for source in self.view.origins().filter(|source| self.has_medium(source)) {
                if let Some(origin) = &source.origin
                    && is_wanted(origin.location.name())
                    && self.scope.has_location(&origin.location, any_case)
                    && self.scope.covers(source, self.view)
                {
                    names.push(origin.location.name());
                }
            }
        }
        if self.push.medium == Medium::Git {
            let listed = self.config.repositories.keys().map(String::as_str);
            names.extend(
                listed.filter(|name| is_wanted(name) && self.scope.has_listed(name, any_case)),
            );
        }
        names
    }
}

/// Whether `name` is the last segments of `path`, in any letter case.
fn is_tail(name: &str, path: &str) -> bool {
    let start = path.len().checked_sub(name.len());
    let Some((head, tail)) = start.and_then(|start| path.split_at_checked(start)) else {
        return false;
    };
    (head.is_empty() || head.ends_with('/')) && tail.eq_ignore_ascii_case(name)
}

/// Whether one name is the other with a slip of the keyboard, or with two in a long name.
fn is_slip(name: &str, other: &str) -> bool {
    let slips = match name.len() {
        0..=3 => return false,
        4..=9 => 1,
        10..=100 => 2,
        _ => return false,
    };
    name.len().abs_diff(other.len()) <= slips && strsim::osa_distance(name, other) <= slips
}
