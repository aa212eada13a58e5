//! A stand-in for as much of Gitea as commit statuses need.

use crate::lab::host;
use axum::{Router, extract::Request};
use parking_lot::Mutex;
use serde_json::{Value, json};
use std::{
    collections::BTreeMap,
    sync::{Arc, mpsc},
    time::Duration,
};

pub struct Forge {
    pub port: u16,
    shelf: Arc<Mutex<Shelf>>,
    greens: Mutex<mpsc::Receiver<String>>,
}

struct Shelf {
    statuses: BTreeMap<String, Value>,
    greens: mpsc::Sender<String>,
}

impl Forge {
    pub fn start() -> Self {
        let (sender, greens) = mpsc::channel();
        let shelf = Arc::new(Mutex::new(Shelf {
            statuses: BTreeMap::new(),
            greens: sender,
        }));
        let served = shelf.clone();
        let router = Router::new().fallback(move |request| serve(served.clone(), request));
        Self {
            port: host(router),
            shelf,
            greens: Mutex::new(greens),
        }
    }

    /// The state of a commit's status, if it has one.
    pub fn state(&self, id: &str) -> Option<String> {
        let shelf = self.shelf.lock();
        Some(shelf.statuses.get(id)?["status"].as_str()?.to_owned())
    }

    /// The next commit to turn green, unless none does for a while.
    pub fn next_green(&self) -> Option<String> {
        let greens = self.greens.lock();
        greens.recv_timeout(Duration::from_millis(200)).ok()
    }
}

async fn serve(shelf: Arc<Mutex<Shelf>>, request: Request) -> String {
    let (head, body) = request.into_parts();
    let body = axum::body::to_bytes(body, usize::MAX).await;
    let body: Value = serde_json::from_slice(&body.unwrap_or_default()).unwrap_or_default();
    let query = head.uri.query().unwrap_or_default();
    // After `/api/v1/repos/OWNER/NAME`.
    let path: Vec<&str> = head.uri.path().split('/').skip(6).collect();
    let mut shelf = shelf.lock();
    let answer = match path[..] {
        ["commits", id, "status"] if query.ends_with("page=1") => {
            json!({"statuses": Vec::from_iter(shelf.statuses.get(id))})
        }
        ["statuses", id] => {
            let mut status = body;
            status["status"] = status["state"].take();
            if status["status"] == "success" {
                _ = shelf.greens.send(id.to_owned());
            }
            shelf.statuses.insert(id.to_owned(), status);
            json!({})
        }
        _ => json!({}),
    };
    answer.to_string()
}
