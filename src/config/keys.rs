//! The senders' keys, from a folder and the environment.

use super::{
    Secret,
    secret::{SHORTEST_SAFE, VARIABLE},
};
use crate::support::text;
use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

#[derive(Clone, Debug, PartialEq)]
pub struct SenderKey {
    pub sender: Arc<str>,
    /// The file's name, or `FLUXHOOK_SECRET`.
    pub name: Arc<str>,
    pub secret: Secret,
}

impl SenderKey {
    /// A warning, if the key is short enough to be guessed. It still verifies.
    pub fn weakness(&self) -> Option<String> {
        self.secret.is_weak().then(|| {
            format!(
                "key {} is shorter than {SHORTEST_SAFE} bytes: make one with `openssl rand -hex 32`",
                self.name
            )
        })
    }

    fn read(path: &Path) -> Result<Self, String> {
        let file_name = path.file_name().unwrap_or_default().to_string_lossy();
        let name = text::printable(&file_name);
        let sender = name.split('.').next().unwrap_or_default();
        Ok(Self {
            sender: sender.into(),
            name: name.as_ref().into(),
            secret: Secret::read(path)?,
        })
    }
}

pub type Keys = Vec<SenderKey>;

/// Where keys come from.
#[derive(Clone, Debug, Default)]
pub struct KeySource {
    pub dir: Option<PathBuf>,
    pub env: Option<Secret>,
}

impl KeySource {
    pub fn load(&self) -> Result<Keys, String> {
        let mut keys = Keys::new();
        if let Some(secret) = &self.env {
            keys.push(SenderKey {
                sender: "default".into(),
                name: VARIABLE.into(),
                secret: secret.clone(),
            });
        }
        for path in self.files()? {
            let key = SenderKey::read(&path)?;
            let twin = keys
                .iter()
                .find(|other| other.sender != key.sender && other.secret.overlaps(&key.secret));
            if let Some(twin) = twin {
                return Err(format!(
                    "keys {} and {} are the same: two senders may not share a key",
                    twin.name, key.name
                ));
            }
            keys.push(key);
        }
        Ok(keys)
    }

    /// What stays in force when [`KeySource::load`] fails. Deleting a file revokes its key even
    /// while another is bad.
    pub fn still_present(&self, keys: &Keys) -> Keys {
        let Ok(files) = self.files() else {
            return keys.clone();
        };
        let present = |key: &&SenderKey| {
            &*key.name == VARIABLE || files.iter().any(|path| path.ends_with(&*key.name))
        };
        keys.iter().filter(present).cloned().collect()
    }

    fn files(&self) -> Result<Vec<PathBuf>, String> {
        let Some(dir) = &self.dir else {
            return Ok(Vec::new());
        };
        let unreadable = |error| format!("keys folder {}: {error}", dir.display());
        let mut files = Vec::new();
        for entry in fs::read_dir(dir).map_err(unreadable)? {
            let entry = entry.map_err(unreadable)?;
            let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
            // A mounted Secret's files are links, which dangle for a moment when one is removed.
            if !is_hidden && entry.path().is_file() {
                files.push(entry.path());
            }
        }
        files.sort();
        Ok(files)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn folder(files: &[(&str, &str)]) -> (tempfile::TempDir, KeySource) {
        let dir = tempfile::tempdir().unwrap();
        for (name, content) in files {
            fs::write(dir.path().join(name), content).unwrap();
        }
        let source = KeySource {
            dir: Some(dir.path().into()),
            env: None,
        };
        (dir, source)
    }

    #[test]
    fn a_file_name_gives_the_sender() {
        let (dir, source) = folder(&[
            ("ci", "one"),
            ("ci.next", "two"),
            (".hidden", ""),
            ("soft.2.key", "three"),
        ]);
        fs::create_dir(dir.path().join("folder")).unwrap();
        let senders: Vec<_> = source
            .load()
            .unwrap()
            .iter()
            .map(|key| key.sender.to_string())
            .collect();
        assert_eq!(senders, ["ci", "ci", "soft"]);
    }

    #[test]
    fn two_senders_may_not_share_a_key() {
        let (_dir, source) = folder(&[("a", "hunter2"), ("b", "hunter2 \n")]);
        assert_eq!(
            source.load().unwrap_err(),
            "keys a and b are the same: two senders may not share a key"
        );
    }

    #[test]
    fn a_deleted_key_is_revoked_while_another_is_bad() {
        let (dir, source) = folder(&[("a", "one"), ("b", "two")]);
        let keys = source.load().unwrap();
        fs::write(dir.path().join("a"), "").unwrap();
        fs::remove_file(dir.path().join("b")).unwrap();
        assert!(source.load().unwrap_err().ends_with("/a: it is empty"));
        assert_eq!(source.still_present(&keys), keys[..1]);
    }
}
