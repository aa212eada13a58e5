//! The moments of a ResourceSet's status that the real operator shows too briefly to test.

use super::*;
use crate::testing::manifest;

fn set() -> Kind {
    kinds::named("ResourceSet").unwrap()
}

fn history(digest: &str) -> Value {
    let pass = json!({"digest": digest, "lastReconciledStatus": SUCCEEDED});
    json!({"history": [pass], "lastAppliedRevision": digest})
}

fn say(rig: &mut Rig, ready: &str, generation: u8) {
    let ready = json!({"type": "Ready", "status": ready, "observedGeneration": generation});
    rig.edit(set(), "set", json!({"status": {"conditions": [ready]}}));
}

/// A push whose Kustomization is in its pass.
fn pushed() -> (Rig, Id) {
    let apps = managing("apps", &["set_fluxcd.controlplane.io_ResourceSet"]);
    let child = owned_by("apps", manifest(set(), "set", json!({}), history("1")));
    let (mut rig, id) = Rig::fetched("", &[apps, child]);
    say(&mut rig, "True", 1);
    rig.begin("apps", "b");
    (rig, id)
}

#[test]
fn its_pass_is_over_only_when_the_history_has_it() {
    let (mut rig, id) = pushed();
    rig.edit(set(), "set", generation(2));
    rig.apply("apps", "b");
    say(&mut rig, "Unknown", 2);
    say(&mut rig, "True", 2);
    rig.pause(60_000);
    assert_eq!(rig.answer(id), "open");
    rig.edit(set(), "set", json!({"status": history("2")}));
    assert_eq!(rig.answer(id), "applied");
    assert!(rig.asked("set").is_empty());
}

#[test]
fn a_pass_that_began_before_the_edit_is_not_taken_for_its_result() {
    let (mut rig, id) = pushed();
    say(&mut rig, "Unknown", 1);
    rig.edit(set(), "set", generation(2));
    rig.apply("apps", "b");
    say(&mut rig, "True", 2);
    rig.edit(set(), "set", json!({"status": history("1, again")}));
    rig.pause(100);
    assert_eq!(rig.answer(id), "open");
    say(&mut rig, "Unknown", 2);
    say(&mut rig, "True", 2);
    rig.edit(set(), "set", json!({"status": history("2")}));
    assert_eq!(rig.answer(id), "applied");
}
