//! What we know of the cluster: Flux's objects and their workloads in one shape, and the edges between them.
//!
//! Nothing here names a kind. `kinds/` says what each is, and reads it into this shape.

mod children;
mod coverage;
mod edges;
mod fingerprint;
mod key;
mod kind;
mod memory;
mod object;
mod patch;
mod phase;
mod record;
mod versions;
mod view;
mod workload;

pub use coverage::{Coverage, Feed, Unwatched};
pub use fingerprint::Fingerprint;
pub use key::{Digest, Key, is_name};
pub use kind::{Kind, KindInfo, Role};
pub use object::{
    BuiltFrom, Follows, Input, Inventory, Labels, Object, Origin, Packaging, Taken, values_name,
};
pub use patch::{PatchError, Written};
pub use phase::{Failure, Phase, Retry, Suspects};
pub use record::{Entry, Failed, Record, Revisions, Stored, Unsent};
pub use versions::Versions;
pub use view::{Tick, View};
pub use workload::{
    Cause, Counts, Findings, Listed, PodSelector, Pods, Rollout, Trouble, Workload,
};
