//! What we know of the cluster: Flux's objects in one shape, and indexes over them.
//!
//! Nothing here names a kind. [`crate::kinds`] says what each is, and reads it into this shape.

mod coverage;
mod key;
mod kind;
mod object;
mod patch;
mod phase;
mod time;
mod values;
mod view;

pub use coverage::{Coverage, Feed, Place, Unwatched};
pub use key::{Digest, Key, is_name};
pub use kind::{Kind, KindInfo, Role};
pub use object::{Follows, Input, Inventory, Labels, Object, Origin, Taken, Times};
pub use patch::PatchError;
pub use phase::{Failure, Phase, Retry};
pub use time::Time;
pub use values::ValueEdits;
pub use view::View;
