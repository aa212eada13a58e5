//! Does a kubelet's part: it runs the binary as an installed Deployment says. Real pods, which
//! need root, are in `tests/pods`.

use super::json::{find, items, text};
use crate::lab::{Bridge, Cluster, Ran, Scratch, fluxhook, run};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use std::{os::unix::fs::symlink, path::PathBuf, process::Command};

const HOOK_PORT: &str = "--port=";
const ADMIN_PORT: &str = "--admin-port=";

pub struct Pod<'c> {
    cluster: &'c Cluster,
    /// Everything that was installed with it, as the API server has it.
    objects: Vec<Value>,
    namespace: String,
    pub template: Value,
    keys: Scratch,
}

/// The peers that a NetworkPolicy admits to each port.
pub struct Admitted {
    pub hook: Vec<Value>,
    pub admin: Vec<Value>,
}

impl<'c> Pod<'c> {
    /// Mounts the keys as they are now.
    pub fn of(cluster: &'c Cluster, objects: Vec<Value>) -> Self {
        let deployment = find(&objects, "kind", "Deployment");
        let namespace = text(&deployment["metadata"]["namespace"]).to_owned();
        let template = deployment["spec"]["template"].clone();
        let volume = find(items(&template["spec"]["volumes"]), "name", "keys");
        let keys = mount(cluster, &namespace, &volume["secret"]);
        Self {
            cluster,
            objects,
            namespace,
            template,
            keys,
        }
    }

    pub fn key(&self, name: &str) -> String {
        std::fs::read_to_string(self.keys.join(name)).unwrap()
    }

    pub fn container(&self) -> &Value {
        &self.template["spec"]["containers"][0]
    }

