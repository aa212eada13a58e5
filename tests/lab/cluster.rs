//! etcd and kube-apiserver. No kubelet runs, so no pod ever starts.

use super::{Process, RUNTIME, Ran, Scratch, free_port, kinds, run, tool, until};
use futures_util::{StreamExt, stream};
use http_body_util::BodyExt;
use serde_json::{Value, json};
use std::{
    path::{Path, PathBuf},
    process::Command,
};

const TOKEN: &str = "lab-admin-token";

pub struct Cluster {
    pub client: kube::Client,
    /// An administrator's.
    pub kubeconfig: PathBuf,
    pub(super) controllers: Vec<Process>,
    apiserver: Option<Process>,
    _etcd: Process,
    etcd_port: u16,
    port: u16,
    pub(super) dir: Scratch,
}

impl Cluster {
    /// An API server that knows nothing of Flux.
    pub fn bare() -> Self {
        let (dir, port, etcd_port) = (Scratch::new(), free_port(), free_port());
        let (clients, peers) = (
            format!("http://127.0.0.1:{etcd_port}"),
            format!("http://127.0.0.1:{}", free_port()),
        );
        let etcd = Process::start(
            tool("etcd")
                .current_dir(&*dir)
                .args(["--data-dir=etcd", "--unsafe-no-fsync", "--log-level=warn"])
                .args([
                    "--listen-client-urls",
                    &clients,
                    "--advertise-client-urls",
                    &clients,
                ])
                .args([
                    "--listen-peer-urls",
                    &peers,
                    "--initial-advertise-peer-urls",
                    &peers,
                ])
                .arg(format!("--initial-cluster=default={peers}")),
        );
        run(Command::new("openssl")
            .args(["genrsa", "-out"])
            .arg(dir.join("accounts.key"))
            .arg("2048"))
        .ok();
        dir.write(
            "tokens.csv",
            format!("{TOKEN},admin,admin,system:masters\n"),
        );
        let mut apiserver = start_apiserver(&dir, port, etcd_port);
        let kubeconfig = dir.write("kubeconfig", kubeconfig(&dir, port, TOKEN));
        apiserver.until_up("the API server", |_| is_ready(&kubeconfig).then_some(()));
        let client = RUNTIME.block_on(async {
            let file = kube::config::Kubeconfig::read_from(&kubeconfig).unwrap();
            let mut config = kube::Config::from_custom_kubeconfig(file, &Default::default())
                .await
                .unwrap();
            (config.proxy_url, config.default_retry) = (None, false);
            kube::Client::try_from(config).unwrap()
        });
        Self {
            client,
            kubeconfig,
            controllers: Vec::new(),
            apiserver: Some(apiserver),
            _etcd: etcd,
            etcd_port,
            port,
            dir,
        }
    }

    pub fn install_crds(&self, path: &Path) {
        run(self
            .kubectl()
            .args(["apply", "--server-side", "-f"])
            .arg(path))
        .ok();
        until("the CRDs", || {
            run(self
                .kubectl()
                .args(["wait", "--for=condition=Established", "crd", "--all"]))
            .code
                == 0
        });
    }

    pub fn kill_apiserver(&mut self) {
        self.apiserver = None;
    }

    pub fn restart_apiserver(&mut self) {
        let apiserver =
            self.apiserver
                .insert(start_apiserver(&self.dir, self.port, self.etcd_port));
        apiserver.until_up("the API server", |_| {
            is_ready(&self.kubeconfig).then_some(())
        });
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
        let token = run(self
            .kubectl()
            .args(["-n", namespace, "create", "token", account]))
        .ok();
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
        (
            fields["apiVersion"],
            fields["kind"],
            fields["metadata"]["name"],
        ) = (kinds::api_version(kind).into(), kind.into(), name.into());
        let path = format!(
            "{}?fieldManager=lab&force=true",
            Self::path(kind, namespace, name)
        );
        succeeded(
            self.call("PATCH", &path, "application/apply-patch+yaml", &fields)
                .await,
        )
    }

    /// A merge patch; `name` may end in `/status`.
    #[track_caller]
    pub fn patch(&self, kind: &str, namespace: &str, name: &str, patch: Value) -> Value {
        succeeded(RUNTIME.block_on(self.call(
            "PATCH",
            &Self::path(kind, namespace, name),
            "application/merge-patch+json",
            &patch,
        )))
    }

    #[track_caller]
    pub fn delete(&self, kind: &str, namespace: &str, name: &str) {
        succeeded(RUNTIME.block_on(self.call(
            "DELETE",
            &Self::path(kind, namespace, name),
            "application/json",
            &json!({}),
        )));
    }

    /// The object, or a `Status` if there is none.
    pub fn get(&self, kind: &str, namespace: &str, name: &str) -> Value {
        RUNTIME
            .block_on(self.call(
                "GET",
                &Self::path(kind, namespace, name),
                "application/json",
                &Value::Null,
            ))
            .1
    }

    pub fn list(&self, kind: &str, namespace: &str) -> Vec<Value> {
        self.get(kind, namespace, "")["items"]
            .as_array()
            .cloned()
            .unwrap_or_default()
    }

    pub async fn call(
        &self,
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
        let response = self
            .client
            .send(request.body(body.into()).unwrap())
            .await
            .unwrap();
        let status = response.status().as_u16();
        (
            status,
            serde_json::from_slice(&response.into_body().collect().await.unwrap().to_bytes())
                .unwrap_or_default(),
        )
    }

    /// An object's URL path; with no name, its collection's.
    pub fn path(kind: &str, namespace: &str, name: &str) -> String {
        kinds::path(kind, namespace, name)
    }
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

fn start_apiserver(dir: &Path, port: u16, etcd_port: u16) -> Process {
    Process::start(
        tool("kube-apiserver")
            .current_dir(dir)
            .args([
                format!("--etcd-servers=http://127.0.0.1:{etcd_port}"),
                format!("--secure-port={port}"),
            ])
            .args([
                "--bind-address=127.0.0.1",
                "--advertise-address=127.0.0.1",
                "--endpoint-reconciler-type=none",
            ])
            .args([
                "--cert-dir=certs",
                "--token-auth-file=tokens.csv",
                "--authorization-mode=RBAC",
            ])
            .args([
                "--service-account-key-file=accounts.key",
                "--service-account-signing-key-file=accounts.key",
            ])
            .args([
                "--service-account-issuer=https://lab.test",
                "--service-cluster-ip-range=10.96.0.0/16",
            ]),
    )
}

fn kubeconfig(dir: &Path, port: u16, token: &str) -> String {
    let server = json!({"server": format!("https://127.0.0.1:{port}"), "certificate-authority": dir.join("certs/apiserver.crt")});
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

fn is_ready(kubeconfig: &Path) -> bool {
    run(kubectl(kubeconfig).args(["get", "--raw=/readyz"])).code == 0
}
