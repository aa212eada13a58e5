use super::*;
use crate::{
    git::{Commit, Location},
    kinds::GIT_REPOSITORY,
    model::Key,
    sinks::statuses::status::Status,
};
use std::sync::Arc;

fn job(number: usize, task: Task) -> Job {
    Job {
        location: Location::parse("https://git.test/team/app").unwrap(),
        source: Key::new(GIT_REPOSITORY, "apps", "app"),
        commit: Commit::parse(&format!("{number:040}")).unwrap(),
        task,
    }
}

fn write(number: usize, state: State, occasion: Occasion) -> Job {
    let status = Arc::new(Status::new(state, "words"));
    job(number, Task::Write(status, occasion))
}

fn success(number: usize) -> Job {
    write(number, State::Success, Occasion::First)
}

fn fault(cause: Cause) -> Fault {
    Fault::new(cause, "no")
}

fn queue_of(jobs: impl IntoIterator<Item = Job>) -> Queue {
    let mut queue = Queue::default();
    for job in jobs {
        queue.push(job);
    }
    queue
}

/// Lets every job that is due succeed.
fn drain(queue: &mut Queue, now: Instant) -> Vec<Job> {
    let mut done = Vec::new();
    while let Some((ticket, job)) = queue.next(now) {
        queue.succeeded(ticket, &job, now);
        done.push(job);
    }
    done
}

/// Fails every call for this many seconds, and returns the second of each.
fn calls(queue: &mut Queue, start: Instant, seconds: u64, fault: &Fault) -> Vec<u64> {
    let mut calls = Vec::new();
    for second in 0..seconds {
        let now = start + Duration::from_secs(second);
        while let Some((_, job)) = queue.next(now) {
            queue.failed(&job, fault.clone(), now);
            calls.push(second);
        }
    }
    calls
}

#[test]
fn only_the_newest_state_of_a_commit_is_sent() {
    let pending = write(1, State::Pending, Occasion::First);
    let mut queue = queue_of([pending, success(2), success(1)]);
    assert_eq!(drain(&mut queue, Instant::now()), [success(1), success(2)]);
}

#[test]
fn a_verdict_that_comes_while_pending_is_being_sent_is_not_lost() {
    let now = Instant::now();
    let mut queue = queue_of([write(1, State::Pending, Occasion::First)]);
    let (ticket, pending) = queue.next(now).unwrap();
    queue.push(success(1));
    queue.succeeded(ticket, &pending, now);
    assert_eq!(drain(&mut queue, now), [success(1)]);
}

#[test]
fn news_goes_before_the_reviews_of_the_start() {
    let found = write(1, State::Success, Occasion::Found);
    let sweep = job(1, Task::Sweep);
    let mut queue = queue_of([found.clone(), sweep.clone(), success(2)]);
    assert_eq!(
        drain(&mut queue, Instant::now()),
        [success(2), found, sweep]
    );
}

#[test]
fn a_forge_that_is_down_gets_one_call_at_a_time_ever_more_seldom_and_loses_no_job() {
    let start = Instant::now();
    let mut queue = queue_of((1..=3).map(success));
    let calls = calls(&mut queue, start, 86_400, &fault(Cause::Unavailable));
    assert_eq!(calls[..9], [0, 1, 3, 7, 15, 31, 63, 123, 183]);
    assert_eq!(queue.fault(), Some(&fault(Cause::Unavailable)));

    let later = start + Duration::from_secs(86_460);
    assert_eq!(drain(&mut queue, later).len(), 3);
    assert_eq!(queue.fault(), None);
}

#[test]
fn no_call_is_made_before_the_time_that_the_forge_names() {
    let limited = Fault {
        wait: Some(Duration::from_secs(500)),
        ..fault(Cause::RateLimited)
    };
    let mut queue = queue_of((1..=3).map(success));
    assert_eq!(calls(&mut queue, Instant::now(), 999, &limited), [0, 500]);
}

#[test]
fn a_job_that_fails_holds_up_no_other() {
    for cause in [Cause::Forbidden, Cause::Unavailable] {
        let now = Instant::now();
        let mut queue = queue_of([success(1), success(2)]);
        queue.failed(&success(1), fault(cause), now);
        let (_, next) = queue.next(now + FIRST_DELAY).unwrap();
        assert_eq!(next, success(2), "{cause:?}");
    }
}

#[test]
fn a_job_that_is_refused_for_a_day_is_dropped() {
    let start = Instant::now();
    let mut queue = queue_of([success(1)]);
    let calls = calls(&mut queue, start, 100_000, &fault(Cause::Forbidden));
    assert_eq!(calls.last().unwrap() / 3600, 22);
    assert_eq!(queue.len(), 0);
}

#[test]
fn a_new_token_is_tried_at_once() {
    for cause in [Cause::Unauthorized, Cause::Forbidden] {
        let now = Instant::now();
        let mut queue = queue_of([success(1)]);
        queue.failed(&success(1), fault(cause), now);
        assert_eq!(queue.next(now), None);
        queue.retry_now(now);
        assert_eq!(drain(&mut queue, now), [success(1)]);
    }
}

#[test]
fn a_skipped_commit_that_the_forge_lacks_and_a_forbidden_sweep_are_no_lasting_problem() {
    let skipped = Status::new(State::NotDeployed, "Superseded");
    let superseded = Arc::new(skipped.inherited_from(&"main@sha1:abcdef1".into()));
    for (task, cause) in [
        (Task::Write(superseded, Occasion::First), Cause::NotFound),
        (Task::Sweep, Cause::Forbidden),
    ] {
        let job = job(1, task);
        let mut queue = queue_of([job.clone()]);
        let fate = queue.failed(&job, fault(cause), Instant::now());
        assert_eq!(fate, Fate::Dropped);
        assert_eq!(queue.fault(), None);
    }
}

#[test]
fn a_full_queue_drops_the_oldest_job_that_leaves_no_commit_pending() {
    let mut queue = queue_of([write(0, State::Success, Occasion::Closing)]);
    for number in 1..CAPACITY {
        assert_eq!(queue.push(success(number)), None);
    }
    assert_eq!(queue.push(success(CAPACITY)), Some(success(1)));
    assert_eq!(queue.len(), CAPACITY);
}
