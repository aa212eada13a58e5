//! The wire: notices, replies and refusals. Nothing here knows the model.

mod choice;
mod notice;
mod paths;
mod pod_cause;
mod refusal;
mod reply;
mod words;

pub use choice::{Matcher, OldFailures, Only};
pub use notice::{Moved, Notice, OCI_SCHEME};
pub use paths::without_temporary_paths;
pub use pod_cause::PodCause;
pub use refusal::{Cause, Refusal};
pub use reply::{
    BLOCKED_REASONS, Counts, Line, Live, NDJSON, Outcome, Recent, Reply, State, Target, Why, Word,
    millis, seconds,
};
