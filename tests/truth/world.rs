//! Turns the model into real files, tags and charts, and reads what has become of them.

use crate::{
    lab::*,
    model::{App, Flaw, Kind, Live, Part, Tree, Version},
};
use parking_lot::Mutex;
use serde_json::{Value, json};
use std::{collections::BTreeSet, time::Duration};

pub struct World<'c> {
    pub platform: Platform<'c>,
    index: ChartIndex,
    /// The other git repository, which has a tag for each version of a nested app.
    team: Repo,
    published: Mutex<BTreeSet<u32>>,
}

impl<'c> World<'c> {
    pub fn new(scene: Scene<'c>) -> Self {
        Self {
            team: scene.git.create("team"),
            platform: Platform::on(scene),
            index: ChartIndex::start(),
            published: Mutex::default(),
        }
    }

    pub fn set_delay(&self, delay: Duration) {
        self.platform.registry.set_delay(delay);
        self.index.set_delay(delay);
    }

    /// Makes the working copy hold this tree, and publishes what it names.
    pub fn write(&self, tree: &Tree) {
        let repo = &self.platform.repo;
        repo.git(&["rm", "-r", "--quiet", "--ignore-unmatch", "."]);
        repo.dir
            .write("README.md", format!("Edit {}.\n", fastrand::u64(..)));
        for (name, app) in &tree.0 {
            if app.kind.is_release() {
                self.write_release(name, app);
            } else {
                self.write_kustomization(name, app);
            }
        }
    }

    fn write_kustomization(&self, name: &str, app: &App) {
        let platform = &self.platform;
        let version = app.parts[&Part::Value];
        let tag = format!("v{}", version.number);
        let content = match version.flaw {
            Some(_) => format!("data: [unclosed {tag}"),
            None => config_map(name, &version.number.to_string()),
        };
        let write_folder = |content: &str| {
            if version.flaw != Some(Flaw::Missing) {
                platform
                    .repo
                    .dir
                    .write(&format!("{name}/map.yaml"), content);
            }
        };
        let kustomization = match app.kind {
            Kind::Substituted => {
                write_folder(&substituted_map(name));
                let label = if app.has_flaw() {
                    "not a label"
                } else {
                    "fine"
                };
                let variables = json!({"value": tag, "label": label});
                let from = self.put_settings(name, variables);
                let post_build = json!({"postBuild": {"substituteFrom": from}});
                platform
                    .kustomization(name, (GIT, "config"), name)
                    .with(post_build)
            }
            Kind::Generated => {
                write_folder(&content);
                platform.put(&Manifest::generator(name, "config", &[name]));
                platform.kustomization(name, (ARTIFACT, name), ".")
            }
            Kind::NestedGit => {
                self.publish(version, || {
                    self.team.commit(&[("map.yaml", &content)]);
                    self.team.push(&["main", &format!("HEAD:refs/tags/{tag}")]);
                });
                let source = Manifest::git_source(name, &self.team.url);
                platform.put(&source.with(json!({"ref": {"tag": tag}})));
                platform.kustomization(name, (GIT, name), ".")
            }
            Kind::NestedOci => {
                self.publish(version, || {
                    platform
                        .registry
                        .push_files(name, &tag, &[("map.yaml", &content)]);
                });
                platform.put(&Manifest::oci_source(
                    name,
                    &platform.registry.url(name),
                    &tag,
                ));
                platform.kustomization(name, (OCI, name), ".")
            }
            _ => {
                write_folder(&content);
                platform.kustomization(name, (GIT, "config"), name)
            }
        };
        platform.put(&kustomization);
    }

