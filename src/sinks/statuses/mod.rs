//! Commit statuses: the verdict on each revision of a git source, on that commit in its forge.
//!
//! News goes into the `ledger`, which works out the one status that each commit should have. A
//! status that has changed becomes a job in the `queue` of its forge's `outlet`, whose task does it
//! by way of `remote`. Taking news only touches memory, so no forge can delay the engine.
//!
//! Until a commit shows its verdict, it is *unsent*, and the engine lists it in its source's record.
//! A new process takes up those commits and the present ones, and no others.

mod check;
mod fault;
mod http;
mod job;
mod ledger;
mod metrics;
mod outlet;
mod queue;
mod remote;
mod status;
mod vendors;
mod verdict;

pub use check::{Finding, check};
use status::Status;

use crate::{
    config::{Config, statuses::Statuses},
    git::Location,
    model::{Key, Unsent},
    report::news::{ForgeNews, Place, RolloutNews, Step},
};
use futures_util::FutureExt;
use job::Job;
use ledger::{About, Event, Ledger, Question};
use metrics::{Attempt, Metrics};
use outlet::Outlet;
use parking_lot::Mutex;
use prometheus::core::Collector;
use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};
use tokio::{
    sync::Notify,
    task::JoinSet,
    time::{sleep, timeout},
};

/// How often the ledger looks for sources that are overdue.
const TICK: Duration = Duration::from_secs(5);
/// How long a stopping process goes on sending. The next one finishes the rest.
const FLUSH_TIME: Duration = Duration::from_secs(3);

pub struct CommitStatuses {
    tokens_dir: Option<PathBuf>,
    /// Taken before an outlet's locks, never after.
    books: Mutex<Books>,
    reconfigured: Notify,
    has_wishes: Notify,
    metrics: Metrics,
}

#[derive(Default)]
struct Books {
    config: Statuses,
    ledger: Ledger,
    /// One for each of the config's entries.
    outlets: Vec<Arc<Outlet>>,
}

/// What the statuses want of the engine.
pub struct Wishes {
    pub questions: Vec<Question>,
    /// Each source whose unsent commits may have changed, with those.
    pub unsent: BTreeMap<Key, Vec<Unsent>>,
}

/// How one entry under `statuses` is doing.
#[derive(Clone, Debug, PartialEq)]
pub struct ForgeHealth {
    pub host: String,
    pub queued: usize,
    /// Why statuses do not arrive. For a refused token it names the permission that is needed.
    pub problem: Option<String>,
}

impl CommitStatuses {
    /// It does nothing until it is given a config with `statuses`.
    pub fn new(tokens_dir: Option<PathBuf>) -> prometheus::Result<Arc<Self>> {
        Ok(Arc::new(Self {
            tokens_dir,
            books: Mutex::default(),
            reconfigured: Notify::new(),
            has_wishes: Notify::new(),
            metrics: Metrics::new()?,
        }))
    }

    /// Puts a config in force. Waiting jobs go to the entries that now take their sources.
    pub fn configure(&self, config: &Config) {
        let config = &config.statuses;
        let mut books = self.books.lock();
        if books.config == *config {
            return;
        }
        let outlet = |forge| Arc::new(Outlet::new(forge, config));
        let outlets = config.forges.iter().map(outlet).collect();
        let old_outlets = std::mem::replace(&mut books.outlets, outlets);
        books.config = config.clone();
        if config.forges.is_empty() {
            books.ledger = Ledger::default();
        }
        self.metrics
            .introduce(config.forges.iter().map(|forge| forge.host.as_str()));
        for old in old_outlets {
            let jobs = old.queue.lock().take_jobs(Instant::now());
            self.enqueue(&books, jobs);
        }
        self.reconfigured.notify_one();
    }

    /// Takes news whose audience is the forge. It never waits.
    pub fn take(&self, news: &RolloutNews, config: &Config) {
        let namespace = news.source.namespace();
        let Some(forge) = config.statuses.forge_of(&news.location, namespace) else {
            return;
        };
        let in_git = news.built_from.as_ref().unwrap_or(&news.revision);
        let verdict = |report| {
            let mut verdict = verdict::of(report)?;
            if matches!(news.place, Place::Skipped(_)) {
                verdict = verdict.inherited_from(in_git);
                verdict.contained_in = in_git.commit();
            }
            // Another entry, which allows details, may be the one that writes this commit's status.
            if forge.details {
                Some(verdict)
            } else {
                Some(verdict.without_details())
            }
        };
        let event = match &news.step {
            Step::Started => Some(Event::Open(Status::pending())),
            Step::NotRunning(_) if !forge.details => None,
            Step::NotRunning(workload) => Some(Event::Open(verdict::not_running(workload))),
            Step::Ended(report) => verdict(report).map(Event::Ended),
            Step::Found(report) => verdict(report).map(Event::Found),
        };
        // GitHub takes no abbreviation.
        let is_cut_short = matches!(&news.place, Place::Skipped(commit) if !commit.is_whole());
        if let Some(event) = event.filter(|_| !is_cut_short) {
            let about = About {
                source: &news.source,
                revision: &news.revision,
                in_git,
                place: &news.place,
            };
            let name = forge.name_of(&news.location);
            self.update(|ledger| ledger.take(&name, &news.location, about, event, Instant::now()));
        }
    }

