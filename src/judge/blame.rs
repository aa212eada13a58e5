//! Whose failure a failed health check is.

use super::{
    Survey,
    graph::{Id, Node},
    state::{State, has_tried},
};
use crate::model::{Entry, Object, Revisions, Suspects};

/// If a health check has failed only for children whose failures are on record, it is their
/// failure. Returns what they hold, and what is on its way to them through the owner's sources.
pub fn of_health_check(id: Id, survey: &Survey) -> Option<Revisions> {
    let node = &survey.graph.nodes[id];
    let owner = node.object?;
    // Until its children are listed, it may have edited the very one that it names.
    if node.state != State::Failing
        || !has_tried(owner, survey.graph.view)
        || survey.needs_list(&node.key)
    {
        return None;
    }
    let children = failed_children(id, &owner.phase.failure()?.suspects, survey)?;
    let sources = children
        .iter()
        .flat_map(|child| unfinished_sources(owner, child, survey));
    let blamed = children.iter().copied().chain(sources);
    blamed
        .map(|node| Some(entry_if_unchanged(node, survey)?.holds))
        .collect()
}

/// `None` unless those account for the owner's failure.
fn failed_children<'s>(
    owner: Id,
    suspects: &Suspects,
    survey: &'s Survey,
) -> Option<Vec<&'s Node<'s>>> {
    let graph = &survey.graph;
    let if_failed = |id: Id| {
        let child = &graph.nodes[id];
        let has_failed = entry_if_unchanged(child, survey)?.failed.is_some();
        (has_failed && child.state != State::Live).then_some(child)
    };
    match suspects {
        Suspects::None => None,
        Suspects::AnyChild => {
            let failed = Vec::from_iter(graph.children(owner).filter_map(if_failed));
            (!failed.is_empty()).then_some(failed)
        }
        Suspects::Only(keys) => keys.iter().map(|key| if_failed(graph.find(key)?)).collect(),
    }
}

/// The inputs of a child that its owner applies too, and that may yet bring it something new.
fn unfinished_sources<'s>(
    owner: &'s Object,
    child: &'s Node,
    survey: &'s Survey,
) -> impl Iterator<Item = &'s Node<'s>> {
    let graph = &survey.graph;
    let inputs = child.object.into_iter().flat_map(|child| &child.inputs);
    inputs
        .filter(|input| owner.manages(&input.key))
        .filter_map(|input| Some(&graph.nodes[graph.find(&input.key)?]))
        .filter(|source| ![State::Live, State::Suspended].contains(&source.state))
}

fn entry_if_unchanged<'s>(node: &Node, survey: &'s Survey) -> Option<&'s Entry> {
    let entry = survey.entries.get(&node.key)?;
    (entry.fingerprint == survey.fingerprint(node.object?)).then_some(entry)
}
