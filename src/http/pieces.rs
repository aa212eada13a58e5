//! Reports as JSON that is made only as fast as it is read.
//!
//! A report shares its messages with the view, and its JSON does not. So a reader who is slow holds
//! a few KiB of text, where the whole would be hundreds.

use super::reply::to_json;
use crate::{api::Reply, report::Report};
use axum::{
    body::Body,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use futures_util::stream;
use serde::Serialize;
use std::{convert::Infallible, iter, mem};

/// About how many bytes are made at a time.
pub const CHUNK: usize = 4 << 10;
/// No string can have this in it, as its quotes would be escaped.
const TARGETS: &str = r#""targets":["#;

/// The JSON of `wrap`, which puts the report's reply into what is sent.
pub fn of_report<T: Serialize, W: FnOnce(Reply) -> T>(
    mut report: Report,
    wrap: W,
) -> impl Iterator<Item = String> + use<T, W> {
    let targets = mem::take(&mut report.targets).into_iter();
    let mut start = to_json(&wrap(report.to_wire()));
    let place = start.find(TARGETS).map_or(0, |place| place + TARGETS.len());
    let end = start.split_off(place);
    let targets = with_commas(targets.map(|target| iter::once(to_json(&target.to_wire()))));
    iter::once(start).chain(targets).chain([end])
}

/// A JSON list, from the pieces of each item.
pub fn of_list(
    items: impl Iterator<Item = impl Iterator<Item = String>>,
) -> impl Iterator<Item = String> {
    iter::once("[".into())
        .chain(with_commas(items))
        .chain(["]".into()])
}

fn with_commas(
    items: impl Iterator<Item = impl Iterator<Item = String>>,
) -> impl Iterator<Item = String> {
    items.enumerate().flat_map(|(place, pieces)| {
        let comma = (place > 0).then(|| ",".to_owned());
        comma.into_iter().chain(pieces)
    })
}

/// The pieces and a line end, in chunks. Only the last is shorter than [`CHUNK`].
pub fn line(pieces: impl Iterator<Item = String>) -> impl Iterator<Item = String> {
    let mut pieces = pieces.chain(["\n".into()]);
    iter::from_fn(move || {
        let mut chunk = pieces.next()?;
        while chunk.len() < CHUNK
            && let Some(piece) = pieces.next()
        {
            chunk.push_str(&piece);
        }
        chunk.shrink_to_fit();
        Some(chunk)
    })
}

/// A reply that fits one chunk has a `Content-Length`.
pub fn reply(
    status: StatusCode,
    pieces: impl Iterator<Item = String> + Send + 'static,
) -> Response {
    let mut chunks = line(pieces);
    let first = chunks.next().unwrap_or_default();
    let body = if first.ends_with('\n') {
        Body::from(first)
    } else {
        let chunks = iter::once(first).chain(chunks);
        Body::from_stream(stream::iter(chunks.map(Ok::<_, Infallible>)))
    };
    (status, [(header::CONTENT_TYPE, "application/json")], body).into_response()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        api::{Line, Outcome, State, Why},
        http::reply::encode,
        kinds::KUSTOMIZATION,
        report::{Id, Target},
        testing::key,
    };

    #[test]
    fn the_chunks_are_small_and_make_up_the_whole() {
        let why = Why::new("BuildFailed", format!("{TARGETS}\n\u{9b}").repeat(50));
        let target = Target::new(&key(KUSTOMIZATION, "web"), State::Failed).because(why.clone());
        for count in [0, 1, 150] {
            let report = Report::new(Id(1), Outcome::Failed, TARGETS, vec![target.clone(); count]);
            let report = report.because(Some(why.clone()));
            let whole = encode(&Line::Result(report.to_wire()));
            let chunks = Vec::from_iter(line(of_report(report, Line::Result)));
            assert_eq!(chunks.concat().as_bytes(), whole);
            assert!(chunks.iter().all(|chunk| chunk.len() < 2 * CHUNK));
        }
    }
}
