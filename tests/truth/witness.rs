//! Pushes, asks the bridge as a client would, and looks at the cluster the moment it answers.

use crate::{
    account,
    judge::Case,
    lab::{Bridge, KEY, pause, send},
    model::{Commit, Tree},
    tally::{Tally, Verdict},
    world::World,
};
use parking_lot::Mutex;
use serde_json::{Value, json};
use std::time::{Duration, Instant};

/// A wait that takes longer is a hang.
const WAIT: Duration = Duration::from_secs(80);

#[derive(Clone, Copy)]
pub struct Question {
    /// The commit's place in the repository's history.
    pub place: usize,
    pub first_on_its_way: usize,
    pub is_rerun: bool,
    pub is_slow: bool,
}

pub struct Witness<'c> {
    pub world: World<'c>,
    commits: Mutex<Vec<Commit>>,
    port: u16,
    tally: &'c Tally,
}

struct Answer {
    /// `Null` if none came.
    reply: Value,
    was_resent: bool,
}

impl<'c> Witness<'c> {
    pub fn new(world: World<'c>, first: Commit, port: u16, tally: &'c Tally) -> Self {
        Self {
            world,
            commits: Mutex::new(vec![first]),
            port,
            tally,
        }
    }

    /// Returns the commit's place. It is on record before Flux can have it.
    pub fn push(&self, tree: &Tree) -> usize {
        let repo = &self.world.platform.repo;
        self.world.write(tree);
        let commit = Commit {
            id: repo.commit(&[]),
            tree: tree.clone(),
        };
        let place = self.commits.lock().len();
        self.commits.lock().push(commit);
        repo.push(&[]);
        place
    }

    /// Whether a commit from this place on has changed an app that is broken at that commit.
    pub fn touches_broken_app(&self, first: usize) -> bool {
        self.commits.lock()[first - 1..].windows(2).any(|pair| {
            let tree = &pair[1].tree;
            let changes = tree.changes(&pair[0].tree);
            changes.iter().any(|(name, _)| tree.is_broken(name))
        })
    }

    /// Gets a verdict and counts it. Returns an account of it if it is false.
    pub fn ask(&self, question: Question) -> Option<String> {
        let started = Instant::now();
        let answer = self.send_notice(question.place);
        let live = self.world.live();
        let time = started.elapsed();
        // Read after the cluster, so that every commit which could show there is among them.
        let commits = self.commits.lock().clone();
        let case = Case {
            commits: &commits,
            asked: question.place,
            first_on_its_way: question.first_on_its_way,
            namespace: &self.world.platform.scene.namespace,
            reply: &answer.reply,
            live: &live,
        };
        let finding = case.check().err();

        let overlaps = question.first_on_its_way + 1 < commits.len();
        let circumstances = [
            (overlaps, "overlapping"),
            (question.is_slow, "slow registry"),
            (question.is_rerun, "rerun"),
            (answer.was_resent, "cut by a restart"),
        ];
        let circumstances: Vec<&str> = circumstances
            .into_iter()
            .filter(|(holds, _)| *holds)
            .map(|(_, name)| name)
            .collect();
        self.tally.add(Verdict {
            outcome: answer.reply["outcome"].as_str().unwrap_or("none").into(),
            fault: finding.as_ref().map(|finding| finding.fault),
            time,
            circumstances: circumstances.clone(),
        });
        let account = account::describe(&case, &finding?, &self.world.flux_objects());
        Some(format!(
            "{account}\n--- after {time:.1?}, {circumstances:?}"
        ))
    }

    /// Says what a git server's hook would, and again if the bridge goes away.
    fn send_notice(&self, place: usize) -> Answer {
        let id = |place: usize| self.commits.lock()[place].id.clone();
        let repo = &self.world.platform.repo;
        let committed = repo.git(&["show", "--no-patch", "--format=%cI", &id(place)]);
        let notice = json!({
            "repository": "config",
            "ref": "main",
            "before": id(place - 1),
            "commit": id(place),
            "committedAt": committed.trim(),
            "wait": format!("{}s", WAIT.as_secs()),
        });
        let request = Bridge::signed(KEY, notice.to_string().as_bytes());
        let started = Instant::now();
        let mut answer = Answer {
            reply: Value::Null,
            was_resent: false,
        };
        while started.elapsed() < WAIT {
            match send(self.port, &request) {
                Ok(reply) if reply.status != 503 => {
                    answer.reply = reply.json;
                    break;
                }
                _ => answer.was_resent = true,
            }
            pause(100);
        }
        answer
    }
}
