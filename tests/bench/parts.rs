//! Which parts are to run, and the rows of those that have.

use crate::{
    progress,
    table::{self, Row},
};
use parking_lot::Mutex;
use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    process::ExitCode,
    str::FromStr,
};
use strum::{Display, EnumString, VariantArray, VariantNames};

/// In the order of the table.
#[derive(
    Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Display, EnumString, VariantArray, VariantNames,
)]
#[strum(serialize_all = "lowercase")]
pub enum Part {
    Chain,
    Platform,
    Workloads,
    Latency,
    Fanout,
    Burst,
    Wide,
    Tenants,
    Start,
    Releases,
    Flood,
    Scale,
    Limits,
    Idle,
}

pub struct Parts {
    wanted: Vec<Part>,
    finished: Mutex<Vec<(Part, Vec<Row>)>>,
}

impl Parts {
    /// `only` is names between commas, or empty for all.
    pub fn pick(only: &str) -> Result<Self, String> {
        let mut wanted = Vec::new();
        for name in only.split(',').map(str::trim).filter(|it| !it.is_empty()) {
            let Ok(part) = Part::from_str(name) else {
                let all = <Part as VariantNames>::VARIANTS.join(",");
                return Err(format!("ONLY names {name:?}; the parts are {all}"));
            };
            wanted.push(part);
        }
        if wanted.is_empty() {
            wanted.extend(<Part as VariantArray>::VARIANTS);
        }
        Ok(Self {
            wanted,
            finished: Mutex::default(),
        })
    }

    pub fn wants(&self, part: Part) -> bool {
        self.wanted.contains(&part)
    }

    /// Shows the rows at once. A part that fails does not keep the others from running.
    pub fn run(&self, part: Part, measure: impl FnOnce() -> Vec<Row>) {
        if !self.wants(part) {
            return;
        }
        progress(&part.to_string());
        if let Ok(rows) = catch_unwind(AssertUnwindSafe(measure)) {
            for row in &rows {
                eprintln!("{row}");
            }
            self.finished.lock().push((part, rows));
        }
    }

    /// Prints the table, and names the parts that failed.
    pub fn report(self) -> ExitCode {
        let mut finished = self.finished.into_inner();
        finished.sort_by_key(|(part, _)| *part);
        table::print(finished.iter().flat_map(|(_, rows)| rows));

        let mut status = ExitCode::SUCCESS;
        for part in self.wanted {
            if !finished.iter().any(|(other, _)| *other == part) {
                eprintln!("The part {part} failed: see its message above.");
                status = ExitCode::FAILURE;
            }
        }
        status
    }
}
