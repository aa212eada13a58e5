mod spellings;

use super::*;
use crate::{
    kinds::{self, GIT_REPOSITORY},
    testing::{self, kustomization, manifest, push, source, view, with},
};
use serde_json::{Value, json};
use std::sync::Arc;

fn plan(push: &Push, config: &str, manifests: &[Value]) -> Result<Plan, String> {
    let config = testing::config(config);
    route(push, &config.scope("s").unwrap(), &config, &view(manifests))
}

/// Each target as `namespace/name`, followed by the reason if it is skipped.
fn targets(push: &Push, config: &str, manifests: &[Value]) -> Vec<String> {
    let describe = |target: &Target| {
        let reason = target
            .why
            .as_ref()
            .map(|why| format!(" {}", why.reason))
            .unwrap_or_default();
        format!("{}/{}{reason}", target.key.namespace(), target.key.name())
    };
    plan(push, config, manifests)
        .unwrap()
        .targets()
        .iter()
        .map(describe)
        .collect()
}

fn at(name: &str, url: &str) -> Value {
    with(source(name), json!({"spec": {"url": url}}))
}

fn following(name: &str, reference: Value) -> Value {
    let mut source = at(name, "https://git.test/app");
    source["spec"]["ref"] = reference;
    source
}

fn main_of(repository: &str) -> Push {
    push(repository, "refs/heads/main", "a", "b")
}

#[test]
fn names_match_whole_however_the_url_is_spelt() {
    let sources = [
        at("a/ssh", "ssh://bot@git.test:2222/org/app.git"),
        at("b/http", "http://GIT.test/org/app/"),
        at("c/longer", "https://git.test/org/app2"),
        at("d/deeper", "https://git.test/x/org/app"),
    ];
    assert_eq!(
        targets(&main_of("org/app"), "", &sources),
        ["a/ssh", "b/http"]
    );
}

#[test]
fn only_a_source_that_the_ref_can_move_is_asked() {
    use Expect::{Perhaps, Update};
    for (follows, pushed, expected) in [
        (json!(null), "refs/heads/master", Some(Update(0))),
        (json!({}), "refs/heads/main", None),
        (json!({"branch": "x"}), "x", Some(Update(0))),
        (json!({"branch": "x"}), "refs/tags/x", None),
        (json!({"branch": "x"}), "refs/heads/x/y", None),
        (
            json!({"name": "refs/heads/x"}),
            "refs/heads/x",
            Some(Update(0)),
        ),
        (json!({"name": "refs/heads/x"}), "refs/tags/x", None),
        (
            json!({"name": "refs/tags/x^{}"}),
            "refs/tags/x",
            Some(Update(0)),
        ),
        (
            json!({"name": "refs/pull/1/head"}),
            "refs/heads/any",
            Some(Perhaps),
        ),
        (
            json!({"tag": "v1", "semver": "*", "branch": "main"}),
            "refs/tags/v2",
            None,
        ),
        (
            json!({"semver": ">=9", "branch": "main"}),
            "refs/tags/anything",
            Some(Perhaps),
        ),
        (json!({"semver": "*"}), "v1.2.3", Some(Perhaps)),
        (json!({"semver": "*"}), "main", None),
        (
            json!({"commit": "abcdef0", "branch": "main"}),
            "refs/heads/main",
            None,
        ),
        (json!({"tag": "v1"}), "", Some(Update(0))),
    ] {
        let plan = plan(
            &push("app", pushed, "a", "b"),
            "",
            &[following("s", follows.clone())],
        )
        .unwrap();
        assert_eq!(
            plan.sources.first().map(|(_, expect)| *expect),
            expected,
            "{follows} and {pushed}"
        );
    }
}

#[test]
fn each_source_takes_its_own_ref_from_a_push_of_several() {
    let mut push = main_of("app");
    push.updates.extend(
        [("dev", "c"), ("gone", "0")]
            .map(|(name, commit)| testing::push("", name, "a", commit).updates.remove(0)),
    );
    let sources =
        ["main", "dev", "gone"].map(|branch| following(branch, json!({"branch": branch})));
    let expected: Vec<Expect> = plan(&push, "", &sources)
        .unwrap()
        .sources
        .iter()
        .map(|(_, expect)| *expect)
        .collect();
    assert_eq!(
        expected,
        [Expect::Update(1), Expect::Deletion, Expect::Update(0)]
    );
}

#[test]
fn a_commit_with_no_ref_is_not_demanded_of_every_branch() {
    let sources = ["main", "dev"].map(|branch| following(branch, json!({"branch": branch})));
    assert!(
        plan(&push("app", "", "", "b"), "", &sources)
            .unwrap()
            .sources
            .iter()
            .all(|(_, expect)| *expect == Expect::Perhaps)
    );
}

