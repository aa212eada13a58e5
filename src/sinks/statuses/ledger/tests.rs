use super::{repository::PATIENCE, *};
use crate::{
    api::Why,
    config::Config,
    git::Ref,
    kinds::GIT_REPOSITORY,
    sinks::statuses::status::{Shown, State},
    testing::cases,
};

const PENDING: &str = "Pending: Flux is deploying this commit";

/// A ledger, a clock, and a forge that does each job at once.
struct World {
    ledger: Ledger,
    now: Instant,
    url: &'static str,
    shown: BTreeMap<String, Shown>,
    /// The commit that each source is at.
    present: BTreeMap<String, usize>,
    writes: usize,
    /// Whether a record has each commit as soon as it is open.
    is_recorded: bool,
    /// Those of the last job.
    references: Vec<Box<str>>,
}

fn key(source: &str) -> Key {
    Key::new(GIT_REPOSITORY, "apps", source)
}

/// Commit 1 is `0000001000…`.
fn commit(number: usize) -> Commit {
    Commit::parse(&format!("{number:07}{}", "0".repeat(33))).unwrap()
}

fn revision(branch: &str, number: usize) -> Revision {
    Revision::from(&*format!("{branch}@sha1:{}", commit(number).as_str()))
}

fn applied() -> Status {
    Status::new(State::Success, "applied")
}

fn failed() -> Status {
    Status::new(State::Failure, "failed")
}

impl World {
    fn new() -> Self {
        Self {
            ledger: Ledger::default(),
            now: Instant::now(),
            url: "https://git.test/team/app",
            shown: BTreeMap::new(),
            present: BTreeMap::new(),
            writes: 0,
            is_recorded: true,
            references: Vec::new(),
        }
    }

    /// Sources `a` and `b` have applied commit 1.
    fn with_two_sources() -> Self {
        let mut world = Self::new();
        world.tell("a", 1, Event::Found(applied()));
        world.tell("b", 1, Event::Found(applied()));
        world
    }

    fn name(&self) -> String {
        let config = Config::parse(b"statuses: [{host: git.test, type: gitea, token: t}]").unwrap();
        config.statuses.forges[0].name_of(&Location::parse(self.url).unwrap())
    }

    fn tell_on(&mut self, branch: &str, source: &str, number: usize, event: Event) {
        let present = self.present.entry(source.to_owned()).or_default();
        *present = number.max(*present);
        let place = if *present == number {
            Place::Present
        } else {
            Place::Earlier
        };
        self.tell_of(branch, source, number, &place, event);
    }

    fn tell_of(&mut self, branch: &str, source: &str, number: usize, place: &Place, event: Event) {
        let location = Location::parse(self.url).unwrap();
        let about = About {
            source: &key(source),
            revision: &revision(branch, number),
            in_git: &revision(branch, number),
            place,
        };
        let jobs = self
            .ledger
            .take(&self.name(), &location, about, event, self.now);
        self.perform(jobs);
        if self.is_recorded {
            self.record();
        }
    }

    /// Has the records list the open commits, and returns how many those are.
    fn record(&mut self) -> usize {
        let mut count = 0;
        for (source, commits) in self.ledger.take_open() {
            for unsent in commits {
                let jobs = self.ledger.take_recorded(&source, &unsent.commit);
                self.perform(jobs);
                count += 1;
            }
        }
        count
    }

    fn fail_to_fetch(&mut self, source: &str, number: usize) {
        let news = Unfetched {
            source: key(source),
            location: Location::parse(self.url).unwrap(),
            reference: Some(Ref::parse("refs/heads/main")),
            commit: commit(number),
            why: Why::new("", "").into(),
        };
        let jobs = self
            .ledger
            .take_unfetched(&self.name(), &news, Status::unfetched());
        self.perform(jobs);
    }

    /// A new process finds this commit in the source's record.
    fn find_left_over(&mut self, source: &str, number: usize, has_failed: bool) {
        let commit = commit(number);
        let news = LeftOver {
            source: key(source),
            location: Location::parse(self.url).unwrap(),
            unsent: Unsent { commit, has_failed },
        };
        self.ledger.take_left_over(&self.name(), &news);
    }

