//! Bounding the replies that are made whole, such as pages, while their readers take them.

use super::pieces::CHUNK;
use crate::support::limits;
use axum::{
    body::{Body, HttpBody, to_bytes},
    extract::State,
    http::header,
    response::Response,
};
use futures_util::stream;
use parking_lot::Mutex;
use std::{
    collections::VecDeque,
    io,
    sync::{Arc, Weak},
};

/// What is left to send of one reply. `None` once that has been given up.
type Rest = Mutex<Option<VecDeque<u8>>>;

/// A reply's rest, for as long as its connection has it, and the reply's size.
type Held = (Weak<Rest>, usize);

/// One port's large replies, oldest first.
#[derive(Clone, Default)]
pub struct Unread(Arc<Mutex<VecDeque<Held>>>);

impl Unread {
    /// Gives up the oldest replies until the new one fits, so that no reader can keep another out.
    fn admit(&self, bytes: Vec<u8>) -> Arc<Rest> {
        let mut replies = self.0.lock();
        replies.retain(|(rest, _)| rest.strong_count() > 0);
        let mut total = bytes.len() + replies.iter().map(|(_, size)| size).sum::<usize>();
        while total > limits::UNREAD_REPLIES
            && let Some((oldest, size)) = replies.pop_front()
        {
            total -= size;
            if let Some(rest) = oldest.upgrade() {
                *rest.lock() = None;
            }
        }
        let size = bytes.len();
        let rest = Arc::new(Mutex::new(Some(bytes.into())));
        replies.push_back((Arc::downgrade(&rest), size));
        rest
    }
}

/// An error ends the connection short of its `Content-Length`, which tells the reader.
fn next_chunk(rest: &Rest) -> Option<io::Result<Vec<u8>>> {
    match &mut *rest.lock() {
        None => Some(Err(io::ErrorKind::TimedOut.into())),
        Some(bytes) if bytes.is_empty() => None,
        Some(bytes) => Some(Ok(bytes.drain(..CHUNK.min(bytes.len())).collect())),
    }
}

/// Keeps a large reply here, and hands it to the connection a chunk at a time.
pub async fn bound(unread: State<Unread>, response: Response) -> Response {
    let length = response.body().size_hint().exact().unwrap_or_default();
    if length <= limits::SMALL_REPLY as u64 {
        return response;
    }
    let (mut head, body) = response.into_parts();
    let mut bytes = Vec::from(to_bytes(body, usize::MAX).await.unwrap_or_default());
    bytes.shrink_to_fit();
    head.headers
        .insert(header::CONTENT_LENGTH, bytes.len().into());
    let rest = unread.admit(bytes);
    let chunks = std::iter::from_fn(move || next_chunk(&rest));
    Response::from_parts(head, Body::from_stream(stream::iter(chunks)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_unread_reply_makes_room_and_one_that_is_sent_takes_none() {
        let unread = Unread::default();
        let admit = || unread.admit(vec![b'x'; limits::UNREAD_REPLIES / 2]);
        let goes_on = |rest: &Rest| next_chunk(rest).unwrap().is_ok();
        let oldest = admit();
        drop(admit());
        let second = admit();
        assert!(goes_on(&oldest));
        let third = admit();
        assert_eq!(
            [&oldest, &second, &third].map(|it| goes_on(it)),
            [false, true, true]
        );
    }

    #[test]
    fn a_reply_larger_than_all_the_room_is_sent_whole() {
        let bytes = Vec::from_iter((0..=250).cycle().take(limits::UNREAD_REPLIES + 1));
        let rest = Unread::default().admit(bytes.clone());
        let chunks = std::iter::from_fn(|| next_chunk(&rest));
        assert!(chunks.flat_map(Result::unwrap).eq(bytes));
    }
}
