//! Pushes, asks the bridge as a client would, and looks at the cluster the moment it answers.

use crate::{
    account,
    forge::Forge,
    judge::{Case, Finding},
    lab::{Bridge, KEY, pause, send},
    model::{Commit, Live, Part, Tree},
    tally::{Tally, Verdict},
    world::{REPOSITORY, World},
};
use parking_lot::Mutex;
use serde_json::{Value, json};
use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

/// A wait that takes longer is a hang.
const WAIT: Duration = Duration::from_secs(80);

#[derive(Clone)]
pub struct Question {
    /// The commit's place in the repository's history.
    pub place: usize,
    /// The replica's.
    pub port: u16,
    pub only: Option<String>,
    /// What makes it hard, such as a slow registry.
    pub circumstances: Vec<&'static str>,
}

impl Question {
    pub fn new(place: usize, port: u16) -> Self {
        Self {
            place,
            port,
            only: None,
            circumstances: Vec::new(),
        }
    }
}

pub struct Witness<'c> {
    pub world: World<'c>,
    pub forge: Forge,
    commits: Mutex<Vec<Commit>>,
    /// The apps that a verdict has called failed, each with the last commit that it was on.
    reported: Mutex<BTreeMap<String, usize>>,
    /// Of the faults that are not printed yet.
    pub accounts: Mutex<Vec<String>>,
    tally: &'c Tally,
}

impl<'c> Witness<'c> {
    /// Deploys the first commit.
    pub fn new(world: World<'c>, first: &Tree, tally: &'c Tally) -> Self {
        world.write(first);
        world.platform.deploy();
        let witness = Self {
            world,
            forge: Forge::start(),
            commits: Mutex::default(),
            reported: Mutex::default(),
            accounts: Mutex::default(),
            tally,
        };
        witness.add_commit(witness.world.platform.repo.head(), first, 0);
        witness
    }

    /// Returns the commit's place. It is on record before Flux can have it.
    pub fn push(&self, tree: &Tree, first_on_its_way: usize) -> usize {
        let repo = &self.world.platform.repo;
        self.world.write(tree);
        self.add_commit(repo.commit(&[]), tree, first_on_its_way);
        repo.push(&[]);
        self.last_place()
    }

    fn add_commit(&self, id: String, tree: &Tree, first_on_its_way: usize) {
        self.commits.lock().push(Commit {
            id,
            tree: tree.clone(),
            pushed: Instant::now(),
            first_on_its_way,
            reported: self.reported.lock().clone(),
        });
    }

    pub fn last_place(&self) -> usize {
        self.commits.lock().len() - 1
    }

    pub fn id(&self, place: usize) -> String {
        self.commits.lock()[place].id.clone()
    }

    /// Whether a commit from this place on has changed an app that is broken at that commit.
    pub fn touches_broken_app(&self, first: usize) -> bool {
        self.commits.lock()[first - 1..].windows(2).any(|pair| {
            let tree = &pair[1].tree;
            let changes = tree.changes(&pair[0].tree);
            changes.iter().any(|(name, _)| tree.is_broken(name))
        })
    }

    fn changes_pods(&self, place: usize) -> bool {
        let commits = self.commits.lock();
        let tree = &commits[place].tree;
        let mut changes = tree.changes(&commits[place - 1].tree).into_iter();
        changes.any(|(name, part)| {
            part == Part::Value && tree.app(name).is_some_and(|app| app.kind.has_pods())
        })
    }

    /// Gets a verdict, checks it and counts it. Returns its outcome.
    pub fn ask(&self, mut question: Question) -> String {
        let started = Instant::now();
        let (reply, was_resent) = self.send_notice(&question);
        let time = started.elapsed();
        let finding = self.check(&question, &reply);
        let first_on_its_way = self.commits.lock()[question.place].first_on_its_way;
        if first_on_its_way < self.last_place() {
            question.circumstances.push("overlapping");
        }
        if self.changes_pods(question.place) {
            question.circumstances.push("changes pods");
        }
        if was_resent {
            question.circumstances.push("cut by a restart");
        }
        let outcome = reply["outcome"].as_str().unwrap_or("none").to_owned();
        self.tally.add(Verdict {
            outcome: outcome.clone(),
            fault: finding.map(|finding| finding.fault),
            time,
            circumstances: question.circumstances,
        });
        outcome
    }

