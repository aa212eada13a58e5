//! One tenant's pushes and statuses, beside ten whose calls all hang or fail; and what a start costs
//! a forge. Flux's statuses are scripted, and a proxy and a stand-in for Gitea script the faults.

use crate::{
    DEBOUNCE, builds,
    fleet::fill,
    lab::{Bridge, Call, Cluster, Fault, Proxy, Scratch, eventually, host, pause, until},
    millis,
    script::{Changes, Repository, Script},
    size,
    table::{Row, Target, Who},
    waiter::Waiter,
};
use axum::{Router, extract::Request, http::StatusCode};
use parking_lot::Mutex;
use serde_json::{Value, json};
use std::{collections::HashMap, path::Path, sync::Arc, thread, time::Instant};

const TROUBLED: usize = 10;
/// The healthy tenant's. They take turns, so that the debounce delays none of their pushes.
const REPOSITORIES: usize = 5;
const QUIET: usize = 100;

/// What becomes of the troubled tenants' calls.
#[derive(Clone, Copy, Default, PartialEq)]
enum Trouble {
    #[default]
    None,
    Hanging,
    Failing,
}

struct Tenants {
    script: Arc<Script>,
    healthy: Vec<Repository>,
    troubled: Vec<Repository>,
}

/// In milliseconds from each notice.
#[derive(Default)]
struct Samples {
    verdicts: Vec<f64>,
    statuses: Vec<f64>,
}

pub fn measure() -> Vec<Row> {
    let mut tenants = Tenants::new();
    let alone = tenants.push(Trouble::None);
    let mut rows = Vec::new();
    for (trouble, word) in [(Trouble::Hanging, "hang"), (Trouble::Failing, "fail")] {
        let samples = tenants.push(trouble);
        let work = format!("notice to verdict, while all calls of {TROUBLED} other tenants {word}");
        let target = Target::AboveOwn(100.0, "alone".into(), alone.verdicts.clone());
        rows.push(Row::new(work, "ms", target).with_ours(samples.verdicts));
        let status = Row::new("… notice to green status", "ms", Target::AtMost(2000.0));
        rows.push(status.with_ours(samples.statuses));
    }
    rows.extend(tenants.starts());
    rows
}

impl Tenants {
    fn new() -> Self {
        let healthy = (0..REPOSITORIES).map(|index| Repository::new("healthy", index, 1));
        let troubled =
            (0..TROUBLED).map(|index| Repository::new(&format!("troubled-{index}"), 0, 4));
        let (healthy, troubled) = (Vec::from_iter(healthy), Vec::from_iter(troubled));
        let quiet = Vec::from_iter((0..QUIET).map(|index| Repository::new("quiet", index, 1)));

        let all = || healthy.iter().chain(&troubled).chain(&quiet);
        let cluster = Cluster::with_crds();
        fill(
            &cluster,
            &Vec::from_iter(all().map(|it| it.source.source())),
        );
        fill(&cluster, &Vec::from_iter(all().flat_map(with_children)));
        Self {
            script: Script::start(cluster),
            healthy,
            troubled,
        }
    }

    /// The rounds last long enough for the first calls that hang to be given up and tried again.
    fn push(&mut self, trouble: Trouble) -> Samples {
        let forge = Forge::start(trouble);
        let proxy = Proxy::start(&self.script.cluster);
        let mut namespaces = vec!["healthy".to_owned()];
        namespaces.extend(self.troubled.iter().map(|it| it.source.namespace.clone()));
        let bridge = forge.bridge(&proxy.kubeconfig, &namespaces);
        proxy.script(move |call| match trouble {
            _ if !call.path.contains("troubled-") || call.is_watch() => Fault::None,
            Trouble::None => Fault::None,
            Trouble::Hanging => Fault::Hang,
            Trouble::Failing => Fault::Status(500),
        });

        let mut samples = Samples::default();
        for _ in 0..size(12, 2) {
            for repository in self
                .troubled
                .iter_mut()
                .filter(|_| trouble != Trouble::None)
            {
                let push = self.script.push(repository);
                bridge.post(push.notice.clone()).expect(202, &[]);
                self.script.fetch_unasked(&push);
                self.script.apply(&push, Changes::All);
            }
            thread::sleep(DEBOUNCE);
            for repository in &mut self.healthy {
                let push = self.script.push(repository);
                let started = Instant::now();
                let waiter = Waiter::start(&bridge, &push.notice);
                self.script.apply(&push, Changes::All);
                let verdict = waiter.verdict().expect_applied();
                samples.verdicts.push(millis(verdict.time - started));
                let green = forge.until_green(push.notice["commit"].as_str().unwrap());
                samples.statuses.push(millis(green - started));
            }
        }
        if trouble != Trouble::None {
            let calls = proxy.calls();
            let lists_children = |call: &Call| call.path.contains("namespace%3Dtroubled-");
            for is_of_kind in [Call::is_patch, Call::writes_record, lists_children] {
                let is_troubled = |call: &Call| is_of_kind(call) && call.path.contains("troubled-");
                assert!(
                    calls.iter().any(is_troubled),
                    "one kind of call had no trouble"
                );
            }
        }
        samples
    }