#[test]
fn every_kind_of_nothing_has_its_own_reason() {
    let sources = [
        source("app"),
        at("deep", "ssh://h/srv/git/lab.git"),
        with(source("paused"), json!({"spec": {"suspend": true}})),
    ];
    for (push, config, reason, message) in [
        (
            main_of("nope"),
            "",
            "UnknownRepository",
            "no git source's URL has the path \"nope\": `fluxhook check`",
        ),
        (
            main_of("App"),
            "",
            "UnknownRepository",
            "there is \"app\": letter case counts",
        ),
        (
            main_of("lab"),
            "",
            "UnknownRepository",
            "there is \"srv/git/lab\": the whole path counts",
        ),
        (
            main_of("ab"),
            "",
            "UnknownRepository",
            "no git source's URL has",
        ),
        (
            Push {
                aliases: vec!["srv/git/lab".into()],
                ..main_of("lab")
            },
            "senders: {s: {repositories: [lab]}}",
            "UnknownRepository",
            "do not allow its URL's path \"srv/git/lab\"",
        ),
        (
            main_of("app"),
            "discovery: false",
            "UnknownRepository",
            "discovery is off",
        ),
        (
            main_of("app"),
            "repositories: {app: []}",
            "NoTargets",
            "no entries, which switches it off",
        ),
        (
            main_of("app"),
            "repositories:\n  app:\n",
            "NoTargets",
            "no entries, which switches it off",
        ),
        (
            main_of("x"),
            "repositories: {x: [{kind: GitRepository, namespace: a, matchLabels: {b: c}}]}",
            "NoTargets",
            "pick nothing",
        ),
        (
            main_of("x"),
            "repositories: {x: [{kind: GitRepository, namespace: a, name: b}]}",
            "NotFound",
            "a/b does not exist",
        ),
        (
            push("app", "dev", "a", "b"),
            "",
            "OtherRef",
            "GitRepository default/app follows branch main",
        ),
        (
            main_of("paused"),
            "",
            "Suspended",
            "default/paused is suspended",
        ),
        (
            Push {
                host: Some("other".into()),
                ..main_of("app")
            },
            "",
            "OtherHost",
            "fetches from git host git.test",
        ),
    ] {
        let why = plan(&push, config, &sources).unwrap().ignored.unwrap();
        assert!(why.reason == reason, "{why:?}");
        assert!(why.message.contains(message), "{why:?}");
    }
}

#[test]
fn a_forge_ignores_case_and_is_found_under_its_sub_path() {
    let push = Push {
        any_case: true,
        aliases: vec!["git/Org/App".into()],
        ..main_of("Org/App")
    };
    let sources = [
        at("a/ssh", "ssh://git@forge/org/app"),
        at("b/http", "https://forge/git/org/app.git"),
    ];
    assert_eq!(targets(&push, "", &sources), ["a/ssh", "b/http"]);
    assert_eq!(
        targets(
            &push,
            "repositories: {org/app: [{kind: GitRepository, namespace: a, name: ssh}]}",
            &sources
        ),
        ["a/ssh"]
    );
}

#[test]
fn a_listed_kustomization_brings_its_source_and_shares_its_fate() {
    let config = "repositories: {app: [{kind: Kustomization, namespace: default, matchLabels: {tier: web}}]}";
    let web = |name, source| {
        with(
            kustomization(name, source),
            json!({"metadata": {"labels": {"tier": "web", "x": "y"}}}),
        )
    };
    let objects = [
        source("app"),
        source("lib"),
        web("ours", "app"),
        web("theirs", "lib"),
        kustomization("plain", "app"),
    ];
    assert_eq!(
        targets(&main_of("app"), config, &objects),
        ["default/app", "default/ours", "default/theirs"]
    );
    assert_eq!(
        targets(&push("app", "dev", "a", "b"), config, &objects),
        [
            "default/app OtherRef",
            "default/ours SourceSkipped",
            "default/theirs SourceSkipped"
        ]
    );
    assert_eq!(
        targets(&main_of("app"), config, &objects[1..]),
        ["default/ours", "default/theirs"]
    );
}

#[test]
fn a_listed_kustomization_is_skipped_if_the_key_may_not_ask_its_source() {
    let config = "senders: {s: {namespaces: [apps]}}\nrepositories: {app: [{kind: Kustomization, namespace: apps, name: web}]}";
    assert_eq!(
        targets(
            &main_of("app"),
            config,
            &[source("app"), kustomization("apps/web", "app")]
        ),
        ["apps/web SourceSkipped"]
    );
}