    /// It finds `a` at this commit, and `b` at an earlier one.
    fn find_b_behind(&mut self, number: usize) {
        let news = Behind {
            source: key("a"),
            location: Location::parse(self.url).unwrap(),
            commit: commit(number),
            others: vec![key("b")],
        };
        self.ledger.take_behind(&self.name(), &news, self.now);
    }

    fn ask_about_left_over(&mut self) {
        let jobs = self.ledger.ask_about_left_over();
        self.perform(jobs);
    }

    /// Answers the ledger's questions: the source has skipped each of those commits.
    fn answer(&mut self, verdict: &Status) {
        for question in self.ledger.take_questions() {
            let source = question.source.name();
            let event = Event::Ended(verdict.inherited_from(&question.before));
            self.tell_of(
                "main",
                source,
                self.present[source],
                &Place::Skipped(question.commit),
                event,
            );
        }
    }

    fn tell(&mut self, source: &str, number: usize, event: Event) {
        self.tell_on("main", source, number, event);
    }

    fn start(&mut self, source: &str, number: usize) {
        self.tell(source, number, Event::Open(Status::pending()));
    }

    fn end(&mut self, source: &str, number: usize, verdict: Status) {
        self.tell(source, number, Event::Ended(verdict));
    }

    fn roll_out(&mut self, source: &str, number: usize, verdict: Status) {
        self.start(source, number);
        self.end(source, number, verdict);
    }

    fn wait_out_patience(&mut self) {
        self.now += PATIENCE;
        let jobs = self.ledger.tick(self.now);
        self.perform(jobs);
    }

    fn forget(&mut self, source: &str) {
        let jobs = self.ledger.forget(&key(source));
        self.perform(jobs);
    }

    fn perform(&mut self, jobs: Vec<Job>) {
        for job in jobs {
            let (status, occasion) = (job.status, job.occasion);
            self.references = job.references;
            let description = status.description(255);
            let shown = self.shown.get(job.commit.as_str());
            if shown.is_some_and(|shown| !status.replaces(shown, &description, occasion)) {
                continue;
            }
            let shown = Shown {
                name: "fluxhook".into(),
                state: status.state,
                description,
                pipeline: None,
                reference: None,
            };
            self.shown.insert(job.commit.as_str().into(), shown);
            self.writes += 1;
        }
    }

    fn shows(&self, number: usize) -> String {
        match self.shown.get(commit(number).as_str()) {
            Some(shown) => format!("{:?}: {}", shown.state, shown.description),
            None => "nothing".into(),
        }
    }
}

#[test]
fn a_commit_is_pending_then_failed_then_mended() {
    let mut world = World::new();
    world.start("a", 1);
    assert_eq!(world.shows(1), PENDING);
    world.end("a", 1, failed());
    assert_eq!(world.shows(1), "Failure: failed");
    world.end("a", 1, applied());
    assert_eq!(world.shows(1), "Success: applied");
}

#[test]
fn a_rerun_changes_the_status_only_if_it_has_something_new_to_say() {
    let mut world = World::new();
    world.roll_out("a", 1, applied());
    world.end("a", 1, Status::new(State::Success, "applied again"));
    assert_eq!(world.shows(1), "Success: applied");

    world.roll_out("a", 2, failed());
    let mut other_error = failed();
    other_error.add_detail("another error");
    world.end("a", 2, other_error);
    assert_eq!(world.shows(2), "Failure: failed: another error");
}

#[test]
fn an_overtaken_commit_stays_pending_until_it_has_a_verdict_of_its_own() {
    let mut world = World::new();
    world.start("a", 1);
    world.roll_out("a", 2, applied());
    assert_eq!(world.shows(1), PENDING);
    world.end("a", 1, failed());
    assert_eq!(
        [world.shows(1), world.shows(2)],
        ["Failure: failed", "Success: applied"]
    );
}

