//! The wire: notices, replies, and the client that sends them. Nothing here knows the model.

mod choice;
pub mod client;
mod notice;
mod paths;
mod reply;
mod words;

pub use choice::{OldFailures, Only};
pub use notice::{Moved, Notice, OCI_SCHEME};
pub use paths::without_temporary_paths;
pub use reply::{
    BLOCKED_REASONS, Counts, Line, Live, NDJSON, Outcome, Reply, State, Target, Why, Word, millis,
    seconds,
};
