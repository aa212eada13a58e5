//! Payloads of our own, in the shape of each git host's.

use super::*;
use base64::{Engine, engine::general_purpose::STANDARD};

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
fn bitbucket_data_center_is_read_with_or_without_its_clone_links() {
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
        "Bitbucket Data Center: OPS/app [] refs/heads/main aaaa..bbbb \
         refs/tags/v1 aaaa..bbbb?"
    );
    push["repository"]["links"] = json!({"clone": [{"href": "https://h/bb/scm/ops/app.git"}]});
    assert!(server("repo:refs_changed", push).contains("[bb/scm/ops/app]"));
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

fn data_center(event: &str, mut body: Value) -> String {
    body["repository"] = json!({"slug": "app", "project": {"key": "OPS"}});
    let said = signed(&[("x-event-key", event), ("x-hub-signature", "HEX")], body);
    said.replace("Bitbucket Data Center: OPS/app [] ", "")
}

fn change(reference: &str, to: &str) -> Value {
    json!({"ref": {"id": reference}, "fromHash": sha("a"), "toHash": sha(to)})
}

#[test]
fn bitbucket_data_center_peels_a_tag_only_where_the_commit_must_be_its_own() {
    let pushed = |changes: &[Value]| {
        let body = json!({"changes": changes, "toCommit": {"id": sha("c")}});
        data_center("repo:refs_changed", body)
    };
    assert_eq!(
        pushed(&[change("refs/tags/x", "b")]),
        "refs/tags/x aaaa..cccc"
    );
    assert_eq!(
        pushed(&[change("refs/tags/x", "0")]),
        "refs/tags/x aaaa..0000"
    );
    assert_eq!(
        pushed(&[change("refs/tags/x", "b"), change("refs/tags/y", "c")]),
        "refs/tags/x aaaa..bbbb? refs/tags/y aaaa..cccc"
    );
}

#[test]
fn a_synchronised_mirror_is_a_push_even_with_too_many_refs_to_list() {
    let mirror = |body| data_center("mirror:repo_synchronized", body);
    assert_eq!(
        mirror(json!({"changes": [change("refs/heads/x", "b")], "refLimitExceeded": false})),
        "refs/heads/x aaaa..bbbb"
    );
    assert_eq!(
        mirror(json!({"changes": [], "refLimitExceeded": true})),
        " .."
    );
}

#[test]
fn gogs_is_not_taken_for_github_and_signs_a_forms_field() {
    let tag = github_push("refs/tags/v1", "f", Value::Null).to_string();
    let digest = hex::encode(hmac(KEY.as_bytes(), "", tag.as_bytes()));
    let headers = headers(&[
        ("x-github-event", "push"),
        ("x-gogs-event", "push"),
        ("x-gogs-signature", &digest),
    ]);
    for body in [format!("payload={}", tag.replace('"', "%22")), tag] {
        assert_eq!(
            read(&headers, body.into()),
            "Gogs: Org/App [git/Org/App] refs/tags/v1 aaaa..ffff?"
        );
    }
}

fn creation(kind: &str, id: &str) -> Value {
    json!({"ref": "rel/v1", "ref_type": kind, "sha": id, "repository": {"full_name": "o/a"}})
}

#[test]
fn a_tag_that_gogs_says_was_created_is_a_push_and_a_branch_is_not() {
    let pairs = [("x-gogs-event", "create"), ("x-gogs-signature", "HEX")];
    for (kind, id, said) in [
        ("tag", &*sha("f"), "o/a [] refs/tags/rel/v1 ..ffff?"),
        ("tag", "", "o/a [] refs/tags/rel/v1 .."),
        ("branch", "", "OtherEvent"),
        ("", "", "malformed Gogs notice: `ref_type` is missing"),
    ] {
        assert_eq!(signed(&pairs, creation(kind, id)), format!("Gogs: {said}"));
    }
}

#[test]
fn the_create_that_other_hosts_send_beside_a_tags_push_is_no_second_push() {
    let gogs = [("x-gogs-event", "create"), ("x-gogs-signature", "HEX")];
    let gitea = [("x-gitea-event", "create"), ("x-gitea-signature", "HEX")];
    let forgejo = [
        ("x-forgejo-event", "create"),
        ("x-forgejo-signature", "HEX"),
    ];
    let github = [
        ("x-github-event", "create"),
        ("x-hub-signature-256", "sha256=HEX"),
    ];
    for (host, pairs) in [
        ("GitHub", github.to_vec()),
        ("Gitea", [gitea, gogs, github].concat()),
        ("Forgejo", [forgejo, gitea, gogs, github].concat()),
    ] {
        let said = signed(&pairs, creation("tag", &sha("f")));
        assert_eq!(said, format!("{host}: OtherEvent"));
    }
}

fn basic(credentials: &str) -> String {
    format!("Basic {}", STANDARD.encode(credentials))
}

fn azure(body: Value) -> String {
    signed(&[("authorization", &basic(&format!("anyone:{KEY}")))], body)
}

#[test]
fn azure_devops_names_its_repository_alike_at_either_address() {
    for (url, project, names) in [
        (
            "https://org@dev.azure.com/org/My%20Shop/_git/app",
            "My Shop",
            "org/My Shop/_git/app []",
        ),
        (
            "https://dev.azure.com/org/app/_git/app",
            "app",
            "org/app/_git/app []",
        ),
        (
            "https://org.visualstudio.com/shop/_git/app",
            "shop",
            "org/shop/_git/app []",
        ),
        (
            "https://tfs.test/tfs/Main/shop/_git/app",
            "shop",
            "tfs/Main/shop/_git/app []",
        ),
    ] {
        let moved = ["refs/heads/x", "refs/tags/y"]
            .map(|name| json!({"name": name, "oldObjectId": sha("a"), "newObjectId": sha("b")}));
        let repository = json!({"name": "app", "project": {"name": project}, "remoteUrl": url});
        let resource = json!({"refUpdates": moved, "repository": repository});
        assert_eq!(
            azure(json!({"eventType": "git.push", "resource": resource})),
            format!("Azure DevOps: {names} refs/heads/x aaaa..bbbb refs/tags/y aaaa..bbbb?")
        );
    }
}

#[test]
fn azure_devops_may_send_other_events_but_not_a_push_without_details() {
    let build = json!({"eventType": "build.complete", "resource": {"repository": 1}});
    assert_eq!(azure(build), "Azure DevOps: OtherEvent");
    let said = azure(json!({"eventType": "git.push", "resource": null}));
    assert!(
        said.ends_with(r#"set "Resource details to send" to All"#),
        "{said}"
    );
}

#[test]
fn azure_devops_needs_the_key_as_its_password() {
    for (authorization, why) in [
        (String::new(), "no password"),
        (basic(KEY), "no password"),
        (basic(&format!("{KEY}:")), "no password"),
        (basic(&format!("{KEY}:wrong")), "the token matches no key"),
        ("Basic !".into(), "Authorization must be Basic"),
    ] {
        let pairs = [("x-vss-activityid", "1"), ("authorization", &authorization)];
        let said = signed(&pairs, "{}");
        assert!(said.starts_with(&format!("Azure DevOps: {why}")), "{said}");
    }
}

#[test]
fn a_signed_notice_with_a_proxys_password_is_not_from_azure_devops() {
    let pairs = [
        ("authorization", &*basic("proxy:other")),
        ("x-signature", "HEX"),
    ];
    assert_eq!(
        signed(&pairs, json!({"repository": "a"})),
        "plain: a []  .."
    );
}
