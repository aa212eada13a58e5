//! The settings and keys, as validated types.

mod keys;
pub mod reload;
mod scope;
mod secret;
pub mod statuses;
mod yaml;

pub use keys::{KeySource, Keys, SenderKey};
pub use scope::{Others, Scope};
pub use secret::Secret;

use crate::{
    api::OldFailures,
    git,
    model::{Digest, Kind},
    support::limits,
};
use std::{collections::BTreeMap, fs::File, io::Read, path::Path, sync::Arc, time::Duration};

#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    /// Keyed by name without `.git` and outer slashes.
    pub repositories: BTreeMap<String, Vec<Selector>>,
    /// The names in `repositories`, each after a digest of its [`git::stem`], in order.
    stems: Vec<(Digest, Box<str>)>,
    pub discovery: bool,
    pub debounce: Duration,
    /// For a notice that does not say, and for Events and commit statuses.
    pub old_failures: OldFailures,
    /// `None` if workloads are not followed.
    pub workloads: Option<Patience>,
    pub statuses: statuses::Statuses,
    /// If present, only these senders' keys count.
    pub senders: Option<BTreeMap<String, Arc<Scope>>>,
}

/// How long a workload is waited for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Patience {
    /// How long new pods must stay up.
    pub settle: Duration,
    /// How long an image, a config or a crash may keep them from running.
    pub fault: Duration,
}

impl Default for Patience {
    fn default() -> Self {
        Self {
            settle: Duration::from_secs(10),
            fault: Duration::from_secs(60),
        }
    }
}

/// In the config's words.
impl std::fmt::Display for Patience {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let [settle, fault] = [self.settle, self.fault].map(humantime::format_duration);
        write!(f, "{{settle: {settle}, patience: {fault}}}")
    }
}

/// One entry under a repository's name.
#[derive(Clone, Debug, PartialEq)]
pub struct Selector {
    pub kind: Kind,
    pub namespace: String,
    pub pick: Pick,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Pick {
    Name(String),
    Labels(BTreeMap<String, String>),
}

impl Default for Config {
    fn default() -> Self {
        Self {
            repositories: BTreeMap::new(),
            stems: Vec::new(),
            discovery: true,
            debounce: Duration::from_secs(1),
            old_failures: OldFailures::default(),
            workloads: Some(Patience::default()),
            statuses: statuses::Statuses::default(),
            senders: None,
        }
    }
}

impl Config {
    #[cfg(any(test, fuzzing))]
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        Self::reparse(bytes, &Self::default())
    }

    pub fn read(path: &Path) -> Result<Self, String> {
        Self::reread(path, &Self::default())
    }

    /// Reads `config.yaml` while `current` is in force. An error names the line and the key.
    pub fn reparse(bytes: &[u8], current: &Self) -> Result<Self, String> {
        // Text copied from a web page has no-break spaces, which no name of ours can hold.
        let text = crate::support::text::decode(bytes)?.replace('\u{a0}', " ");
        yaml::reparse(&text, current)
    }

    pub fn reread(path: &Path, current: &Self) -> Result<Self, String> {
        Self::of_file(path, read_file(path), current)
    }

    /// The same for a file that [`read_file`] has read already.
    pub fn of_file(
        path: &Path,
        read: Result<Vec<u8>, String>,
        current: &Self,
    ) -> Result<Self, String> {
        read.and_then(|bytes| Self::reparse(&bytes, current))
            .map_err(|why| format!("config {}: {why}", path.display()))
    }

    fn set_repositories(&mut self, repositories: BTreeMap<String, Vec<Selector>>) {
        let with_stem = |name: &String| (Digest::of(git::stem(name)), name.as_str().into());
        self.stems = repositories.keys().map(with_stem).collect();
        self.stems.sort();
        self.repositories = repositories;
    }

    /// The listed repositories that may be this one in some spelling, with their entries.
    pub fn listed_like(&self, name: &str) -> impl Iterator<Item = (&str, &[Selector])> + use<'_> {
        let stem = Digest::of(git::stem(name));
        let from = &self.stems[self.stems.partition_point(|(it, _)| *it < stem)..];
        let names = from.iter().take_while(move |(it, _)| *it == stem);
        names.filter_map(|(_, name)| Some((&**name, self.repositories.get(&**name)?.as_slice())))
    }

    /// What a sender may reach; `None` if its keys do not count.
    pub fn scope(&self, sender: &str) -> Option<Arc<Scope>> {
        match &self.senders {
            Some(senders) => senders.get(sender).cloned(),
            None => Some(Arc::default()),
        }
    }

    /// The scopes of the keys that count. Keys often share one, and catch-up routes every
    /// repository under each.
    pub fn scopes(&self, keys: &Keys) -> Vec<Arc<Scope>> {
        let mut scopes: Vec<_> = keys
            .iter()
            .filter_map(|key| self.scope(&key.sender))
            .collect();
        scopes.dedup();
        scopes
    }
}

impl std::fmt::Display for Selector {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}/", self.kind.as_str(), self.namespace)?;
        match &self.pick {
            Pick::Name(name) => f.write_str(name),
            Pick::Labels(labels) => {
                let labels: Vec<String> = labels
                    .iter()
                    .map(|(key, value)| format!("{key}={value}"))
                    .collect();
                write!(f, "{{{}}}", labels.join(","))
            }
        }
    }
}

/// Reads a config, key or token file, of at most [`limits::FILE`] bytes.
pub fn read_file(path: &Path) -> Result<Vec<u8>, String> {
    let file = File::open(path).map_err(|error| error.to_string())?;
    let mut bytes = Vec::new();
    file.take(limits::FILE as u64 + 1)
        .read_to_end(&mut bytes)
        .map_err(|error| error.to_string())?;
    if bytes.len() > limits::FILE {
        return Err(format!("it is larger than {} bytes", limits::FILE));
    }
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_a_failed_write_left_blank_replaces_no_config() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let scoped = Config::parse(b"senders: {}").unwrap();
        for blank in ["", "\n", "\0\0\0\0"] {
            std::fs::write(&file, blank).unwrap();
            assert!(Config::reread(file.path(), &scoped).is_err(), "{blank:?}");
        }
        std::fs::write(&file, "{}").unwrap();
        assert_eq!(Config::reread(file.path(), &scoped), Ok(Config::default()));
    }
}
