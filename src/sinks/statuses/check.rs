//! For `fluxhook check`: could each entry under `statuses` write to its repositories?

use super::{
    fault::Cause,
    http,
    remote::{self, Remote},
};
use crate::{
    config::statuses::{Forge, Statuses, Token},
    git::Location,
    model::Key,
    support::text,
};
use std::path::Path;

/// Repositories tried for each entry. Each try counts against the forge's rate limit.
const TRIED: usize = 10;

/// One line of the check's output.
#[derive(Debug, PartialEq)]
pub enum Finding {
    Ok(String),
    Warning(String),
    /// A token's file is missing or unusable.
    BadSetup(String),
    /// A forge refuses the token, or does not answer.
    BadForge(String),
}

/// Reads each token, and tries it on the repositories of these sources. With no `sources`, as
/// when there is no cluster to list them from, no forge is called. No status is ever written.
pub async fn check(
    config: &Statuses,
    tokens_dir: Option<&Path>,
    sources: Option<&[(Key, Location)]>,
) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (index, forge) in config.forges.iter().enumerate() {
        let entry = format!("statuses[{index}] ({})", forge.host);
        let token = match Token::read(tokens_dir, forge) {
            Ok(token) => token,
            Err(why) => {
                findings.push(Finding::BadSetup(format!("{entry}: {why}")));
                continue;
            }
        };
        let Some(sources) = sources else {
            let line = format!("{entry}: token {} is read, but not tried", forge.token_file);
            findings.push(Finding::Ok(line));
            continue;
        };
        let repositories = repositories(config, forge, sources);
        findings.extend(try_token(&entry, forge, &token, &config.name(), &repositories).await);
    }
    findings
}

/// The repositories of the sources that this entry takes, each once.
fn repositories<'a>(
    config: &Statuses,
    forge: &Forge,
    sources: &'a [(Key, Location)],
) -> Vec<&'a Location> {
    let mut repositories = Vec::new();
    for (source, location) in sources {
        let taker = config.forge_of(location, source.namespace());
        if taker == Some(forge) && !repositories.contains(&location) {
            repositories.push(location);
        }
    }
    repositories
}

async fn try_token(
    entry: &str,
    forge: &Forge,
    token: &Token,
    name: &str,
    repositories: &[&Location],
) -> Vec<Finding> {
    if repositories.is_empty() {
        let advice = "compare its `host`, `repositories` and `namespaces` with each spec.url";
        let line = format!("{entry} takes no GitRepository or OCIRepository: {advice}");
        return vec![Finding::Warning(line)];
    }
    let client = match http::client() {
        Ok(client) => client,
        Err(why) => return vec![Finding::BadSetup(format!("{entry}: {why}"))],
    };

    let mut findings = Vec::new();
    for location in repositories.iter().take(TRIED) {
        let probed = match Remote::new(&client, token, forge, location, name) {
            Ok(remote) => remote.probe().await,
            Err(fault) => Err(fault),
        };
        match probed {
            Ok(()) => {
                let path = text::printable(&location.path);
                findings.push(Finding::Ok(format!("{entry}: may set statuses in {path}")));
            }
            Err(fault) => {
                let problem = remote::explain(forge, location, &fault);
                findings.push(Finding::BadForge(format!("{entry}: {problem}")));
                if fault.cause.stops_every_call() || fault.cause == Cause::Unavailable {
                    return findings;
                }
            }
        }
    }
    if repositories.len() > TRIED {
        let count = repositories.len();
        let line = format!("{entry}: only {TRIED} of its {count} repositories were tried");
        findings.push(Finding::Warning(line));
    }
    findings
}
