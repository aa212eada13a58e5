//! What `notify` and `hook` share: their flags, and how they show a push's progress.

use super::Failure;
use crate::{
    client::{Endpoint, Step},
    config::Secret,
    report::{Line, Outcome, Report, State, seconds},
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
    pub fn endpoint(&self) -> Result<Endpoint, Failure> {
        let usage = |why: &str| Failure::Usage(why.to_owned());
        let url = self.url.as_deref().map(str::trim).filter(|url| !url.is_empty());
        let url = url.ok_or(usage("no address: give --url or set FLUXHOOK_URL"))?.parse::<Uri>().ok();
        let url = url.filter(|url| matches!(url.scheme_str(), Some("http" | "https")));
        let secret = match &self.secret_file {
            Some(path) => Secret::read(path).map(Some),
            None => Secret::from_env(),
        };
        Ok(Endpoint {
            url: url.ok_or(usage("the address must be a URL such as http://fluxhook.fluxhook.svc/hook"))?,
            secret: secret
                .map_err(Failure::Usage)?
                .ok_or(usage("no key: give --secret-file, or set FLUXHOOK_SECRET_FILE or FLUXHOOK_SECRET"))?,
        })
    }
}

/// The line for one step of a wait. Flux's own messages are left for the end, where each is shown once.
pub fn progress(step: Step) -> Option<String> {
    match step {
        Step::Retrying(why) => Some(format!("fluxhook: {why}; retrying")),
        Step::Line(Line::Accepted(report)) => Some(headline(&report)),
        Step::Line(Line::Progress { elapsed_ms, mut target }) => {
            target.why.take_if(|_| target.state == State::Failed);
            Some(format!("{:>8}  {target}", seconds(elapsed_ms)))
        }
        Step::Line(_) => None,
    }
}

pub fn headline(report: &Report) -> String {
    format!("fluxhook: {} {}", report.repository, report.summary())
}

/// The headline, then the targets that it and the progress lines have not covered.
pub fn conclusion(report: &Report) -> Vec<String> {
    let followed = report.elapsed_ms.is_some();
    let untold = report
        .targets
        .iter()
        .filter(|target| !followed || (target.state == State::Failed && target.blame() != report.why));
    let omitted = (report.omitted > 0 && !followed).then(|| format!("  and {} more", report.omitted));
    std::iter::once(headline(report)).chain(untold.map(|target| format!("  {target}"))).chain(omitted).collect()
}

/// Whoever waited wanted the commit live, so for them nothing else is a success.
pub fn status(report: &Report, waited: bool) -> Result<(), Failure> {
    if !waited || report.outcome.is_success() || report.outcome == Outcome::DryRun {
        Ok(())
    } else {
        Err(Failure::Reported)
    }
}
