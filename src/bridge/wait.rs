//! The way from the driver to a request that waits for its result.

use super::{Bridge, State};
use crate::{
    api::{Cause, Refusal},
    report::{Id, Report, Target},
    support::limits,
};
use std::{
    sync::{Arc, Weak},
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
    _unanswered: Arc<()>,
}

impl Sender {
    /// Keeps one place free for the result.
    pub fn progress(&self, elapsed: Duration, targets: Arc<[Arc<Target>]>) {
        if self.messages.capacity() > 1 {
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
    /// Alive until the driver has given its answer, whether or not that has been read.
    pub unanswered: Weak<()>,
}

impl Wait {
    pub(super) fn open(bridge: &Arc<Bridge>, state: &mut State, id: Id) -> Self {
        let (sender, messages) = mpsc::channel(limits::PROGRESS);
        let token = Arc::new(());
        let unanswered = Arc::downgrade(&token);
        state.waiters.insert(
            id,
            Sender {
                messages: sender,
                _unanswered: token,
            },
        );
        Self {
            bridge: bridge.clone(),
            id,
            messages,
            unanswered,
        }
    }

    pub fn is_answered(&self) -> bool {
        self.unanswered.strong_count() == 0
    }

    pub async fn next(&mut self) -> Result<Message, Refusal> {
        self.messages
            .recv()
            .await
            .ok_or_else(|| Cause::Unavailable.because(STOPPING))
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
