//! The places that an outcome goes. None can delay the engine.

pub mod statuses;