    /// The binary with the pod's account, variables and keys.
    pub fn exec<'a>(&self, args: impl Iterator<Item = &'a str>) -> Command {
        let variable = find(items(&self.container()["env"]), "name", "POD_NAMESPACE");
        let field = &variable["valueFrom"]["fieldRef"]["fieldPath"];
        assert_eq!(field, "metadata.namespace");
        let mut command = fluxhook();
        command.env("KUBECONFIG", self.kubeconfig());
        command.args(args.map(|arg| self.outside_the_pod(arg)));
        command
    }

    /// Asserts what must hold for every installation, starts the bridge, and probes it.
    pub fn start(&self) -> Bridge {
        self.passes_restricted_admission();
        self.exposes_the_hook_alone();
        assert!(!self.may("get,list,watch", "secrets", &self.namespace));
        let bridge = Bridge::start(self.exec(self.args()).arg("--bind=127.0.0.1"));
        for name in ["livenessProbe", "readinessProbe"] {
            let probe = &self.container()[name]["httpGet"];
            assert_eq!(self.port(&probe["port"]), self.flag(ADMIN_PORT));
            bridge.admin(text(&probe["path"])).expect(200, &[]);
        }
        bridge
    }

    /// Whether its account has any of these verbs.
    pub fn may(&self, verbs: &str, resource: &str, namespace: &str) -> bool {
        let kubeconfig = self.kubeconfig();
        verbs.split(',').any(|verb| {
            let mut kubectl = self.cluster.kubectl();
            kubectl.env("KUBECONFIG", &kubeconfig);
            kubectl.args(["auth", "can-i", verb, resource, "--namespace", namespace]);
            let answer = run(&mut kubectl);
            match answer.stdout.trim() {
                "yes" => true,
                "no" => false,
                _ => panic!("{answer:?}"),
            }
        })
    }

    pub fn admitted(&self) -> Admitted {
        let policy = &find(&self.objects, "kind", "NetworkPolicy")["spec"];
        self.is_selected_by(&policy["podSelector"]["matchLabels"]);
        assert_eq!(policy["policyTypes"], json!(["Ingress"]));
        let mut admitted = Admitted {
            hook: Vec::new(),
            admin: Vec::new(),
        };
        for rule in items(&policy["ingress"]) {
            let peers = items(&rule["from"]);
            let ports = items(&rule["ports"]);
            assert!(!peers.is_empty(), "{rule} admits everyone");
            assert!(!ports.is_empty(), "{rule} opens every port");
            for port in ports.iter().map(|to| self.port(&to["port"])) {
                if port == self.flag(HOOK_PORT) {
                    admitted.hook.extend_from_slice(peers);
                }
                if port == self.flag(ADMIN_PORT) {
                    admitted.admin.extend_from_slice(peers);
                }
            }
        }
        admitted
    }

    fn args(&self) -> impl Iterator<Item = &str> {
        items(&self.container()["args"]).iter().map(text)
    }

    /// An argument with a free port, the namespace filled in, or the keys' real folder.
    fn outside_the_pod(&self, arg: &str) -> String {
        for flag in [HOOK_PORT, ADMIN_PORT] {
            if arg.starts_with(flag) {
                return format!("{flag}0");
            }
        }
        let mount = find(items(&self.container()["volumeMounts"]), "name", "keys");
        arg.replace("$(POD_NAMESPACE)", &self.namespace)
            .replace(text(&mount["mountPath"]), self.keys.to_str().unwrap())
    }

    fn kubeconfig(&self) -> PathBuf {
        let account = text(&self.template["spec"]["serviceAccountName"]);
        self.cluster.kubeconfig_of(&self.namespace, account)
    }

    /// Admission only warns of a Deployment, so this offers the pod itself.
    fn passes_restricted_admission(&self) {
        let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
        let patch = json!({"metadata": {"labels": labels}});
        self.cluster.patch("Namespace", "", &self.namespace, patch);
        let pod = json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": "fluxhook", "namespace": self.namespace},
            "spec": self.template["spec"],
        });
        let mut kubectl = self.cluster.kubectl();
        kubectl.args(["create", "--dry-run=server", "--filename=-"]);
        Ran::with_input(&mut kubectl, &pod.to_string()).ok();
    }

    fn exposes_the_hook_alone(&self) {
        for spec in self.specs("Service") {
            self.is_selected_by(&spec["selector"]);
            let targets: Vec<_> = items(&spec["ports"])
                .iter()
                .map(|port| self.port(&port["targetPort"]))
                .collect();
            assert_eq!(targets, [self.flag(HOOK_PORT)]);
        }
        let service = find(&self.objects, "kind", "Service");
        let port = json!({"name": service["spec"]["ports"][0]["name"]});
        let backend = json!({"service": {"name": service["metadata"]["name"], "port": port}});
        let paths = json!([{"path": "/hook", "pathType": "Exact", "backend": backend}]);
        for rule in self.specs("Ingress").flat_map(|spec| items(&spec["rules"])) {
            assert_eq!(rule["http"]["paths"], paths);
        }
    }

    fn specs(&self, kind: &str) -> impl Iterator<Item = &Value> {
        self.objects
            .iter()
            .filter(move |object| object["kind"] == kind)
            .map(|object| &object["spec"])
    }

    #[track_caller]
    fn is_selected_by(&self, labels: &Value) {
        for (name, value) in labels.as_object().unwrap() {
            assert_eq!(self.template["metadata"]["labels"][name], *value, "{name}");
        }
    }

    /// The number of a port that is given by number or name.
    fn port(&self, port: &Value) -> u64 {
        let number = match port.as_str() {
            Some(name) => &find(items(&self.container()["ports"]), "name", name)["containerPort"],
            None => port,
        };
        number.as_u64().unwrap()
    }

    fn flag(&self, start: &str) -> u64 {
        let value = self.args().find_map(|arg| arg.strip_prefix(start));
        value.unwrap().parse().unwrap()
    }
}

/// A Secret's volume, laid out as a kubelet does it.
fn mount(cluster: &Cluster, namespace: &str, volume: &Value) -> Scratch {
    let secret = cluster.get("Secret", namespace, text(&volume["secretName"]));
    if volume["optional"] != true {
        assert_eq!(secret["kind"], "Secret", "the pod would not start");
    }
    let dir = Scratch::new();
    for (name, value) in secret["data"].as_object().into_iter().flatten() {
        let file = format!("..data/{name}");
        dir.write(&file, BASE64_STANDARD.decode(text(value)).unwrap());
        symlink(file, dir.join(name)).unwrap();
    }
    dir
}
