//! Printing what is found, and the exit status that follows from it.

use crate::cli::{Failure, say};
use std::collections::BTreeSet;

/// The errors so far. One cause fails several steps, such as a permission's review and then its
/// use, but is told once.
#[derive(Default)]
pub struct Findings {
    in_setup: BTreeSet<String>,
    in_cluster: BTreeSet<String>,
}

impl Findings {
    /// An error in the config, the keys or the kubeconfig.
    pub fn in_setup(&mut self, why: &str) {
        if self.in_setup.insert(why.to_owned()) {
            tell("error", why);
        }
    }

    /// An error in the cluster, or at a forge.
    pub fn in_cluster(&mut self, why: &str) {
        if self.in_cluster.insert(why.to_owned()) {
            tell("error", why);
        }
    }

    pub fn conclude(self) -> Result<(), Failure> {
        if !self.in_setup.is_empty() {
            let why = "the config, keys or kubeconfig need mending";
            return Err(Failure::Usage(why.into()));
        }
        if !self.in_cluster.is_empty() {
            let why = "the cluster or a forge lacks something that the bridge needs";
            return Err(Failure::Failed(why.into()));
        }
        Ok(())
    }
}

pub fn ok(line: &str) {
    tell("ok", line);
}

pub fn skipped(line: &str) {
    tell("skipped", line);
}

pub fn warning(line: &str) {
    tell("warning", line);
}

fn tell(level: &str, line: &str) {
    say(&format!("{level:8} {line}"));
}

/// Prints a table after an empty line, with each column as wide as its widest cell.
pub fn table<const N: usize>(head: [&str; N], rows: &[[String; N]]) {
    let head = head.map(str::to_owned);
    let lines = || std::iter::once(&head).chain(rows);
    let widths: [usize; N] = std::array::from_fn(|column| {
        let lengths = lines().map(|line| line[column].chars().count());
        lengths.max().unwrap_or_default()
    });
    say("");
    for line in lines() {
        let mut text = String::new();
        for (cell, width) in line.iter().zip(widths) {
            text.push_str(cell);
            text.push_str(&" ".repeat(width + 2 - cell.chars().count()));
        }
        say(text.trim_end());
    }
}
