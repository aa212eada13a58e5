//! The engine's report on a rollout, in the few words that a status has room for.

use super::status::{State, Status};
use crate::{
    api::{self, Outcome},
    report::{Id, Report},
    text,
};

/// Characters kept of one detail: what the most generous forge shows.
const LONGEST_DETAIL: usize = 255;

/// `None` if the report leaves the verdict to later news, as `merged` does.
pub fn of(report: &Report, id: Id) -> Option<Status> {
    let time = |preposition: &str| match report.elapsed_ms {
        Some(elapsed) => format!(" {preposition} {}", api::seconds(elapsed)),
        None => String::new(),
    };
    let mut status = match report.outcome {
        Outcome::Applied => Status::new(State::Success, format!("applied{}", time("in"))),
        Outcome::Superseded => {
            Status::new(State::Success, "applied").inherited_from(report.revision.as_ref()?)
        }
        Outcome::Failed => Status::new(State::Failure, format!("failed{}", time("after"))),
        Outcome::Timeout => Status::new(State::Failure, format!("not live{}", time("after"))),
        Outcome::Ignored => Status::new(State::NotDeployed, "not deployed"),
        _ => return None,
    };
    status.id = Some(id);
    status.elapsed_ms = report.elapsed_ms;

    let detail = match status.state {
        State::Success => None,
        _ => report.why.as_ref().map(|why| why.message.clone()),
    };
    if let Some(detail) = detail {
        let detail = api::without_temporary_paths(&detail);
        status.add_detail(&text::clip(&detail, LONGEST_DETAIL));
    }
    Some(status)
}
