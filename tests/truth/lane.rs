//! Plays one repository's script, with a namespace, a forge and bridges of its own.

use crate::{
    comparison,
    lab::*,
    replica::Replica,
    script::{Ending, Rerun, Round, Script, Stop},
    tally::Tally,
    witness::{Question, Witness},
    world::World,
};
use parking_lot::RwLock;
use serde_json::Value;
use std::{
    path::Path,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

const REST_LIMIT: Duration = Duration::from_secs(20);

pub struct Lane<'c> {
    script: Script,
    witness: Arc<Witness<'c>>,
    replicas: Vec<Replica>,
    /// What makes all of its verdicts hard.
    circumstances: Vec<&'static str>,
    /// The place of the first commit that has not come to rest.
    first_unsettled: usize,
}

impl<'c> Lane<'c> {
    pub fn new(
        cluster: &'c Cluster,
        number: u64,
        binary: &Path,
        script: Script,
        tally: &'c Tally,
    ) -> Self {
        let world = World::new(Scene::inside(cluster, &format!("lane{number}")));
        let witness = Witness::new(world, script.tree(), tally);
        until("the first commit to be live", || {
            witness.world.has_live(script.tree())
        });
        // For each replica: whether its watches lag.
        let (lags, circumstances) = match number % 4 {
            0 => (vec![false], vec![]),
            1 => (vec![false, true], vec!["two replicas", "lagging watches"]),
            2 => (vec![true], vec!["lagging watches"]),
            _ => (vec![false, false], vec!["two replicas"]),
        };
        let start = |lags| Replica::start(binary, &witness, lags);
        Self {
            script,
            replicas: lags.into_iter().map(start).collect(),
            witness: Arc::new(witness),
            circumstances,
            first_unsettled: 1,
        }
    }

    /// `turns`: lanes push side by side, but none does while source-controller is replaced.
    pub fn run(mut self, verdicts: u64, turns: &RwLock<()>) {
        let witness = self.witness.clone();
        thread::scope(|scope| {
            let rounds = scope.spawn(|| self.play_all(verdicts, turns));
            while !rounds.is_finished() {
                if let Some(commit) = witness.forge.next_green() {
                    witness.check_green(&commit);
                }
            }
        });
        self.print_faults();
    }

    fn play_all(&mut self, verdicts: u64, turns: &RwLock<()>) {
        let mut left = verdicts;
        while left > 0 {
            let mut round = self.script.round(left);
            round.replica %= self.replicas.len();
            let turn = turns.read();
            let outcomes = self.play(&round);
            left -= round.pushes.len() as u64 + u64::from(round.only.is_some());
            if let Some(rerun) = round.rerun {
                self.rerun(rerun, round.replica);
                left -= 1;
            }
            self.settle(round.ending);
            drop(turn);

            if round.ending == Ending::NewSourceController {
                let _turn = turns.write();
                replace_source_controller(self.witness.world.platform.scene.cluster);
                self.witness.note("new source-controllers", 0, None);
            }
            if matches!(
                round.ending,
                Ending::Comparison | Ending::NewSourceController
            ) {
                let _turn = turns.read();
                // The round's first commit, and its last.
                let ends = [
                    outcomes.first().filter(|_| outcomes.len() > 1),
                    outcomes.last(),
                ];
                for (place, outcome) in ends.into_iter().flatten() {
                    let asked = (round.replica, *place);
                    comparison::compare(&self.witness, &mut self.replicas, asked, outcome);
                }
            }
            self.print_faults();
        }
    }