#[test]
fn a_source_that_goes_past_a_commit_of_another_is_asked_for_its_verdict() {
    let mut world = World::with_two_sources();
    world.roll_out("a", 2, applied());
    world.start("b", 3);
    assert_eq!(world.shows(2), PENDING);
    world.answer(&failed());
    assert_eq!(
        world.shows(2),
        "Failure: superseded by main@0000003, which failed"
    );
}

#[test]
fn a_failed_commit_stays_failed_when_a_later_one_is_applied() {
    let mut world = World::new();
    world.roll_out("a", 1, failed());
    world.roll_out("a", 2, applied());
    world.end("a", 1, applied().inherited_from(&revision("main", 2)));
    assert_eq!(world.shows(1), "Failure: failed");
}

#[test]
fn an_earlier_commit_that_one_source_mends_stays_failed_for_the_other() {
    let mut world = World::with_two_sources();
    for (number, verdict) in [(2, failed()), (3, applied())] {
        world.roll_out("a", number, verdict.clone());
        world.roll_out("b", number, verdict);
    }
    world.end("a", 2, applied());
    assert_eq!(world.shows(2), "Failure: failed");
    world.end("b", 2, applied());
    assert_eq!(world.shows(2), "Success: applied");
}

#[test]
fn a_failure_that_may_be_older_than_the_commit_replaces_only_pending() {
    let presumed = || Status {
        is_presumed: true,
        ..failed()
    };
    let mut world = World::new();
    world.roll_out("a", 1, applied());
    world.ledger = Ledger::default();
    world.roll_out("a", 1, presumed());
    world.roll_out("a", 2, presumed());
    assert_eq!(
        [world.shows(1), world.shows(2)],
        ["Success: applied", "Failure: failed"]
    );
}

#[test]
fn a_success_waits_for_every_source_of_the_ref_but_a_failure_does_not() {
    let mut world = World::with_two_sources();
    world.roll_out("a", 2, applied());
    assert_eq!(world.shows(2), PENDING);
    world.roll_out("b", 2, applied());
    assert_eq!(world.shows(2), "Success: applied");

    world.roll_out("a", 3, failed());
    assert_eq!(world.shows(3), "Failure: failed");
    world.roll_out("b", 3, applied());
    assert_eq!(world.shows(3), "Failure: failed");
}

#[test]
fn sources_that_spell_the_repository_differently_make_one_status() {
    let mut world = World::new();
    world.start("a", 1);
    world.url = "ssh://git@git.test:22/Team/App.git";
    world.roll_out("b", 1, applied());
    assert_eq!(world.shows(1), PENDING);
}

#[test]
fn a_source_on_another_branch_is_not_waited_for() {
    let mut world = World::new();
    world.tell("a", 1, Event::Found(applied()));
    world.tell_on("stable", "b", 1, Event::Found(applied()));
    world.roll_out("a", 2, applied());
    assert_eq!(world.shows(2), "Success: applied");
}

#[test]
fn a_source_that_does_not_fetch_is_waited_for_once_and_named() {
    let warned = "Success: applied (warning: NotFetched): GitRepository apps/b has not fetched it";
    let mut world = World::with_two_sources();
    world.roll_out("a", 2, applied());
    world.wait_out_patience();
    assert_eq!(world.shows(2), warned);
    world.roll_out("a", 3, applied());
    assert_eq!(world.shows(3), warned);
    world.roll_out("b", 3, applied());
    assert_eq!(world.shows(3), "Success: applied");
}

#[test]
fn a_deleted_source_leaves_nothing_pending_and_nothing_in_memory() {
    let mut world = World::with_two_sources();
    world.roll_out("a", 2, applied());
    world.forget("b");
    assert_eq!(world.shows(2), "Success: applied");

    world.start("a", 3);
    world.start("a", 4);
    world.forget("a");
    assert!(world.shows(3).starts_with("NotDeployed: not deployed"));
    assert!(world.shows(4).starts_with("NotDeployed: not deployed"));
    assert!(world.ledger.repositories.is_empty());
}

