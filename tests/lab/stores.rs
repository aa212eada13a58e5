//! Stand-ins for the servers other than git that source-controller fetches from. Each speaks only
//! as much of its protocol as that controller needs.

use super::{Chart, Scratch, chart::archive, host};
use axum::{
    Router,
    http::{StatusCode, Uri},
    response::{IntoResponse, Response},
};
use parking_lot::Mutex;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use std::{collections::BTreeMap, sync::Arc, time::Duration};

const MANIFEST_TYPE: &str = "application/vnd.oci.image.manifest.v1+json";

/// Serves files from memory, whatever the query.
struct Files {
    port: u16,
    shelf: Arc<Mutex<Shelf>>,
}

#[derive(Default)]
struct Shelf {
    files: BTreeMap<String, File>,
    delay: Duration,
}

#[derive(Clone)]
struct File {
    media_type: &'static str,
    content: Vec<u8>,
}

impl Files {
    fn start() -> Self {
        let shelf = Arc::<Mutex<Shelf>>::default();
        let served = shelf.clone();
        let port = host(Router::new().fallback(move |uri| serve(served.clone(), uri)));
        Self { port, shelf }
    }

    fn put(&self, path: &str, media_type: &'static str, content: impl Into<Vec<u8>>) {
        let file = File {
            media_type,
            content: content.into(),
        };
        self.shelf.lock().files.insert(path.into(), file);
    }

    /// The rest of each path that starts like this.
    fn below(&self, start: &str) -> Vec<String> {
        let shelf = self.shelf.lock();
        let paths = shelf.files.keys();
        paths
            .filter_map(|path| path.strip_prefix(start))
            .map(str::to_owned)
            .collect()
    }
}

/// The content is chosen before the delay, so that a slow answer can be an outdated one.
async fn serve(shelf: Arc<Mutex<Shelf>>, uri: Uri) -> Response {
    let file = shelf.lock().files.get(uri.path()).cloned();
    let delay = shelf.lock().delay;
    tokio::time::sleep(delay).await;
    let Some(file) = file else {
        let error = json!({"code": "MANIFEST_UNKNOWN", "message": "manifest unknown"});
        let body = json!({"errors": [error]}).to_string();
        return (StatusCode::NOT_FOUND, body).into_response();
    };
    let headers = [
        ("content-type", file.media_type.to_owned()),
        ("docker-content-digest", digest(&file.content)),
        ("etag", format!("\"{}\"", checksum(&file.content))),
        ("last-modified", "Thu, 01 Jan 2026 00:00:00 GMT".to_owned()),
    ];
    (headers, file.content).into_response()
}

fn checksum(content: &[u8]) -> String {
    hex::encode(Sha256::digest(content))
}

fn digest(content: &[u8]) -> String {
    format!("sha256:{}", checksum(content))
}

/// An OCI registry. A tag that was not pushed is answered as a real one would.
pub struct Registry(Files, Mutex<Value>);

impl Registry {
    pub fn start() -> Self {
        let files = Files::start();
        files.put("/v2/", "application/json", "{}");
        Self(files, Mutex::new(json!({})))
    }

    /// Those of each manifest that is pushed from now on.
    pub fn set_annotations(&self, annotations: Value) {
        *self.1.lock() = annotations;
    }

    /// `127.0.0.1:PORT`.
    pub fn host(&self) -> String {
        format!("127.0.0.1:{}", self.0.port)
    }

    pub fn url(&self, repository: &str) -> String {
        format!("oci://{}/{repository}", self.host())
    }

    /// How long each call takes from now on. A fetch makes about five.
    pub fn set_delay(&self, delay: Duration) {
        self.0.shelf.lock().delay = delay;
    }

    /// Pushes a chart under this tag, and returns the manifest's digest.
    pub fn push_chart(&self, repository: &str, tag: &str, chart: &Chart) -> String {
        let layer_type = "application/vnd.cncf.helm.chart.content.v1.tar+gzip";
        self.push(repository, tag, layer_type, chart.package())
    }

