//! The wire: notices, replies, and the client that sends them.

pub mod client;
