//! The revision strings in which Flux reports a commit or a digest.
#![no_main]

use fluxhook::fuzzing::{Ref, Revision};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let revision = Revision::from(text);
    let short = revision.short();
    if let Some(commit) = revision.commit() {
        assert!(text.to_ascii_lowercase().contains(commit.as_str()));
        assert!(short.contains(commit.short()), "{short:?}");
    }

    // Git allows neither character in a ref's name.
    if !text.contains([':', '^']) {
        let hex = "ab".repeat(20);
        let revision = Revision::from(&*format!("refs/heads/{text}@sha1:{hex}"));
        assert!(revision.names(&Ref::Branch(text.into())));
        assert_eq!(revision.commit().unwrap().as_str(), hex);
    }
});
