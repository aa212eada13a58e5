//! One line for each request, and one for each outcome and each cause.

use super::{history::Call, metrics::NOBODY};
use crate::{
    api::Outcome,
    report::{Report, Target, news::RolloutNews},
    support::text,
};
use std::io::{self, Write};
use tracing::{field::display, info, warn};

/// Where the log goes. Each write is one event, and comes out as one line of plain text, whatever
/// a sender or the cluster has put into it.
pub struct Lines<W>(pub W);

impl<W: Write> Write for Lines<W> {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let text = String::from_utf8_lossy(event);
        let line = text.trim_end_matches('\n').replace('\n', "\\n") + "\n";
        self.0.write_all(text::escape_controls(line).as_bytes())?;
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

pub fn request(call: &Call, report: &Report) {
    let id = display(report.id);
    let sender = call.sender.as_deref().unwrap_or(NOBODY);
    let outcome = report.outcome.as_str();
    let reason = report.why.as_ref().map(|why| &*why.reason);
    let detail = report.why.as_ref().map(|why| &*why.message);
    let repository = Some(&*call.repository).filter(|name| !name.is_empty());
    let delivery = call.delivery.as_deref();
    if report.outcome == Outcome::Refused {
        let peer = call.peer.map(display);
        warn!(
            id,
            sender, outcome, reason, detail, repository, peer, delivery, "request"
        );
    } else {
        let commit = call.commit.as_deref();
        let targets = report.targets.len() + report.omitted;
        info!(
            id,
            sender,
            outcome,
            reason,
            detail,
            repository,
            "ref" = call.reference.as_deref(),
            commit,
            targets,
            delivery,
            "request"
        );
    }
}

/// A revision is still open, and this workload's pods say why they do not run.
pub fn cause(news: &RolloutNews, workload: &Target) {
    let id = display(news.id);
    let repository = &*news.location.path;
    let revision = &*news.revision.short();
    let detail = &*workload.to_string();
    warn!(id, repository, revision, detail, "pods");
}

pub fn outcome(report: &Report) {
    if report.outcome == Outcome::Merged {
        return;
    }
    let id = display(report.id);
    let outcome = report.outcome.as_str();
    let repository = &*report.repository;
    let detail = &*report.summary();
    let reasons: Vec<&str> = report
        .warnings
        .iter()
        .map(|warning| &*warning.reason)
        .collect();
    let warnings = if reasons.is_empty() {
        None
    } else {
        Some(reasons.join(","))
    };
    match report.outcome {
        Outcome::Failed | Outcome::Timeout => {
            warn!(id, outcome, repository, detail, warnings, "push")
        }
        _ => info!(id, outcome, repository, detail, warnings, "push"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_event_is_one_line_without_control_characters() {
        let mut log = Lines(Vec::new());
        log.write_all("a\nERROR b\r\u{202e}\n".as_bytes()).unwrap();
        assert_eq!(log.0, b"a\\nERROR b\\u000d\\u202e\n");
    }
}
