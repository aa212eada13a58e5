//! A Helm chart that needs no pod, and whose values can break it.

use super::{Ran, Scratch};
use std::process::Command;

/// What a release with the value `broken: true` fails with.
pub const TEMPLATE_ERROR: &str = "the values ask for a failure";

const TEMPLATE: &str = r#"{{- if .Values.broken }}{{ fail "the values ask for a failure" }}{{ end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  value: {{ .Values.value | quote }}
  chart: {{ .Chart.Version | quote }}
{{- if .Values.hang }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  selector: {matchLabels: {app: hang}}
  template:
    metadata: {labels: {app: hang}}
    spec: {containers: [{name: app, image: none}]}
{{- end }}
"#;

/// Renders a ConfigMap with the release's name. Its `value` is the value of that name, and its
/// `chart` the chart's version.
///
/// The value `broken` makes the template fail. `hang` adds a Deployment, which never gets ready
/// where no kubelet runs.
#[derive(Clone)]
pub struct Chart {
    pub name: String,
    pub version: String,
    files: Vec<(String, String)>,
}

impl Chart {
    pub fn new(name: &str, version: &str) -> Self {
        let chart = Self {
            name: name.into(),
            version: version.into(),
            files: Vec::new(),
        };
        let metadata = format!("apiVersion: v2\nname: {name}\nversion: {version}\n");
        chart
            .with_file("Chart.yaml", &metadata)
            .with_file("values.yaml", "value: default\n")
            .with_file("templates/map.yaml", TEMPLATE)
    }

    /// Adds a file, or replaces it.
    pub fn with_file(mut self, path: &str, content: &str) -> Self {
        self.files.push((path.into(), content.into()));
        self
    }

    /// Writes it into a folder, such as one of a working copy.
    pub fn write(&self, dir: &Scratch, folder: &str) {
        for (path, content) in &self.files {
            dir.write(&format!("{folder}/{path}"), content);
        }
    }

    /// As `helm package` would make it.
    pub fn package(&self) -> Vec<u8> {
        let dir = Scratch::new();
        self.write(&dir, &self.name);
        archive(&dir, &self.name)
    }
}

/// A folder as a `.tar.gz`.
pub fn archive(dir: &Scratch, folder: &str) -> Vec<u8> {
    let mut tar = Command::new("tar");
    tar.current_dir(&**dir).args(["-czf", "-", folder]);
    // Or macOS adds files of its own.
    tar.env("COPYFILE_DISABLE", "1");
    let output = Ran::bytes(&mut tar, Vec::new());
    assert!(output.status.success(), "tar failed: {output:?}");
    output.stdout
}