#[test]
fn a_source_that_moves_to_another_repository_closes_its_commit_in_the_old_one() {
    let mut world = World::new();
    world.start("a", 1);
    world.url = "https://git.test/team/other";
    world.start("a", 2);
    assert!(world.shows(1).starts_with("NotDeployed: not deployed"));
}

#[test]
fn a_restart_writes_nothing_that_is_right() {
    let mut world = World::new();
    world.roll_out("a", 1, Status::new(State::Success, "applied in 1.0 s"));
    world.ledger = Ledger::default();
    world.writes = 0;

    world.tell("a", 1, Event::Found(applied()));
    let mut other = applied();
    other.add_detail("changed B");
    world.tell("b", 1, Event::Found(other));
    world.find_left_over("a", 1, false);
    world.ask_about_left_over();
    assert_eq!(world.writes, 0);
    assert_eq!(world.ledger.take_questions(), []);
}

#[test]
fn a_commit_left_pending_shares_the_verdict_of_all_the_sources_that_passed_it() {
    let mut world = World::new();
    world.start("a", 1);
    world.ledger = Ledger::default();
    world.tell("a", 2, Event::Found(applied()));
    world.find_left_over("a", 1, false);
    world.start("b", 2);

    world.ask_about_left_over();
    assert_eq!(world.ledger.outbox.questions.len(), 2);
    assert_eq!(world.shows(1), PENDING);
    world.answer(&failed());
    let expected = "Failure: superseded by main@0000002, which failed";
    assert_eq!(world.shows(1), expected);
}

#[test]
fn a_commit_from_a_record_that_is_no_longer_deployed_loses_only_its_pending() {
    let mut world = World::new();
    world.start("a", 1);
    world.roll_out("a", 2, applied());
    world.ledger = Ledger::default();
    world.tell("a", 3, Event::Found(applied()));
    for number in [1, 2] {
        world.find_left_over("a", number, false);
        world.ask_about_left_over();
        world.end("a", number, Status::new(State::NotDeployed, "gone"));
    }
    assert_eq!(
        [world.shows(1), world.shows(2)],
        ["NotDeployed: gone", "Success: applied"]
    );
}

#[test]
fn pending_waits_for_the_record_and_a_verdict_does_not() {
    let mut world = World::new();
    world.is_recorded = false;
    world.roll_out("a", 1, applied());
    world.start("a", 2);
    assert_eq!(
        [world.shows(1), world.shows(2)],
        ["Success: applied", "nothing"]
    );
    assert_eq!(world.record(), 1);
    assert_eq!(world.shows(2), PENDING);
}

#[test]
fn a_commit_that_a_source_cannot_fetch_is_red_until_that_source_gets_further() {
    let red = "Failure: not fetched";
    let mut world = World::with_two_sources();
    world.fail_to_fetch("b", 2);
    world.roll_out("a", 2, applied());
    world.wait_out_patience();
    assert_eq!(world.shows(2), red);
    world.start("b", 2);
    assert_eq!(world.shows(2), red);
    world.end("b", 2, applied());
    assert_eq!(world.shows(2), "Success: applied");

    world.fail_to_fetch("a", 3);
    let skipped = Event::Ended(applied().inherited_from(&revision("main", 4)));
    world.tell_of("main", "a", 4, &Place::Skipped(commit(3)), skipped);
    assert_eq!(
        world.shows(3),
        "Success: superseded by main@0000004, which was applied"
    );
}

#[test]
fn a_new_process_waits_for_a_source_that_is_behind_and_leaves_its_failure_to_fetch() {
    for order in [["a", "b"], ["b", "a"]] {
        let mut world = World::with_two_sources();
        world.roll_out("a", 2, applied());
        world.fail_to_fetch("b", 2);
        world.ledger = Ledger::default();
        for source in order {
            if source == "a" {
                world.find_b_behind(2);
            }
            world.tell(source, world.present[source], Event::Found(applied()));
        }
        assert_eq!(world.ledger.take_questions(), []);
        world.wait_out_patience();
        assert_eq!(world.shows(2), "Failure: not fetched");
        world.roll_out("b", 2, applied());
        assert_eq!(world.shows(2), "Success: applied");
    }
}

