//! The order of the folders in `src/`, as docs/architecture.md has it.

use std::{fs, path::Path};

/// Each may use only those before it.
const LAYERS: [&str; 17] = [
    "support", "git", "api", "model", "kinds", "config", "webhook", "client", "report", "route",
    "judge", "engine", "k8s", "sinks", "bridge", "http", "cli",
];

/// What follows `crate::` in a file's code, and each item if that is a list.
fn modules_used(code: &str) -> Vec<&str> {
    let first_word =
        |text| str::split(text, |c: char| !c.is_alphanumeric()).find(|it| !it.is_empty());
    let mut used = Vec::new();
    for path in code.split("crate::").skip(1) {
        let mut depth = 0;
        for (place, sign) in path.char_indices() {
            depth += i32::from(sign == '{') - i32::from(sign == '}');
            if depth == 0 && place > 0 {
                break;
            }
            if place == 0
                || (depth == 1 && sign == ',' && !path[place + 1..].trim().starts_with('}'))
            {
                used.extend(first_word(&path[place..]));
            }
        }
    }
    used
}

#[test]
fn no_folder_uses_a_later_one_so_there_is_no_circle_of_imports() {
    let sample = "use crate::{a::{x, y}, b,\n}; crate::c::z(1, 2)";
    assert_eq!(modules_used(sample), ["a", "b", "c"]);

    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    for (place, layer) in LAYERS.iter().enumerate() {
        let mut paths = vec![source.join(layer)];
        while let Some(path) = paths.pop() {
            if path.file_stem().is_some_and(|name| name == "tests") {
                continue;
            }
            if path.is_dir() {
                paths.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
                continue;
            }
            let text = fs::read_to_string(&path).unwrap();
            let code = text.split("mod tests {").next().unwrap();
            for used in modules_used(code) {
                assert!(LAYERS[..=place].contains(&used), "{path:?} uses {used}");
            }
        }
    }
}