#[test]
fn a_push_reaches_only_its_own_servers_objects() {
    let objects = [
        at("a/config", "ssh://one.test:22/config"),
        at("b/config", "ssh://two.test/config"),
        kustomization("a/root", "a/config"),
        kustomization("b/root", "b/config"),
    ];
    let listed = "repositories: {config: [{kind: Kustomization, namespace: a, name: root}, {kind: Kustomization, namespace: b, name: root}]}";
    let scoped = "senders: {s: {hosts: [One.test]}}";
    assert_eq!(targets(&main_of("config"), scoped, &objects), ["a/config"]);
    assert_eq!(
        targets(&main_of("config"), &format!("{scoped}\n{listed}"), &objects),
        ["a/config", "a/root"]
    );
    let narrowed = Push {
        host: Some("two.test".into()),
        ..main_of("config")
    };
    assert_eq!(
        targets(&narrowed, listed, &objects),
        [
            "b/config",
            "b/root",
            "a/config OtherHost",
            "a/root SourceSkipped"
        ]
    );
    assert_eq!(
        plan(&narrowed, scoped, &objects).unwrap_err(),
        "this key may not speak for git host \"two.test\""
    );
}

#[test]
fn nothing_outside_a_tenants_scope_is_asked_or_named() {
    let config = "
senders: {s: {repositories: ['team-a/*'], namespaces: ['team-a-*']}}
repositories: {team-a/listed: [{kind: GitRepository, namespace: team-b, name: missing}]}";
    let objects = [
        at("team-a-1/app", "https://h/team-a/deep/app"),
        at("team-b/copy", "https://h/team-a/deep/app"),
        at("team-a-1/foreign", "https://h/team-b/app"),
        at("team-b/secret", "https://h/team-a/Secret"),
    ];
    assert!(
        plan(&main_of("team-b/app"), config, &objects)
            .unwrap_err()
            .contains("may not send pushes for repository")
    );
    let smuggling = Push {
        aliases: vec!["team-b/app".into()],
        ..main_of("team-a/deep/app")
    };
    assert_eq!(targets(&smuggling, config, &objects), ["team-a-1/app"]);
    for name in ["team-a/listed", "team-a/secret"] {
        let plan = plan(&main_of(name), config, &objects).unwrap();
        assert!(plan.targets().is_empty());
        assert!(!plan.ignored.unwrap().message.contains("Secret"));
    }
    let config = testing::config(config);
    let scopes = vec![config.scope("s").unwrap()];
    let reach = Reach::new(Arc::new(config), scopes, false);
    let view = view(&objects);
    let reached = view
        .origins()
        .filter(|source| reach.is_pushable(source, &view));
    assert_eq!(
        Vec::from_iter(reached.map(|source| &source.key)),
        [&Key::new(GIT_REPOSITORY, "team-a-1", "app")]
    );
}

#[test]
fn a_slip_gets_a_near_name_from_the_keys_own_scope() {
    let sources = [source("config"), source("other/conflg")];
    let config = "senders: {s: {namespaces: [default]}}";
    let why = plan(&main_of("confg"), config, &sources)
        .unwrap()
        .ignored
        .unwrap();
    assert_eq!(
        why.message,
        "no repository \"confg\": did you mean \"config\"?"
    );
}

#[test]
fn a_sender_that_ignores_other_repositories_is_told_why_but_not_refused() {
    let config = "senders: {s: {repositories: [app], others: ignore}}";
    let plan = plan(&main_of("theirs"), config, &[source("theirs")]).unwrap();
    assert!(plan.targets().is_empty());
    assert_eq!(plan.ignored.unwrap().reason, "OutOfScope");
}

#[test]
fn a_notice_reaches_only_the_sources_of_its_own_medium() {
    let oci = |name, reference| {
        let spec = json!({"url": "oci://registry.test:5000/app", "ref": reference});
        manifest(
            kinds::named("OCIRepository").unwrap(),
            name,
            spec,
            json!({}),
        )
    };
    let sources = [
        source("app"),
        oci("latest", json!(null)),
        oci("other", json!({"tag": "edge"})),
        oci("pinned", json!({"digest": "sha256:00"})),
    ];
    assert_eq!(targets(&Push::any("app"), "", &sources), ["default/app"]);
    let artifact = Push {
        medium: Medium::Registry,
        host: Some("registry.test".into()),
        ..push("app", "refs/tags/latest", "", "b")
    };
    assert_eq!(
        targets(&artifact, "", &sources),
        [
            "default/latest",
            "default/pinned Pinned",
            "default/other OtherRef"
        ]
    );
}
