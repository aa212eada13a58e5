//! When nothing is left to happen, there is one answer, however it is asked for.

use super::{
    script::{Commit, Hazard},
    world::World,
};
use crate::engine::tests::*;

impl World<'_> {
    pub fn check_the_end(&mut self) {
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
        let fetched = self.flux.artifact(&key(GIT, "app")).commit;
        assert_eq!(fetched, tip, "{hazards:?}");
        self.check_that_all_has_ended();

        let first = self.replicas[0].rig.live("app");
        let context = self.describe(&first);
        let answer = self.right_answer(&tip).unwrap_or(first.outcome);
        assert!(
            [Outcome::Applied, Outcome::Failed].contains(&answer),
            "{context}"
        );
        for replica in &self.replicas {
            assert_eq!(replica.rig.live("app").outcome, answer, "status, {context}");
            let commit = crate::git::Commit::parse(&sha(&tip.id)).unwrap();
            let page = replica.rig.engine.commit(&commit, replica.rig.now());
            assert_eq!(page.unwrap().verdict.outcome, answer, "the page, {context}");
        }
        if answer == Outcome::Applied && !tip.is_bad() && !self.script.has(Hazard::Suspension) {
            let applied = &self.objects[&key(KUSTOMIZATION, "b")]["status"]["lastAppliedRevision"];
            assert_eq!(*applied, revision(&tip.id), "b was not woken, {context}");
        }
        assert_eq!(
            self.forge[&sha(&tip.id)],
            Some(answer),
            "the forge, {context}"
        );

        self.restart(0);
        self.run();
        let restarted = self.replicas[0].rig.live("app");
        assert_eq!(restarted.outcome, answer, "a new process, {context}");
        assert_eq!(
            self.forge[&sha(&tip.id)],
            Some(answer),
            "the forge again, {context}"
        );

        if let Some(push) = self.last_push_of(&tip) {
            self.notify(1, push, true, false);
            self.run();
            let rig = &self.replicas[1].rig;
            let again = &rig.answers[&Id(rig.last_push)].1;
            assert_eq!(
                again.outcome,
                answer,
                "a second wait, {}",
                self.describe(again)
            );
        }
    }

    fn last_push_of(&self, tip: &Commit) -> Option<usize> {
        let mut pushes = self.script.pushes.iter();
        pushes.rposition(|push| push.repository == "app" && push.landed && push.commit == *tip)
    }

    /// `None` if the commit came while an earlier one's failure was on its way. The two may share it.
    fn right_answer(&self, tip: &Commit) -> Option<Outcome> {
        if !tip.builds || self.is_suspended_short_of(tip) {
            return Some(Outcome::Failed);
        }
        if !tip.is_bad() {
            return Some(Outcome::Applied);
        }
        // Then `b` cannot apply the commit.
        if self.script.checks_health && !self.script.has(Hazard::Suspension) {
            return Some(Outcome::Failed);
        }
        let history = &self.history["app"];
        let having = history.iter().filter(|it| it.values == tip.values);
        // It is the commit that brought them, though the ref may have left it and come back.
        if having.clone().find(|commit| commit.builds) == Some(tip) {
            return Some(Outcome::Failed);
        }
        let pushed = self.script.pushes[self.last_push_of(tip)?].ms;
        let is_unbroken = history
            .iter()
            .rev()
            .take(having.count())
            .all(|it| it.values == tip.values);
        let was_reported = self
            .reported
            .get(&tip.values)
            .is_some_and(|ms| *ms < pushed);
        (is_unbroken && was_reported && !self.script.checks_health).then_some(Outcome::Applied)
    }

    fn check_that_all_has_ended(&self) {
        assert!(
            self.ms < 600_000,
            "something was followed until its time ran out"
        );
        for replica in &self.replicas {
            let rig = &replica.rig;
            assert_eq!(
                Vec::from_iter(rig.finished.keys()),
                Vec::from_iter(replica.notices.keys())
            );
            for (id, (_, notice)) in &replica.notices {
                if notice.wait.is_some() {
                    assert_eq!(rig.answers[id].1, rig.finished[id]);
                }
            }
            // A commit that never comes takes twelve requests to each source, and two of five fail.
            let most = 60 * (self.script.pushes.len() + replica.notices.len());
            assert!(rig.patches.len() <= most, "{} patches", rig.patches.len());
            assert_eq!(rig.engine.open_pushes(), 0);
            assert_eq!(rig.engine.open_rollouts(), 0);
            assert_eq!(rig.engine.queue_depth(), 0);
        }
    }
}
