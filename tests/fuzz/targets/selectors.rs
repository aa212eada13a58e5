//! The entries of `only`, and the config, which has selectors of its own.
#![no_main]

use fluxhook::fuzzing::{Config, Only};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Err(why) = Config::parse(bytes) {
        assert!(!why.contains(char::is_control), "{why:?}");
    }

    let text = String::from_utf8_lossy(bytes);
    match text.parse::<Only>() {
        Ok(only) => {
            assert_eq!(only.to_string().parse().as_ref(), Ok(&only));
            // With each `*` standing for itself, a selector spells an object that it matches.
            let mut parts = text.trim().rsplit('/');
            let name = parts.next().unwrap();
            let namespace = parts.next().unwrap_or("apps");
            let kind = parts.next().unwrap_or("Kustomization");
            assert!(only.matcher().matches(kind, namespace, name));
        }
        Err(why) => assert!(!why.contains(char::is_control), "{why:?}"),
    }
});
