//! Payloads of our own, in the shape of each git host's.

use super::*;

#[test]
fn soft_serve_is_told_what_is_missing_and_may_send_other_events() {
    let pairs = [
        ("x-softserve-event", "push"),
        ("x-softserve-signature", "sha256=HEX"),
    ];
    let said = signed(&pairs, r#"{"ref":"refs/heads/main","repository":{}}"#);
    assert!(said.ends_with("`repository.name` is missing"), "{said}");
    assert_eq!(
        signed(&pairs, "event=collaborator"),
        "Soft Serve: OtherEvent"
    );
}

fn github_push(reference: &str, after: &str, head: Value) -> Value {
    json!({
        "ref": reference,
        "before": sha("a"),
        "after": sha(after),
        "head_commit": head,
        "repository": {
            "full_name": "Org/App",
            "clone_url": "https://f.test/git/Org/App.git",
            "ssh_url": "git@f.test:Org/App.git",
            "pushed_at": 1,
        },
    })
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
    let project = json!({
        "path_with_namespace": "g/sub/app",
        "git_http_url": "https://h/gl/g/sub/app.git",
        "git_ssh_url": "git@h:g/sub/app.git",
    });
    let tag = |after, peeled: Option<String>| {
        json!({
            "event_name": "tag_push",
            "ref": "refs/tags/v1",
            "before": sha("a"),
            "after": sha(after),
            "checkout_sha": peeled,
            "project": project,
        })
    };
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
        "Bitbucket Cloud: w/app [] refs/heads/main aaaa..bbbb refs/tags/v1 0000..bbbb \
         refs/heads/x cccc..0000"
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
        "Bitbucket Data Center: OPS/app [scm/OPS/app] refs/heads/main aaaa..bbbb \
         refs/tags/v1 aaaa..bbbb?"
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
    assert_eq!(proofs("diagnostics:ping"), Ok(0));
    assert!(proofs("repo:refs_changed").is_err());
}
