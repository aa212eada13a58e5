//! The way from the driver to a request that waits for its result.

use super::{Bridge, State};
use crate::{
    api::{Cause, Refusal},
    report::{Id, Report, Target},
    support::limits,
};
use std::{
    sync::{
        Arc, Weak,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};
use tokio::sync::mpsc;

pub const STOPPING: &str = "fluxhook is stopping: send the request again";

pub enum Message {
    /// All the waiters who read one verdict share one list.
    Progress {
        elapsed: Duration,
        targets: Arc<[Arc<Target>]>,
    },
    Result(Box<Report>),
}

/// The driver's end. Dropping it tells the waiter that we are stopping.
pub struct Sender {
    messages: mpsc::Sender<Message>,
    /// The targets in the progress that has not been read.
    unread: Arc<AtomicUsize>,
    _unanswered: Arc<()>,
}

impl Sender {
    /// Keeps one place free for the result.
    pub fn progress(&self, elapsed: Duration, targets: Arc<[Arc<Target>]>) {
        if self.messages.capacity() > 1 && self.unread.load(Relaxed) < limits::PROGRESS_TARGETS {
            self.unread.fetch_add(targets.len(), Relaxed);
            _ = self
                .messages
                .try_send(Message::Progress { elapsed, targets });
        }
    }

    pub fn answer(self, report: Report) {
        _ = self.messages.try_send(Message::Result(Box::new(report)));
    }
}

/// The handler's end. Dropping it, as a closed connection does, ends the wait but not the push.
pub struct Wait {
    bridge: Arc<Bridge>,
    id: Id,
    messages: mpsc::Receiver<Message>,
    unread: Arc<AtomicUsize>,
    /// Alive until the driver has given its answer, whether or not that has been read.
    pub unanswered: Weak<()>,
}

impl Wait {
    pub(super) fn open(bridge: &Arc<Bridge>, state: &mut State, id: Id) -> Self {
        let (sender, messages) = mpsc::channel(limits::PROGRESS);
        let unread = Arc::new(AtomicUsize::new(0));
        let token = Arc::new(());
        let unanswered = Arc::downgrade(&token);
        state.waiters.insert(
            id,
            Sender {
                messages: sender,
                unread: unread.clone(),
                _unanswered: token,
            },
        );
        Self {
            bridge: bridge.clone(),
            id,
            messages,
            unread,
            unanswered,
        }
    }

    pub fn is_answered(&self) -> bool {
        self.unanswered.strong_count() == 0
    }

    pub async fn next(&mut self) -> Result<Message, Refusal> {
        let message = self.messages.recv().await;
        if let Some(Message::Progress { targets, .. }) = &message {
            self.unread.fetch_sub(targets.len(), Relaxed);
        }
        message.ok_or_else(|| Cause::Unavailable.because(STOPPING))
    }

    pub async fn result(mut self) -> Result<Report, Refusal> {
        loop {
            if let Message::Result(report) = self.next().await? {
                return Ok(*report);
            }
        }
    }
}

impl Drop for Wait {
    fn drop(&mut self) {
        self.bridge.change(|state, now| {
            state.waiters.remove(&self.id);
            state.engine.abandon(self.id, now);
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        api::{self, Outcome},
        kinds::KUSTOMIZATION,
        testing::key,
    };

    #[test]
    fn a_waiter_who_reads_nothing_misses_progress_but_not_the_result() {
        let (messages, mut queue) = mpsc::channel(limits::PROGRESS);
        let sender = Sender {
            messages,
            unread: Arc::default(),
            _unanswered: Arc::default(),
        };
        let target = Arc::new(Target::new(
            &key(KUSTOMIZATION, "web"),
            api::State::Applying,
        ));
        for _ in 0..10 {
            let half = vec![target.clone(); limits::PROGRESS_TARGETS / 2];
            sender.progress(Duration::ZERO, half.into());
        }
        sender.answer(Report::new(Id(1), Outcome::Applied, "app", Vec::new()));
        let queued = std::iter::from_fn(|| queue.try_recv().ok());
        let is_result = Vec::from_iter(queued.map(|it| matches!(it, Message::Result(_))));
        assert_eq!(is_result, [false, false, true]);
    }
}
