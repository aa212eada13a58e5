//! The refs that a push has moved, as git hands them to a hook.

use crate::{api::Moved, git::Commit};
use std::{
    io::{self, BufRead, Write},
    process::{Command, Stdio},
    time::Duration,
};
use tokio::{task::spawn_blocking, time::timeout};

/// What git may take of the hook's time to peel tags.
const PEELING: Duration = Duration::from_secs(1);

pub fn read(input: impl BufRead) -> io::Result<Vec<Moved>> {
    let mut moved = Vec::new();
    for line in input.split(b'\n') {
        let line = line?;
        let line = String::from_utf8_lossy(&line);
        let words: Vec<&str> = line.split_ascii_whitespace().collect();
        match *words {
            [] => {}
            [before, commit, name] => moved.push(Moved {
                reference: name.to_owned(),
                before: before.to_owned(),
                commit: commit.to_owned(),
                paths: None,
            }),
            _ => return Err(io::Error::other("expected git's \"old new ref\" lines")),
        }
    }
    Ok(moved)
}

/// Not the zeros of a new or deleted ref, nor an id that is not known.
pub fn is_object(id: &str) -> bool {
    id.contains(|c| c != '0')
}

/// Replaces the ids of annotated tags with their commits, which is what Flux shows. A tag that git
/// does not peel in time is announced without one.
pub async fn peel(moved: &mut [Moved]) {
    let ids: Vec<&mut String> = moved
        .iter_mut()
        .filter(|moved| moved.reference.starts_with("refs/tags/"))
        .flat_map(|tag| [&mut tag.before, &mut tag.commit])
        .filter(|id| is_object(id))
        .collect();
    if ids.is_empty() {
        return;
    }
    let questions = ids.iter().map(|id| format!("{id}^{{commit}}\n")).collect();
    let answers = match timeout(PEELING, spawn_blocking(|| cat_file(questions))).await {
        Ok(Ok(Ok(answers))) => answers,
        _ => String::new(),
    };
    let mut answers = answers.lines();
    for id in ids {
        *id = match answers.next().and_then(Commit::parse) {
            Some(commit) => commit.as_str().to_owned(),
            None => String::new(),
        };
    }
}

fn cat_file(questions: String) -> io::Result<String> {
    let mut git = Command::new("git")
        .args(["cat-file", "--batch-check=%(objectname)"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()?;
    if let Some(mut input) = git.stdin.take() {
        // From a thread of its own, or both pipes would fill.
        std::thread::spawn(move || input.write_all(questions.as_bytes()));
    }
    let output = git.wait_with_output()?;
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
