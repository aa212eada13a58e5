//! One entry under `statuses` at work: its queue, and the task that empties it.

use super::{
    CommitStatuses,
    fault::Fault,
    job::{Job, Task},
    metrics::Attempt,
    queue::{Fate, Queue, Ticket},
    remote::{self, Effect, Remote},
    vendors,
};
use crate::config::{
    reload::POLL,
    statuses::{Forge, Statuses, Token},
};
use parking_lot::Mutex;
use reqwest::Client;
use std::{sync::Arc, time::Instant};
use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};
use tracing::{debug, error, info, warn};

pub struct Outlet {
    pub forge: Forge,
    /// The name of our status.
    name: String,
    page_url: Option<String>,
    pub queue: Mutex<Queue>,
    /// Why no call can be made at all: there is no token, or no HTTP client.
    setup_problem: Mutex<Option<String>>,
    wake: Notify,
}

impl Outlet {
    pub fn new(forge: &Forge, config: &Statuses) -> Self {
        Self {
            forge: forge.clone(),
            name: config.name(),
            page_url: config.page_url.clone(),
            queue: Mutex::default(),
            setup_problem: Mutex::default(),
            wake: Notify::new(),
        }
    }

    /// Returns the job that had to go to make room.
    pub fn push(&self, job: Job) -> Option<Job> {
        let dropped = self.queue.lock().push(job);
        self.wake.notify_one();
        dropped
    }

    pub fn problem(&self) -> Option<String> {
        let setup_problem = self.setup_problem.lock().clone();
        setup_problem.or_else(|| Some(self.queue.lock().fault()?.message.clone()))
    }

    /// Whether waiting a moment would get more news to the forge.
    pub fn is_busy(&self) -> bool {
        let can_call = self.setup_problem.lock().is_none();
        can_call && self.queue.lock().has_news_due(Instant::now())
    }

    /// Does the jobs one at a time, until it is dropped.
    pub async fn run(self: Arc<Self>, sink: Arc<CommitStatuses>, client: Result<Client, String>) {
        let mut last_token = None;
        let mut logged_problem = None;
        loop {
            let token = Token::read(sink.tokens_dir.as_deref(), &self.forge);
            let setup = client.clone().and_then(|client| Ok((client, token?)));
            *self.setup_problem.lock() = setup.as_ref().err().cloned();
            self.log_change(&mut logged_problem);
            sink.measure(&self.forge.host);
            let Ok((client, token)) = setup else {
                sleep(POLL).await;
                continue;
            };
            if last_token.as_ref() != Some(&token) {
                self.queue.lock().retry_now(Instant::now());
                last_token = Some(token.clone());
            }

            let next = self.queue.lock().next(Instant::now());
            match next {
                Some((ticket, job)) => {
                    let result = self.perform(&job, &client, &token, &sink).await;
                    self.conclude(ticket, &job, result, &sink).await;
                }
                // Retries come due, and the token's file changes, without a wake-up.
                None => _ = timeout(POLL, self.wake.notified()).await,
            }
        }
    }

    async fn perform(
        &self,
        job: &Job,
        client: &Client,
        token: &Token,
        sink: &CommitStatuses,
    ) -> Result<Effect, Fault> {
        let remote = Remote::new(client, token, &self.forge, &job.location, &self.name)?;
        match &job.task {
            Task::Write(status, occasion) => {
                let link = match (&self.page_url, status.id) {
                    (Some(page_url), Some(id)) => Some(format!("{page_url}/pushes/{id}")),
                    _ => None,
                };
                // The job may be older than the entry's `details: false`.
                let status = if self.forge.details {
                    status.clone()
                } else {
                    Arc::new(status.without_details())
                };
                remote
                    .show(&job.commit, &status, *occasion, link.as_deref())
                    .await
            }
            Task::Sweep => {
                for commit in remote.pending_behind(&job.commit).await? {
                    sink.update(|ledger| ledger.close_leftover(&job.source, &commit));
                }
                Ok(Effect::Unchanged)
            }
        }
    }

    async fn conclude(
        &self,
        ticket: Ticket,
        job: &Job,
        result: Result<Effect, Fault>,
        sink: &CommitStatuses,
    ) {
        let host = self.forge.host.as_str();
        let commit = job.commit.short();
        let attempt = match result {
            Ok(effect) => {
                self.queue.lock().succeeded(ticket, job, Instant::now());
                match effect {
                    Effect::Written => Attempt::Written,
                    Effect::Unchanged => Attempt::Unchanged,
                }
            }
            Err(mut fault) => {
                let problem = remote::explain(&self.forge, &job.location, &fault);
                fault.message.clone_from(&problem);
                let fate = self.queue.lock().failed(job, fault, Instant::now());
                match (fate, &job.task) {
                    (Fate::Retried, _) => Attempt::Error,
                    (Fate::Dropped, Task::Write(..)) => {
                        warn!(host, commit, "giving up on a commit status: {problem}");
                        Attempt::Dropped
                    }
                    (Fate::Dropped, Task::Sweep) => {
                        warn!(host, "cannot look for commits left pending: {problem}");
                        Attempt::Dropped
                    }
                }
            }
        };
        if job.task != Task::Sweep {
            sink.metrics.count(host, attempt);
        }
        if let Attempt::Written = attempt {
            debug!(host, commit, "commit status written");
            sleep(vendors::api(self.forge.vendor).pause_after_write()).await;
        }
    }

    /// Logs a problem when it begins or changes, and when it ends.
    fn log_change(&self, logged: &mut Option<String>) {
        let host = self.forge.host.as_str();
        let problem = self.problem();
        if problem == *logged {
            return;
        }
        match &problem {
            Some(problem) => error!(host, "cannot set commit statuses: {problem}; retrying"),
            None => info!(host, "setting commit statuses again"),
        }
        *logged = problem;
    }
}
