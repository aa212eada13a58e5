use super::{signature::hmac, *};
use crate::{
    config::Secret,
    git::Commit,
    testing::{cases, sha, word},
};
use serde_json::{Value, json};

const KEY: &str = "fluxhook-test-secret-0123456789abcdef";

fn headers(pairs: &[(&str, &str)]) -> HeaderMap {
    pairs
        .iter()
        .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()))
        .collect()
}

/// Checks a request against `secret`, which is not the only key.
fn verify(headers: &HeaderMap, body: &mut Vec<u8>, secret: &str, now: i64) -> Result<(), String> {
    let keys = [("other", "another key"), ("right", secret)].map(|(name, secret)| SenderKey {
        sender: name.into(),
        name: name.into(),
        secret: Secret::new(secret.as_bytes()).unwrap(),
    });
    let format = Format::of(headers);
    format
        .verify(&format.proofs(headers)?, body, &keys, now)
        .map(|key| assert_eq!(&*key.sender, "right"))
}

/// A request as `Format: repository [aliases] ref before..commit`, where `?` marks an id that may be a tag's own.
fn read(headers: &HeaderMap, mut body: Vec<u8>) -> String {
    let format = Format::of(headers);
    let said = match verify(headers, &mut body, KEY, 0).and_then(|()| format.parse(headers, body)) {
        Err(why) => why,
        Ok(Notice::Other(why)) => why.reason.into(),
        Ok(Notice::Push(push)) => {
            let short = |commit: &Option<Commit>| {
                commit
                    .as_ref()
                    .map_or("", |commit| &commit.short()[..4])
                    .to_owned()
            };
            let updates = push.updates.iter().map(|update| {
                let reference = update
                    .reference
                    .as_ref()
                    .map(ToString::to_string)
                    .unwrap_or_default();
                format!(
                    " {reference} {}..{}{}",
                    short(&update.before),
                    short(&update.commit),
                    if update.unpeeled { "?" } else { "" }
                )
            });
            format!(
                "{} [{}]{}",
                push.repository,
                push.aliases.join(" "),
                updates.collect::<String>()
            )
        }
    };
    format!("{}: {said}", format.name)
}

/// Reads a request whose header values hold `HEX` for the body's HMAC.
fn signed(pairs: &[(&str, &str)], body: impl ToString) -> String {
    let body = body.to_string().into_bytes();
    let digest = hex::encode(hmac(KEY.as_bytes(), "", &body));
    let values: Vec<String> = pairs
        .iter()
        .map(|(_, value)| value.replace("HEX", &digest))
        .collect();
    read(
        &headers(
            &pairs
                .iter()
                .zip(&values)
                .map(|((name, _), value)| (*name, &**value))
                .collect::<Vec<_>>(),
        ),
        body,
    )
}

fn plain(body: impl ToString) -> String {
    signed(&[("x-signature", "sha256=HEX")], body)
}

