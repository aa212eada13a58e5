//! Clone URLs.
#![no_main]

use fluxhook::fuzzing::{Location, host_name};

libfuzzer_sys::fuzz_target!(|url: &str| {
    let host = host_name(url);
    assert!(!host.contains(['@', '/']), "{host:?}");
    assert_eq!(host, host.to_ascii_lowercase());

    if let Some(location) = Location::parse(url) {
        assert!(!location.host.contains(['@', '/']), "{location:?}");
        assert!(!location.path.contains(char::is_control), "{location:?}");
        assert_ne!(&*location.path, "");
        assert_eq!(location.path.trim_matches('/'), &*location.path);
    }
});
