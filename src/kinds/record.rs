//! A source's record as it is stored: JSON in an annotation. docs/architecture.md has a sample.

use crate::{
    git::{Commit, Revision},
    model::{Digest, Entry, Failed, Key, Origin, Record, Revisions, Stored, Unsent, is_name},
    support::{limits, text},
};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, ops::Not};

pub const ANNOTATION: &str = "fluxhook/record";
const FORMAT: u32 = 1;

#[derive(Deserialize)]
struct Header {
    format: u32,
}

#[derive(Serialize, Deserialize)]
struct Document {
    format: u32,
    /// These two tell it from a record that was copied with a manifest, or is of another ref.
    uid: String,
    follows: String,
    /// Oldest first.
    revisions: Vec<StoredRevision>,
    /// By `KIND/NAMESPACE/NAME`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    entries: BTreeMap<String, StoredEntry>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    unsent: Vec<StoredCommit>,
}

#[derive(Serialize, Deserialize)]
struct StoredCommit {
    commit: String,
    #[serde(default, skip_serializing_if = "Not::not")]
    failed: bool,
}

#[derive(Serialize, Deserialize)]
struct StoredRevision {
    revision: Revision,
    #[serde(rename = "builtFrom", skip_serializing_if = "Option::is_none")]
    built_from: Option<Revision>,
    #[serde(default, skip_serializing_if = "Not::not")]
    open: bool,
    #[serde(default, skip_serializing_if = "Not::not")]
    superseded: bool,
    #[serde(default, skip_serializing_if = "Not::not")]
    superseding: bool,
    #[serde(default, skip_serializing_if = "Not::not")]
    abandoned: bool,
    #[serde(default, skip_serializing_if = "Not::not")]
    found: bool,
}

/// A number here is a place in `revisions`, from 0.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct StoredEntry {
    resource_version: String,
    fingerprint: String,
    holds: Vec<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    failed: Option<StoredFailure>,
    #[serde(default, skip_serializing_if = "Not::not")]
    suspended: bool,
}

#[derive(Serialize, Deserialize)]
struct StoredFailure {
    reason: String,
    spec: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    built: Option<String>,
    since: usize,
    #[serde(rename = "final", default, skip_serializing_if = "Not::not")]
    is_final: bool,
}

fn follows(origin: &Origin) -> String {
    format!("{}/{} {origin}", origin.location.host, origin.location.path)
}

pub fn encode(record: &Record, origin: &Origin) -> String {
    let revision = |(place, revision): (usize, &Revision)| {
        let is_in = |set: Revisions| set.meets(Revisions::at(place));
        StoredRevision {
            revision: revision.clone(),
            built_from: record.built_from.get(&place).cloned(),
            open: is_in(record.open),
            superseded: is_in(record.superseded),
            superseding: is_in(record.superseding),
            abandoned: is_in(record.abandoned),
            found: is_in(record.found),
        }
    };
    let entry = |(key, entry): (&Key, &Entry)| {
        let name = format!("{}/{}/{}", key.kind.name, key.namespace(), key.name());
        (name, encode_entry(entry))
    };
    let unsent = |unsent: &Unsent| StoredCommit {
        commit: unsent.commit.as_str().to_owned(),
        failed: unsent.has_failed,
    };
    let document = Document {
        format: FORMAT,
        uid: origin.uid.to_string(),
        follows: follows(origin),
        revisions: record.revisions.iter().enumerate().map(revision).collect(),
        entries: record.entries.iter().map(entry).collect(),
        unsent: record.unsent.iter().map(unsent).collect(),
    };
    serde_json::to_string(&document).unwrap_or_default()
}

fn encode_entry(entry: &Entry) -> StoredEntry {
    let failure = |failed: &Failed| StoredFailure {
        reason: failed.reason.clone(),
        spec: failed.spec.to_string(),
        built: failed.built.as_ref().map(Digest::to_string),
        since: failed.since.places().next().unwrap_or_default(),
        is_final: failed.is_final,
    };
    StoredEntry {
        resource_version: entry.version.to_string(),
        fingerprint: entry.fingerprint.to_string(),
        holds: entry.holds.places().collect(),
        failed: entry.failed.as_ref().map(failure),
        suspended: entry.is_suspended,
    }
}

