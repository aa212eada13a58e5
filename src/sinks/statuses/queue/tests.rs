use super::*;
use crate::{
    git::{Commit, Location},
    kinds::GIT_REPOSITORY,
    model::Key,
    sinks::statuses::status::Status,
};
use std::sync::Arc;

fn job(number: usize, status: Status, occasion: Occasion) -> Job {
    Job {
        location: Location::parse("https://git.test/team/app").unwrap(),
        source: Key::new(GIT_REPOSITORY, "apps", "app"),
        commit: Commit::parse(&format!("{number:040}")).unwrap(),
        references: Vec::new(),
        status: Arc::new(status),
        occasion,
        keeper: None,
        may_show_pending: false,
        doubted_at: None,
    }
}

fn write(number: usize, state: State, occasion: Occasion) -> Job {
    job(number, Status::new(state, "words"), occasion)
}

fn success(number: usize) -> Job {
    write(number, State::Success, Occasion::First)
}

fn closing(job: Job) -> Job {
    Job {
        may_show_pending: true,
        ..job
    }
}

/// The same job in another repository.
fn in_repository(number: usize, job: Job) -> Job {
    Job {
        location: Location::parse(&format!("https://git.test/team/{number}")).unwrap(),
        ..job
    }
}

fn fault(cause: Cause) -> Fault {
    Fault::new(cause, "no")
}

