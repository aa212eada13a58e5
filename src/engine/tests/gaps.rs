//! The `NotFollowed` warnings about an owner's children.

use super::*;
use crate::testing::manifest;

const WEB: &str = "web_helm.toolkit.fluxcd.io_HelmRelease";

fn web(spec: Value) -> Value {
    owned_by("apps", manifest(release(), "web", spec, json!({})))
}

/// The messages of the warnings on a commit that changes `apps`, and during which this happens.
/// The README commit after it must have none.
fn warnings(ids: &[&str], others: &[Value], edit: impl Fn(&mut Rig)) -> Vec<String> {
    warnings_with("", ids, others, edit)
}

fn warnings_with(
    config: &str,
    ids: &[&str],
    others: &[Value],
    edit: impl Fn(&mut Rig),
) -> Vec<String> {
    let status = json!({"status": built("old", "a", SUCCEEDED)});
    let apps = with(managing("apps", ids), status);
    let mut rig = Rig::settled(config, &[&[source("app"), apps], others].concat());
    let mut push = |before: &str, commit: &str, edit: &dyn Fn(&mut Rig)| {
        let id = rig.wait(main(before, commit));
        rig.fetch("app", commit);
        rig.begin("apps", commit);
        edit(&mut rig);
        let mut status = built("new", commit, SUCCEEDED);
        status["lastAppliedRevision"] = revision(commit).into();
        rig.end_pass(KUSTOMIZATION, "apps", "", status);
        rig.keep_answering(rig.ms + 10_000, Rig::echo);
        assert_eq!(rig.answer(id), "applied");
        assert!(rig.warnings(id).iter().all(|it| *it == "NotFollowed"));
        let warnings = rig.answers[&id].1.warnings.iter();
        Vec::from_iter(warnings.map(|warning| warning.message.clone()))
    };
    let warnings = push("a", "b", &edit);
    assert_eq!(push("b", "c", &|_| {}), [""; 0]);
    warnings
}

#[test]
fn a_child_that_flux_is_told_to_leave_alone_is_named() {
    let expected = "Kustomization default/apps leaves HelmRelease default/web alone, as for a \
                    `reconcile` or `ssa` annotation: if you edited that, it is not live";
    for metadata in [
        json!({"annotations": {"kustomize.toolkit.fluxcd.io/reconcile": "disabled"}}),
        json!({"labels": {"kustomize.toolkit.fluxcd.io/reconcile": "Disabled"}}),
        json!({"annotations": {"kustomize.toolkit.fluxcd.io/ssa": "Ignore"}}),
        json!({"annotations": {"kustomize.toolkit.fluxcd.io/ssa": "IfNotPresent"}}),
    ] {
        let child = with(web(json!({})), json!({"metadata": metadata}));
        assert_eq!(warnings(&[WEB], &[child], |_| {}), [expected]);
    }
    assert_eq!(warnings(&[WEB], &[], |_| {}), [expected]);
    assert_eq!(warnings(&[WEB], &[web(json!({}))], |_| {}), [""; 0]);
}

#[test]
fn one_that_is_left_alone_is_named_though_it_builds_something_new_but_not_if_it_is_new_itself() {
    let ids = ["team_kustomize.toolkit.fluxcd.io_Kustomization"];
    let annotations = json!({"kustomize.toolkit.fluxcd.io/ssa": "IfNotPresent"});
    let from = json!({"kind": "GitRepository", "name": "app"});
    let team = with(
        owned_by(
            "apps",
            manifest(
                KUSTOMIZATION,
                "team",
                json!({"sourceRef": from}),
                built("1", "a", SUCCEEDED),
            ),
        ),
        json!({"metadata": {"annotations": annotations}}),
    );
    for is_new in [false, true] {
        let mut rig = Rig::settled("", &[source("app"), managing("apps", &ids)]);
        if !is_new {
            rig.put(team.clone());
            rig.apply("team", "a");
            rig.pause(10_000);
        }
        let id = rig.wait(main("a", "b"));
        rig.fetch("app", "b");
        if is_new {
            rig.put(team.clone());
        }
        rig.edit(
            KUSTOMIZATION,
            "team",
            json!({"status": built("2", "b", SUCCEEDED)}),
        );
        rig.apply("team", "b");
        rig.apply("apps", "b");
        assert_eq!(rig.warnings(id).is_empty(), is_new);
    }
}

#[test]
fn a_child_that_another_inventory_lists_too_is_named_if_it_has_changed() {
    let from = json!({"spec": {"sourceRef": {"name": "elsewhere"}}});
    let others = [web(json!({})), with(managing("rival", &[WEB]), from)];
    assert_eq!(warnings(&[WEB], &others, |_| {}), [""; 0]);
    let edit = |rig: &mut Rig| {
        rig.edit(release(), "web", generation(2));
        rig.end_pass(release(), "web", "", json!({}));
    };
    let expected = "HelmRelease default/web is applied by both Kustomization default/apps and \
                    Kustomization default/rival, which may undo an edit";
    assert_eq!(warnings(&[WEB], &others, edit), [expected]);

    let others = [&others[..], &[source("elsewhere")]].concat();
    let found = warnings_with("senders: {s: {repositories: [app]}}", &[WEB], &others, edit);
    assert!(
        matches!(&found[..], [it] if !it.contains("rival")),
        "{found:?}"
    );
}

#[test]
fn kinds_of_flux_and_of_its_operator_that_we_do_not_follow_are_named() {
    let ids = [
        "flux_fluxcd.controlplane.io_FluxInstance",
        "web_image.toolkit.fluxcd.io_ImagePolicy",
        "api_image.toolkit.fluxcd.io_ImagePolicy",
        "web_cert-manager.io_Certificate",
    ];
    let expected = "Kustomization default/apps manages kinds that fluxhook does not follow: \
                    FluxInstance, ImagePolicy";
    assert_eq!(warnings(&ids, &[], |_| {}), [expected]);
}

#[test]
fn the_consumer_of_a_sealed_secret_is_named() {
    let child = web(json!({"valuesFrom": [{"kind": "Secret", "name": "keys"}]}));
    let found = warnings(&[WEB, "keys_bitnami.com_SealedSecret"], &[child], |_| {});
    assert!(
        matches!(&found[..], [it] if it.contains("the values of HelmRelease default/web")),
        "{found:?}"
    );
}

#[test]
fn what_a_removed_owner_leaves_behind_is_named() {
    let from = json!({"spec": {"sourceRef": {"kind": "Unknown"}}});
    let team = owned_by("apps", with(managing("team", &[WEB]), from));
    let orphan = owned_by("team", web(json!({})));
    let remove = |rig: &mut Rig| rig.delete(&key(KUSTOMIZATION, "team"));
    let expected =
        "Kustomization default/team is removed, but has left HelmRelease default/web behind";
    assert_eq!(warnings(&[], &[team, orphan], remove), [expected]);
}