pub(super) fn decode(text: &str, origin: &Origin) -> Stored {
    if serde_json::from_str(text).is_ok_and(|header: Header| header.format > FORMAT) {
        return Stored::Newer;
    }
    read(text, origin).map_or(Stored::Unusable, Stored::Valid)
}

fn read(text: &str, origin: &Origin) -> Option<Record> {
    if text.len() > limits::RECORD {
        return None;
    }
    let document: Document = serde_json::from_str(text).ok()?;
    let is_ours = document.uid == origin.uid.to_string() && document.follows == follows(origin);
    let count = document.revisions.len();
    if document.format != FORMAT || !is_ours || !(1..=Revisions::MOST).contains(&count) {
        return None;
    }
    let those = |has: fn(&StoredRevision) -> bool| {
        let places = (0..count).filter(|place| has(&document.revisions[*place]));
        places.map(Revisions::at).collect()
    };
    let built_from = |(place, it): (usize, &StoredRevision)| Some((place, it.built_from.clone()?));
    let unsent = document.unsent.iter().take(limits::SKIPPED);
    let mut record = Record {
        revisions: Vec::from_iter(document.revisions.iter().map(|it| it.revision.clone())),
        open: those(|it| it.open),
        superseded: those(|it| it.superseded),
        superseding: those(|it| it.superseding),
        abandoned: those(|it| it.abandoned),
        found: those(|it| it.found),
        built_from: BTreeMap::from_iter(
            document.revisions.iter().enumerate().filter_map(built_from),
        ),
        entries: BTreeMap::new(),
        unsent: unsent.map(read_unsent).collect::<Option<_>>()?,
    };
    for (name, entry) in document.entries {
        let [kind, namespace, name] = name.split('/').collect::<Vec<_>>()[..] else {
            return None;
        };
        if !is_name(namespace) || !is_name(name) {
            return None;
        }
        // A later version may know more kinds.
        if let Some(kind) = super::named(kind) {
            let key = Key::new(kind, namespace, name);
            record.entries.insert(key, read_entry(entry, count)?);
        }
    }
    Some(record)
}

fn read_unsent(stored: &StoredCommit) -> Option<Unsent> {
    Some(Unsent {
        commit: Commit::parse(&stored.commit)?,
        has_failed: stored.failed,
    })
}

fn read_entry(entry: StoredEntry, revisions: usize) -> Option<Entry> {
    let at = |place: usize| (place < revisions).then(|| Revisions::at(place));
    let failed = match entry.failed {
        Some(failure) => Some(Failed {
            reason: text::clip(&failure.reason, limits::REASON).into_owned(),
            spec: failure.spec.parse().ok()?,
            built: failure.built.map(|text| text.parse()).transpose().ok()?,
            since: at(failure.since)?,
            is_final: failure.is_final,
        }),
        None => None,
    };
    Some(Entry {
        version: entry.resource_version.parse().ok()?,
        fingerprint: entry.fingerprint.parse().ok()?,
        holds: entry.holds.into_iter().map(at).collect::<Option<_>>()?,
        failed,
        is_suspended: entry.suspended,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{source, view, with};
    use serde_json::json;

    /// Stored records hold this, and are not trusted if it changes.
    #[test]
    fn a_record_names_its_source_as_the_url_spells_it() {
        for (url, expected) in [
            (
                "ssh://git@ssh.dev.azure.com/v3/o/My%20Shop/app",
                "ssh.dev.azure.com/v3/o/My Shop/app",
            ),
            ("https://git.test/scm/OPS/app.git", "git.test/scm/OPS/app"),
            ("ssh://git@ssh.github.com:443/o/app", "ssh.github.com/o/app"),
        ] {
            let view = view(&[with(source("app"), json!({"spec": {"url": url}}))]);
            let origin = view.origins().next().unwrap().origin.as_ref().unwrap();
            assert_eq!(follows(origin), format!("{expected} branch main"));
        }
    }
}
