//! Files and folders in a repository.

use arcstr::ArcStr;

/// A list of paths from the repository's root, which itself is the empty path. Cheap to clone.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Paths(ArcStr);

/// Ends each path. It is the one character that no file's name can hold.
const END: char = '\0';

impl Paths {
    pub fn iter(&self) -> impl Iterator<Item = &str> + Clone {
        self.0.split_terminator(END)
    }

    /// In bytes, with one more for each path.
    pub fn size(&self) -> usize {
        self.0.len()
    }
}

/// `./apps//web/` and `apps/web` are one path.
impl<S: AsRef<str>> FromIterator<S> for Paths {
    fn from_iter<I: IntoIterator<Item = S>>(paths: I) -> Self {
        let mut all = String::new();
        for path in paths {
            let mut names = Vec::new();
            for name in path.as_ref().split('/') {
                match name {
                    "" | "." => {}
                    ".." => _ = names.pop(),
                    _ => names.push(name),
                }
            }
            all.push_str(&names.join("/"));
            all.push(END);
        }
        Self(all.into())
    }
}

/// A path, and then each folder that it is in, up to the root.
pub fn with_its_folders(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path), |path| match path.rsplit_once('/') {
        Some((folder, _)) => Some(folder),
        None if path.is_empty() => None,
        None => Some(""),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_has_one_spelling() {
        let paths = Paths::from_iter(["./apps//web/", "./", "a/../b", "../c", "new\nline"]);
        assert_eq!(
            Vec::from_iter(paths.iter()),
            ["apps/web", "", "b", "c", "new\nline"]
        );
        assert_eq!(Vec::from_iter(with_its_folders("a/b")), ["a/b", "a", ""]);
    }
}