    pub fn take_forge_news(&self, news: ForgeNews, config: &Config) {
        let forge_of = |source: &Key, location: &Location| {
            let forge = config.statuses.forge_of(location, source.namespace())?;
            Some((forge, forge.name_of(location)))
        };
        match news {
            ForgeNews::Recorded(source, commit) => {
                self.update(|ledger| ledger.take_recorded(&source, &commit));
            }
            ForgeNews::LeftOver(news) => {
                if let Some((_, name)) = forge_of(&news.source, &news.location) {
                    self.update(|ledger| ledger.take_left_over(&name, &news));
                }
            }
            ForgeNews::Behind(news) => {
                if let Some((_, name)) = forge_of(&news.source, &news.location) {
                    self.update(|ledger| ledger.take_behind(&name, &news, Instant::now()));
                }
            }
            ForgeNews::Unfetched(news) => {
                if let Some((forge, name)) = forge_of(&news.source, &news.location) {
                    let mut status = verdict::unfetched(&news);
                    if !forge.details {
                        status = status.without_details();
                    }
                    self.update(|ledger| ledger.take_unfetched(&name, &news, status));
                }
            }
            ForgeNews::Left(source) => self.forget(&source),
        }
    }

    /// Waits until [`Self::take_wishes`] may have something.
    pub async fn has_wishes(&self) {
        self.has_wishes.notified().await;
    }

    /// Call it once all the engine's news is in, as a left-over commit needs every source's.
    pub fn take_wishes(&self) -> Wishes {
        let mut books = self.books.lock();
        let jobs = books.ledger.ask_about_left_over();
        self.enqueue(&books, jobs);
        let mut unsent = books.ledger.take_open();
        for outlet in &books.outlets {
            for job in outlet.queue.lock().jobs() {
                if let Some(commits) = job.keeper.as_ref().and_then(|it| unsent.get_mut(it))
                    && commits.iter().all(|it| it.commit != job.commit)
                {
                    commits.push(Unsent {
                        commit: job.commit.clone(),
                        has_failed: job.status.is_lasting_failure(),
                    });
                }
            }
        }
        Wishes {
            questions: books.ledger.take_questions(),
            unsent,
        }
    }

    /// An object has been deleted. If it was a source, no status waits for it any more.
    pub fn forget(&self, object: &Key) {
        self.update(|ledger| ledger.forget(object));
    }

    /// Talks to the forges. It never returns, and has no HTTP client while there is no forge.
    pub async fn run(self: Arc<Self>) {
        loop {
            // These are the outlets of every config so far, so no wake-up for one is left.
            _ = self.reconfigured.notified().now_or_never();
            let outlets = self.books.lock().outlets.clone();
            if outlets.is_empty() {
                self.reconfigured.notified().await;
                continue;
            }
            let client = http::client();
            // Dropping these ends them. A job that is cut short is still in a queue.
            let mut tasks = JoinSet::new();
            for outlet in outlets {
                tasks.spawn(outlet.run(self.clone(), client.clone()));
            }
            while timeout(TICK, self.reconfigured.notified()).await.is_err() {
                self.update(|ledger| ledger.tick(Instant::now()));
            }
        }
    }

    /// Waits a few seconds at most for `run` to send the news that it can.
    pub async fn flush(&self) {
        let deadline = Instant::now() + FLUSH_TIME;
        let is_busy = || {
            self.books
                .lock()
                .outlets
                .iter()
                .any(|outlet| outlet.is_busy())
        };
        while is_busy() && Instant::now() < deadline {
            sleep(Duration::from_millis(20)).await;
        }
    }

    /// In the order of the config's entries.
    pub fn health(&self) -> Vec<ForgeHealth> {
        let health = |outlet: &Arc<Outlet>| {
            let queued = outlet.queue.lock().len();
            ForgeHealth {
                host: outlet.forge.host.clone(),
                queued,
                problem: outlet.problem(),
            }
        };
        self.books.lock().outlets.iter().map(health).collect()
    }

    /// The metrics, whose names lack the registry's prefix.
    pub fn collectors(&self) -> Vec<Box<dyn Collector>> {
        self.metrics.collectors()
    }

    fn note_attempt(&self, job: &Job) {
        self.books.lock().ledger.note_attempt(job);
        self.has_wishes.notify_one();
    }

    /// Changes the ledger, and queues the jobs that come of it.
    fn update(&self, change: impl FnOnce(&mut Ledger) -> Vec<Job>) {
        let mut books = self.books.lock();
        let jobs = change(&mut books.ledger);
        if books.ledger.has_wishes() {
            self.has_wishes.notify_one();
        }
        self.enqueue(&books, jobs);
    }

    fn enqueue(&self, books: &Books, jobs: impl IntoIterator<Item = Job>) {
        for job in jobs {
            let forge = books.config.forge_of(&job.location, job.source.namespace());
            let is_its = |outlet: &&Arc<Outlet>| Some(&outlet.forge) == forge;
            let Some(outlet) = books.outlets.iter().find(is_its) else {
                continue;
            };
            if outlet.push(job).is_some() {
                self.metrics.count(&outlet.forge.host, Attempt::Dropped);
            }
        }
    }

    /// Sets a host's gauges from all the entries that name it.
    fn measure(&self, host: &str) {
        let mut entries = self.health();
        entries.retain(|entry| entry.host == host);
        if entries.is_empty() {
            return;
        }
        let is_healthy = entries.iter().all(|entry| entry.problem.is_none());
        let queued = entries.iter().map(|entry| entry.queued).sum();
        self.metrics.set(host, is_healthy, queued);
    }
}