    fn starts(&self) -> [Row; 2] {
        let forge = Forge::start(Trouble::None);
        let works = [
            format!("calls to the forge at the first start, with {QUIET} quiet repositories"),
            "… at the next".to_owned(),
        ];
        works.map(|work| {
            forge.shelf.lock().calls = 0;
            let bridge = forge.bridge(&self.script.cluster.kubeconfig, &["quiet".into()]);
            until("every status to be read", || {
                forge.shelf.lock().calls >= QUIET && bridge.metric("forge_queue_depth") == 0.0
            });
            pause(5000);
            let calls = forge.shelf.lock().calls;
            Row::new(work, "calls", Target::AtMost(300.0)).with_ours([calls as f64])
        })
    }
}

/// Each Kustomization manages its own source, as Flux's own does, so its children are listed.
fn with_children(repository: &Repository) -> Vec<Value> {
    let entry = repository
        .source
        .inventory_entry("source.toolkit.fluxcd.io_GitRepository");
    let mut kustomizations = repository.kustomizations();
    for object in &mut kustomizations {
        object["status"]["inventory"]["entries"] = json!([entry]);
    }
    kustomizations
}

struct Forge {
    shelf: Arc<Mutex<Shelf>>,
    /// The config and the token.
    files: Scratch,
}

#[derive(Default)]
struct Shelf {
    calls: usize,
    /// Each commit's last status, and when that came.
    statuses: HashMap<String, (Value, Instant)>,
}

impl Forge {
    fn start(trouble: Trouble) -> Self {
        let shelf = Arc::<Mutex<Shelf>>::default();
        let served = shelf.clone();
        let port =
            host(Router::new().fallback(move |request| serve(served.clone(), trouble, request)));
        let files = Scratch::new();
        let entry = format!("host: git.example.test, type: gitea, url: 'http://127.0.0.1:{port}'");
        files.write(
            "config.yaml",
            format!("statuses: [{{{entry}, token: forge}}]"),
        );
        files.write("tokens/forge", "a-token");
        Self { shelf, files }
    }

    fn bridge(&self, kubeconfig: &Path, namespaces: &[String]) -> Bridge {
        let mut command = builds::serve(Who::Fluxhook, kubeconfig);
        command
            .args(["--no-catch-up", "--config"])
            .arg(self.files.join("config.yaml"));
        command.arg("--tokens-dir").arg(self.files.join("tokens"));
        for namespace in namespaces {
            command.args(["--namespace", namespace]);
        }
        Bridge::start(&mut command)
    }

    fn until_green(&self, commit: &str) -> Instant {
        eventually("a green status", || {
            let shelf = self.shelf.lock();
            let (status, time) = shelf.statuses.get(commit)?;
            (status["status"] == "success").then_some(*time)
        })
    }
}

async fn serve(
    shelf: Arc<Mutex<Shelf>>,
    trouble: Trouble,
    request: Request,
) -> (StatusCode, String) {
    let (head, body) = request.into_parts();
    let body = axum::body::to_bytes(body, usize::MAX).await;
    match trouble {
        _ if !head.uri.path().contains("troubled-") => {}
        Trouble::None => {}
        Trouble::Hanging => std::future::pending().await,
        Trouble::Failing => return (StatusCode::GATEWAY_TIMEOUT, String::new()),
    }
    let mut shelf = shelf.lock();
    shelf.calls += 1;
    // After `/api/v1/repos/OWNER/NAME`.
    let answer = match Vec::from_iter(head.uri.path().split('/').skip(6))[..] {
        ["commits", commit, "status"] => {
            let status = shelf.statuses.get(commit).map(|(status, _)| status);
            json!({"statuses": Vec::from_iter(status)})
        }
        ["statuses", commit] => {
            let mut status: Value = serde_json::from_slice(&body.unwrap()).unwrap();
            status["status"] = status["state"].take();
            shelf
                .statuses
                .insert(commit.into(), (status, Instant::now()));
            json!({})
        }
        _ => return (StatusCode::NOT_FOUND, String::new()),
    };
    (StatusCode::OK, answer.to_string())
}
