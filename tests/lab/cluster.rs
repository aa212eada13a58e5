//! etcd and kube-apiserver. No pod starts, unless tests/pods joins a node.

use super::{Process, RUNTIME, Ran, Scratch, free_port, kinds, kubelet::Kubelet, run, tool, until};
use futures_util::{StreamExt, stream};
use http_body_util::BodyExt;
use serde_json::{Value, json};
use std::{
    path::{Path, PathBuf},
    process::Command,
};

const TOKEN: &str = "lab-admin-token";

pub struct Cluster {
    /// It comes first, so that it ends before the API server.
    pub(super) kubelet: Option<Kubelet>,
    pub client: kube::Client,
    /// An administrator's.
    pub kubeconfig: PathBuf,
    pub(super) controllers: Vec<Process>,
    /// With the port that it serves artifacts on.
    pub(super) source_controller: parking_lot::Mutex<Option<(Process, u16)>>,
    apiserver: Option<Process>,
    _etcd: Process,
    etcd_port: u16,
    port: u16,
    pub(super) dir: Scratch,
}

impl Cluster {
    /// An API server that knows nothing of Flux.
    pub fn bare() -> Self {
        let dir = Scratch::new();
        let port = free_port();
        let etcd_port = free_port();
        let etcd = start_etcd(&dir, etcd_port);
        write_credentials(&dir);
        let mut apiserver = start_apiserver(&dir, port, etcd_port);
        let kubeconfig = dir.write("kubeconfig", kubeconfig(&dir, port, TOKEN));
        apiserver.until_up("the API server", |_| is_ready(&dir, port).then_some(()));
        let client = RUNTIME.block_on(connect(&kubeconfig));
        Self {
            kubelet: None,
            client,
            kubeconfig,
            controllers: Vec::new(),
            source_controller: Default::default(),
            apiserver: Some(apiserver),
            _etcd: etcd,
            etcd_port,
            port,
            dir,
        }
    }

    pub fn install_crds(&self, path: &Path) {
        let apply = ["apply", "--server-side", "-f"];
        run(self.kubectl().args(apply).arg(path)).ok();
        let wait = ["wait", "--for=condition=Established", "crd", "--all"];
        until("the CRDs", || run(self.kubectl().args(wait)).code == 0);
    }

    pub fn kill_apiserver(&mut self) {
        self.apiserver = None;
    }

    pub fn restart_apiserver(&mut self) {
        let mut apiserver = start_apiserver(&self.dir, self.port, self.etcd_port);
        apiserver.until_up("the API server", |_| {
            is_ready(&self.dir, self.port).then_some(())
        });
        self.apiserver = Some(apiserver);
    }

    pub fn kubectl(&self) -> Command {
        kubectl(&self.kubeconfig)
    }

    /// Applies YAML, which may hold several objects.
    pub fn apply_yaml(&self, yaml: &str) -> Ran {
        Ran::with_input(self.kubectl().args(["apply", "-f", "-"]), yaml)
    }

    /// A kubeconfig with a ServiceAccount's token.
    pub fn kubeconfig_of(&self, namespace: &str, account: &str) -> PathBuf {
        let create = ["-n", namespace, "create", "token", account];
        let token = run(self.kubectl().args(create)).ok();
        self.dir.write(
            &format!("{namespace}.{account}.kubeconfig"),
            kubeconfig(&self.dir, self.port, &token),
        )
    }

    /// A new namespace whose name starts like this.
    pub fn namespace(&self, start: &str) -> String {
        let name = format!("{start}-{:04x}", fastrand::u16(..));
        self.apply("Namespace", "", &name, json!({}));
        name
    }

    /// Creates an object, or updates the fields that this function has set.
    #[track_caller]
    pub fn apply(&self, kind: &str, namespace: &str, name: &str, fields: Value) -> Value {
        RUNTIME.block_on(self.apply_async(kind, namespace, name, fields))
    }

    /// Many objects of one kind, by name, a few at a time.
    pub fn apply_all(
        &self,
        kind: &str,
        namespace: &str,
        objects: impl IntoIterator<Item = (String, Value)>,
    ) {
        let apply = async |(name, fields): (String, Value)| {
            _ = self.apply_async(kind, namespace, &name, fields).await
        };
        RUNTIME.block_on(stream::iter(objects).for_each_concurrent(8, &apply));
    }

    async fn apply_async(
        &self,
        kind: &str,
        namespace: &str,
        name: &str,
        mut fields: Value,
    ) -> Value {
        fields["apiVersion"] = kinds::api_version(kind).into();
        fields["kind"] = kind.into();
        fields["metadata"]["name"] = name.into();
        let path = format!(
            "{}?fieldManager=lab&force=true",
            Self::path(kind, namespace, name)
        );
        let content_type = "application/apply-patch+yaml";
        succeeded(self.call("PATCH", &path, content_type, &fields).await)
    }

    /// A merge patch; `name` may end in `/status`.
    #[track_caller]
    pub fn patch(&self, kind: &str, namespace: &str, name: &str, patch: Value) -> Value {
        let path = Self::path(kind, namespace, name);
        let call = self.call("PATCH", &path, "application/merge-patch+json", &patch);
        succeeded(RUNTIME.block_on(call))
    }

    #[track_caller]
    pub fn delete(&self, kind: &str, namespace: &str, name: &str) {
        let path = Self::path(kind, namespace, name);
        let call = self.call("DELETE", &path, "application/json", &Value::Null);
        succeeded(RUNTIME.block_on(call));
    }

