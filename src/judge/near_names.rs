//! What an entry of `only` that names nothing may have been meant to name.

use super::verdict::Case;
use crate::{
    api::Only,
    model::{Key, Role},
};
use wildmatch::WildMatch;

/// How many entries get a hint, and how many names each.
const MOST: usize = 3;
/// Longer names take too long to compare, and nobody types them.
const LONGEST: usize = 64;

/// A name that is near an entry of `only`.
pub struct NearName {
    /// The entry's place.
    pub entry: usize,
    /// As that entry should have been written.
    pub spelling: String,
}

/// How far a part of an entry is from an object's, nearest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Distance {
    Match,
    Slip,
    /// It is a piece of the whole.
    Piece,
    Far,
}

impl Case<'_> {
    /// Nearest first, and only those that the asker may see.
    pub(super) fn near_names(&self) -> Vec<NearName> {
        let entries = self.selection.only.iter().enumerate();
        let unmatched = entries.filter(|(entry, _)| !self.selected.matched[*entry]);
        let mut names = Vec::new();
        for (entry, only) in unmatched.take(MOST) {
            let mut near = Vec::new();
            for (id, node) in self.graph().nodes.iter().enumerate() {
                if self.selected.is_below[id] && node.key.kind.role != Role::Values {
                    let distance = distance_of(only, &node.key);
                    near.extend(distance.map(|distance| (distance, spell(only, &node.key))));
                }
            }
            near.sort();
            near.dedup();
            let nearest = near.into_iter().take(MOST);
            names.extend(nearest.map(|(_, spelling)| NearName { entry, spelling }));
        }
        names
    }
}

/// That of the name, and of the namespace. `None` if the object is no candidate.
fn distance_of(only: &Only, key: &Key) -> Option<(Distance, Distance)> {
    let (_, namespace, name) = only.parts();
    let distances = (
        distance(name, key.name()),
        distance(namespace, key.namespace()),
    );
    match distances {
        (Distance::Far, _) => None,
        (_, Distance::Far) if name != key.name() => None,
        _ => Some(distances),
    }
}

fn distance(pattern: &str, text: &str) -> Distance {
    let letters = pattern.trim_matches('*');
    let slips = if letters.len() < 10 { 1 } else { 2 };
    let is_comparable = letters.len() <= LONGEST && letters.len().abs_diff(text.len()) <= slips;
    if WildMatch::new(pattern).matches(text) {
        Distance::Match
    } else if is_comparable && strsim::osa_distance(letters, text) <= slips {
        Distance::Slip
    } else if letters.len() >= 3 && text.contains(letters) {
        Distance::Piece
    } else {
        Distance::Far
    }
}

fn spell(only: &Only, key: &Key) -> String {
    match only.parts() {
        ("*", ..) => format!("{}/{}", key.namespace(), key.name()),
        _ => format!("{}/{}/{}", key.kind.name, key.namespace(), key.name()),
    }
}