    /// Returns each commit's place and outcome.
    fn play(&mut self, round: &Round) -> Vec<(usize, String)> {
        let witness = &self.witness;
        let replica = &mut self.replicas[round.replica];
        witness.world.set_delay(round.delay);
        thread::scope(|scope| {
            let mut waits = Vec::new();
            for (order, push) in round.pushes.iter().enumerate() {
                let place = witness.push(&push.tree, self.first_unsettled);
                let mut question = Question::new(place, replica.bridge.port);
                question.circumstances.extend(&self.circumstances);
                if !round.delay.is_zero() {
                    question.circumstances.push("slow registry");
                }
                if round.only.is_some() {
                    let mut narrow = question.clone();
                    narrow.only.clone_from(&round.only);
                    narrow.circumstances.push("only");
                    scope.spawn(move || witness.ask(narrow));
                }
                waits.push(scope.spawn(move || (place, witness.ask(question))));
                let is_last = order + 1 == round.pushes.len();
                if push.restart.is_some() || !is_last {
                    thread::sleep(push.pause);
                }
                if let Some(stop) = push.restart {
                    replica.restart(stop, place + 1);
                }
            }
            waits.into_iter().map(|wait| wait.join().unwrap()).collect()
        })
    }

    fn rerun(&mut self, rerun: Rerun, replica: usize) {
        let replica = &mut self.replicas[replica];
        let last = self.witness.last_place();
        if rerun == Rerun::LastAfterRestart {
            replica.restart(Stop::Kill, last + 1);
        }
        // Commit ids have no order: if Flux skipped a commit, only a process that was told of it
        // can know that it came earlier.
        let place = if rerun == Rerun::Previous && last > replica.first_seen {
            last - 1
        } else {
            last
        };
        let mut question = Question::new(place, replica.bridge.port);
        question.circumstances = [&self.circumstances[..], &["rerun"]].concat();
        self.witness.ask(question);
    }

    /// A failure may be reported while other broken things are still on their way. Once those
    /// have come to rest, no later commit may be blamed for them.
    fn settle(&mut self, ending: Ending) {
        let touched_broken = self.witness.touches_broken_app(self.first_unsettled);
        if !touched_broken || (ending != Ending::Nothing && comes_to_rest(&self.witness.world)) {
            self.first_unsettled = self.witness.last_place() + 1;
        }
    }

    fn print_faults(&self) {
        for mut account in std::mem::take(&mut *self.witness.accounts.lock()) {
            for replica in &self.replicas {
                account += &format!("\n--- the end of a bridge's log\n{}", replica.end_of_log());
            }
            println!("\n{account}\n");
        }
    }
}

/// Returns when the new one has fetched again what the old one had.
fn replace_source_controller(cluster: &Cluster) {
    let ready_sources = || {
        let lists = [GIT, OCI, HELM_REPOSITORY, CHART].map(|kind| cluster.list(kind, ""));
        let mut sources = lists.concat();
        sources.retain(|source| ready(source)["status"] == "True");
        sources
    };
    let fetched = |source: &Value| source["status"]["artifact"]["lastUpdateTime"].clone();
    let before = ready_sources();
    cluster.replace_source_controller();
    let started = Instant::now();
    while started.elapsed() < 3 * REST_LIMIT {
        let now = ready_sources();
        let is_back = |old: &Value| {
            let is_it = |new: &Value| new["metadata"]["uid"] == old["metadata"]["uid"];
            now.iter()
                .any(|new| is_it(new) && fetched(new) != fetched(old))
        };
        if before.iter().all(is_back) {
            return;
        }
        pause(500);
    }
}

/// Flux's conditions only pace the run: no verdict is judged by them.
fn comes_to_rest(world: &World) -> bool {
    let started = Instant::now();
    let mut was_idle = false;
    while started.elapsed() < REST_LIMIT {
        let is_idle = world.flux_objects().iter().all(is_idle);
        if was_idle && is_idle {
            return true;
        }
        was_idle = is_idle;
        pause(1_100);
    }
    false
}

fn is_idle(object: &Value) -> bool {
    let ready = ready(object);
    let metadata = &object["metadata"];
    ready["status"] != "Unknown"
        && ready["observedGeneration"] == metadata["generation"]
        && metadata["deletionTimestamp"].is_null()
}
