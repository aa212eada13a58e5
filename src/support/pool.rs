//! Sharing the calls to one server, so that a tenant whose calls hang or fail delays no other.
//! No I/O, no clock.
//!
//! Tenants take turns. A few places are open to any call. When those are taken, there are more for
//! each repository that has no call running, and after that for each namespace that has none.
//! Retries and chores have places of their own. A job that waits out a pause is not in the pool.

use super::limits::{self, Places};
use std::{
    collections::{BTreeMap, VecDeque},
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    /// A first or second try, which someone may be waiting for.
    News,
    /// Any further retry, or a look at what we may have missed.
    Later,
}

impl Rank {
    /// That of a job which has failed this many times in a row. Once can happen to any.
    pub fn after(failures: u32) -> Self {
        if failures <= 1 {
            Self::News
        } else {
            Self::Later
        }
    }
}

/// The jobs of one lane begin in the order in which they came.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Lane {
    rank: Rank,
    namespace: u64,
    repository: u64,
}

impl Lane {
    pub fn new(rank: Rank, namespace: &str, repository: impl Hash) -> Self {
        let hasher = BuildHasherDefault::<DefaultHasher>::new();
        Self {
            rank,
            namespace: hasher.hash_one(namespace),
            repository: hasher.hash_one(repository),
        }
    }
}

/// `J` names a job.
pub struct Pool<J> {
    /// How many calls of news may run before any is kept for another tenant.
    shared: usize,
    for_news: Places,
    for_later: Places,
    waiting: BTreeMap<Lane, VecDeque<J>>,
    /// The lanes in `waiting`. The first has waited longest for its turn.
    turns: VecDeque<Lane>,
    running: Vec<(Lane, J)>,
}

impl<J: Clone + PartialEq> Pool<J> {
    /// For one kind of call to the API server.
    pub fn new(shared: usize) -> Self {
        Self::with_places(shared, limits::CALLS, limits::RETRIES)
    }

    /// A repository's news goes to a forge one job at a time.
    pub fn for_forge() -> Self {
        Self::with_places(1, limits::FORGE_CALLS, limits::FORGE_RETRIES)
    }

    fn with_places(shared: usize, for_news: Places, for_later: Places) -> Self {
        Self {
            shared,
            for_news,
            for_later,
            waiting: BTreeMap::new(),
            turns: VecDeque::new(),
            running: Vec::new(),
        }
    }

    pub fn push(&mut self, lane: Lane, job: J) {
        let jobs = self.waiting.entry(lane).or_default();
        if jobs.is_empty() {
            self.turns.push_back(lane);
        }
        jobs.push_back(job);
    }

    /// The next job that may run, which has its place until [`Pool::end`]. Those before it that are
    /// no longer wanted are dropped.
    pub fn begin(&mut self, is_wanted: impl Fn(&J) -> bool) -> Option<J> {
        loop {
            let lane = self.turns.remove(self.next_turn()?)?;
            let mut jobs = self.waiting.remove(&lane)?;
            let job = std::iter::from_fn(|| jobs.pop_front()).find(&is_wanted);
            if !jobs.is_empty() {
                self.waiting.insert(lane, jobs);
                self.turns.push_back(lane);
            } else if self.turns.is_empty() {
                self.turns.shrink_to_fit();
            }
            if let Some(job) = job {
                self.running.push((lane, job.clone()));
                return Some(job);
            }
        }
    }

    /// Takes a job out of a lane, if it waits there.
    pub fn withdraw(&mut self, lane: Lane, job: &J) {
        if let Some(jobs) = self.waiting.get_mut(&lane) {
            jobs.retain(|other| other != job);
            if jobs.is_empty() {
                self.waiting.remove(&lane);
                self.turns.retain(|other| *other != lane);
            }
        }
    }

    pub fn end(&mut self, job: &J) {
        if let Some(index) = self.running.iter().position(|(_, it)| it == job) {
            self.running.swap_remove(index);
        }
    }

    /// Whether some waiting job has a place.
    pub fn has_next(&self) -> bool {
        self.next_turn().is_some()
    }

    pub fn has_news_waiting(&self) -> bool {
        let first = self.waiting.keys().next();
        first.is_some_and(|lane| lane.rank == Rank::News)
    }

