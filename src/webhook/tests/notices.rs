//! The plain notice.

use super::*;
use crate::{
    api::OldFailures,
    git::{Medium, Ref},
};
use std::time::Duration;

fn plain(body: impl ToString) -> String {
    signed(&[("x-signature", "sha256=HEX")], body)
}

fn push(body: Value) -> Push {
    match plain::FORMAT.parse(&HeaderMap::new(), body.to_string().into()) {
        Ok(Notice::Push(push)) => push,
        other => panic!("{other:?}"),
    }
}

#[test]
fn paths_belong_to_their_ref_and_too_many_count_as_none() {
    let paths = |notice: serde_json::Value| {
        let body = notice.to_string().into_bytes();
        let Ok(Notice::Push(push)) = (plain::FORMAT.parse)(&Default::default(), body) else {
            panic!("not a push");
        };
        let join = |paths: crate::git::Paths| Vec::from_iter(paths.iter()).join(" ");
        Vec::from_iter(push.updates.into_iter().map(|it| it.paths.map(join)))
    };
    let of_refs = |one: &str, other: &str| {
        let refs =
            json!([{"ref": "a", "paths": [one]}, {"ref": "b", "paths": [other]}, {"ref": "c"}]);
        paths(json!({"repository": "app", "refs": refs}))
    };
    let of_one = |list| paths(json!({"repository": "app", "paths": list}));
    let half = "x".repeat(crate::support::limits::PATHS / 2);
    assert_eq!(of_one(json!(["./a\n", "b"])), [Some("a\n b".into())]);
    assert_eq!(of_one(json!([])), [Some(String::new())]);
    assert_eq!(of_one(json!(null)), [None]);
    assert_eq!(of_one(json!([half, half, "c"])), [None]);
    assert_eq!(
        of_refs("1", "2"),
        [Some("1".into()), Some("2".into()), None]
    );
    assert_eq!(of_refs(&half, &half), [None, None, None]);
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
    let refs = json!([
        {"ref": "refs/heads/x", "commit": sha("b")},
        {"ref": "refs/tags/y", "before": sha("0")},
    ]);
    assert_eq!(
        plain(json!({"repository": "a", "refs": refs})),
        "plain: a [] refs/heads/x ..bbbb refs/tags/y 0000.."
    );
    assert_eq!(
        plain(json!({"repository": "a", "refs": vec![json!({"ref": "x"}); 1025]})),
        "plain: a []  .."
    );
}

#[test]
fn a_plain_notice_says_how_it_is_to_be_handled() {
    for spelling in ["dryRun", "dry_run"] {
        assert!(push(json!({"repository": "a", spelling: true})).dry_run);
    }
    let push = push(json!({"repository": "a", "wait": "1m30s", "host": "git@Git.Test:22"}));
    assert_eq!(push.wait, Some(Duration::from_secs(90)));
    assert_eq!(push.host.as_deref(), Some("git.test"));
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
        let expected = format!("plain: malformed plain notice: {why}");
        assert!(said.starts_with(&expected), "{said}");
        assert!(!said.contains("SECRET"), "{said}");
    }
}

#[test]
fn a_plain_notice_chooses_what_counts() {
    let only = ["web", "HelmRelease/apps/*"];
    let push = push(json!({"repository": "a", "only": only, "oldFailures": "warn"}));
    assert_eq!(push.only, only.map(|text| text.parse().unwrap()));
    assert_eq!(push.old_failures, Some(OldFailures::Warn));
}

#[test]
fn an_oci_notice_names_a_registry_a_tag_and_a_digest() {
    let digits = "ab".repeat(32);
    let notice = json!({
        "repository": "oci://Registry.Test:5000/team/app",
        "ref": "latest",
        "digest": format!("sha256:{digits}"),
    });
    let expected = Push {
        medium: Medium::Registry,
        repository: "team/app".into(),
        host: Some("registry.test".into()),
        updates: vec![Update {
            reference: Some(Ref::Tag("latest".into())),
            commit: Commit::parse(&digits),
            ..Update::default()
        }],
        ..Push::default()
    };
    assert_eq!(push(notice), expected);
}

#[test]
fn a_field_that_does_not_fit_is_named() {
    let oci = "oci://registry.test/app";
    let digest = |digits: &str| json!(format!("sha256:{}", digits.repeat(32)));
    for (repository, field, value, why) in [
        ("app", "only", json!("web"), "`only` must be a list"),
        (
            "app",
            "only",
            json!(["a/b/c/d"]),
            r#"`only`: "a/b/c/d" is not NAME"#,
        ),
        ("app", "only", json!(vec!["web"; 33]), "at most 32 entries"),
        ("app", "only", json!(["a".repeat(351)]), "at most 350 bytes"),
        ("app", "oldFailures", json!("skip"), "must be fail or warn"),
        ("app", "digest", digest("ab"), "starts with oci://"),
        (oci, "digest", digest("a"), "64 hex digits"),
        (oci, "digest", digest("00"), "64 hex digits"),
        (oci, "commit", json!(sha("a")), "takes `ref` and `digest`"),
        (oci, "ref", json!("refs/tags/v1"), "the artifact's tag"),
        (oci, "host", json!("git.test"), "`host` differs"),
        (
            "oci://registry.test/app:v1",
            "ref",
            Value::Null,
            "the tag as `ref`",
        ),
        ("oci://registry.test", "ref", Value::Null, "oci://HOST/PATH"),
        ("oci:///app", "ref", Value::Null, "oci://HOST/PATH"),
    ] {
        let said = plain(json!({"repository": repository, field: value}));
        assert!(said.contains(why), "{said}");
    }
}
