//! The engine's report on a rollout, in the few words that a status has room for.

use super::status::{NOTHING_CHANGED, State, Status};
use crate::{
    api::{self, Outcome},
    report::{Report, Target, news::Unfetched},
    support::text::shorten,
};
use std::cmp::Reverse;

/// Characters kept of one detail: what the most generous forge shows.
const LONGEST_DETAIL: usize = 255;
/// Changed objects that a success names. The rest are counted.
const NAMED: usize = 3;

/// `None` if the report leaves the verdict to later news, as `merged` does.
pub fn of(report: &Report) -> Option<Status> {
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
    status.is_presumed = report
        .warnings
        .iter()
        .any(|why| why.reason == "FoundFailing");
    status.elapsed_ms = report.elapsed_ms;
    if status.state == State::Success {
        let reasons = report.warnings.iter().map(|why| why.reason.to_string());
        status.warnings = reasons.collect();
    }

    let detail = match status.state {
        State::Success => changes(report),
        _ => report.why.as_ref().map(|why| why.message.clone()),
    };
    if let Some(detail) = detail {
        let detail = api::without_temporary_paths(&detail);
        status.add_detail(&shorten(&detail, LONGEST_DETAIL));
    }
    Some(status)
}

/// The status of a commit that is still open, and whose workload does not run.
pub fn not_running(workload: &Target) -> Status {
    let mut status = Status::pending();
    status.summary = "not live yet".into();
    status.add_detail(&shorten(&workload.to_string(), LONGEST_DETAIL));
    status
}

pub fn unfetched(news: &Unfetched) -> Status {
    let mut status = Status::unfetched();
    let detail = format!("{}: {}", news.source, news.why.message);
    status.add_detail(&shorten(
        &api::without_temporary_paths(&detail),
        LONGEST_DETAIL,
    ));
    status
}

/// What the commit changed among the objects that deploy something, as far as that is known.
fn changes(report: &Report) -> Option<String> {
    let deploys = |target: &&Target| !target.key.kind.role.is_source();
    let deployers: Vec<&Target> = report.targets.iter().filter(deploys).collect();
    let mut changed = deployers.clone();
    changed.retain(|target| target.changed == Some(true));
    if changed.is_empty() {
        let is_unchanged = |target: &&Target| target.changed == Some(false);
        if deployers.is_empty() || !deployers.iter().all(is_unchanged) {
            return None;
        }
        return Some(NOTHING_CHANGED.to_owned());
    }

    // A workload says more than its release, and that more than the Kustomization which applies it.
    changed.sort_by_key(|target| Reverse(target.key.kind.role));
    let named = changed.iter().take(NAMED);
    let named: Vec<String> = named.map(|target| target.key.to_string()).collect();
    let named = named.join(", ");
    // A report that is cut keeps changed targets before unchanged ones.
    let is_cut = report.omitted > 0 && changed.len() == deployers.len();
    Some(match changed.len().saturating_sub(NAMED) {
        _ if is_cut => format!("changed {named} and more"),
        0 => format!("changed {named}"),
        more => format!("changed {named} and {more} more"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        api::Why,
        kinds::{self, GIT_REPOSITORY, KUSTOMIZATION},
        model::{Key, Kind},
        report::Id,
    };
    use std::time::Duration;

    fn target(kind: Kind, name: &str, changed: Option<bool>) -> Target {
        let mut target = Target::new(&Key::new(kind, "a", name), api::State::Applied);
        target.changed = changed;
        target
    }

    fn report(outcome: Outcome, targets: Vec<Target>) -> Report {
        Report::new(Id(1), outcome, "app", targets).after(Duration::from_millis(1200))
    }

    fn words(report: &Report) -> String {
        let status = of(report).unwrap();
        format!("{:?}: {}", status.state, status.description(140))
    }

    #[test]
    fn a_success_says_what_is_known_to_have_changed() {
        let source = || target(GIT_REPOSITORY, "app", Some(true));
        let web = |changed| target(KUSTOMIZATION, "web", changed);
        let helm_release = kinds::named("HelmRelease").unwrap();
        let release = |number: usize| target(helm_release, &number.to_string(), Some(true));
        let three = "HelmRelease a/1, HelmRelease a/2, HelmRelease a/3";
        for (targets, detail) in [
            (vec![source(), web(None)], String::new()),
            (vec![source(), web(Some(false))], ": nothing changed".into()),
            (
                vec![source(), web(Some(true)), release(1)],
                ": changed HelmRelease a/1, Kustomization a/web".into(),
            ),
            (
                (1..=5).map(release).collect(),
                format!(": changed {three} and 2 more"),
            ),
        ] {
            let expected = format!("Success: applied in 1.2 s{detail}");
            assert_eq!(words(&report(Outcome::Applied, targets)), expected);
        }
        let many = report(Outcome::Applied, (1..=500).map(release).collect());
        assert!(words(&many).ends_with(" and more"));
    }

    #[test]
    fn a_warning_is_named_by_its_reason_alone() {
        let mut report = report(Outcome::Applied, Vec::new());
        report.warn(Why::new("Suspended", "HelmRelease a/shop is suspended"));
        let expected = "Success: applied in 1.2 s (warning: Suspended)";
        assert_eq!(words(&report), expected);
    }

    #[test]
    fn a_long_error_keeps_its_object_and_its_cause() {
        let message = format!("HelmRelease a/shop: {}no such key", "wrapped: ".repeat(99));
        let report = report(Outcome::Failed, Vec::new()).because(Some(Why::new("X", message)));
        let words = words(&report);
        assert!(words.starts_with("Failure: failed after 1.2 s: HelmRelease a/shop: "));
        assert!(words.ends_with("no such key"), "{words}");
    }

    #[test]
    fn only_applied_and_superseded_are_green_and_merged_is_no_verdict() {
        let mut superseded = report(Outcome::Superseded, Vec::new());
        superseded.revision = Some("main@sha1:abcdef1".into());
        let expected = "Success: superseded by main@abcdef1, which was applied";
        assert_eq!(words(&superseded), expected);
        let bare = |outcome| report(outcome, Vec::new());
        assert_eq!(
            words(&bare(Outcome::Timeout)),
            "Failure: not live after 1.2 s"
        );
        assert_eq!(words(&bare(Outcome::Ignored)), "NotDeployed: not deployed");
        assert_eq!(of(&bare(Outcome::Merged)), None);
    }
}
