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
/// A file is certain for whatever reads the nearest of its folders, and possible for whatever reads
/// one further out. One that nothing is known to read may be an overlay's base, or a chart's
/// dependency.
pub fn edits(paths: Option<&Paths>, graph: &Graph) -> Vec<Edit> {
    let Some(paths) = paths else {
        return vec![Edit::Possible; graph.nodes.len()];
    };
    let readers = Readers::of(graph);
    let mut edits = vec![Edit::None; graph.nodes.len()];
    let (mut may_be_a_base, mut may_be_a_dependency) = (false, false);
    for path in paths.iter() {
        let (mut is_read, mut is_in_a_chart) = (false, false);
        for (folder, ids) in readers.of_path(path) {
            let by_nearness = if is_read {
                Edit::Possible
            } else {
                Edit::Certain
            };
            for &id in ids {
                let is_chart = graph.is_chart(id);
                let by_name = by_name(path, folder, is_chart);
                edits[id] = edits[id].max(by_nearness.min(by_name));
                is_in_a_chart |= is_chart;
            }
            is_read = true;
        }
        may_be_a_base |= !is_read && is_config(path);
        may_be_a_dependency |= !is_in_a_chart && is_chart_file(path);
    }
    for id in graph.ids().filter(|id| graph.nodes[*id].is_user) {
        let is_possible = if graph.is_chart(id) {
            may_be_a_dependency
        } else {
            may_be_a_base
        };
        if is_possible {
            edits[id] = edits[id].max(Edit::Possible);
        }
    }
    edits
}

/// The users of the source, by the folders that they read.
struct Readers<'v> {
    by_folder: HashMap<&'v str, Vec<Id>>,
    longest: usize,
}

impl<'v> Readers<'v> {
    fn of(graph: &Graph<'v>) -> Self {
        let mut by_folder: HashMap<&str, Vec<Id>> = HashMap::new();
        for id in graph.ids() {
            for folder in graph.folders(id) {
                by_folder.entry(folder).or_default().push(id);
            }
        }
        let longest = by_folder
            .keys()
            .map(|it| it.len())
            .max()
            .unwrap_or_default();
        Self { by_folder, longest }
    }

    /// Nearest first. A path may be thousands of folders deep, so only those that could match are
    /// looked up.
    fn of_path<'p>(&self, path: &'p str) -> impl Iterator<Item = (&'p str, &Vec<Id>)> {
        let folders = with_its_folders(path).filter(|folder| folder.len() <= self.longest);
        folders.filter_map(|folder| Some((folder, self.by_folder.get(folder)?)))
    }
}

/// How surely a file in an object's folder is one that the object reads. The root of a repository
/// also has code and much else.
fn by_name(path: &str, folder: &str, is_chart: bool) -> Edit {
    let is_at_root = folder.is_empty();
    if is_markdown(path) {
        // A ConfigMap can be generated from it.
        let may_be_read = !is_chart && !is_at_root;
        if may_be_read {
            Edit::Possible
        } else {
            Edit::None
        }
    } else if !is_at_root || (is_chart && is_chart_file(path)) {
        Edit::Certain
    } else if !is_config(path) {
        Edit::None
    } else if is_chart {
        Edit::Possible
    } else {
        Edit::Certain
    }
}

pub fn is_markdown(path: &str) -> bool {
    has_extension(path, &["md"])
}

/// Whether it looks like a manifest, or like what goes into a ConfigMap. `.github/` has neither.
fn is_config(path: &str) -> bool {
    let extensions = [
        "yaml",
        "yml",
        "json",
        "toml",
        "env",
        "conf",
        "ini",
        "properties",
    ];
    !path.starts_with('.') && has_extension(path, &extensions)
}

fn is_chart_file(path: &str) -> bool {
    let (folders, name) = path.rsplit_once('/').unwrap_or(("", path));
    let is_template = folders.split('/').any(|it| it == "templates")
        && has_extension(name, &["yaml", "yml", "tpl"]);
    !path.starts_with('.') && (is_template || ["Chart.yaml", "values.yaml"].contains(&name))
}

fn has_extension(path: &str, extensions: &[&str]) -> bool {
    let (_, own) = path.rsplit_once('.').unwrap_or_default();
    extensions.iter().any(|it| own.eq_ignore_ascii_case(it))
}

impl<'v> Graph<'v> {
    /// Where an object reads in the source. For a chart, its own folder comes first.
    pub fn folders(&self, id: Id) -> impl Iterator<Item = &'v str> {
        let source = self.source.map(|source| &self.nodes[source].key);
        let input = self.nodes[id].object.zip(source);
        let input = input.and_then(|(object, source)| object.input(source));
        input.into_iter().flat_map(|input| input.folders.iter())
    }

    fn is_chart(&self, id: Id) -> bool {
        self.nodes[id]
            .object
            .is_some_and(|it| it.packaging.is_some())
    }
}
