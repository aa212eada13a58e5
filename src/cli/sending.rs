//! What `notify` and `hook` share: their flags, and how they show a push's progress.

use super::Failure;
use crate::{
    api::{
        Line, Outcome, Reply, State, Target, Word,
        client::{Endpoint, Step},
        seconds,
    },
    config::Secret,
};
use hyper::Uri;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Destination {
    /// The bridge's full address, such as http://fluxhook.fluxhook.svc/hook
    #[arg(long, env = "FLUXHOOK_URL", hide_env_values = true)]
    pub url: Option<String>,
    /// The file with the key [default: the key in FLUXHOOK_SECRET]
    #[arg(long, value_name = "FILE", env = "FLUXHOOK_SECRET_FILE")]
    pub secret_file: Option<PathBuf>,
    /// Reach only the sources that fetch from this git server
    #[arg(long, value_name = "HOST", env = "FLUXHOOK_GIT_HOST")]
    pub git_host: Option<String>,
}

impl Destination {
    /// `no_url` and `no_key` say how the caller can give what is missing.
    pub fn endpoint(&self, no_url: &str, no_key: &str) -> Result<Endpoint, Failure> {
        let url = self
            .url
            .as_deref()
            .map(str::trim)
            .filter(|url| !url.is_empty());
        let url = url
            .ok_or(Failure::Usage(format!("no address: {no_url}")))?
            .parse::<Uri>()
            .ok();
        let url = url.filter(|url| matches!(url.scheme_str(), Some("http" | "https")));
        let url = url.ok_or(Failure::Usage(
            "the address must be a URL such as http://fluxhook.fluxhook.svc/hook".into(),
        ))?;
        let (secret, origin) = match &self.secret_file {
            Some(path) => (Secret::read(path).map(Some), path.display().to_string()),
            None => (Secret::from_env(), "FLUXHOOK_SECRET".into()),
        };
        let secret = secret
            .map_err(Failure::Usage)?
            .ok_or(Failure::Usage(format!("no key: {no_key}")))?;
        Ok(Endpoint {
            url,
            secret,
            origin,
        })
    }
}

/// The line for one step of a wait. Flux's own messages are left for the end, where each is shown once.
pub fn progress(step: Step) -> Option<String> {
    match step {
        Step::Retrying(why, left) => Some(format!(
            "fluxhook: {why}; retrying for up to {:.0} s",
            left.as_secs_f64().ceil()
        )),
        Step::Line(Line::Accepted(report)) => Some(headline(&report)),
        Step::Line(Line::Progress {
            elapsed_ms,
            mut target,
        }) => {
            target.why.take_if(|_| target.state == State::Failed);
            Some(format!("{:>8}  {target}", seconds(elapsed_ms)))
        }
        Step::Line(_) => None,
    }
}

pub fn headline(report: &Reply) -> String {
    format!("fluxhook: {} {}", report.repository, report.summary())
}

/// The headline, then the targets that it and the progress lines have not covered.
pub fn conclusion(report: &Reply) -> Vec<String> {
    let followed = report.elapsed_ms.is_some();
    let untold = report
        .targets
        .iter()
        .filter(|target| !followed || target.state == State::Failed)
        .filter(|target| !is_blamed(target, report));
    let omitted =
        (report.omitted > 0 && !followed).then(|| format!("  and {} more", report.omitted));
    let line = |target: &Target| match (&report.outcome, &target.state) {
        (Word::Known(Outcome::DryRun), Word::Known(State::Pending)) => {
            format!("  {} would be asked", target.title())
        }
        _ => format!("  {target}"),
    };
    std::iter::once(headline(report))
        .chain(untold.map(line))
        .chain(omitted)
        .collect()
}

/// Whether the reason for the whole push is this target's.
fn is_blamed(target: &Target, reply: &Reply) -> bool {
    let (Some(own), Some(whole)) = (&target.why, &reply.why) else {
        return false;
    };
    let rest = whole.message.strip_prefix(&target.title());
    rest.is_some_and(|rest| rest.starts_with([' ', ':']) && rest.ends_with(&own.message))
}

/// Whoever waited wanted the commit live, so for them nothing else is a success.
pub fn status(report: &Reply, waited: bool) -> Result<(), Failure> {
    let is_success = matches!(
        report.outcome,
        Word::Known(Outcome::Applied | Outcome::Superseded | Outcome::DryRun)
    );
    if !waited || is_success {
        Ok(())
    } else {
        Err(Failure::Reported)
    }
}