    /// The same for a comparison. Returns the reply.
    pub fn ask_again(&self, question: &Question) -> Value {
        let (reply, _) = self.send_notice(question);
        let fault = self.check(question, &reply).map(|finding| finding.fault);
        self.tally.add_check("second waits", fault);
        reply
    }

    /// The forge has just been told that this commit is live.
    pub fn check_green(&self, id: &str) {
        let place = self.commits.lock().iter().position(|it| it.id == id);
        if let Some(place @ 1..) = place {
            let reply = json!({"outcome": "applied", "from": "the forge"});
            let finding = self.check(&Question::new(place, 0), &reply);
            let fault = finding.map(|finding| finding.fault);
            self.tally.add_check("green statuses", fault);
        }
    }

    /// Counts a check that was made elsewhere.
    pub fn note(&self, what: &'static str, place: usize, finding: Option<Finding>) {
        self.tally
            .add_check(what, finding.as_ref().map(|it| it.fault));
        self.with_case(&Question::new(place, 0), &Value::Null, |_| finding);
    }

    fn check(&self, question: &Question, reply: &Value) -> Option<Finding> {
        self.with_case(question, reply, |case| {
            if reply["outcome"] == "failed" {
                for app in case.failed_apps() {
                    let mut reported = self.reported.lock();
                    let place = reported.entry(app.to_owned()).or_default();
                    *place = question.place.max(*place);
                }
            }
            let finding = case.check().err()?;
            (!self.is_true_but_for_leftovers(case)).then_some(finding)
        })
    }

    /// Flux may fail to prune a Kustomization that is deleted during its first pass, and says nothing
    /// of it. Such a verdict is counted apart.
    fn is_true_but_for_leftovers(&self, case: &Case) -> bool {
        let left_behind = self.world.left_behind();
        let mut live = Live(case.live.0.clone());
        live.0.retain(|(name, _), _| !left_behind.contains(name));
        let without_them = Case {
            live: &live,
            ..*case
        };
        let is_true = without_them.check().is_ok();
        if is_true {
            let what = "successes beside an app that Flux failed to prune";
            self.tally.add_check(what, None);
        }
        is_true
    }

    /// Looks at the cluster, and keeps an account of what `judge` finds wrong.
    fn with_case(
        &self,
        question: &Question,
        reply: &Value,
        judge: impl FnOnce(&Case) -> Option<Finding>,
    ) -> Option<Finding> {
        let live = self.world.live();
        // Read after the cluster, so that every commit which could show there is among them.
        let commits = self.commits.lock().clone();
        let case = Case {
            commits: &commits,
            asked: question.place,
            only: question.only.as_deref(),
            namespace: &self.world.platform.scene.namespace,
            reply,
            live: &live,
            sightings: &self.world.sightings(),
        };
        let finding = judge(&case)?;
        let account = account::describe(&case, &finding, &self.world.flux_objects());
        let circumstances = &question.circumstances;
        self.accounts
            .lock()
            .push(format!("{account}\n--- {circumstances:?}"));
        Some(finding)
    }

    /// Says what a git server's hook would, and again if the bridge goes away. Returns the reply,
    /// which is `Null` if none came, and whether it took more than one try.
    fn send_notice(&self, question: &Question) -> (Value, bool) {
        let notice = json!({
            "repository": REPOSITORY,
            "ref": "main",
            "before": self.id(question.place - 1),
            "commit": self.id(question.place),
            "only": Vec::from_iter(&question.only),
            "wait": format!("{}s", WAIT.as_secs()),
        });
        let request = Bridge::signed(KEY, notice.to_string().as_bytes());
        let started = Instant::now();
        let mut was_resent = false;
        while started.elapsed() < WAIT {
            match send(question.port, &request) {
                Ok(reply) if reply.status != 503 => return (reply.json, was_resent),
                _ => was_resent = true,
            }
            pause(100);
        }
        (Value::Null, was_resent)
    }
}
