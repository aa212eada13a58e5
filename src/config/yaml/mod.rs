//! The grammar of `config.yaml`.

mod document;
mod statuses;
#[cfg(test)]
mod tests;
mod workloads;

use super::{Config, Others, Pick, Scope, Selector};
use crate::{
    api::OldFailures,
    git, kinds,
    model::{Kind, is_name},
    support::text,
};
use document::{Limit, Named, at, limit, present};
use serde::Deserialize;
use serde_saphyr::Spanned;
use std::{collections::BTreeMap, sync::Arc, time::Duration};

/// Longer, and a push would outlive the time for which it is followed.
const LONGEST_DEBOUNCE: Duration = Duration::from_secs(10 * 60);

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default, rename_all = "camelCase")]
struct File {
    repositories: Option<Named<Entries>>,
    discovery: Option<bool>,
    debounce: Option<Spanned<String>>,
    old_failures: Option<Spanned<String>>,
    workloads: Option<workloads::Setting>,
    #[serde(deserialize_with = "present")]
    senders: Limit<Senders>,
    cluster: Option<Spanned<String>>,
    page_url: Option<Spanned<String>>,
    statuses: Option<Vec<statuses::Entry>>,
}

type Senders = Named<Spanned<Option<Sender>>>;
type Written = Spanned<Option<Vec<Spanned<Entry>>>>;

/// What is listed under one repository. Entries as they are written take ten times the room, so each
/// list is checked as soon as it is read.
#[derive(Deserialize)]
#[serde(from = "Written")]
enum Entries {
    /// With its line.
    Valid(u64, Vec<Selector>),
    /// Its error needs the name.
    Invalid(Box<Written>),
}