fn seconds(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

fn queue_of(jobs: impl IntoIterator<Item = Job>) -> Queue {
    let mut queue = Queue::new(Duration::ZERO);
    for job in jobs {
        queue.push(job);
    }
    queue
}

/// Lets every job that is due succeed.
fn drain(queue: &mut Queue, now: Instant) -> Vec<Job> {
    let mut done = Vec::new();
    while let Some((ticket, job)) = queue.next(now) {
        queue.succeeded(ticket, &job, Effect::Written, now);
        done.push(job);
    }
    done
}

/// Begins every job that may run, and returns their tickets.
fn begin_all(queue: &mut Queue, now: Instant) -> Vec<Ticket> {
    let begun = std::iter::from_fn(|| queue.next(now));
    begun.map(|(ticket, _)| ticket).collect()
}

fn fail_next(queue: &mut Queue, cause: Cause, now: Instant) -> Fate {
    let (ticket, _) = queue.next(now).unwrap();
    queue.failed(ticket, fault(cause).into(), now)
}

/// Fails every call for this many seconds, and returns the second of each.
fn calls(queue: &mut Queue, start: Instant, length: u64, fault: &Fault) -> Vec<u64> {
    let mut calls = Vec::new();
    for second in 0..length {
        let now = start + seconds(second);
        for ticket in begin_all(queue, now) {
            queue.failed(ticket, fault.clone().into(), now);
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
fn a_verdict_that_comes_while_pending_is_being_sent_waits_for_that_and_is_not_lost() {
    let now = Instant::now();
    let mut queue = queue_of([write(1, State::Pending, Occasion::First)]);
    let (ticket, pending) = queue.next(now).unwrap();
    queue.push(success(1));
    assert_eq!(queue.next(now), None);
    queue.succeeded(ticket, &pending, Effect::Written, now);
    assert_eq!(drain(&mut queue, now), [closing(success(1))]);
}

#[test]
fn news_goes_before_the_reviews_of_the_start_even_if_it_is_of_the_same_commit() {
    let found = |number| write(number, State::Success, Occasion::Found);
    let mut queue = queue_of([found(1), found(2), found(3), success(4)]);
    let now = Instant::now();
    let (ticket, first) = queue.next(now).unwrap();
    assert_eq!(first, success(4));
    queue.succeeded(ticket, &first, Effect::Written, now);
    queue.push(success(3));
    assert_eq!(drain(&mut queue, now), [success(3), found(1), found(2)]);
}

#[test]
fn a_forge_or_a_repository_that_is_down_gets_one_call_ever_more_seldom_and_loses_no_job() {
    for cause in [Cause::Unreachable, Cause::Unavailable] {
        let start = Instant::now();
        let mut queue = queue_of((1..=3).map(success));
        let calls = calls(&mut queue, start, 86_400, &fault(cause));
        assert_eq!(calls[..9], [0, 1, 3, 7, 15, 31, 63, 123, 183]);
        assert_eq!(queue.fault(), Some(&fault(cause)));

        assert_eq!(drain(&mut queue, start + seconds(86_460)).len(), 3);
        assert_eq!(queue.fault(), None);
    }
}

#[test]
fn calls_that_find_the_forge_down_side_by_side_are_one_failure() {
    let mut queue = queue_of((1..=3).map(|number| in_repository(number, success(1))));
    let calls = calls(&mut queue, Instant::now(), 10, &fault(Cause::Unreachable));
    assert_eq!(calls, [0, 0, 0, 1, 3, 7]);
}

#[test]
fn ten_repositories_that_hang_or_fail_delay_no_other() {
    let start = Instant::now();
    let troubled = (0..100).map(|number| in_repository(number % 10, success(number)));
    let mut queue = queue_of(troubled);
    for second in (0..600).step_by(15) {
        let now = start + seconds(second);
        let hanging = begin_all(&mut queue, now);
        queue.push(success(1));
        assert_eq!(drain(&mut queue, now), [success(1)], "after {second} s");
        for ticket in hanging {
            queue.failed(ticket, fault(Cause::Unavailable).into(), now + seconds(15));
        }
    }
    assert_eq!(queue.len(), 100);
}

#[test]
fn no_call_is_made_before_the_time_that_the_forge_names() {
    let limited = Fault {
        wait: Some(seconds(500)),
        ..fault(Cause::RateLimited)
    };
    let mut queue = queue_of((1..=3).map(success));
    assert_eq!(calls(&mut queue, Instant::now(), 999, &limited), [0, 500]);
}

#[test]
fn a_success_that_was_on_its_way_ends_no_rate_limit() {
    let now = Instant::now();
    let other = in_repository(1, success(1));
    let mut queue = queue_of([success(1), other.clone(), success(2)]);
    let tickets = begin_all(&mut queue, now);
    queue.failed(tickets[0], fault(Cause::RateLimited).into(), now);
    queue.succeeded(tickets[1], &other, Effect::Written, now);
    assert_eq!(queue.next(now), None);
}

#[test]
fn writes_keep_their_pace_and_a_job_that_writes_nothing_or_hangs_costs_no_more() {
    let start = Instant::now();
    let mut queue = Queue::new(seconds(1));
    for number in 0..4 {
        queue.push(in_repository(number, success(1)));
    }
    let (ticket, job) = queue.next(start).unwrap();
    queue.succeeded(ticket, &job, Effect::Unchanged, start);
    assert_eq!(begin_all(&mut queue, start).len(), 1);
    assert_eq!(drain(&mut queue, start + seconds(1)).len(), 1);
    assert_eq!(drain(&mut queue, start + seconds(2)).len(), 1);
}

#[test]
fn a_job_that_fails_holds_up_no_other() {
    for cause in [Cause::Forbidden, Cause::Unavailable, Cause::Unreachable] {
        let now = Instant::now();
        let mut queue = queue_of([success(1), success(2)]);
        fail_next(&mut queue, cause, now);
        let (_, next) = queue.next(now + FIRST_DELAY).unwrap();
        assert_eq!(next, success(2), "{cause:?}");
    }
}

#[test]
fn a_job_that_is_refused_for_a_day_is_dropped_unless_its_commit_would_stay_pending() {
    let start = Instant::now();
    let mut queue = queue_of([success(1)]);
    let times = calls(&mut queue, start, 100_000, &fault(Cause::Forbidden));
    assert_eq!(times.last().unwrap() / 3600, 22);
    assert_eq!(queue.len(), 0);

    queue.push(closing(success(1)));
    queue.push(success(2));
    let tickets = [(); 2].map(|()| {
        let (ticket, _) = queue.next(start).unwrap();
        let setback = Setback {
            shows_pending: (ticket.0 == 3).then_some(true),
            ..fault(Cause::Forbidden).into()
        };
        queue.failed(ticket, setback, start);
        ticket.0
    });
    assert_eq!(tickets, [2, 3]);
    calls(&mut queue, start, 200_000, &fault(Cause::Forbidden));
    assert_eq!(queue.len(), 2);
}

#[test]
fn after_a_write_with_no_answer_the_commit_is_read_again_for_ten_minutes() {
    let start = Instant::now();
    let mut queue = queue_of([write(1, State::Pending, Occasion::First)]);
    let (ticket, _) = queue.next(start).unwrap();
    let setback = Setback {
        may_have_written: true,
        ..fault(Cause::Unavailable).into()
    };
    queue.failed(ticket, setback, start);
    queue.push(success(1));

    let mut reads = Vec::new();
    for second in 0..3600 {
        for job in drain(&mut queue, start + seconds(second)) {
            assert_eq!(job.status.state, State::Success);
            assert_eq!((queue.len(), queue.fault()), (0, None));
            assert_eq!(queue.jobs().count(), usize::from(second < 600));
            reads.push(second);
        }
    }
    assert_eq!(reads, [1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024]);
}

#[test]
fn a_call_that_a_new_config_cuts_short_is_doubted() {
    let now = Instant::now();
    let mut queue = queue_of([success(1), success(2)]);
    queue.next(now);
    let doubts = queue.take_jobs(now).into_iter().map(|job| job.doubted_at);
    assert_eq!(Vec::from_iter(doubts), [Some(now), None]);
}

#[test]
fn a_new_token_is_tried_at_once() {
    for cause in [Cause::Unauthorized, Cause::Forbidden] {
        let now = Instant::now();
        let mut queue = queue_of([success(1)]);
        fail_next(&mut queue, cause, now);
        assert_eq!(queue.next(now), None);
        queue.retry_now(now);
        assert_eq!(drain(&mut queue, now), [success(1)]);
    }
}

#[test]
fn a_commit_that_only_a_notice_vouched_for_and_that_the_forge_lacks_is_no_lasting_problem() {
    let skipped = Status::new(State::NotDeployed, "Superseded");
    let superseded = skipped.inherited_from(&"main@sha1:abcdef1".into());
    for status in [superseded, Status::unfetched()] {
        let mut queue = queue_of([job(1, status, Occasion::First)]);
        let fate = fail_next(&mut queue, Cause::NotFound, Instant::now());
        assert_eq!(fate, Fate::Dropped);
        assert_eq!(queue.fault(), None);
    }
    let mut queue = queue_of([job(1, Status::unfetched(), Occasion::First)]);
    calls(&mut queue, Instant::now(), 300, &fault(Cause::Rejected));
    assert_eq!(queue.fault(), None);
}

#[test]
fn a_superseded_commit_that_may_be_pending_outlasts_a_repository_that_is_hidden_for_a_while() {
    let superseded = Status::new(State::Success, "").inherited_from(&"sha1:abcdef1".into());
    let mut queue = queue_of([closing(job(1, superseded, Occasion::First))]);
    calls(&mut queue, Instant::now(), 3600, &fault(Cause::NotFound));
    assert_eq!(queue.len(), 1);
}

#[test]
fn a_full_queue_drops_the_oldest_job_of_the_fullest_repository_that_leaves_no_commit_pending() {
    let mut queue = queue_of([in_repository(1, success(0)), closing(success(0))]);
    for number in 2..CAPACITY {
        assert_eq!(queue.push(success(number)), None);
    }
    assert_eq!(queue.push(success(CAPACITY)), Some(success(2)));
    assert_eq!(queue.len(), CAPACITY);
}
