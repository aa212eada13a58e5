//! The lab has no kubelet, so this does its part: it runs the binary as an installed Deployment says.

use super::{CLUSTER, find, items, text};
use crate::lab::{Bridge, Ran, Scratch, fluxhook, run};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use std::{os::unix::fs::symlink, process::Command};

pub struct Pod {
    /// Everything that was installed with it, as the API server has it.
    objects: Vec<Value>,
    namespace: String,
    pub template: Value,
    keys: Scratch,
}

impl Pod {
    /// Mounts the keys as they are now.
    pub fn of(objects: Vec<Value>) -> Self {
        let deployment = find(&objects, "kind", "Deployment");
        let (namespace, template) = (
            text(&deployment["metadata"]["namespace"]),
            &deployment["spec"]["template"],
        );
        let volume = &find(items(&template["spec"]["volumes"]), "name", "keys")["secret"];
        let (secret, keys) = (
            CLUSTER.get("Secret", namespace, text(&volume["secretName"])),
            Scratch::new(),
        );
        assert!(
            secret["kind"] == "Secret" || volume["optional"] == true,
            "the pod would not start: {secret}"
        );
        for (name, key) in secret["data"].as_object().into_iter().flatten() {
            keys.write(
                &format!("..data/{name}"),
                BASE64_STANDARD.decode(text(key)).unwrap(),
            );
            symlink(format!("..data/{name}"), keys.join(name)).unwrap();
        }
        Self {
            namespace: namespace.to_owned(),
            template: template.clone(),
            keys,
            objects,
        }
    }

    pub fn key(&self, name: &str) -> String {
        std::fs::read_to_string(self.keys.join(name)).unwrap()
    }

    pub fn container(&self) -> &Value {
        &self.template["spec"]["containers"][0]
    }

    fn args(&self) -> impl Iterator<Item = &str> {
        items(&self.container()["args"]).iter().map(text)
    }

    fn kubeconfig(&self) -> std::path::PathBuf {
        CLUSTER.kubeconfig_of(
            &self.namespace,
            text(&self.template["spec"]["serviceAccountName"]),
        )
    }

    /// The binary with the pod's account, variables and keys.
    pub fn exec<'a>(&self, args: impl Iterator<Item = &'a str>) -> Command {
        let variable = find(items(&self.container()["env"]), "name", "POD_NAMESPACE");
        assert_eq!(
            variable["valueFrom"]["fieldRef"]["fieldPath"],
            "metadata.namespace"
        );
        let mount =
            text(&find(items(&self.container()["volumeMounts"]), "name", "keys")["mountPath"]);
        let mut command = fluxhook();
        command
            .env("KUBECONFIG", self.kubeconfig())
            .args(args.map(|arg| {
                match arg.split_once('=') {
                    Some((flag @ ("--port" | "--admin-port"), _)) => format!("{flag}=0"),
                    _ => arg
                        .replace("$(POD_NAMESPACE)", &self.namespace)
                        .replace(mount, self.keys.to_str().unwrap()),
                }
            }));
        command
    }

    /// Asserts what must hold for every installation, starts the bridge, and probes it.
    pub fn start(&self) -> Bridge {
        self.passes_restricted_admission();
        self.exposes_the_hook_alone();
        assert!(!self.may("get,list,watch", "secrets", &self.namespace));
        let bridge = Bridge::start(self.exec(self.args()).arg("--bind=127.0.0.1"));
        for probe in
            ["livenessProbe", "readinessProbe"].map(|name| &self.container()[name]["httpGet"])
        {
            assert_eq!(self.port(&probe["port"]), self.flag("--admin-port="));
            bridge.admin(text(&probe["path"])).expect(200, &[]);
        }
        bridge
    }

    /// Whether its account has any of these verbs.
    pub fn may(&self, verbs: &str, resource: &str, namespace: &str) -> bool {
        let kubeconfig = self.kubeconfig();
        verbs.split(',').any(|verb| {
            let question = ["auth", "can-i", verb, resource, "--namespace", namespace];
            let answer = run(CLUSTER
                .kubectl()
                .env("KUBECONFIG", &kubeconfig)
                .args(question));
            assert!(["yes", "no"].contains(&answer.stdout.trim()), "{answer:?}");
            answer.code == 0
        })
    }

    /// Who its NetworkPolicy admits to the hook port, and who to the admin port.
    pub fn admitted(&self) -> [Value; 2] {
        let policy = &find(&self.objects, "kind", "NetworkPolicy")["spec"];
        assert!(
            self.has_labels(&policy["podSelector"]["matchLabels"]),
            "{policy}"
        );
        assert_eq!(policy["policyTypes"], json!(["Ingress"]));
        let rules = items(&policy["ingress"]);
        // An empty list stands for everything.
        assert!(
            rules
                .iter()
                .all(|rule| !items(&rule["ports"]).is_empty() && !items(&rule["from"]).is_empty())
        );
        ["--port=", "--admin-port="].map(|flag| {
            let opens = |rule: &&Value| {
                items(&rule["ports"])
                    .iter()
                    .any(|to| self.port(&to["port"]) == self.flag(flag))
            };
            rules
                .iter()
                .filter(opens)
                .flat_map(|rule| items(&rule["from"]))
                .cloned()
                .collect()
        })
    }

    /// Admission only warns of a Deployment, so this offers the pod itself.
    fn passes_restricted_admission(&self) {
        let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
        CLUSTER.patch(
            "Namespace",
            "",
            &self.namespace,
            json!({"metadata": {"labels": labels}}),
        );
        let metadata = json!({"name": "fluxhook", "namespace": self.namespace});
        let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": self.template["spec"]});
        Ran::with_input(
            CLUSTER
                .kubectl()
                .args(["create", "--dry-run=server", "-f", "-"]),
            &pod.to_string(),
        )
        .ok();
    }

    fn exposes_the_hook_alone(&self) {
        let service = find(&self.objects, "kind", "Service");
        for spec in self.specs("Service") {
            assert!(self.has_labels(&spec["selector"]), "{spec}");
            let targets: Vec<_> = items(&spec["ports"])
                .iter()
                .map(|port| self.port(&port["targetPort"]))
                .collect();
            assert_eq!(targets, [self.flag("--port=")]);
        }
        let port = json!({"name": service["spec"]["ports"][0]["name"]});
        let backend = json!({"service": {"name": service["metadata"]["name"], "port": port}});
        for rule in self.specs("Ingress").flat_map(|spec| items(&spec["rules"])) {
            assert_eq!(
                rule["http"]["paths"],
                json!([{"path": "/hook", "pathType": "Exact", "backend": backend}])
            );
        }
    }

    fn specs(&self, kind: &str) -> impl Iterator<Item = &Value> {
        self.objects
            .iter()
            .filter(move |object| object["kind"] == kind)
            .map(|object| &object["spec"])
    }

    fn has_labels(&self, labels: &Value) -> bool {
        labels
            .as_object()
            .unwrap()
            .iter()
            .all(|(name, value)| self.template["metadata"]["labels"][name] == *value)
    }

    /// The number of a port that is given by number or name.
    fn port(&self, port: &Value) -> u64 {
        let named = |name| &find(items(&self.container()["ports"]), "name", name)["containerPort"];
        port.as_str().map_or(port, named).as_u64().unwrap()
    }

    fn flag(&self, start: &str) -> u64 {
        self.args()
            .find_map(|arg| arg.strip_prefix(start)?.parse().ok())
            .unwrap()
    }
}
