//! Flux's controllers work in temporary folders, whose random names end up in their messages.

/// How those folders' names start. Each ends in `-` and a random number.
const FOLDERS: [&str; 7] = [
    "kustomization-",
    "gitrepository-",
    "ocirepository-",
    "helmchart-",
    "bucket-",
    "chart-build-",
    // source-watcher's, for an ArtifactGenerator.
    "ag-",
];

/// Go draws the number from 32 bits, so a shorter one is part of a name that somebody chose.
const FEWEST_DIGITS: usize = 5;

/// Shortens `/tmp/kustomization-123456/apps/web.yaml` to `apps/web.yaml`, wherever in a message it
/// stands and whatever the controller's `TMPDIR` is.
pub fn without_temporary_paths(message: &str) -> String {
    let mut shortened = String::with_capacity(message.len());
    for piece in message.split_inclusive(ends_a_path) {
        let word = piece.trim_end_matches(ends_a_path);
        shortened.push_str(inside_temporary_folder(word).unwrap_or(word));
        shortened.push_str(&piece[word.len()..]);
    }
    shortened
}

fn ends_a_path(c: char) -> bool {
    c.is_whitespace() || "'\"`()[]<>=,;:".contains(c)
}

fn inside_temporary_folder(path: &str) -> Option<&str> {
    let mut rest = path.strip_prefix('/')?;
    // What follows a URL's scheme.
    if rest.starts_with('/') {
        return None;
    }
    while !rest.is_empty() {
        let (folder, inside) = rest.split_once('/').unwrap_or((rest, ""));
        if is_temporary(folder) {
            return Some(if inside.is_empty() { "." } else { inside });
        }
        rest = inside;
    }
    None
}

fn is_temporary(folder: &str) -> bool {
    let Some((_, number)) = folder.rsplit_once('-') else {
        return false;
    };
    let is_random = number.len() >= FEWEST_DIGITS && number.bytes().all(|b| b.is_ascii_digit());
    // A Bucket's folder starts with a capital.
    let folder = folder.to_ascii_lowercase();
    is_random && FOLDERS.iter().any(|start| folder.starts_with(start))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_starts_at_the_root_of_the_artifact() {
        for (message, shortened) in [
            (
                "from /tmp/kustomization-1345558503/m.yaml: bad",
                "from m.yaml: bad",
            ),
            ("'/var/t.1/kustomization-123456/a/b' must", "'a/b' must"),
            ("stat /tmp/kustomization-123456: gone", "stat .: gone"),
            ("(/tmp/helmchart-apps-web-2-987654/é)", "(é)"),
            (
                "/tmp/Bucket-a-b-123456/x, /tmp/ag-654321/repo/y",
                "x, repo/y",
            ),
        ] {
            assert_eq!(without_temporary_paths(message), shortened);
        }
    }

    #[test]
    fn other_paths_and_names_stay() {
        for message in [
            "open /etc/ag-1/key: denied",
            "ConfigMap/apps/kustomization-123456 not found",
            "GET https://example.com/bucket-123456/index.yaml",
            "/ // /tmp/ ",
        ] {
            assert_eq!(without_temporary_paths(message), message);
        }
    }
}