    /// The object, or a `Status` if there is none.
    pub fn get(&self, kind: &str, namespace: &str, name: &str) -> Value {
        let path = Self::path(kind, namespace, name);
        let call = self.call("GET", &path, "application/json", &Value::Null);
        let (_, body) = RUNTIME.block_on(call);
        body
    }

    pub fn list(&self, kind: &str, namespace: &str) -> Vec<Value> {
        self.get(kind, namespace, "")["items"]
            .as_array()
            .cloned()
            .unwrap_or_default()
    }

    /// Returns the status and the body.
    pub async fn call(
        &self,
        method: &str,
        path: &str,
        content_type: &str,
        body: &Value,
    ) -> (u16, Value) {
        call(&self.client, method, path, content_type, body).await
    }

    /// An object's URL path; with no name, its collection's.
    pub fn path(kind: &str, namespace: &str, name: &str) -> String {
        kinds::path(kind, namespace, name)
    }
}

pub(super) async fn call(
    client: &kube::Client,
    method: &str,
    path: &str,
    content_type: &str,
    body: &Value,
) -> (u16, Value) {
    let body = if body.is_null() {
        Vec::new()
    } else {
        body.to_string().into_bytes()
    };
    let request = hyper::Request::builder()
        .method(method)
        .uri(path)
        .header("content-type", content_type);
    let request = request.body(body.into()).unwrap();
    let response = client.send(request).await.unwrap();
    let status = response.status().as_u16();
    let body = response.into_body().collect().await.unwrap().to_bytes();
    (status, serde_json::from_slice(&body).unwrap_or_default())
}

/// An object's `reconcile.fluxcd.io/requestedAt`.
pub fn requested(object: &Value) -> Option<String> {
    object["metadata"]["annotations"]["reconcile.fluxcd.io/requestedAt"]
        .as_str()
        .map(str::to_owned)
}

/// An object's Ready condition.
pub fn ready(object: &Value) -> Value {
    let conditions = object["status"]["conditions"]
        .as_array()
        .into_iter()
        .flatten();
    conditions
        .filter(|condition| condition["type"] == "Ready")
        .cloned()
        .next_back()
        .unwrap_or_default()
}

#[track_caller]
fn succeeded((status, body): (u16, Value)) -> Value {
    assert!(
        status < 300,
        "the API server answered {status}: {}",
        body["message"]
    );
    body
}

fn start_etcd(dir: &Path, port: u16) -> Process {
    let clients = format!("http://127.0.0.1:{port}");
    let peers = format!("http://127.0.0.1:{}", free_port());
    let mut etcd = tool("etcd");
    etcd.current_dir(dir)
        .args(["--data-dir=etcd", "--unsafe-no-fsync", "--log-level=warn"])
        .args(["--listen-client-urls", &clients])
        .args(["--advertise-client-urls", &clients])
        .args(["--listen-peer-urls", &peers])
        .args(["--initial-advertise-peer-urls", &peers])
        .arg(format!("--initial-cluster=default={peers}"));
    Process::start(&mut etcd)
}

/// The key that signs the tokens of ServiceAccounts, and the administrator's token.
fn write_credentials(dir: &Scratch) {
    let generate = ["genrsa", "-out", "accounts.key", "2048"];
    run(Command::new("openssl").current_dir(&**dir).args(generate)).ok();
    dir.write(
        "tokens.csv",
        format!("{TOKEN},admin,admin,system:masters\n"),
    );
}

fn start_apiserver(dir: &Path, port: u16, etcd_port: u16) -> Process {
    let mut apiserver = tool("kube-apiserver");
    apiserver
        .current_dir(dir)
        .arg(format!("--etcd-servers=http://127.0.0.1:{etcd_port}"))
        .arg(format!("--secure-port={port}"))
        .args([
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--cert-dir=certs",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--service-account-key-file=accounts.key",
            "--service-account-signing-key-file=accounts.key",
            "--service-account-issuer=https://lab.test",
            "--service-cluster-ip-range=10.96.0.0/16",
        ]);
    Process::start(&mut apiserver)
}

async fn connect(kubeconfig: &Path) -> kube::Client {
    let file = kube::config::Kubeconfig::read_from(kubeconfig).unwrap();
    let options = Default::default();
    let mut config = kube::Config::from_custom_kubeconfig(file, &options)
        .await
        .unwrap();
    config.proxy_url = None;
    config.default_retry = false;
    kube::Client::try_from(config).unwrap()
}

fn kubeconfig(dir: &Path, port: u16, token: &str) -> String {
    let server = json!({
        "server": format!("https://127.0.0.1:{port}"),
        "certificate-authority": dir.join("certs/apiserver.crt"),
    });
    kubeconfig_for(server, token)
}

pub fn kubeconfig_for(server: Value, token: &str) -> String {
    let config = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "lab",
        "clusters": [{"name": "lab", "cluster": server}],
        "users": [{"name": "lab", "user": {"token": token}}],
        "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
    });
    config.to_string()
}

fn kubectl(kubeconfig: &Path) -> Command {
    let mut command = tool("kubectl");
    command
        .env("KUBECONFIG", kubeconfig)
        .env("KUBECACHEDIR", kubeconfig.with_extension("cache"));
    command
}

/// By curl, because kubectl in a loop takes the processor from the server that it waits for.
fn is_ready(dir: &Path, port: u16) -> bool {
    let mut curl = Command::new("curl");
    curl.args(["--silent", "--fail", "--noproxy", "*", "--max-time", "10"])
        .args(["--oauth2-bearer", TOKEN])
        .arg("--cacert")
        .arg(dir.join("certs/apiserver.crt"))
        .arg(format!("https://127.0.0.1:{port}/readyz"));
    run(&mut curl).code == 0
}