    /// The same for files that a Kustomization applies.
    pub fn push_files(&self, repository: &str, tag: &str, files: &[(&str, &str)]) -> String {
        let dir = Scratch::new();
        for (path, content) in files {
            dir.write(path, content);
        }
        let layer_type = "application/vnd.cncf.flux.content.v1.tar+gzip";
        self.push(repository, tag, layer_type, archive(&dir, "."))
    }

    fn push(&self, repository: &str, tag: &str, layer_type: &str, layer: Vec<u8>) -> String {
        let config_type = "application/vnd.oci.image.config.v1+json";
        let manifest = json!({
            "schemaVersion": 2,
            "mediaType": MANIFEST_TYPE,
            "annotations": *self.1.lock(),
            "config": self.push_blob(repository, config_type, b"{}".to_vec()),
            "layers": [self.push_blob(repository, layer_type, layer)],
        })
        .to_string();
        let digest = digest(manifest.as_bytes());
        let manifests = format!("/v2/{repository}/manifests/");
        for reference in [&digest, tag] {
            let path = format!("{manifests}{reference}");
            self.0.put(&path, MANIFEST_TYPE, manifest.clone());
        }

        let mut tags = self.0.below(&manifests);
        tags.retain(|reference| !reference.starts_with("sha256:"));
        let list = json!({"name": repository, "tags": tags}).to_string();
        let path = format!("/v2/{repository}/tags/list");
        self.0.put(&path, "application/json", list);
        digest
    }

    /// Returns its descriptor.
    fn push_blob(&self, repository: &str, media_type: &str, blob: Vec<u8>) -> Value {
        let digest = digest(&blob);
        let descriptor = json!({"mediaType": media_type, "digest": digest, "size": blob.len()});
        let path = format!("/v2/{repository}/blobs/{digest}");
        self.0.put(&path, "application/octet-stream", blob);
        descriptor
    }
}

/// A Helm repository with an `index.yaml`.
pub struct ChartIndex {
    files: Files,
    entries: Mutex<BTreeMap<String, Vec<Value>>>,
}

impl ChartIndex {
    pub fn start() -> Self {
        Self {
            files: Files::start(),
            entries: Mutex::default(),
        }
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.files.port)
    }

    /// How long each call takes from now on.
    pub fn set_delay(&self, delay: Duration) {
        self.files.shelf.lock().delay = delay;
    }

    pub fn publish(&self, chart: &Chart) {
        let package = chart.package();
        let path = format!("/{}-{}.tgz", chart.name, chart.version);
        let entry = json!({
            "apiVersion": "v2",
            "name": chart.name,
            "version": chart.version,
            "digest": checksum(&package),
            "urls": [format!("{}{path}", self.url())],
        });
        self.files.put(&path, "application/gzip", package);

        let mut entries = self.entries.lock();
        entries.entry(chart.name.clone()).or_default().push(entry);
        let index = json!({"apiVersion": "v1", "entries": *entries}).to_string();
        self.files.put("/index.yaml", "application/yaml", index);
    }
}

/// An S3 bucket named `files` that anyone may read, with one file in it.
pub struct Bucket(Files);

impl Bucket {
    pub fn holding(name: &str, content: &str) -> Self {
        let files = Files::start();
        let listing = format!(
            "<ListBucketResult><Name>files</Name><IsTruncated>false</IsTruncated>\
             <Contents><Key>{name}</Key><ETag>\"{}\"</ETag></Contents></ListBucketResult>",
            checksum(content.as_bytes())
        );
        files.put("/files/", "application/xml", listing);
        files.put(&format!("/files/{name}"), "text/plain", content);
        Self(files)
    }

    /// `127.0.0.1:PORT`.
    pub fn endpoint(&self) -> String {
        format!("127.0.0.1:{}", self.0.port)
    }
}
