//! The names of refs, and commit ids.
#![no_main]

use fluxhook::fuzzing::{Commit, Ref};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let reference = Ref::parse(text);
    let unpeeled = text.strip_suffix("^{}").unwrap_or(text);
    assert_eq!(reference.to_string(), unpeeled);
    assert!(unpeeled.ends_with(reference.name()));

    if let Some(commit) = Commit::parse(text) {
        assert!(commit.as_str().eq_ignore_ascii_case(text));
        assert!(commit.is(&Commit::parse(commit.short()).unwrap()));
    }
});
