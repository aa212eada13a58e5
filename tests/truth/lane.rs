//! Plays one repository's script, with a namespace and a bridge of its own.

use crate::{
    lab::*,
    model::Commit,
    script::{Rerun, Round, Script, Stop},
    tally::Tally,
    witness::{Question, Witness},
    world::World,
};
use serde_json::Value;
use std::{
    path::Path,
    thread,
    time::{Duration, Instant},
};

const LOG_LINES: usize = 40;
const REST_LIMIT: Duration = Duration::from_secs(20);

pub struct Lane<'c> {
    script: Script,
    witness: Witness<'c>,
    server: Server,
    /// For each commit, the place of the first that may have been on its way when it came.
    first_on_its_way: Vec<usize>,
    /// The place of the first commit that has not come to rest.
    first_unsettled: usize,
}

/// The bridge, through its restarts.
struct Server {
    bridge: Bridge,
    earlier_logs: String,
    /// The place of the first commit that was pushed in the present process's time.
    first_seen: usize,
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
        world.write(script.tree());
        world.platform.deploy();
        until("the first commit to be live", || {
            world.has_live(script.tree())
        });
        let first = Commit {
            id: world.platform.repo.head(),
            tree: script.tree().clone(),
        };
        let mut command = Bridge::command_of(binary, &cluster.kubeconfig);
        command.args(["--namespace", &world.platform.scene.namespace]);
        let bridge = Bridge::start(&mut command);
        Self {
            script,
            witness: Witness::new(world, first, bridge.port, tally),
            server: Server {
                bridge,
                earlier_logs: String::new(),
                first_seen: 1,
            },
            first_on_its_way: vec![0],
            first_unsettled: 1,
        }
    }

    pub fn run(mut self, verdicts: u64) {
        let mut left = verdicts;
        while left > 0 {
            let round = self.script.round(left);
            left -= round.pushes.len() as u64;
            self.play(&round);
            if let Some(rerun) = round.rerun {
                self.rerun(rerun);
                left -= 1;
            }
            self.settle();
        }
    }

    fn play(&mut self, round: &Round) {
        let witness = &self.witness;
        witness.world.set_delay(round.delay);
        let accounts: Vec<String> = thread::scope(|scope| {
            let mut waits = Vec::new();
            for (order, push) in round.pushes.iter().enumerate() {
                let question = Question {
                    place: witness.push(&push.tree),
                    first_on_its_way: self.first_unsettled,
                    is_rerun: false,
                    is_slow: !round.delay.is_zero(),
                };
                self.first_on_its_way.push(question.first_on_its_way);
                waits.push(scope.spawn(move || witness.ask(question)));
                let is_last = order + 1 == round.pushes.len();
                if push.restart.is_some() || !is_last {
                    thread::sleep(push.pause);
                }
                if let Some(stop) = push.restart {
                    self.server.restart(stop, question.place + 1);
                }
            }
            waits
                .into_iter()
                .filter_map(|wait| wait.join().unwrap())
                .collect()
        });
        for account in accounts {
            self.server.print(&account);
        }
    }

    fn rerun(&mut self, rerun: Rerun) {
        let last = self.first_on_its_way.len() - 1;
        if rerun == Rerun::LastAfterRestart {
            self.server.restart(Stop::Kill, last + 1);
        }
        // Commit ids have no order: only a process that saw a commit can know that it came earlier.
        let place = if rerun == Rerun::Previous && last > self.server.first_seen {
            last - 1
        } else {
            last
        };
        let question = Question {
            place,
            first_on_its_way: self.first_on_its_way[place],
            is_rerun: true,
            is_slow: false,
        };
        if let Some(account) = self.witness.ask(question) {
            self.server.print(&account);
        }
    }

    /// A failure may be reported while other broken things are still on their way. Once those
    /// have come to rest, no later commit may be blamed for them.
    fn settle(&mut self) {
        let touched_broken = self.witness.touches_broken_app(self.first_unsettled);
        if !touched_broken || comes_to_rest(&self.witness.world) {
            self.first_unsettled = self.first_on_its_way.len();
        }
    }
}

impl Server {
    fn restart(&mut self, stop: Stop, next_place: usize) {
        let process = &mut self.bridge.process;
        match stop {
            Stop::Kill => process.kill(),
            Stop::Terminate => {
                process.signal("TERM");
                process.wait();
            }
        }
        self.earlier_logs += &process.log();
        self.earlier_logs += "(restart)\n";
        self.bridge.restart();
        self.first_seen = next_place;
    }

    fn print(&self, account: &str) {
        let log = format!("{}{}", self.earlier_logs, self.bridge.process.log());
        let mut lines: Vec<&str> = log.lines().collect();
        // Our own retries during a restart would crowd out the rest.
        lines.retain(|line| !line.contains("fluxhook is starting"));
        let end = lines[lines.len().saturating_sub(LOG_LINES)..].join("\n");
        println!("\n{account}\n--- the end of the bridge's log\n{end}\n");
    }
}

/// Flux's conditions only pace the run: no verdict is judged by them. The two looks are over a
/// second apart, as the cluster's times are whole seconds.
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
