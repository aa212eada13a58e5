//! Reading bodies in bounded memory, with errors that name the field and never quote the body.

mod fields;
mod form;
mod json;
mod long;

pub use fields::{Files, First, Text, WithId};
pub use form::{form, unwrap_form};
pub use json::{is_json, json};
pub use long::shorten_strings;

use super::Notice;
use crate::{
    api::Why,
    git::{self, Commit, Location, Ref},
    support::limits,
    webhook::{Push, Update},
};

/// The refs of a notice that carries several.
pub type Refs<T> = First<T, { limits::REFS }>;

impl<T> Refs<T> {
    /// More refs than we hold are read as "something changed".
    pub fn updates(
        &self,
        read: impl Fn(&T) -> Result<Update, String>,
    ) -> Result<Vec<Update>, String> {
        if self.more {
            Ok(vec![Update::default()])
        } else {
            self.items.iter().map(read).collect()
        }
    }
}

/// The `ref`, `before` and `after` that most hosts send. For a tag, `after` may be the tag's own
/// id: `peeled` is the commit behind it, where the host says.
pub fn update(
    reference: &Text,
    before: &Text,
    after: &Text,
    peeled: Option<&Text>,
) -> Result<Update, String> {
    let mut update = Update {
        reference: Some(Ref::parse(reference.required("ref")?)),
        commit: after.commit("after")?,
        before: before.commit("before")?,
        ..Update::default()
    };
    let is_tag = matches!(update.reference, Some(Ref::Tag(_)));
    if is_tag && update.commit.is_some() && !update.is_deletion() {
        match peeled.and_then(|text| Commit::parse(text)) {
            Some(commit) => update.commit = Some(commit),
            None => update.unpeeled = true,
        }
    }
    Ok(update)
}

/// A push to the repository `name`, which `field` holds and these URLs clone.
pub fn push<'t>(
    field: &str,
    name: &str,
    urls: impl IntoIterator<Item = &'t Text>,
    updates: Vec<Update>,
) -> Result<Push, String> {
    let repository = git::repository_name(name);
    if repository.is_empty() {
        return Err(format!("`{field}` is missing"));
    }
    let mut push = Push {
        repository: repository.to_owned(),
        updates,
        ..Push::default()
    };
    for location in urls.into_iter().filter_map(|url| Location::parse(url)) {
        if push.names().all(|name| name != location.name()) {
            push.aliases.push(location.name().to_owned());
        }
    }
    Ok(push)
}

/// A push from a forge, which speaks after the ref has moved and ignores letter case in names.
pub fn from_forge(push: Push) -> Notice {
    if push.updates.is_empty() {
        return Notice::Other(Why::new(
            "NoRefs",
            "the push moved no branch or tag, so nothing was asked",
        ));
    }
    Notice::Push(Push {
        any_case: true,
        landed: true,
        ..push
    })
}
