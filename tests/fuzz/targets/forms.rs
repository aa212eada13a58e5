//! Form bodies, which we decode in place: we must read what a library reads.
#![no_main]

use fluxhook::fuzzing::{Format, Notice};
use hyper::HeaderMap;
use serde_json::json;

fn from_soft_serve(body: Vec<u8>) -> Result<Notice, String> {
    let mut headers = HeaderMap::new();
    headers.insert("x-softserve-event", "push".parse().unwrap());
    Format::of(&headers).parse(&headers, body)
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    _ = from_soft_serve(bytes.to_vec());

    if bytes.contains(&b'&') {
        return;
    }
    let form = [b"ref=main&repository%5Bname%5D=", bytes].concat();
    let (_, name) = form_urlencoded::parse(&form).last().unwrap();
    // The library replaces what is not UTF-8, where we refuse it.
    if name.contains(char::REPLACEMENT_CHARACTER) {
        return;
    }
    let json = json!({"ref": "main", "repository": {"name": name}});
    let expected = from_soft_serve(json.to_string().into());
    assert_eq!(from_soft_serve(form).ok(), expected.ok());
});
