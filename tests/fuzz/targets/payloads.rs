//! A verified body, as each sender's.
#![no_main]

use fluxhook::fuzzing::{Format, Notice};
use hyper::HeaderMap;

const EVENTS: [(&str, &str); 11] = [
    ("x-signature", ""),
    ("x-softserve-event", "push"),
    ("x-github-event", "push"),
    ("x-gitea-event", "delete"),
    ("x-gogs-event", "push"),
    ("x-gogs-event", "create"),
    ("x-gitlab-event", "Push Hook"),
    ("x-gitlab-event", "System Hook"),
    ("x-event-key", "repo:push"),
    ("x-event-key", "repo:refs_changed"),
    ("x-vss-activityid", "1"),
];

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    for (name, value) in EVENTS {
        let mut headers = HeaderMap::new();
        headers.insert(name, value.parse().unwrap());
        match Format::of(&headers).parse(&headers, body.to_vec()) {
            Ok(Notice::Push(push)) => {
                assert_ne!(push.repository, "");
                assert_ne!(push.updates, []);
                for name in push.aliases.iter().chain([&push.repository]) {
                    assert!(!name.contains(char::is_control), "{name:?}");
                }
            }
            Ok(Notice::Other(_)) => {}
            Err(why) => assert!(!why.contains(char::is_control), "{why:?}"),
        }
    }
});
