//! The status page: an overview, and a page for each commit and each push. None loads anything, and
//! none needs its one script. `maud` escapes every value, so a sender's text stays text.

mod commit;
mod failures;
mod frame;
mod health;
mod history;
mod overview;
mod parts;
mod push;
mod query;
mod repositories;
mod timeline;
mod tree;
mod unknown;

pub use commit::commit;
pub use frame::{POLICY, Visit};
pub use overview::{bad_query, overview};
pub use push::push;
pub use query::Query;
pub use unknown::{no_commit, unknown_push};
