//! What every part may use, and what uses no other part.

pub mod limits;
pub mod pool;
pub mod text;
pub mod throttle;
pub mod tls;
