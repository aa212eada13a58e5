//! Keys, and the headers that prove them. The input's lines are the values.
#![no_main]

use fluxhook::fuzzing::{Format, Secret, SenderKey, signature};
use hyper::{HeaderMap, header::HeaderValue};

const HEADERS: [&str; 18] = [
    "authorization",
    "webhook-id",
    "webhook-timestamp",
    "webhook-signature",
    "x-signature",
    "x-vss-activityid",
    "x-event-key",
    "x-hub-signature",
    "x-gitlab-event",
    "x-gitlab-token",
    "x-github-event",
    "x-hub-signature-256",
    "x-gogs-event",
    "x-gogs-signature",
    "x-gitea-event",
    "x-gitea-signature",
    "x-forgejo-event",
    "x-softserve-signature",
];

fn verifies(headers: &HeaderMap, secret: Secret) -> bool {
    let keys = [SenderKey {
        sender: "fuzz".into(),
        name: "fuzz".into(),
        secret,
    }];
    let format = Format::of(headers);
    let Ok(proofs) = format.proofs(headers) else {
        return false;
    };
    format.verify(&proofs, &mut "{}".into(), &keys, 0).is_ok()
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut headers = HeaderMap::new();
    for (name, line) in HEADERS.into_iter().zip(bytes.split(|&byte| byte == b'\n')) {
        if let Ok(value) = HeaderValue::from_bytes(line)
            && !value.is_empty()
        {
            headers.insert(name, value);
        }
    }
    let unknown = Secret::new(b"a key that the fuzzer is never shown").unwrap();
    assert!(!verifies(&headers, unknown));

    if let Ok(secret) = Secret::new(bytes) {
        let mut headers = HeaderMap::new();
        for (name, value) in signature::sign(&secret, "1", 0, b"{}") {
            headers.insert(name, value.parse().unwrap());
        }
        assert!(verifies(&headers, secret));
    }
});
