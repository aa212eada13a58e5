//! A watch whose events are stamped as they arrive.

use super::{Cluster, PATIENCE, RUNTIME, requested};
use http_body_util::BodyExt;
use serde_json::Value;
use std::{
    sync::mpsc,
    time::{Duration, Instant},
};
use tokio::task::JoinHandle;

pub struct Watch {
    lines: mpsc::Receiver<(Instant, Vec<u8>)>,
    reader: JoinHandle<()>,
}

impl Watch {
    /// Shows the changes from now on; in all namespaces if none is named.
    pub fn start(cluster: &Cluster, kind: &str, namespace: &str) -> Self {
        let path = Cluster::path(kind, namespace, "");
        let first_page = format!("{path}?limit=1");
        let list = cluster.call("GET", &first_page, "application/json", &Value::Null);
        let (_, list) = RUNTIME.block_on(list);
        let version = list["metadata"]["resourceVersion"].as_str().unwrap();
        let request = hyper::Request::get(format!(
            "{path}?watch=true&resourceVersion={version}&timeoutSeconds=86400"
        ));
        let request = request.body(Vec::new().into()).unwrap();
        let response = RUNTIME.block_on(cluster.client.send(request));
        let mut body = response.unwrap().into_body();
        let (sender, lines) = mpsc::channel();
        let reader = RUNTIME.spawn(async move {
            let mut bytes = Vec::new();
            while let Some(Ok(frame)) = body.frame().await {
                let time = Instant::now();
                bytes.extend_from_slice(&frame.into_data().unwrap_or_default());
                while let Some(end) = bytes.iter().position(|byte| *byte == b'\n') {
                    _ = sender.send((time, bytes.drain(..=end).collect()));
                }
            }
        });
        Self { lines, reader }
    }

    /// The next changed object and when it was shown, unless nothing comes for this long.
    pub fn next_within(&self, time: Duration) -> Option<(Instant, Value)> {
        let (time, line) = match self.lines.recv_timeout(time) {
            Err(mpsc::RecvTimeoutError::Timeout) => return None,
            received => received.expect("the watch has ended"),
        };
        let mut event: Value = serde_json::from_slice(&line).unwrap();
        assert_ne!(event["type"], "ERROR", "the watch has failed: {event}");
        Some((time, event["object"].take()))
    }

    /// Waits for the next change, which is an annotation where no controller runs. Returns its time
    /// and the object's name.
    pub fn annotation(&self) -> (Instant, String) {
        let (time, object) = self.next_within(PATIENCE).expect("nothing was annotated");
        assert!(
            requested(&object).is_some(),
            "a change that is no annotation: {object}"
        );
        (
            time,
            object["metadata"]["name"].as_str().unwrap().to_owned(),
        )
    }

    /// Fails if a change is waiting to be read: it would be taken for the next sample's.
    pub fn expect_quiet(&self) {
        assert!(
            self.lines.try_recv().is_err(),
            "an object changed between two samples"
        );
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.reader.abort();
    }
}