fn recorded(name: &str) -> (HeaderMap, Vec<u8>) {
    let text = std::fs::read_to_string(format!(
        "{}/tests/deliveries/{name}.http",
        env!("CARGO_MANIFEST_DIR")
    ))
    .unwrap();
    let (head, body) = text.split_once("\r\n\r\n").unwrap();
    (
        headers(
            &head
                .lines()
                .filter_map(|line| line.split_once(": "))
                .collect::<Vec<_>>(),
        ),
        body.into(),
    )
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
fn published_signatures_verify() {
    let secret = "It's a Secret to Everybody";
    let github = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17";
    let atlassian = "sha256=a4771c39fbe90f317c7824e83ddef3caae9cb3d976c214ace1f2937e133263c9";
    for (pairs, body) in [
        (
            [("x-github-event", "push"), ("x-hub-signature-256", github)],
            "Hello, World!",
        ),
        (
            [("x-event-key", "repo:push"), ("x-hub-signature", atlassian)],
            "Hello World!",
        ),
        (
            [
                ("x-event-key", "repo:refs_changed"),
                ("x-hub-signature", atlassian),
            ],
            "Hello World!",
        ),
    ] {
        assert_eq!(
            verify(&headers(&pairs), &mut body.into(), secret, 0),
            Ok(())
        );
    }
}

#[test]
fn standard_webhooks_verify_for_five_minutes_either_way() {
    let (secret, time, body) = (
        "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw",
        1_614_265_330,
        r#"{"test": 2432232314}"#,
    );
    let published = "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=";
    let ours = signature::sign(
        &Secret::new(secret.as_bytes()).unwrap(),
        "msg_p5jXN8AQM9LWM0D4loKWxJek",
        time,
        body.as_bytes(),
    );
    assert_eq!(ours[2].1, published);
    let several = format!("v1a,AAAA v1,AAAA {published}");
    for extra in [("accept", "*/*"), ("x-gitlab-event", "Push Hook")] {
        let headers = headers(&[
            (ours[0].0, &ours[0].1),
            (ours[1].0, &ours[1].1),
            ("webhook-signature", &several),
            extra,
        ]);
        for (offset, valid) in [(-300, true), (300, true), (-301, false), (301, false)] {
            let result = verify(&headers, &mut body.into(), secret, time + offset);
            assert_eq!(
                result.is_err_and(|why| why.contains("301 s from our clock")),
                !valid,
                "{offset}"
            );
        }
    }
}

#[test]
fn any_change_to_a_signed_request_is_refused() {
    cases(|rng| {
        let (secret, body) = (word(rng, "abc123"), word(rng, "{}\"ab\n"));
        let signed = signature::sign(
            &Secret::new(secret.as_bytes()).unwrap(),
            "id",
            100,
            body.as_bytes(),
        );
        let digest = format!(
            "sha256={}",
            hex::encode(hmac(secret.as_bytes(), "", body.as_bytes()))
        );
        let mut pairs = if rng.bool() {
            signed.to_vec()
        } else {
            vec![("x-signature", digest)]
        };
        let check = |pairs: &[(&str, String)], body: &str, secret: &str| {
            verify(
                &headers(
                    &pairs
                        .iter()
                        .map(|(name, value)| (*name, &**value))
                        .collect::<Vec<_>>(),
                ),
                &mut body.into(),
                secret,
                100,
            )
        };
        assert_eq!(check(&pairs, &body, &secret), Ok(()));
        assert!(
            check(&pairs, &format!("{body} "), &secret).is_err()
                && check(&pairs, &body, &format!("{secret}x")).is_err()
        );
        let place = rng.usize(..pairs.len());
        let value = &mut pairs[place].1;
        let at = rng.usize(..value.len());
        match rng.bool() {
            true => value.truncate(at),
            false => value.replace_range(at..=at, if &value[at..=at] == "7" { "8" } else { "7" }),
        }
        assert!(check(&pairs, &body, &secret).is_err(), "{pairs:?}");
    });
}

#[test]
fn each_kind_of_bad_signature_has_its_own_reason() {
    let sha1 = format!("sha1={}", sha("a"));
    for (pairs, reason) in [
        (vec![], "plain: no signature: send X-Signature"),
        (
            vec![("x-signature", "sha256=xyz")],
            "plain: X-Signature must hold 64 hex digits",
        ),
        (
            vec![("x-signature", &*format!("sha256={}", "0".repeat(64)))],
            "plain: the signature matches no key",
        ),
        (
            vec![("x-signature", &sha1)],
            "plain: X-Signature must be sha256=<hex>: SHA-1",
        ),
        (
            vec![("webhook-signature", "v1,AAAA"), ("webhook-id", "1")],
            "plain: webhook-timestamp must be",
        ),
        (
            vec![("x-softserve-event", "push")],
            "Soft Serve: no signature in X-SoftServe-Signature: give the webhook a secret",
        ),
        (
            vec![("x-gitea-event", "push"), ("x-gitea-signature", "")],
            "Gitea: no signature in X-Gitea-Signature",
        ),
        (
            vec![("x-github-event", "push"), ("x-hub-signature", &sha1)],
            "GitHub: X-Hub-Signature-256 is missing, and SHA-1",
        ),
        (
            vec![("x-event-key", "repo:push"), ("x-hub-signature", &sha1)],
            "Bitbucket Cloud: X-Hub-Signature must be sha256",
        ),
        (
            vec![("x-gitlab-event", "Push Hook")],
            "GitLab: no webhook-signature or X-Gitlab-Token",
        ),
        (
            vec![
                ("x-gitlab-event", "Push Hook"),
                ("x-gitlab-token", &KEY[1..]),
            ],
            "GitLab: the token matches no key",
        ),
    ] {
        let said = signed(&pairs, "{}");
        assert!(
            said.starts_with(reason) && !said.contains(&KEY[1..]),
            "{said}"
        );
    }
}

#[test]
fn a_plain_notice_needs_only_a_repository() {
    assert_eq!(
        plain(json!({"repository": "/org/app.git", "ref": "", "commit": null, "extra": [1]})),
        "plain: org/app []  .."
    );
    assert_eq!(
        plain(format!(
            "\u{feff}{}\r\n",
            json!({"repository": "a", "ref": "main", "commit": "ABCDEF1"})
        )),
        "plain: a [] main ..abcd"
    );
    let refs = json!([{"ref": "refs/heads/x", "commit": sha("b")}, {"ref": "refs/tags/y", "before": sha("0")}]);
    assert_eq!(
        plain(json!({"repository": "a", "refs": refs})),
        "plain: a [] refs/heads/x ..bbbb refs/tags/y 0000.."
    );
    assert_eq!(
        plain(json!({"repository": "a", "refs": vec![json!({"ref": "x"}); 1025]})),
        "plain: a []  .."
    );
    for spelling in ["dryRun", "dry_run"] {
        let body =
            json!({"repository": "a", spelling: true, "wait": "1m30s", "host": "git@Git.Test:22"})
                .to_string();
        let Ok(Notice::Push(push)) = plain::FORMAT.parse(&HeaderMap::new(), body.into()) else {
            panic!()
        };
        assert_eq!(
            (
                push.dry_run,
                push.wait.unwrap().as_secs(),
                &*push.host.unwrap()
            ),
            (true, 90, "git.test")
        );
    }
}

#[test]
fn a_malformed_notice_is_told_the_field_but_never_quoted() {
    for (body, why) in [
        (
            r#"{"ref":"refs/heads/main","repository":{}}"#,
            "`repository` must be a string",
        ),
        (r#"{"repository":""}"#, "`repository` is missing"),
        (
            r#"{"repository":"SECRET\u001b[2J"}"#,
            "`repository` must be a string of one line",
        ),
        (
            r#"{"repository":"a","commit":"SECRET"}"#,
            "`commit` must be a commit id",
        ),
        (
            r#"{"repository":"a","dryRun":"SECRET, expected x at line 1"}"#,
            "`dryRun` must be a boolean",
        ),
        (
            r#"{"repository":"a","refs":["SECRET"]}"#,
            "`refs[0]` must be an object",
        ),
        (
            r#"{"repository":"a","refs":[{}],"ref":"x"}"#,
            "give either `refs`",
        ),
        (
            r#"{"repository":"a","wait":"31m"}"#,
            "`wait` must be a time such as 90s or 2m, and at most 30m",
        ),
        (r#"{"repository":"SECRET"#, "invalid JSON: EOF"),
        (r#"["SECRET"]"#, "the body must be a JSON object"),
        ("", "the body must be a JSON object"),
    ] {
        let said = plain(body);
        assert!(
            said.starts_with(&format!("plain: malformed plain notice: {why}"))
                && !said.contains("SECRET"),
            "{said}"
        );
    }
    let soft = [
        ("x-softserve-event", "push"),
        ("x-softserve-signature", "sha256=HEX"),
    ];
    assert!(
        signed(&soft, r#"{"ref":"refs/heads/main","repository":{}}"#)
            .ends_with("`repository.name` is missing")
    );
    assert_eq!(
        signed(&soft, "event=collaborator"),
        "Soft Serve: OtherEvent"
    );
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
            let (start, noise) = (rng.usize(..body.len()), word(rng, "\"\\{}[]%&=:,é\0"));
            body.splice(
                start..(start + rng.usize(..40)).min(body.len()),
                noise.bytes(),
            );
        }
        for format in FORMATS.iter().chain([&&plain::FORMAT]) {
            if let Ok(Notice::Push(push)) = format.parse(&headers(&events), body.clone()) {
                assert!(
                    !push.repository.is_empty()
                        && !push.updates.is_empty()
                        && !push.repository.contains(char::is_control)
                );
            }
        }
    });
}

fn github_push(reference: &str, after: &str, head: Value) -> Value {
    let repository = json!({"full_name": "Org/App", "clone_url": "https://f.test/git/Org/App.git", "ssh_url": "git@f.test:Org/App.git", "pushed_at": 1});
    json!({"ref": reference, "before": sha("a"), "after": sha(after), "head_commit": head, "repository": repository})
}

#[test]
fn github_is_read_as_json_and_as_a_form() {
    let github = |event, body: &dyn ToString| {
        signed(
            &[
                ("x-github-event", event),
                ("x-hub-signature-256", "sha256=HEX"),
            ],
            body.to_string(),
        )
    };
    let tag = github_push("refs/tags/v1", "f", json!({"id": sha("b")}));
    let form: String = tag
        .to_string()
        .bytes()
        .map(|byte| format!("%{byte:02X}"))
        .collect();
    assert_eq!(
        github("push", &tag),
        "GitHub: Org/App [git/Org/App] refs/tags/v1 aaaa..bbbb"
    );
    assert_eq!(
        github("push", &format!("payload={form}")),
        github("push", &tag)
    );
    assert!(
        github("push", &github_push("refs/heads/x", "0", Value::Null))
            .ends_with("refs/heads/x aaaa..0000")
    );
    assert_eq!(github("ping", &json!({"zen": "."})), "GitHub: Ping");
    assert_eq!(
        github("issues", &json!({"repository": 1})),
        "GitHub: OtherEvent"
    );
}

#[test]
fn forgejo_is_not_taken_for_the_hosts_that_it_imitates() {
    let forgejo = |event, body| {
        let imitated = [
            ("x-gitea-event", event),
            ("x-github-event", event),
            ("x-hub-signature", "sha1=00"),
        ];
        signed(
            &[
                &imitated[..],
                &[("x-forgejo-event", event), ("x-forgejo-signature", "HEX")],
            ]
            .concat(),
            body,
        )
    };
    assert_eq!(
        forgejo("push", github_push("refs/heads/main", "b", Value::Null)),
        "Forgejo: Org/App [git/Org/App] refs/heads/main aaaa..bbbb"
    );
    let deletion =
        json!({"ref": "refs/heads/x", "ref_type": "branch", "repository": {"full_name": "o/a"}});
    assert_eq!(
        forgejo("delete", deletion),
        "Forgejo: o/a [] refs/heads/x ..0000"
    );
    assert_eq!(
        forgejo(
            "push",
            json!({"ref": "refs/heads/main", "before": sha("0"), "after": sha("0")})
        ),
        "Forgejo: Ping"
    );
}

#[test]
fn gitlab_is_read_from_project_and_system_hooks() {
    let gitlab = |event, body| signed(&[("x-gitlab-event", event), ("x-gitlab-token", KEY)], body);
    let project = json!({"path_with_namespace": "g/sub/app", "git_http_url": "https://h/gl/g/sub/app.git", "git_ssh_url": "git@h:g/sub/app.git"});
    let tag = |after, peeled: Option<String>| json!({"event_name": "tag_push", "ref": "refs/tags/v1", "before": sha("a"), "after": sha(after), "checkout_sha": peeled, "project": project});
    assert_eq!(
        gitlab("Tag Push Hook", tag("f", Some(sha("b")))),
        "GitLab: g/sub/app [gl/g/sub/app] refs/tags/v1 aaaa..bbbb"
    );
    assert!(gitlab("System Hook", tag("0", None)).ends_with("refs/tags/v1 aaaa..0000"));
    let changes = ["refs/heads/x", "refs/tags/y"]
        .map(|name| json!({"ref": name, "before": sha("a"), "after": sha("b")}));
    let update = json!({"event_name": "repository_update", "project": project, "changes": changes});
    assert!(
        gitlab("System Hook", update).ends_with("refs/heads/x aaaa..bbbb refs/tags/y aaaa..bbbb?")
    );
    assert_eq!(
        gitlab(
            "System Hook",
            json!({"event_name": "user_create", "changes": {}})
        ),
        "GitLab: OtherEvent"
    );
    assert_eq!(gitlab("Issue Hook", json!({})), "GitLab: OtherEvent");
    let foreign = [
        ("webhook-id", "1"),
        ("webhook-timestamp", "0"),
        ("webhook-signature", "v1,AAAA"),
    ];
    assert_eq!(
        signed(
            &[
                &foreign[..],
                &[("x-gitlab-event", "Job Hook"), ("x-gitlab-token", KEY)]
            ]
            .concat(),
            "{}"
        ),
        "GitLab: OtherEvent"
    );
}

#[test]
fn bitbucket_cloud_brings_several_refs() {
    let cloud = |event, body| {
        signed(
            &[
                ("x-event-key", event),
                ("x-hook-uuid", "1"),
                ("x-hub-signature", "sha256=HEX"),
            ],
            body,
        )
    };
    let side =
        |kind, name, commit| json!({"type": kind, "name": name, "target": {"hash": sha(commit)}});
    let push =
        |changes| json!({"repository": {"full_name": "w/app"}, "push": {"changes": changes}});
    let changes = json!([
        {"old": side("branch", "main", "a"), "new": side("branch", "main", "b")},
        {"old": null, "new": side("tag", "v1", "b")},
        {"old": side("branch", "x", "c"), "new": null},
    ]);
    assert_eq!(
        cloud("repo:push", push(changes)),
        "Bitbucket Cloud: w/app [] refs/heads/main aaaa..bbbb refs/tags/v1 0000..bbbb refs/heads/x cccc..0000"
    );
    assert_eq!(
        cloud("repo:push", push(json!([]))),
        "Bitbucket Cloud: NoRefs"
    );
    assert!(cloud("repo:push", push(Value::Null)).ends_with("`push.changes` is missing"));
    assert_eq!(cloud("repo:fork", json!({})), "Bitbucket Cloud: OtherEvent");
}

#[test]
fn bitbucket_data_center_is_found_with_or_without_its_clone_links() {
    let server = |event, body| {
        signed(
            &[("x-event-key", event), ("x-hub-signature", "sha256=HEX")],
            body,
        )
    };
    let changes = ["refs/heads/main", "refs/tags/v1"]
        .map(|id| json!({"ref": {"id": id}, "fromHash": sha("a"), "toHash": sha("b")}));
    let mut push =
        json!({"repository": {"slug": "app", "project": {"key": "OPS"}}, "changes": changes});
    assert_eq!(
        server("repo:refs_changed", push.clone()),
        "Bitbucket Data Center: OPS/app [scm/OPS/app] refs/heads/main aaaa..bbbb refs/tags/v1 aaaa..bbbb?"
    );
    push["repository"]["links"] = json!({"clone": [{"href": "https://h/bb/scm/ops/app.git"}]});
    assert!(server("repo:refs_changed", push).contains("[bb/scm/ops/app scm/OPS/app]"));
    assert_eq!(
        server("diagnostics:ping", json!({"test": true})),
        "Bitbucket Data Center: Ping"
    );
    let proofs = |event| {
        bitbucket_data_center::FORMAT
            .proofs(&headers(&[("x-event-key", event)]))
            .map(|proofs| proofs.len())
    };
    assert!(proofs("diagnostics:ping") == Ok(0) && proofs("repo:refs_changed").is_err());
}