    fn next_turn(&self) -> Option<usize> {
        self.next_turn_of(Rank::News)
            .or_else(|| self.next_turn_of(Rank::Later))
    }

    fn next_turn_of(&self, rank: Rank) -> Option<usize> {
        let (shared, places) = match rank {
            Rank::News => (self.shared, self.for_news),
            Rank::Later => (0, self.for_later),
        };
        let lanes = self.running.iter().map(|(lane, _)| *lane);
        let running = Vec::from_iter(lanes.filter(|lane| lane.rank == rank));
        let has_place = |lane: &Lane| match running.len() {
            count if count < shared => true,
            count if count < places.open => !running.contains(lane),
            count if count < places.all => running.iter().all(|it| it.namespace != lane.namespace),
            _ => false,
        };
        let mut turns = self.turns.iter();
        turns.position(|lane| lane.rank == rank && has_place(lane))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::cases;

    /// A job is its namespace, its repository and a number.
    type Job = (usize, usize, usize);

    fn add(pool: &mut Pool<Job>, rank: Rank, namespace: usize, repository: usize, count: usize) {
        for number in 0..count {
            let lane = Lane::new(rank, &namespace.to_string(), repository);
            pool.push(lane, (namespace, repository, number));
        }
    }

    fn begin_all(pool: &mut Pool<Job>) -> Vec<Job> {
        std::iter::from_fn(|| pool.begin(|_| true)).collect()
    }

    #[test]
    fn one_repository_has_the_shared_places_and_its_jobs_keep_their_order() {
        let mut pool = Pool::new(2);
        add(&mut pool, Rank::News, 0, 0, 4);
        assert_eq!(begin_all(&mut pool), [(0, 0, 0), (0, 0, 1)]);
        pool.end(&(0, 0, 0));
        assert_eq!(pool.begin(|job| job.2 != 2), Some((0, 0, 3)));
        assert!(!pool.has_next());
    }

    #[test]
    fn ten_repositories_that_hang_leave_a_place_in_their_own_namespace() {
        let mut pool = Pool::new(8);
        for repository in 0..=10 {
            add(&mut pool, Rank::News, 0, repository, 1);
            assert_eq!(begin_all(&mut pool), [(0, repository, 0)]);
        }
    }

    #[test]
    fn namespaces_that_hang_leave_a_place_for_another_however_much_they_want() {
        let mut pool = Pool::new(8);
        for namespace in 0..limits::CALLS.all - limits::CALLS.open {
            for repository in 0..50 {
                add(&mut pool, Rank::News, namespace, repository, 10);
                add(&mut pool, Rank::Later, namespace, repository, 10);
            }
            begin_all(&mut pool);
        }
        add(&mut pool, Rank::News, 99, 0, 1);
        assert_eq!(begin_all(&mut pool), [(99, 0, 0)]);
    }

    #[test]
    fn retries_go_after_news_take_none_of_its_places_and_run_one_for_each_repository() {
        let mut pool = Pool::new(8);
        for namespace in 0..100 {
            add(&mut pool, Rank::Later, namespace, 0, 10);
        }
        add(&mut pool, Rank::News, 0, 1, 1);
        let begun = begin_all(&mut pool);
        assert_eq!(begun[..3], [(0, 1, 0), (0, 0, 0), (1, 0, 0)]);
        assert_eq!(begun.len(), 1 + limits::RETRIES.all);
        add(&mut pool, Rank::News, 0, 1, 10);
        assert_eq!(begin_all(&mut pool).len(), 7);
    }

    #[test]
    fn every_job_runs_once_and_no_more_run_than_the_limits_say() {
        cases(|rng| {
            let mut pool = Pool::new(4);
            let (mut added, mut ended) = (0, 0);
            for _ in 0..rng.usize(..120) {
                let rank = rng.choice([Rank::News, Rank::Later]).unwrap();
                let count = rng.usize(..4);
                add(&mut pool, rank, rng.usize(..40), rng.usize(..3), count);
                added += count;
            }
            loop {
                begin_all(&mut pool);
                assert!(pool.running.len() <= limits::CALLS.all + limits::RETRIES.all);
                let Some((_, job)) = rng.choice(&pool.running).copied() else {
                    break;
                };
                pool.end(&job);
                ended += 1;
            }
            assert_eq!(ended, added);
        });
    }
}
