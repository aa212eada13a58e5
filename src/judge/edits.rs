//! Whose files a push has edited, by the paths that the asker has sent.

use super::graph::{Graph, Id};
use crate::git::{Paths, with_its_folders};
use std::collections::HashMap;

/// Whether a push has edited what a user of the source reads there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Edit {
    None,
    Possible,
    Certain,
}

/// For each node. With no paths, any edit is possible.
///
/// A file is certain only for whatever reads the nearest of its folders, as a Flux object at the
/// root of a repository seldom reads all of it. YAML in no such folder may be any overlay's base.
pub fn edits(paths: Option<&Paths>, graph: &Graph) -> Vec<Edit> {
    let Some(paths) = paths else {
        return vec![Edit::Possible; graph.nodes.len()];
    };
    let mut readers: HashMap<&str, Vec<Id>> = HashMap::new();
    for id in graph.ids() {
        for folder in graph.folders(id) {
            readers.entry(folder).or_default().push(id);
        }
    }
    let mut edits = vec![Edit::None; graph.nodes.len()];
    let mut may_be_a_base = false;
    for path in deployable(paths) {
        // Such as `.github/`, which is no part of what lies at the root.
        let is_hidden = path.starts_with('.');
        let folders = with_its_folders(path).filter(|folder| !(is_hidden && folder.is_empty()));
        let mut edit = Edit::Certain;
        for ids in folders.filter_map(|folder| readers.get(folder)) {
            for id in ids {
                edits[*id] = edits[*id].max(edit);
            }
            edit = Edit::Possible;
        }
        let is_unread = edit == Edit::Certain && !is_hidden;
        may_be_a_base |= is_unread && (path.ends_with(".yaml") || path.ends_with(".yml"));
    }
    if may_be_a_base {
        for (edit, node) in edits.iter_mut().zip(&graph.nodes) {
            if node.is_user && node.object.is_some_and(|it| it.packaging.is_none()) {
                *edit = Edit::Possible.max(*edit);
            }
        }
    }
    edits
}

/// All but Markdown.
pub fn deployable(paths: &Paths) -> impl Iterator<Item = &str> {
    paths.iter().filter(|path| {
        let (_, extension) = path.rsplit_once('.').unwrap_or_default();
        !extension.eq_ignore_ascii_case("md")
    })
}

impl<'v> Graph<'v> {
    /// Where an object reads in the source. For a chart, its own folder comes first.
    pub fn folders(&self, id: Id) -> impl Iterator<Item = &'v str> {
        let source = self.source.map(|source| &self.nodes[source].key);
        let input = self.nodes[id].object.zip(source);
        let input = input.and_then(|(object, source)| object.input(source));
        input.into_iter().flat_map(|input| input.folders.iter())
    }
}
