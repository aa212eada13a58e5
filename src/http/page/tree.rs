//! A report's targets, each under the one by way of which the revision has reached it.

use crate::{api::State, report::Target};
use std::collections::BTreeSet;

pub struct Branch<'a> {
    pub target: &'a Target,
    pub depth: usize,
}

/// Every target once, in the order of reading. One whose parent is not there hangs at the top.
pub fn branches(targets: &[Target]) -> Vec<Branch<'_>> {
    let mut sorted: Vec<&Target> = targets.iter().collect();
    sorted.sort_by_key(|target| place(target));
    let is_child = |child: &Target, parent: &Target| child.parent.as_ref() == Some(&parent.key);
    let is_root = |target: &&&Target| !targets.iter().any(|parent| is_child(target, parent));

    let mut branches = Vec::new();
    let mut seen = BTreeSet::new();
    // What no root leads to is in a cycle, or under one, and gets its turn after the roots.
    for &top in sorted.iter().filter(is_root).chain(&sorted) {
        let mut todo = vec![Branch {
            target: top,
            depth: 0,
        }];
        while let Some(branch) = todo.pop() {
            if !seen.insert(&branch.target.key) {
                continue;
            }
            let depth = branch.depth + 1;
            let children = sorted.iter().filter(|it| is_child(it, branch.target));
            todo.extend(children.rev().map(|&target| Branch { target, depth }));
            branches.push(branch);
        }
    }
    branches
}

/// Whether the revision is known to have left it as it was, and that is well.
pub fn is_untouched(target: &Target) -> bool {
    let is_unresolved = target.state == State::Failed || target.state.is_outstanding();
    target.changed == Some(false) && !is_unresolved
}

/// Siblings stand in the order in which they began, but the untouched ones last.
fn place(target: &Target) -> impl Ord + use<> {
    let began = target.span.began.or(target.span.ended);
    (is_untouched(target), began.is_none(), began)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{api::State, kinds::KUSTOMIZATION, testing::key};

    fn target(name: &str, parent: &str) -> Target {
        Target {
            parent: Some(key(KUSTOMIZATION, parent)),
            ..Target::new(&key(KUSTOMIZATION, name), State::Applied)
        }
    }

    fn outline(targets: &[Target]) -> Vec<String> {
        let line = |branch: &Branch| "-".repeat(branch.depth) + branch.target.key.name();
        branches(targets).iter().map(line).collect()
    }

    #[test]
    fn children_follow_their_parent_and_one_without_hangs_at_the_top() {
        let targets = [
            target("release", "apps"),
            target("apps", "root"),
            target("infra", "root"),
            target("root", "absent"),
            target("orphan", "cut"),
        ];
        assert_eq!(
            outline(&targets),
            ["root", "-apps", "--release", "-infra", "orphan"]
        );
    }

    #[test]
    fn each_target_in_a_cycle_is_shown_once() {
        let targets = [target("a", "b"), target("b", "a"), target("own", "own")];
        assert_eq!(outline(&targets), ["a", "-b", "own"]);
    }

    #[test]
    fn untouched_targets_come_after_their_siblings() {
        let untouched = Target {
            changed: Some(false),
            ..target("a", "root")
        };
        assert_eq!(outline(&[untouched, target("b", "root")]), ["b", "a"]);
    }
}
