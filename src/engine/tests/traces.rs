//! Replays of what the real controllers did, from `tests/traces`.

use super::*;

/// Replays a trace with these notices. Where it shows request `rN`, the engine must have sent its
/// Nth patch to that object by then, and it may send no others.
fn replay(name: &str, notices: &[(u64, Push)]) -> Rig {
    let text = std::fs::read_to_string(format!(
        "{}/tests/traces/{name}.jsonl",
        env!("CARGO_MANIFEST_DIR")
    ))
    .unwrap();
    let mut rig = Rig::unstarted("", chrono::Utc::now());
    let mut has_started = false;
    let mut notices = notices.iter().peekable();
    let mut landed = 0;
    for line in text
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap())
    {
        let ms = line["ms"].as_u64();
        if ms.is_some() && !has_started {
            // The lines so far are the state before the notice.
            rig.restart();
            rig.settle();
            rig.landing = false;
            has_started = true;
        }
        while let Some((at, push)) = notices.next_if(|(at, _)| Some(*at) <= ms) {
            rig.until(*at);
            rig.wait(push.clone());
        }
        rig.until(ms.unwrap_or_default());
        let key = key(
            kinds::named(line["kind"].as_str().unwrap()).unwrap(),
            line["name"].as_str().unwrap(),
        );
        let number = |token: &Value| {
            // What waits for a proven failure needs no proof of its own.
            let is_needless = name == "dependency-fails" && *token == "r3";
            let digits = token.as_str()?.strip_prefix('r').filter(|_| !is_needless)?;
            digits.parse::<usize>().ok()
        };
        if let Some(n) = number(&line["requestedAt"]).filter(|n| *n > landed) {
            assert_eq!(
                rig.patches.get(n - 1).map(|patch| &patch.key),
                Some(&key),
                "{name}: r{n} at {ms:?} ms"
            );
            rig.patched(&key, Ok(()));
            landed = n;
        }
        let ours = |token: &Value| {
            number(token).map_or(token.clone(), |n| rig.patches[n - 1].value.clone().into())
        };
        let annotations = json!({"reconcile.fluxcd.io/requestedAt": ours(&line["requestedAt"])});
        let metadata = json!({"namespace": "default", "name": key.name(), "generation": line["generation"], "annotations": annotations});
        let spec = line
            .get("spec")
            .unwrap_or_else(|| &rig.objects[&key]["spec"])
            .clone();
        let spec = with(
            spec,
            json!({"url": format!("http://git.test/{}.git", key.name())}),
        );
        let mut status = with(
            line["status"].clone(),
            json!({"lastHandledReconcileAt": ours(&line["status"]["lastHandledReconcileAt"])}),
        );
        // The traces keep no digests. That of the source which includes changes with its pass.
        if name == "include" && key.name() == "app" {
            status["artifact"]["digest"] = status["lastHandledReconcileAt"].to_string().into();
        }
        rig.put_beside_record(
            json!({"kind": line["kind"], "metadata": metadata, "spec": spec, "status": status}),
        );
    }
    assert_eq!(
        rig.patches.len(),
        landed,
        "{name}: more requests than the trace has"
    );
    rig
}

/// The first push's answer, which must come with the trace's last line.
fn final_answer(rig: &Rig) -> String {
    assert_eq!(rig.answers.get(&Id(1)).map(|(ms, _)| *ms), Some(rig.ms));
    rig.answer(Id(1))
}

#[test]
fn each_trace_ends_as_it_should_and_no_sooner() {
    for (name, push, answer) in [
        ("good-commit", main("a", "b"), "applied"),
        ("notice-before-ref", main("a", "b"), "applied"),
        ("server-down", main("a", "b"), "applied"),
        ("annotation-removed", main("", ""), "applied"),
        ("include", push("lib", "main", "b", "c"), "applied"),
        ("child-edited-by-root", main("a", "b"), "applied"),
        ("path-removed", main("a", "b"), "failed ArtifactFailed"),
    ] {
        let rig = replay(name, &[(0, push)]);
        assert_eq!(final_answer(&rig), answer, "{name}");
        assert!(
            answer != "applied" || !rig.progress.iter().any(|step| step.ends_with("failed")),
            "{name}"
        );
    }
}

#[test]
fn a_dependent_is_woken_when_its_dependency_has_the_revision_and_not_before() {
    let rig = replay("chain", &[(0, main("a", "b"))]);
    assert_eq!(final_answer(&rig), "applied");
    assert_eq!(rig.asked("b"), vec![190]);
    assert_eq!(
        rig.progress,
        [
            "app fetched",
            "a applying",
            "b waiting",
            "a applied",
            "b applying",
            "b applied"
        ]
    );
}

#[test]
fn a_failed_dependency_is_blamed_rather_than_its_dependent() {
    let rig = replay("dependency-fails", &[(0, main("a", "b"))]);
    assert_eq!(final_answer(&rig), "failed BuildFailed");
    assert!(
        rig.message(Id(1)).starts_with(
            "Kustomization default/a at main@bbbbbbb: failed to decode Kubernetes YAML"
        )
    );
    let reasons = rig.answers[&Id(1)]
        .1
        .targets
        .iter()
        .filter_map(|target| Some(&*target.why.as_ref()?.reason));
    assert_eq!(
        Vec::from_iter(reasons),
        ["BuildFailed", "DependencyNotReady"]
    );
}

#[test]
fn a_good_commit_is_not_blamed_for_the_broken_one_behind_it() {
    let rig = replay(
        "overtaken-by-broken",
        &[(0, main("a", "b")), (2054, main("b", "c"))],
    );
    assert_eq!(rig.answer(Id(1)), "applied");
    assert_eq!(rig.answers[&Id(1)].0, 5468);
    assert_eq!(rig.answer(Id(2)), "failed BuildFailed");
    assert_eq!(rig.answers[&Id(2)].0, 6584);
}
