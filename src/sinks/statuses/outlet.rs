//! One entry under `statuses` at work: its queue, and the task that empties it.

use super::{
    CommitStatuses,
    job::Job,
    metrics::Attempt,
    queue::{Fate, Queue, Ticket},
    remote::{self, Effect, Remote, Setback},
    vendors,
};
use crate::config::{
    reload::POLL,
    statuses::{Forge, Statuses, Token},
};
use parking_lot::Mutex;
use reqwest::Client;
use std::{panic::resume_unwind, sync::Arc, time::Instant};
use tokio::{sync::Notify, task::JoinSet, time::timeout};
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
            queue: Mutex::new(Queue::new(vendors::api(forge.vendor).pause_after_write())),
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

    /// Does the jobs as the queue gives them out, until it is dropped.
    pub async fn run(self: Arc<Self>, sink: Arc<CommitStatuses>, client: Result<Client, String>) {
        let mut last_token = None;
        let mut logged_problem = None;
        let mut calls = JoinSet::new();
        loop {
            let token = Token::read(sink.tokens_dir.as_deref(), &self.forge);
            let setup = client.clone().and_then(|client| Ok((client, token?)));
            *self.setup_problem.lock() = setup.as_ref().err().cloned();
            self.log_change(&mut logged_problem);
            sink.measure(&self.forge.host);
            if let Ok((client, token)) = setup {
                let mut queue = self.queue.lock();
                if last_token.as_ref() != Some(&token) {
                    queue.retry_now(Instant::now());
                }
                while let Some((ticket, job)) = queue.next(Instant::now()) {
                    let (outlet, client, token) = (self.clone(), client.clone(), token.clone());
                    calls.spawn(async move {
                        let result = outlet.perform(&job, &client, &token).await;
                        (ticket, job, result)
                    });
                }
                last_token = Some(token);
            }
            tokio::select! {
                Some(ended) = calls.join_next() => match ended {
                    Ok((ticket, job, result)) => self.conclude(ticket, &job, result, &sink),
                    Err(error) => resume_unwind(error.into_panic()),
                },
                // Retries come due, and the token's file changes, without a wake-up.
                _ = timeout(POLL, self.wake.notified()) => {}
            }
        }
    }

    async fn perform(&self, job: &Job, client: &Client, token: &Token) -> Result<Effect, Setback> {
        let remote = Remote::new(client, token, &self.forge, &job.location, &self.name)?;
        let link = self.page_url.as_ref().map(|page_url| {
            let page = format!("{page_url}/commits/{}", job.commit.as_str());
            match &job.status.contained_in {
                Some(later) => format!("{page}?in={}", later.as_str()),
                None => page,
            }
        });
        // The job may be older than the entry's `details: false`.
        let status = if self.forge.details {
            job.status.clone()
        } else {
            Arc::new(job.status.without_details())
        };
        remote.show(job, &status, link.as_deref()).await
    }

    fn conclude(
        &self,
        ticket: Ticket,
        job: &Job,
        result: Result<Effect, Setback>,
        sink: &CommitStatuses,
    ) {
        let host = self.forge.host.as_str();
        let commit = job.commit.short();
        let attempt = match result {
            Ok(effect) => {
                self.queue
                    .lock()
                    .succeeded(ticket, job, effect, Instant::now());
                match effect {
                    Effect::Written => {
                        debug!(host, commit, "commit status written");
                        Attempt::Written
                    }
                    Effect::Unchanged => Attempt::Unchanged,
                }
            }
            Err(mut setback) => {
                let problem = remote::explain(&self.forge, &job.location, &setback.fault);
                setback.fault.message.clone_from(&problem);
                match self.queue.lock().failed(ticket, setback, Instant::now()) {
                    Fate::Retried => Attempt::Error,
                    Fate::Dropped => {
                        warn!(host, commit, "giving up on a commit status: {problem}");
                        Attempt::Dropped
                    }
                }
            }
        };
        sink.metrics.count(host, attempt);
        sink.note_attempt(job);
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
