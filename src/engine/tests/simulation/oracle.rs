//! Checking what the engine says against what has really happened.

use super::{
    flux::{self, Content},
    script::{Commit, Hazard, Pushed, Script},
    world::World,
};
use crate::engine::tests::*;

impl World<'_> {
    /// A push has just ended with this report.
    pub fn check(&self, push: &Pushed, notice: &Push, report: &Report) {
        let reason = report.why.as_ref().map_or("", |why| &why.reason);
        let verdict = match (report.outcome, reason) {
            (Outcome::Applied | Outcome::Superseded, _) => {
                let names = match notice.only[..] {
                    [] => self.kustomizations_of(push.repository),
                    _ => vec!["a"],
                };
                self.check_success(push, &names, report)
            }
            (Outcome::Failed, _) => self.check_failure(push, reason),
            (Outcome::Merged, _) => Ok(()),
            (Outcome::Ignored, "SourceChanged") if self.may_have_gone_back(push) => Ok(()),
            _ => Err("it has no verdict".into()),
        };
        if let Err(lie) = verdict {
            panic!("{lie}\n{push:?}\n{}", self.describe(report));
        }
    }

    /// No commit is green before it is live.
    pub fn tell_forge(&mut self, commit: &str, report: Option<&Report>) {
        let outcome = report.map(|report| report.outcome);
        self.forge.insert(commit.into(), outcome);
        if outcome == Some(Outcome::Failed) {
            self.failed_once.push(commit.into());
        }
        let mut pushes = self.script.pushes.iter();
        let push = pushes.find(|it| sha(&it.commit.id) == commit && it.repository == "app");
        if let (Some(push), Some(report)) = (push, report)
            && matches!(report.outcome, Outcome::Applied | Outcome::Superseded)
        {
            let mut names = self.kustomizations_of("app");
            names.retain(|name| *name != "c");
            if let Err(lie) = self.check_success(push, &names, report) {
                panic!("on the forge: {lie}\n{push:?}\n{}", self.describe(report));
            }
        }
        if outcome == Some(Outcome::Failed)
            && let Some(values) = self.values_that_stall()
        {
            self.reported.entry(values).or_insert(self.ms);
        }
    }

    /// The release's values, if Flux has given up on them.
    fn values_that_stall(&self) -> Option<String> {
        let status = &self.objects[&flux::release()]["status"];
        let values = status["lastAttemptedConfigDigest"].as_str()?;
        (status["conditions"][0]["type"] == "Stalled").then(|| values.into())
    }

    pub fn describe(&self, report: &Report) -> String {
        let Script {
            hazards,
            values,
            checks_health,
            ..
        } = &self.script;
        format!(
            "at {} ms, with {hazards:?}, {values:?}, health: {checks_health}\n{:?}\n{}",
            self.ms,
            self.history,
            json!(report.to_wire())
        )
    }

    /// The pushed commit, and those that the ref has been at since.
    fn at_or_after<'a>(&'a self, push: &'a Pushed) -> Vec<&'a Commit> {
        let later = self.history[push.repository].iter().skip(push.place);
        later.chain([&push.commit]).collect()
    }

    fn check_success(&self, push: &Pushed, names: &[&str], report: &Report) -> Result<(), String> {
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
        for &name in names {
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
            && !self.is_ambiguous(push)
            && !self.is_dropped(push);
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

    /// A force push has gone back behind it. `superseded` does not promise that its change is kept.
    fn is_dropped(&self, push: &Pushed) -> bool {
        let history = &self.history["app"];
        let (before, after) = history.split_at(push.place.min(history.len()));
        after.iter().skip(1).any(|commit| before.contains(commit))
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
            "BuildFailed" => suspects.iter().any(|commit| !commit.builds),
            "UpgradeFailed" | "HealthCheckFailed" | "DependencyNotReady" => {
                let is_bad = |commit: &&Commit| self.flux.stalled.contains(&commit.values);
                suspects
                    .iter()
                    .any(|commit| is_bad(commit) || !commit.builds)
            }
            "Suspended" => self.is_suspended_short_of(&push.commit),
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

    /// The commit has failed before, and `b` was suspended before it got over that. To come back
    /// to the commit mends nothing.
    pub fn is_suspended_short_of(&self, commit: &Commit) -> bool {
        let b = &self.objects[&key(KUSTOMIZATION, "b")];
        self.failed_once.contains(&sha(&commit.id))
            && b["spec"]["suspend"] == true
            && b["status"]["conditions"][0]["status"] == "False"
            && b["status"]["lastAppliedRevision"] != revision(&commit.id)
    }

    fn may_have_gone_back(&self, push: &Pushed) -> bool {
        push.repository == "app" && (self.script.has(Hazard::Repointing) || self.has_force_push())
    }
}
