//! Checking what the engine says against what has really happened.

use super::{
    flux::Content,
    script::{Commit, Hazard, Pushed},
    world::World,
};
use crate::engine::tests::*;

impl World<'_> {
    /// A push has just ended with this report.
    pub fn check(&self, push: &Pushed, report: &Report) {
        let reason = report.why.as_ref().map_or("", |why| &why.reason);
        let verdict = match (report.outcome, reason) {
            (Outcome::Applied | Outcome::Superseded, _) => self.check_success(push, report),
            (Outcome::Failed, _) => self.check_failure(push, reason),
            (Outcome::Merged, _) => Ok(()),
            (Outcome::Ignored, "SourceChanged") if self.may_have_gone_back(push) => Ok(()),
            _ => Err("it has no verdict".into()),
        };
        if let Err(lie) = verdict {
            let ms = self.ms;
            let hazards = &self.script.hazards;
            let history = &self.history;
            let reply = json!(report.to_wire());
            panic!("{lie}\nat {ms} ms, with {hazards:?}\n{push:?}\n{history:?}\n{reply}");
        }
    }

    /// The pushed commit, and those that the ref has been at since.
    fn at_or_after<'a>(&'a self, push: &'a Pushed) -> Vec<&'a Commit> {
        let later = self.history[push.repository].iter().skip(push.place);
        later.chain([&push.commit]).collect()
    }

    fn check_success(&self, push: &Pushed, report: &Report) -> Result<(), String> {
        let is_unproven = report
            .warnings
            .iter()
            .any(|warning| warning.reason == "Unproven");
        let fitting = match report.outcome {
            Outcome::Applied if push.repository == "app" => vec![&push.commit],
            // It says so, and only a mirror can then make it wrong.
            _ if is_unproven && self.script.has(Hazard::LaggingMirror) => return Ok(()),
            _ => self.at_or_after(push),
        };
        let fits = |content: &Content| match push.repository {
            "lib" => fitting.iter().any(|commit| commit.id == content.lib),
            _ => fitting.contains(&&content.commit),
        };
        for name in self.kustomizations_of(push.repository) {
            let applied = self
                .flux
                .applied
                .iter()
                .filter(|(key, _)| key.name() == name);
            let first = Content {
                commit: Commit::first(),
                lib: "a".into(),
            };
            if !applied
                .map(|(_, content)| content)
                .chain([&first])
                .any(fits)
            {
                return Err(format!("{name} has not applied it"));
            }
        }
        let has_changed_values = push.repository == "app"
            && push.landed
            && push.commit.values != push.before.values
            && !self.is_ambiguous(push);
        let is_released = |commit: &&Commit| {
            commit.values == Commit::first().values || self.flux.released.contains(&commit.values)
        };
        if has_changed_values && !self.at_or_after(push).iter().any(is_released) {
            return Err("the release does not have its values".into());
        }
        Ok(())
    }

    /// A notice cannot say which of a commit's stays on the ref it is about.
    fn is_ambiguous(&self, push: &Pushed) -> bool {
        self.history["app"]
            .iter()
            .filter(|commit| commit.values == push.commit.values)
            .count()
            > 1
            && self.has_force_push()
    }

    fn has_force_push(&self) -> bool {
        let pushes = self
            .script
            .pushes
            .iter()
            .filter(|push| push.repository == "app");
        let ids: Vec<&str> = pushes.map(|push| &*push.commit.id).chain(["a"]).collect();
        ids.iter()
            .enumerate()
            .any(|(place, id)| ids[..place].contains(id))
    }

    /// Those that the operator has left alone.
    fn kustomizations_of(&self, repository: &str) -> Vec<&'static str> {
        let has = |hazard| self.script.has(hazard);
        let mut names = vec!["a"];
        if !has(Hazard::Suspension) {
            names.push("b");
        }
        // With `twin` pointed elsewhere after a notice, the push must not succeed at all.
        if repository == "app" && !has(Hazard::Deletion) && !has(Hazard::Repointing) {
            names.push("c");
        }
        names
    }

    fn check_failure(&self, push: &Pushed, reason: &str) -> Result<(), String> {
        // Flux may have only earlier commits yet, and `lib` meets whatever `app` has.
        let is_exact = push.repository == "app" && !self.script.has(Hazard::LaggingMirror);
        let suspects = if is_exact {
            self.at_or_after(push)
        } else {
            self.history["app"].iter().collect()
        };
        let is_true = match reason {
            "BuildFailed" | "DependencyNotReady" => suspects.iter().any(|commit| !commit.builds),
            "UpgradeFailed" => !self.flux.stalled.is_empty(),
            // Without evidence of what came after it, an overtaken commit is not seen either.
            "CommitNotSeen" => !push.landed || self.history[push.repository].len() > push.place + 1,
            _ => false,
        };
        if is_true {
            Ok(())
        } else {
            Err("nothing has failed in that way".into())
        }
    }

    fn may_have_gone_back(&self, push: &Pushed) -> bool {
        push.repository == "app" && (self.script.has(Hazard::Repointing) || self.has_force_push())
    }

    /// Nothing is left to happen.
    pub fn check_the_end(&mut self) {
        let app = key(GIT, "app");
        let tip = self.history["app"].last().unwrap().clone();
        // A restart forgets a notice that came before its commit, and a mirror may still show a
        // commit that the ref has come back to. Then it takes Flux's interval.
        if self.script.has(Hazard::Restart) || self.script.has(Hazard::LaggingMirror) {
            for source in ["lib", "app", "twin"] {
                self.enqueue(&key(GIT, source));
            }
            self.run();
        }
        let hazards = &self.script.hazards;
        assert_eq!(self.flux.artifact(&app).commit, tip, "{hazards:?}");
        if tip.builds && !self.script.has(Hazard::Suspension) {
            let applied = &self.objects[&key(KUSTOMIZATION, "b")]["status"]["lastAppliedRevision"];
            assert_eq!(
                *applied,
                revision(&tip.id),
                "b was not woken, with {hazards:?}"
            );
        }

        for replica in &self.replicas {
            let rig = &replica.rig;
            assert_eq!(
                Vec::from_iter(rig.finished.keys()),
                Vec::from_iter(replica.notices.keys())
            );
            for (id, _) in replica.notices.iter().filter(|(_, (_, waits))| *waits) {
                assert_eq!(rig.answers[id].1, rig.finished[id]);
            }
            // A commit that never comes takes twelve requests to each source, and two of five fail.
            let most = 60 * (self.script.pushes.len() + replica.notices.len());
            assert!(rig.patches.len() <= most, "{} patches", rig.patches.len());
            assert!(
                self.ms < 600_000,
                "something was followed until its time ran out"
            );
            assert_eq!(rig.engine.open_pushes(), 0);
            assert_eq!(rig.engine.open_rollouts(), 0);
            assert_eq!(rig.engine.queue_depth(), 0);

            let live = rig.live("app");
            let expected = match (tip.builds, tip.values.starts_with("bad")) {
                (false, _) => vec![Outcome::Failed],
                // That depends on whether the last commit broke the release, or an earlier one.
                (true, true) => vec![Outcome::Failed, Outcome::Applied],
                (true, false) => vec![Outcome::Applied],
            };
            assert!(
                expected.contains(&live.outcome),
                "{hazards:?}: {}",
                json!(live.to_wire())
            );
        }
    }
}
