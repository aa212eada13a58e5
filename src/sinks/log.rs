//! One line for each request, and one for each outcome and each cause.

use super::{history::Call, metrics::NOBODY};
use crate::{
    api::Outcome,
    report::{Report, Target, news::RolloutNews},
};
use tracing::{field::display, info, warn};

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
