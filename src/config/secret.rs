//! One key, in each spelling that a sender may have been given.

use super::read_file;
use crate::support::text;
use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};
use std::{fmt, path::Path};

/// The variable that holds the key of sender `default`.
pub(super) const VARIABLE: &str = "FLUXHOOK_SECRET";
/// A key of fewer bytes can be guessed offline from one captured request.
pub(super) const SHORTEST_SAFE: usize = 16;

/// A key's bytes, which never print.
#[derive(Clone, PartialEq)]
pub struct Secret {
    /// The key as its owner means it; then, if that differs, the file's bytes less one line end.
    /// Which of the two a sender was given depends on how it was copied, so both verify.
    spellings: Vec<Vec<u8>>,
    /// The same for Standard Webhooks, which reads a key as base64. Never empty.
    standard: Vec<Vec<u8>>,
}

impl Secret {
    pub fn new(bytes: &[u8]) -> Result<Self, String> {
        let raw = without_line_end(bytes);
        let typed = typed_text(bytes);
        let meant = typed.as_ref().map_or(raw, |text| text.as_bytes());
        if meant.is_empty() {
            return Err("it is empty".into());
        }
        let mut spellings = vec![meant.to_vec()];
        if raw != meant {
            spellings.push(raw.to_vec());
        }
        let typed = typed.unwrap_or_default();
        let standard = match typed.strip_prefix("whsec_") {
            Some(encoded) => {
                let key = from_base64(encoded);
                vec![key.ok_or("it starts with whsec_, but the rest is not base64")?]
            }
            None => {
                // The official libraries decode a key that lacks the prefix too.
                let mut standard = spellings.clone();
                standard.extend(from_base64(&typed));
                standard
            }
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
        let bytes = value.as_encoded_bytes();
        if bytes.trim_ascii().is_empty() {
            return Ok(None);
        }
        let secret = Self::new(bytes).map_err(|why| format!("{VARIABLE}: {why}"))?;
        Ok(Some(secret))
    }

    /// The bytes that may be a token, or key the HMAC of a body.
    pub fn spellings(&self) -> &[Vec<u8>] {
        &self.spellings
    }

    /// The bytes that may key a Standard Webhooks signature.
    pub fn standard_spellings(&self) -> &[Vec<u8>] {
        &self.standard
    }

    /// The bytes that key our own Standard Webhooks signatures.
    pub fn signing_key(&self) -> &[u8] {
        &self.standard[0]
    }

    pub fn is_weak(&self) -> bool {
        self.signing_key().len() < SHORTEST_SAFE
    }

    /// Whether one request could prove both keys.
    pub(super) fn overlaps(&self, other: &Self) -> bool {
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

fn without_line_end(bytes: &[u8]) -> &[u8] {
    match bytes {
        [line @ .., b'\r', b'\n'] | [line @ .., b'\n'] => line,
        _ => bytes,
    }
}

/// The one line of text that these bytes hold, unless they are binary.
fn typed_text(bytes: &[u8]) -> Option<String> {
    let decoded = text::decode(bytes).ok()?;
    let line = decoded.trim();
    if line.contains(char::is_control) {
        return None;
    }
    Some(line.to_owned())
}

fn from_base64(text: &str) -> Option<Vec<u8>> {
    match STANDARD_NO_PAD.decode(text.trim_end_matches('=')) {
        Ok(bytes) if !bytes.is_empty() => Some(bytes),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
            assert_eq!(Secret::new(bytes).unwrap().spellings()[0], b"s3cret");
        }
    }

    #[test]
    fn the_raw_bytes_always_count() {
        assert_eq!(
            Secret::new(b"\xff\x00\x01 \n").unwrap().spellings(),
            [b"\xff\x00\x01 "]
        );
        assert_eq!(
            Secret::new(b"key \n").unwrap().spellings(),
            [&b"key"[..], b"key "]
        );
    }

    #[test]
    fn a_key_is_weak_by_its_own_length_and_not_by_what_it_decodes_to() {
        assert!(!Secret::new(b"0123456789abcdef").unwrap().is_weak());
        assert!(Secret::new(b"0123456789abcde").unwrap().is_weak());
        assert!(Secret::new(b"whsec_0123456789abcdef").unwrap().is_weak());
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
}
