//! Reading request bodies within a deadline, a size limit and a budget that all connections share.

use crate::{
    api::{Cause, Refusal},
    support::limits,
};
use axum::body::{Body, HttpBody};
use http_body_util::BodyExt;
use std::time::Duration;
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::{sleep, timeout},
};

/// How often a body that does not fit into the budget tries again.
const RECHECK: Duration = Duration::from_millis(10);

/// glibc keeps smaller blocks once they are freed, so a few large bodies would each leave their
/// size behind. One this big is mapped page by page as it fills, and returned whole.
const MAPPED: usize = 33 << 20;

pub struct Reader {
    most: usize,
    /// In bytes.
    budget: Semaphore,
}

/// A body's bytes, and its share of the budget for as long as they are held.
pub type Read<'a> = (Vec<u8>, Option<SemaphorePermit<'a>>);

impl Reader {
    pub fn new(most: usize) -> Self {
        Self {
            most,
            budget: Semaphore::new(most + limits::SPARE_BUFFER),
        }
    }

    pub async fn read(&self, body: Body) -> Result<Read<'_>, Refusal> {
        let too_slow = |_| {
            Cause::TooSlow.because(format!(
                "the body did not arrive within {} s",
                limits::BODY_TIME.as_secs()
            ))
        };
        timeout(limits::BODY_TIME, self.collect(body))
            .await
            .map_err(too_slow)?
    }

    async fn collect(&self, mut body: Body) -> Result<Read<'_>, Refusal> {
        let too_large = || {
            Cause::TooLarge.because(format!(
                "the body is larger than {} bytes (--max-body)",
                self.most
            ))
        };
        let announced = body
            .size_hint()
            .exact()
            .map(|length| usize::try_from(length).unwrap_or(usize::MAX));
        if announced.is_some_and(|length| length > self.most) {
            return Err(too_large());
        }
        let mut bytes = Vec::with_capacity(announced.unwrap_or_default().min(limits::SMALL_BODY));
        let mut share = None;
        while let Some(frame) = body.frame().await {
            let frame = frame
                .map_err(|_| Cause::Malformed.because("the body is cut short or badly chunked"))?;
            let Some(data) = frame.data_ref() else {
                continue;
            };
            let length = bytes.len() + data.len();
            if length > self.most {
                return Err(too_large());
            }
            if length > limits::SMALL_BODY && share.is_none() {
                // All at once: two bodies that each held half of the budget would wait for each
                // other.
                let whole = announced.unwrap_or(self.most);
                share = Some(self.reserve(whole).await?);
                if whole <= limits::SPARE_BUFFER
                    || bytes.try_reserve_exact(whole.max(MAPPED)).is_err()
                {
                    bytes.reserve_exact(whole - bytes.len());
                }
            }
            bytes.extend_from_slice(data);
        }
        Ok((bytes, share))
    }

    async fn reserve(&self, bytes: usize) -> Result<SemaphorePermit<'_>, Refusal> {
        // Not the semaphore's own queue, whose head takes what is free and so holds up smaller
        // bodies that would fit.
        let share = async {
            loop {
                match self
                    .budget
                    .try_acquire_many(u32::try_from(bytes).unwrap_or(u32::MAX))
                {
                    Ok(share) => return share,
                    Err(_) => sleep(RECHECK).await,
                }
            }
        };
        let full = |_| Cause::Unavailable.because("too many large bodies are arriving at once");
        timeout(limits::BUFFER_WAIT, share).await.map_err(full)
    }
}
