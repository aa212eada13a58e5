//! What the client of 0.1.0 can read. It sits on git servers as a hook, and is rarely upgraded.
//!
//! It drops any line that has a kind which it does not know, and without a result it sends its
//! notice again until its time is up. Words and fields that it does not know do it no harm.

use crate::{
    api::{Reply, Target},
    kinds,
};
use axum::http::{HeaderMap, header::USER_AGENT};

#[derive(Clone, Copy, PartialEq)]
pub enum Client {
    FirstRelease,
    Any,
}

impl Client {
    pub fn of(headers: &HeaderMap) -> Self {
        match headers.get(USER_AGENT) {
            Some(agent) if agent == "fluxhook/0.1.0" => Self::FirstRelease,
            _ => Self::Any,
        }
    }

    pub fn can_read(self, target: &Target) -> bool {
        let first_kinds = [
            kinds::GIT_REPOSITORY.as_str(),
            kinds::KUSTOMIZATION.as_str(),
        ];
        self == Self::Any || first_kinds.contains(&&*target.kind)
    }

    /// The outcome and its message stay as they are, so a failed release is still named.
    pub fn fit(self, mut reply: Reply) -> Reply {
        let before = reply.targets.len();
        reply.targets.retain(|target| self.can_read(target));
        reply.omitted += before - reply.targets.len();
        reply
    }
}
