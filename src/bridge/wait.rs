//! The line from the driver to a request that waits for its result.

use super::{Bridge, State};
use crate::{
    limits,
    refusal::{Cause, Refusal},
    report::{self, Id, Report},
};
use std::sync::Arc;
use tokio::sync::mpsc;

pub const STOPPING: &str = "fluxhook is stopping: send the request again";

/// The driver's end. Dropping it tells the waiter that we are stopping.
pub struct Line(mpsc::Sender<report::Line>);

impl Line {
    /// Keeps one place free for the result.
    pub fn progress(&self, line: report::Line) {
        if self.0.capacity() > 1 {
            _ = self.0.try_send(line);
        }
    }

    pub fn answer(self, report: Report) {
        _ = self.0.try_send(report::Line::Result(report));
    }
}

/// The handler's end. Dropping it, as a closed connection does, ends the wait but not the push.
pub struct Wait {
    bridge: Arc<Bridge>,
    id: Id,
    lines: mpsc::Receiver<report::Line>,
}

impl Wait {
    pub(super) fn open(bridge: &Arc<Bridge>, state: &mut State, id: Id) -> Self {
        let (sender, lines) = mpsc::channel(limits::PROGRESS);
        state.waiters.insert(id, Line(sender));
        Self {
            bridge: bridge.clone(),
            id,
            lines,
        }
    }

    pub async fn next(&mut self) -> report::Line {
        self.lines
            .recv()
            .await
            .unwrap_or_else(|| report::Line::Error {
                error: STOPPING.into(),
            })
    }

    pub async fn result(mut self) -> Result<Report, Refusal> {
        loop {
            match self.next().await {
                report::Line::Result(report) => return Ok(report),
                report::Line::Error { error } => return Err(Cause::Unavailable.because(error)),
                _ => {}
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