    fn write_release(&self, name: &str, app: &App) {
        let version = app.parts[&Part::Value];
        let values = json!({
            "value": version.number.to_string(),
            "broken": version.flaw == Some(Flaw::Invalid),
            "hang": matches!(version.flaw, Some(Flaw::Unhealthy | Flaw::RolledBack)),
        });
        let mut release = self.write_chart(name, app);
        if app.kind == Kind::ValuesFromRelease {
            let from = self.put_settings(name, json!({"values.yaml": values.to_string()}));
            release = release.with(json!({"valuesFrom": from}));
        } else {
            release = release.values(values);
        }
        if let Some(flaw @ (Flaw::Unhealthy | Flaw::RolledBack)) = version.flaw {
            let remediation = json!({"remediateLastFailure": flaw == Flaw::RolledBack});
            release = release.with(json!({
                "install": {"timeout": "2s"},
                "upgrade": {"timeout": "2s", "remediation": remediation},
            }));
        }
        if let Some(dependency) = &app.depends_on {
            release = release.depends_on(dependency);
        }
        self.platform.put(&release);
    }

    /// Returns a release of that chart, with no values yet.
    fn write_chart(&self, name: &str, app: &App) -> Manifest {
        let platform = &self.platform;
        let version = app.parts[&Part::Chart];
        let mut chart = Chart::new(name, &format!("1.0.{}", version.number));
        if version.flaw == Some(Flaw::Invalid) {
            chart = chart.with_file("templates/typo.yaml", "{{ nonsense }}");
        }
        match app.kind {
            Kind::GitRelease => {
                if version.flaw == Some(Flaw::Missing) {
                    let unreadable = format!("version: [{}", chart.version);
                    chart = chart.with_file("Chart.yaml", &unreadable);
                }
                chart.write(&platform.repo.dir, name);
                Manifest::release_from_git(name, "config", name)
            }
            Kind::IndexRelease => {
                self.publish(version, || self.index.publish(&chart));
                platform.put(&Manifest::helm_repository(name, &self.index.url()));
                Manifest::release_from_index(name, name, name, &chart.version)
            }
            _ => {
                self.publish(version, || {
                    platform.registry.push_chart(name, &chart.version, &chart);
                });
                let url = platform.registry.url(name);
                platform.put(&Manifest::oci_chart(name, &url, &chart.version));
                Manifest::release_from_oci(name, name)
            }
        }
    }

    /// Writes an app's ConfigMap of settings, and returns a list that refers to it.
    fn put_settings(&self, app: &str, data: Value) -> Value {
        let name = format!("settings-of-{app}");
        self.platform.put(&Manifest::config_map(&name, data));
        json!([{"kind": "ConfigMap", "name": name}])
    }

    /// Uploads a version once, and a missing one never.
    fn publish(&self, version: Version, upload: impl FnOnce()) {
        let is_new = self.published.lock().insert(version.number);
        if is_new && version.flaw != Some(Flaw::Missing) {
            upload();
        }
    }

    /// One call to the API server, so that it is of one moment.
    pub fn live(&self) -> Live {
        let scene = &self.platform.scene;
        let list = scene.get("ConfigMap", "");
        let mut live = Live::default();
        for map in list["items"].as_array().expect("a list of ConfigMaps") {
            let name = map["metadata"]["name"].as_str().unwrap();
            for (part, key) in [(Part::Value, "value"), (Part::Chart, "chart")] {
                if let Some(text) = map["data"][key].as_str() {
                    live.0.insert((name.to_owned(), part), number_in(text));
                }
            }
        }
        live
    }

    pub fn has_live(&self, tree: &Tree) -> bool {
        let live = self.live();
        tree.0
            .keys()
            .all(|name| live.number(name, Part::Value).is_some())
    }

    pub fn flux_objects(&self) -> Vec<Value> {
        let scene = &self.platform.scene;
        let lists = FLUX_KINDS.map(|kind| scene.cluster.list(kind, &scene.namespace));
        lists.concat()
    }
}

fn substituted_map(name: &str) -> String {
    let mut map = Manifest::config_map(name, json!({"value": "${value}"}));
    map.0["metadata"]["labels"] = json!({"check": "${label}"});
    map.text()
}

/// 7 from `7`, `v7`, `1.0.7` or `1.0.7+digest`; 0, which no version has, from anything else.
fn number_in(text: &str) -> u32 {
    let version = text.split('+').next().unwrap();
    let number = version.rsplit(['.', 'v']).next().unwrap();
    number.parse().unwrap_or(0)
}
