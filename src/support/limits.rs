//! The main caps on what a sender or a cluster can make us hold, each with its reason.

use std::time::Duration;

/// The default of `--max-body`. Large bodies share one buffer of about this size, so raising it
/// costs as much memory.
pub const BODY: usize = 5 << 20;
/// A body up to this size never waits for the shared buffer, so slow uploads cannot block an
/// ordinary push.
pub const SMALL_BODY: usize = 32 << 10;
/// What the shared buffer holds beyond one body of the largest size.
pub const SPARE_BUFFER: usize = 1 << 20;
/// How long a large body may queue for the shared buffer before it gets 503.
pub const BUFFER_WAIT: Duration = Duration::from_secs(3);
/// The request line and headers, which is also each connection's read buffer.
pub const HEADERS: usize = 16 << 10;
/// The time to send the headers, which also ends idle connections.
pub const HEADER_TIME: Duration = Duration::from_secs(10);
/// The time to send the body.
pub const BODY_TIME: Duration = Duration::from_secs(10);
/// Open connections on the public port. One more closes the one that has been quiet longest,
/// waiters excepted.
pub const CONNECTIONS: usize = 192;
/// The same for the admin port.
pub const ADMIN_CONNECTIONS: usize = 16;
/// Requests that wait for a result. Well under [`CONNECTIONS`], so that they never crowd out a
/// push.
pub const WAITERS: usize = 128;

/// Nesting in a JSON payload. Real ones stay under 10.
pub const JSON_DEPTH: usize = 64;
/// A string in a JSON payload, as it is spelt: the longest path with every byte escaped. A longer one
/// is not read.
pub const JSON_STRING: usize = 6 * PATHS;
/// A name, ref or URL in a notice.
pub const FIELD: usize = 1024;
/// Refs in one notice. A notice with more is read as "something changed", which asks every source.
pub const REFS: usize = 1024;
/// The names of the refs that a followed push keeps. Beyond it, as beyond [`RECENT`] refs, it keeps
/// only those that a source is known to follow.
pub const REF_NAMES: usize = 4 << 10;
/// The `paths` of one notice in bytes, with one more for each. A push holds them for as long as it
/// is followed. More are left out.
pub const PATHS: usize = 16 << 10;
/// Entries in `only`, which a push holds for as long as it is followed.
pub const SELECTORS: usize = 32;
/// One of them: room for a kind and for the longest namespace and name that Kubernetes allows.
pub const LONGEST_SELECTOR: usize = 350;
/// Any file that we read; the size of a ConfigMap.
pub const FILE: usize = 1 << 20;

/// How many calls one pool may have in flight. Each call has a connection.
#[derive(Clone, Copy)]
pub struct Places {
    /// From this many on, the rest are kept for the namespaces that have none.
    pub open: usize,
    pub all: usize,
}

/// First and second tries of one kind of call to the API server.
pub const CALLS: Places = Places { open: 16, all: 32 };
/// Its further retries, and its chores.
pub const RETRIES: Places = Places { open: 4, all: 16 };
/// The same two for an entry under `statuses`. Each of its calls may cost 200 KiB.
pub const FORGE_CALLS: Places = Places { open: 12, all: 16 };
pub const FORGE_RETRIES: Places = Places { open: 3, all: 6 };
/// With this many patches in flight, the rest are kept for the repositories that have none.
pub const PATCHES: usize = 8;
/// A call to the API server that takes longer than this is given up and retried.
pub const API_CALL: Duration = Duration::from_secs(10);
/// As [`PATCHES`], for lists of an object's children.
pub const CHILD_LISTS: usize = 4;
/// The same for lists of pods, and how many may begin in a second.
pub const POD_LISTS: usize = 4;
pub const POD_LISTS_PER_SECOND: u32 = 20;
/// Pods that are read of one workload.
pub const PODS: u32 = 50;
/// As [`PATCHES`], for writes of records.
pub const RECORD_WRITES: usize = 4;
/// Objects in one page of a list.
pub const LIST_PAGE: u32 = 50;
/// The time for all pages of a list. The API server lets a list expire after about as long.
pub const LIST_TIME: Duration = Duration::from_secs(5 * 60);
/// One event of a watch, which is read whole. The API server takes no object over 3 MiB.
pub const WATCH_EVENT: usize = 4 << 20;
/// A forge's answer: four times a page of a hundred statuses.
pub const FORGE_ANSWER: usize = 256 << 10;
/// Larger answers are read one at a time, so that many calls at once cost little.
pub const SMALL_FORGE_ANSWER: usize = 16 << 10;
/// A longer error is reported without the forge's explanation.
pub const FORGE_ERROR: usize = 16 << 10;
/// Kubernetes Events waiting to be written; more are dropped.
pub const EVENTS: usize = 64;

/// How long a push is followed, and so the longest `wait`.
pub const FOLLOW: Duration = Duration::from_secs(30 * 60);
/// Followed pushes without a waiter that share the same targets. One more is merged with the
/// others.
pub const PUSHES_PER_LANE: usize = 8;
/// Followed pushes without a waiter in all. Beyond it the oldest is left to its request and to
/// catch-up.
pub const PUSHES: usize = 256;
/// What those hold together, of their notices and for their targets. Beyond it the largest is left
/// in the same way.
pub const PUSHES_SIZE: usize = 2 << 20;
/// Commits that a source has skipped, and whose statuses wait for a later revision's verdict.
pub const SKIPPED: usize = 256;
/// A source's record. Kubernetes allows an object's annotations twice as much.
pub const RECORD: usize = 128 << 10;
/// Entries in a record. An object that has none cannot be excused.
pub const ENTRIES: usize = 150;
/// Notices and annotation values remembered for each object, and refs for each push.
pub const RECENT: usize = 32;

/// Targets named in a reply or a history entry.
pub const TARGETS: usize = 100;
/// Revisions in a reply: those of 32 sources.
pub const REVISIONS: usize = 1024;
/// Warnings in a reply.
pub const WARNINGS: usize = 10;
/// Finished entries on each of the history's shelves.
pub const HISTORY: usize = 50;
/// The targets on one shelf, with their messages. Beyond it the older entries keep only the counts.
pub const HISTORY_SIZE: usize = 1 << 20;
/// Bytes kept of a message from Flux. Each failing object has one, and reports have copies.
pub const MESSAGE: usize = 1000;
/// Characters kept of one about a pod, which may be added to Flux's.
pub const POD_MESSAGE: usize = 400;
/// The same of a reason.
pub const REASON: usize = 100;
/// A reply up to this size is handed to its connection whole.
pub const SMALL_REPLY: usize = 16 << 10;
/// The larger ones that are made whole, such as pages and dry runs, while they wait to be read on
/// one port. Beyond it the oldest is cut off.
pub const UNREAD_REPLIES: usize = 1 << 20;
/// The kernel's send buffer for a connection, which would otherwise grow to megabytes for one who
/// reads nothing. Linux doubles it.
pub const SEND_BUFFER: usize = 16 << 10;
/// Batches of progress queued for a waiter who reads slowly. More are dropped; the result never is.
pub const PROGRESS: usize = 512;
/// The targets in those batches, as one batch can name every object, each with a new message.
pub const PROGRESS_TARGETS: usize = 2048;
