//! The three ways in which senders prove that they hold a key. Comparisons take constant time.

use super::header;
use crate::config::{Secret, SenderKey};
use base64::{Engine, engine::general_purpose::STANDARD};
use hmac::{Hmac, KeyInit, Mac};
use hyper::HeaderMap;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

/// How far a Standard Webhooks timestamp may be from our clock, in seconds.
const TOLERANCE: u64 = 5 * 60;

#[derive(Debug)]
pub enum Proof {
    /// HMAC-SHA256 of the body.
    Hmac([u8; 32]),
    /// Standard Webhooks: HMAC-SHA256 of `prefix` and the body.
    Standard {
        prefix: String,
        timestamp: i64,
        signatures: Vec<Vec<u8>>,
    },
    /// The key itself, hashed so that comparing does not reveal its length.
    Token([u8; 32]),
}

impl Proof {
    /// Reads `sha256=<hex>` or bare hex.
    pub fn hmac(headers: &HeaderMap, name: &str) -> Result<Self, String> {
        let value = header(headers, name);
        let (algorithm, digits) = value.split_once('=').unwrap_or(("sha256", value));
        let mut digest = [0; 32];
        if !algorithm.eq_ignore_ascii_case("sha256") {
            Err(format!(
                "{name} must be sha256=<hex>: SHA-1 and other hashes are not accepted"
            ))
        } else if digits.is_empty() {
            Err(format!("no signature in {name}: give the webhook a secret"))
        } else if hex::decode_to_slice(digits, &mut digest).is_err() {
            Err(format!("{name} must hold 64 hex digits"))
        } else {
            Ok(Self::Hmac(digest))
        }
    }

    pub fn standard(headers: &HeaderMap) -> Result<Self, String> {
        let id = header(headers, "webhook-id");
        let time = header(headers, "webhook-timestamp");
        if id.is_empty() {
            return Err("webhook-signature needs a webhook-id".into());
        }
        let timestamp = time
            .parse()
            .map_err(|_| "webhook-timestamp must be a time in Unix seconds")?;
        let entries = header(headers, "webhook-signature").split(' ');
        let signatures: Vec<_> = entries
            .filter_map(|entry| STANDARD.decode(entry.strip_prefix("v1,")?).ok())
            .collect();
        if signatures.is_empty() {
            return Err("webhook-signature must hold a v1,<base64> signature".into());
        }
        Ok(Self::Standard {
            prefix: format!("{id}.{time}."),
            timestamp,
            signatures,
        })
    }

    pub fn token(token: &[u8]) -> Self {
        Self::Token(Sha256::digest(token).into())
    }

    pub(super) fn verify<'k>(
        &self,
        body: &[u8],
        keys: &'k [SenderKey],
        now: i64,
    ) -> Result<&'k SenderKey, String> {
        let Some(key) = keys.iter().find(|key| self.proves(&key.secret, body)) else {
            return Err(self.mismatch(keys).into());
        };
        if let Self::Standard { timestamp, .. } = self {
            let offset = timestamp.abs_diff(now);
            if offset > TOLERANCE {
                return Err(format!(
                    "webhook-timestamp is {offset} s from our clock, and {TOLERANCE} s are \
                     allowed: check both clocks"
                ));
            }
        }
        Ok(key)
    }

    fn mismatch(&self, keys: &[SenderKey]) -> &'static str {
        match self {
            _ if keys.is_empty() => "this fluxhook has no key, so it accepts no notice",
            Self::Token(_) => "the token matches no key",
            Self::Hmac(_) | Self::Standard { .. } => {
                "the signature matches no key: check the secret, and sign the exact bytes that you \
                 send"
            }
        }
    }

    fn proves(&self, secret: &Secret, body: &[u8]) -> bool {
        let spellings = match self {
            Self::Standard { .. } => secret.standard_spellings(),
            Self::Hmac(_) | Self::Token(_) => secret.spellings(),
        };
        spellings.iter().any(|key| self.made_with(key, body))
    }

    fn made_with(&self, key: &[u8], body: &[u8]) -> bool {
        match self {
            Self::Hmac(digest) => hmac(key, "", body).ct_eq(digest).into(),
            Self::Standard {
                prefix, signatures, ..
            } => {
                let expected = hmac(key, prefix, body);
                signatures
                    .iter()
                    .any(|signature| expected.ct_eq(signature).into())
            }
            Self::Token(digest) => Sha256::digest(key).ct_eq(digest).into(),
        }
    }
}

/// The Standard Webhooks headers for a body.
pub fn sign(secret: &Secret, id: &str, timestamp: i64, body: &[u8]) -> [(&'static str, String); 3] {
    let key = secret.signing_key();
    let signature = STANDARD.encode(hmac(key, &format!("{id}.{timestamp}."), body));
    [
        ("webhook-id", id.into()),
        ("webhook-timestamp", timestamp.to_string()),
        ("webhook-signature", format!("v1,{signature}")),
    ]
}

pub(super) fn hmac(key: &[u8], prefix: &str, body: &[u8]) -> [u8; 32] {
    let mac = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
    mac.chain_update(prefix)
        .chain_update(body)
        .finalize()
        .into_bytes()
        .into()
}
