//! Whether a push moves what a source follows.

use super::Expect;
use crate::{
    git::Ref,
    model::{Follows, Object, Origin},
    webhook::Update,
};

enum Moves {
    Certainly,
    Perhaps,
    No,
}

/// What the source should come to show; `None` if the push is to other refs.
///
/// `is_only_ref`: all of the repository's sources follow one ref, so a commit with no ref is on it.
pub fn expect(
    updates: &[Update],
    source: &Object,
    origin: &Origin,
    is_only_ref: bool,
) -> Option<Expect> {
    let mut best = None;
    for (index, update) in updates.iter().enumerate() {
        let moves = match &update.reference {
            Some(pushed) => moves(pushed, &origin.follows),
            None if is_only_ref || update.commit.is_none() => Moves::Certainly,
            None => Moves::Perhaps,
        };
        match moves {
            Moves::No => {}
            _ if withdraws(update, source, origin) => return Some(Expect::Withdrawal(index)),
            _ if update.is_deletion() => best = best.or(Some(Expect::Deletion)),
            Moves::Certainly => return Some(Expect::Update(index)),
            Moves::Perhaps => best = Some(Expect::Perhaps),
        }
    }
    best
}

/// Deleting the tag that a semver source has chosen rolls it back to the next.
fn withdraws(update: &Update, source: &Object, origin: &Origin) -> bool {
    let (Some(tag), Some(revision)) = (&update.reference, &source.output) else {
        return false;
    };
    update.is_deletion() && origin.follows == Follows::Semver && revision.names(tag)
}

fn moves(pushed: &Ref, follows: &Follows) -> Moves {
    let has_digit = |name: &str| name.contains(|c: char| c.is_ascii_digit());
    match (pushed, follows) {
        (_, Follows::Ref(followed)) if followed == pushed => Moves::Certainly,
        (Ref::Short(name), Follows::Ref(other)) | (other, Follows::Ref(Ref::Short(name)))
            if **name == *other.name() =>
        {
            Moves::Certainly
        }
        // `HEAD` and `refs/pull/1/head` move with a branch that we cannot name.
        (Ref::Branch(_) | Ref::Short(_), Follows::Ref(Ref::Other(_))) => Moves::Perhaps,
        (Ref::Branch(_) | Ref::Short(_), Follows::Ref(Ref::Short(name))) if &**name == "HEAD" => {
            Moves::Perhaps
        }
        (Ref::Tag(_), Follows::Semver) => Moves::Perhaps,
        (Ref::Short(name), Follows::Semver) if has_digit(name) => Moves::Perhaps,
        _ => Moves::No,
    }
}