impl From<Written> for Entries {
    fn from(written: Written) -> Self {
        match selectors(&written, "") {
            Ok(selectors) => Self::Valid(written.referenced.line(), selectors),
            Err(_) => Self::Invalid(Box::new(written)),
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Entry {
    kind: Spanned<String>,
    namespace: Spanned<String>,
    name: Option<Spanned<String>>,
    match_labels: Option<Named<String>>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct Sender {
    #[serde(deserialize_with = "present")]
    hosts: Limit<Vec<String>>,
    #[serde(deserialize_with = "present")]
    repositories: Limit<Vec<String>>,
    #[serde(deserialize_with = "present")]
    namespaces: Limit<Vec<String>>,
    #[serde(deserialize_with = "present")]
    others: Option<Spanned<Option<String>>>,
}

/// As [`parse`], in place of `current`. A file that was cut short above `senders` is valid, and
/// would free every key. No cut leaves `{}`.
pub fn reparse(text: &str, current: &Config) -> Result<Config, String> {
    let config = parse(text)?;
    if current.senders.is_some() && config.senders.is_none() && !document::has_no_keys(text) {
        let problem = "`senders` is gone, as if the text were cut short: to lift a sender's \
                       limits, write `NAME: {}` under it; to do without `senders`, restart fluxhook";
        return Err(problem.into());
    }
    Ok(config)
}

pub fn parse(text: &str) -> Result<Config, String> {
    // That is what a failed write or template leaves, and it must not free every key.
    let Some(file) = document::read::<File>(text)? else {
        let problem = "it is empty, or has only comments: restore it; for the defaults, which \
                       limit no key, write {}";
        return Err(problem.into());
    };
    let mut config = Config::default();
    if let Some(written) = file.repositories {
        config.set_repositories(repositories(written)?);
    }
    if let Some(discovery) = file.discovery {
        config.discovery = discovery;
    }
    if let Some(written) = file.debounce {
        config.debounce = debounce(&written)?;
    }
    if let Some(written) = file.old_failures {
        config.old_failures = old_failures(&written)?;
    }
    if let Some(written) = file.workloads {
        config.workloads = workloads::parse(written)?;
    }
    if let Some(written) = limit(file.senders, "senders")? {
        config.senders = Some(senders(written)?);
    }
    config.statuses = statuses::parse(file.cluster, file.page_url, file.statuses)?;
    Ok(config)
}

fn debounce(written: &Spanned<String>) -> Result<Duration, String> {
    match humantime::parse_duration(written.value.trim()) {
        Ok(time) if time <= LONGEST_DEBOUNCE => Ok(time),
        _ => Err(at(
            written,
            "debounce",
            "expected a time from 0s to 10m, such as 500ms",
        )),
    }
}

fn old_failures(written: &Spanned<String>) -> Result<OldFailures, String> {
    OldFailures::parse(written.value.trim()).map_err(|why| at(written, "oldFailures", why))
}

fn repositories(written: Named<Entries>) -> Result<BTreeMap<String, Vec<Selector>>, String> {
    let mut repositories = BTreeMap::new();
    for (spelling, entries) in written.0 {
        let key = format!("repositories.{}", text::printable(&spelling));
        let name = git::repository_name(&spelling);
        let (line, selectors) = match entries {
            Entries::Valid(line, selectors) => (line, selectors),
            Entries::Invalid(written) => (written.referenced.line(), selectors(&written, &key)?),
        };
        if repositories.insert(name.to_owned(), selectors).is_some() {
            let problem = "listed twice: `.git` and outer slashes are not part of a name";
            return Err(format!("line {line}: {key}: {problem}"));
        }
    }
    Ok(repositories)
}

fn selectors(written: &Written, key: &str) -> Result<Vec<Selector>, String> {
    let entries = written.value.as_deref().unwrap_or_default();
    let mut selectors = Vec::with_capacity(entries.len());
    for (index, entry) in entries.iter().enumerate() {
        selectors.push(selector(entry, &format!("{key}[{index}]"))?);
    }
    Ok(selectors)
}

fn selector(entry: &Spanned<Entry>, key: &str) -> Result<Selector, String> {
    let fields = &entry.value;
    let kind = kind(&fields.kind, &format!("{key}.kind"))?;
    let pick = match (&fields.name, &fields.match_labels) {
        (Some(name), None) => Pick::Name(object_name(name, &format!("{key}.name"))?),
        (None, Some(labels)) => Pick::Labels(labels.0.clone()),
        _ => return Err(at(entry, key, "give either `name` or `matchLabels`")),
    };
    Ok(Selector {
        kind,
        namespace: object_name(&fields.namespace, &format!("{key}.namespace"))?,
        pick,
    })
}

fn kind(written: &Spanned<String>, key: &str) -> Result<Kind, String> {
    let known = kinds::listable(written.value.trim());
    known.ok_or_else(|| at(written, key, "expected GitRepository or Kustomization"))
}

fn object_name(written: &Spanned<String>, key: &str) -> Result<String, String> {
    let name = written.value.trim();
    if !is_name(name) {
        let problem = "expected a Kubernetes name: lower-case letters, digits, `-` and `.`";
        return Err(at(written, key, problem));
    }
    Ok(name.to_owned())
}

fn senders(written: Senders) -> Result<BTreeMap<String, Arc<Scope>>, String> {
    let mut scopes = BTreeMap::new();
    for (name, sender) in written.0 {
        let key = format!("senders.{}", text::printable(&name));
        let Some(limits) = &sender.value else {
            let problem = "has no value: give it its limits, or write {} for none";
            return Err(at(&sender, &key, problem));
        };
        scopes.insert(name, Arc::new(scope(limits.clone(), &key)?));
    }
    Ok(scopes)
}

fn scope(sender: Sender, key: &str) -> Result<Scope, String> {
    let repository = |name: &str| git::repository_name(name).to_owned();
    let namespace = |name: &str| name.trim().to_owned();
    Ok(Scope {
        hosts: patterns(sender.hosts, &format!("{key}.hosts"), git::host_name)?,
        repositories: patterns(
            sender.repositories,
            &format!("{key}.repositories"),
            repository,
        )?,
        namespaces: patterns(sender.namespaces, &format!("{key}.namespaces"), namespace)?,
        others: others(sender.others, &format!("{key}.others"))?,
    })
}

/// One list of a scope, each item spelt as `clean` spells it.
fn patterns(
    written: Limit<Vec<String>>,
    key: &str,
    clean: fn(&str) -> String,
) -> Result<Option<Vec<String>>, String> {
    let Some(items) = limit(written, key)? else {
        return Ok(None);
    };
    Ok(Some(items.iter().map(|item| clean(item)).collect()))
}

fn others(written: Option<Spanned<Option<String>>>, key: &str) -> Result<Others, String> {
    let Some(written) = written else {
        return Ok(Others::default());
    };
    let word = written.value.as_deref().unwrap_or_default();
    match word.trim().to_ascii_lowercase().as_str() {
        "refuse" => Ok(Others::Refuse),
        "ignore" => Ok(Others::Ignore),
        _ => Err(at(
            &written,
            key,
            "expected refuse or ignore, or no such key",
        )),
    }
}