#[test]
fn an_earlier_commit_that_one_source_lacks_is_in_the_others_record_and_stays_red_after_a_restart() {
    let mut world = World::with_two_sources();
    world.is_recorded = false;
    world.fail_to_fetch("b", 2);
    world.roll_out("a", 2, applied());
    world.roll_out("a", 3, applied());
    let open = world.ledger.take_open();
    assert_eq!(open[&key("a")].len(), 2);
    assert!(open.get(&key("b")).is_none_or(Vec::is_empty));

    world.ledger = Ledger::default();
    world.find_b_behind(3);
    world.find_left_over("a", 2, false);
    world.tell("a", 3, Event::Found(applied()));
    world.tell("b", 1, Event::Found(applied()));
    world.ask_about_left_over();
    world.end("a", 2, applied());
    world.wait_out_patience();
    assert_eq!(world.shows(2), "Failure: not fetched");
}

#[test]
fn a_failure_that_the_forge_never_got_stays_red_after_a_restart_unless_flux_has_mended_it() {
    let superseded = applied().inherited_from(&revision("main", 2));
    for (verdict, shown) in [
        (
            superseded,
            "Failure: failed, and was replaced by a later commit",
        ),
        (applied(), "Success: applied"),
    ] {
        let mut world = World::new();
        world.start("a", 1);
        world.ledger = Ledger::default();
        world.find_left_over("a", 1, true);
        world.tell("a", 2, Event::Found(applied()));
        world.ask_about_left_over();
        assert!(world.ledger.take_open()[&key("a")][0].has_failed);
        world.end("a", 1, verdict);
        assert_eq!(world.shows(1), shown);
    }
}

#[test]
fn a_late_notice_turns_no_commit_red_that_has_a_verdict() {
    let mut world = World::new();
    for number in [1, 2] {
        world.roll_out("a", number, applied());
    }
    for number in [1, 2] {
        world.fail_to_fetch("a", number);
        assert_eq!(world.shows(number), "Success: applied");
    }
}

#[test]
fn a_commit_that_reaches_another_branch_waits_for_all_its_sources_and_is_told_of_there_too() {
    let mut world = World::with_two_sources();
    world.tell_on("staging", "c", 2, Event::Found(failed()));
    assert_eq!(world.references.join(" "), "staging");
    world.roll_out("a", 2, applied());
    assert_eq!(world.references.join(" "), "staging main");
    world.tell_on("staging", "c", 2, Event::Ended(applied()));
    assert_eq!(world.shows(2), "Failure: failed");
    world.roll_out("b", 2, applied());
    assert_eq!(world.shows(2), "Success: applied");
}

#[test]
fn whatever_happens_no_commit_stays_pending_and_the_last_has_the_worst_verdict() {
    cases(|rng| {
        let sources = ["a", "b", "c"];
        let mut world = World::new();
        let mut at = [1; 3];
        let mut tip = 1;
        for source in sources {
            world.start(source, 1);
        }
        for _ in 0..rng.usize(..80) {
            let index = rng.usize(..3);
            let source = sources[index];
            match rng.usize(..10) {
                0..=2 => tip += 1,
                3..=5 if at[index] != tip => {
                    world.start(source, tip);
                    world.end(source, at[index], applied());
                    at[index] = tip;
                }
                6 => world.end(source, at[index], applied()),
                7 => world.end(source, at[index], failed()),
                8 => world.answer(&applied()),
                _ => world.wait_out_patience(),
            }
        }

        tip += 1;
        let failing = rng.usize(..6);
        for (index, source) in sources.into_iter().enumerate() {
            let verdict = if index == failing {
                failed()
            } else {
                applied()
            };
            world.roll_out(source, tip, verdict);
            world.end(source, at[index], applied());
        }
        world.answer(&applied());
        for number in 0..tip {
            assert_ne!(world.shows(number), PENDING, "commit {number} of {tip}");
        }
        let expected = match failing {
            0..3 => "Failure: failed",
            _ => "Success: applied",
        };
        assert_eq!(world.shows(tip), expected);
    });
}
