//! The senders' keys, from a folder and the environment.

use super::read_file;
use crate::text;
use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};
use std::{
    fmt, fs,
    path::{Path, PathBuf},
    sync::Arc,
};

/// The variable that holds the key of sender `default`.
const VARIABLE: &str = "FLUXHOOK_SECRET";

/// A key's bytes, which never print.
#[derive(Clone, PartialEq)]
pub struct Secret {
    /// The key as its owner means it, first; then, if that differs, the file's bytes less one line end. Which of the
    /// two a sender was given depends on how it was copied, so both verify.
    spellings: Vec<Vec<u8>>,
    /// The same for Standard Webhooks, which decodes a key that starts with `whsec_`.
    standard: Vec<Vec<u8>>,
}

impl Secret {
    pub fn new(bytes: &[u8]) -> Result<Self, String> {
        let raw = bytes
            .strip_suffix(b"\r\n")
            .or_else(|| bytes.strip_suffix(b"\n"))
            .unwrap_or(bytes);
        let typed = text::decode(bytes)
            .ok()
            .filter(|text| !text.trim().contains(char::is_control));
        let clean = typed.as_ref().map_or(raw, |text| text.trim().as_bytes());
        if clean.is_empty() {
            return Err("it is empty".into());
        }
        let mut spellings = vec![clean.to_vec(), raw.to_vec()];
        spellings.dedup();
        let standard = match typed
            .as_ref()
            .and_then(|text| text.trim().strip_prefix("whsec_"))
        {
            Some(encoded) => {
                let decoded = STANDARD_NO_PAD
                    .decode(encoded.trim_end_matches('='))
                    .ok()
                    .filter(|key| !key.is_empty());
                vec![decoded.ok_or("it starts with whsec_, but the rest is not base64")?]
            }
            None => spellings.clone(),
        };
        Ok(Self {
            spellings,
            standard,
        })
    }

    pub fn read(path: &Path) -> Result<Self, String> {
        read_file(path)
            .and_then(|bytes| Self::new(&bytes))
            .map_err(|why| format!("key {}: {why}", path.display()))
    }

    /// `FLUXHOOK_SECRET`, unless it is unset or blank.
    pub fn from_env() -> Result<Option<Self>, String> {
        let value = std::env::var_os(VARIABLE).unwrap_or_default();
        let bytes = Some(value.as_encoded_bytes()).filter(|bytes| !bytes.trim_ascii().is_empty());
        bytes
            .map(Self::new)
            .transpose()
            .map_err(|why| format!("{VARIABLE}: {why}"))
    }

    /// The bytes that may key a signature. Sign with the first.
    pub fn spellings(&self, standard_webhooks: bool) -> &[Vec<u8>] {
        if standard_webhooks {
            &self.standard
        } else {
            &self.spellings
        }
    }

    /// Short enough to guess offline from one captured request.
    pub fn is_weak(&self) -> bool {
        self.standard.iter().any(|bytes| bytes.len() < 16)
    }

    fn overlaps(&self, other: &Self) -> bool {
        let shared =
            |ours: &[Vec<u8>], theirs: &[Vec<u8>]| ours.iter().any(|bytes| theirs.contains(bytes));
        shared(&self.spellings, &other.spellings) || shared(&self.standard, &other.standard)
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret")
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct SenderKey {
    pub sender: Arc<str>,
    /// The file's name, or `FLUXHOOK_SECRET`.
    pub name: Arc<str>,
    pub secret: Secret,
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
        let from_env = |secret| SenderKey {
            sender: "default".into(),
            name: VARIABLE.into(),
            secret,
        };
        let mut keys: Keys = self.env.clone().map(from_env).into_iter().collect();
        for path in self.files()? {
            let name = text::printable(&path.file_name().unwrap_or_default().to_string_lossy())
                .into_owned();
            let sender = name.split('.').next().unwrap_or_default();
            let key = SenderKey {
                sender: sender.into(),
                name: name.as_str().into(),
                secret: Secret::read(&path)?,
            };
            if let Some(twin) = keys
                .iter()
                .find(|twin| twin.sender != key.sender && twin.secret.overlaps(&key.secret))
            {
                return Err(format!(
                    "keys {} and {name} are the same: two senders may not share a key",
                    twin.name
                ));
            }
            keys.push(key);
        }
        Ok(keys)
    }

    /// What stays in force when [`KeySource::load`] fails. Deleting a file revokes its key even while another is bad.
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
        let entries = fs::read_dir(dir).and_then(|entries| entries.collect::<Result<Vec<_>, _>>());
        let entries = entries.map_err(|error| format!("keys folder {}: {error}", dir.display()))?;
        let visible = entries
            .iter()
            .filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
        // A mounted Secret's files are links, which dangle for a moment when one is removed.
        let mut files: Vec<PathBuf> = visible
            .map(fs::DirEntry::path)
            .filter(|path| path.is_file())
            .collect();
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
    fn a_file_as_people_save_it_holds_the_same_key() {
        let utf16: Vec<u8> = "\u{feff}s3cret\r\n"
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect();
        for bytes in [
            &b"s3cret"[..],
            b"s3cret\n",
            b"s3cret\r\n",
            b"\xef\xbb\xbfs3cret",
            b" s3cret \n\n",
            &utf16,
        ] {
            assert_eq!(Secret::new(bytes).unwrap().spellings(false)[0], b"s3cret");
        }
    }

    #[test]
    fn the_raw_bytes_always_count() {
        assert_eq!(
            Secret::new(b"\xff\x00\x01 \n").unwrap().spellings(false),
            [b"\xff\x00\x01 "]
        );
        assert_eq!(
            Secret::new(b"key \n").unwrap().spellings(false),
            [&b"key"[..], b"key "]
        );
    }

    #[test]
    fn a_blank_or_broken_key_is_an_error() {
        for bytes in [
            &b""[..],
            b"\n",
            b" \r\n\n",
            b"\xef\xbb\xbf",
            b"whsec_",
            b"whsec_not base64",
        ] {
            assert!(Secret::new(bytes).is_err(), "{bytes:?}");
        }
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
