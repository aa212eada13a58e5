//! The requests of real servers, from `tests/deliveries`.

use super::*;

fn recorded(name: &str) -> (HeaderMap, Vec<u8>) {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/deliveries");
    let text = std::fs::read_to_string(format!("{folder}/{name}.http")).unwrap();
    let (head, body) = text.split_once("\r\n\r\n").unwrap();
    let pairs: Vec<_> = head
        .lines()
        .filter_map(|line| line.split_once(": "))
        .collect();
    (headers(&pairs), body.into())
}

#[test]
fn recorded_deliveries_are_verified_and_read() {
    for (name, expected) in [
        (
            "soft-serve/push",
            "Soft Serve: config [] refs/heads/main 11b6..5b0f",
        ),
        (
            "soft-serve/push-form",
            "Soft Serve: config [] refs/heads/main 11b6..5b0f",
        ),
        (
            "soft-serve/first-push",
            "Soft Serve: config [] refs/heads/main 0000..11b6",
        ),
        (
            "soft-serve/branch-create",
            "Soft Serve: config [] refs/heads/main 0000..11b6",
        ),
        (
            "soft-serve/branch-delete",
            "Soft Serve: config [] refs/heads/feat/x 644d..0000",
        ),
        (
            "soft-serve/tag-annotated",
            "Soft Serve: config [] refs/tags/v1.1.0 0000..644d",
        ),
        (
            "soft-serve/tag-annotated-form",
            "Soft Serve: config [] refs/tags/v1.1.0 0000..ac86?",
        ),
        (
            "soft-serve/tag-moved-back",
            "Soft Serve: config [] refs/tags/v1.1.0 37ae..92a1?",
        ),
        (
            "soft-serve/tag-delete",
            "Soft Serve: config [] refs/tags/v1.1.0 92a1..0000",
        ),
        (
            "soft-serve/force-push",
            "Soft Serve: config [] refs/heads/main 5b0f..d47e",
        ),
        (
            "soft-serve/nested-name",
            "Soft Serve: Team/App [] refs/heads/main bbcd..ec51",
        ),
        (
            "gitea/push",
            "Gitea: Team/App [] refs/heads/main 532c..e25e",
        ),
        (
            "gitea/push-form",
            "Gitea: Team/App [] refs/heads/main 532c..e25e",
        ),
        (
            "gitea/tag-annotated",
            "Gitea: Team/App [] refs/tags/v1.1.0 0000..e25e",
        ),
        (
            "gitea/tag-delete",
            "Gitea: Team/App [] refs/tags/v1.1.0 0ea8..0000",
        ),
        (
            "gitea/branch-delete",
            "Gitea: Team/App [] refs/heads/feat/x ..0000",
        ),
        ("gitea/test", "Gitea: Ping"),
    ] {
        let (headers, mut body) = recorded(name);
        assert_eq!(read(&headers, body.clone()), expected, "{name}");
        body[20] ^= 1;
        assert!(read(&headers, body).contains("matches no key"), "{name}");
    }
}

#[test]
fn a_mangled_payload_is_read_or_refused_by_every_format() {
    let samples = [
        "soft-serve/push",
        "soft-serve/push-form",
        "gitea/branch-delete",
    ]
    .map(|name| recorded(name).1);
    let events = [
        ("x-github-event", "push"),
        ("x-gitea-event", "delete"),
        ("x-gitlab-event", "Push Hook"),
        ("x-event-key", "repo:push"),
    ];
    cases(|rng| {
        let mut body = samples[rng.usize(..samples.len())].clone();
        for _ in 0..rng.usize(1..4) {
            let start = rng.usize(..body.len());
            let noise = word(rng, "\"\\{}[]%&=:,é\0");
            let end = body.len().min(start + rng.usize(..40));
            body.splice(start..end, noise.bytes());
        }
        for format in FORMATS.iter().chain([&&plain::FORMAT]) {
            if let Ok(Notice::Push(push)) = format.parse(&headers(&events), body.clone()) {
                assert_ne!(push.repository, "");
                assert_ne!(push.updates, []);
                assert!(!push.repository.contains(char::is_control));
            }
        }
    });
}

#[test]
fn only_a_sender_that_speaks_after_the_push_has_landed() {
    for (name, landed) in [("gitea/push", true), ("soft-serve/push", false)] {
        let (headers, body) = recorded(name);
        let Ok(Notice::Push(push)) = Format::of(&headers).parse(&headers, body) else {
            panic!("{name} is no push");
        };
        assert_eq!(push.landed, landed, "{name}");
    }
}
