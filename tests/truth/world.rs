//! Turns the model into real files, tags and charts, and reads what has become of them.

use crate::{
    lab::*,
    model::{App, Flaw, Kind, Live, Part, Sightings, Tree, Version},
    pods,
};
use parking_lot::Mutex;
use serde_json::{Value, json};
use std::{collections::BTreeSet, time::Duration};

/// A forge wants an owner in the path.
pub const REPOSITORY: &str = "team/config";
/// Its ConfigMap shows the chart's version alone, as the value is for the pods to show.
const WORKLOAD_TEMPLATE: &str = "
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  chart: {{ .Chart.Version | quote }}
---
{{ toYaml .Values.deployment }}
";

pub struct World<'c> {
    pub platform: Platform<'c>,
    index: ChartIndex,
    /// The other git repository, which has a tag for each version of a nested app.
    team: Repo,
    published: Mutex<BTreeSet<u32>>,
    /// With the watches of ConfigMaps and of pods.
    sightings: Mutex<([Watch; 2], Sightings)>,
}

impl<'c> World<'c> {
    pub fn new(scene: Scene<'c>) -> Self {
        let watches =
            ["ConfigMap", "Pod"].map(|kind| Watch::start(scene.cluster, kind, &scene.namespace));
        Self {
            sightings: Mutex::new((watches, Sightings::new())),
            team: scene.git.create("nested"),
            platform: Platform::at(scene, REPOSITORY),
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
                let from = self.put_settings(name, app, variables);
                let post_build = json!({"postBuild": {"substituteFrom": from}});
                platform
                    .kustomization(name, (GIT, "config"), name)
                    .with(post_build)
            }
            Kind::Workload => {
                write_folder(&pods::deployment(name, version).text());
                platform.kustomization(name, (GIT, "config"), name)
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
                self.put_source(name, app, &source.with(json!({"ref": {"tag": tag}})));
                platform.kustomization(name, (GIT, name), ".")
            }
            Kind::NestedOci => {
                self.publish(version, || {
                    platform
                        .registry
                        .push_files(name, &tag, &[("map.yaml", &content)]);
                });
                let source = Manifest::oci_source(name, &platform.registry.url(name), &tag);
                self.put_source(name, app, &source);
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
        let mut values = json!({
            "value": version.number.to_string(),
            "broken": version.flaw == Some(Flaw::Invalid),
            "hang": matches!(version.flaw, Some(Flaw::Unhealthy | Flaw::RolledBack)),
        });
        if app.kind.has_pods() {
            values = json!({"deployment": pods::deployment(name, version).0});
        }
        let mut release = self.write_chart(name, app);
        if matches!(
            app.kind,
            Kind::ValuesFromRelease | Kind::SecretRelease | Kind::GuardedRelease
        ) {
            let from = self.put_settings(name, app, json!({"values.yaml": values.to_string()}));
            release = release.with(json!({"valuesFrom": from}));
        } else {
            release = release.values(values);
        }
        // A guarded release's spec never changes, so its time must do for the sound values too.
        let timeout = match version.flaw {
            _ if app.kind == Kind::GuardedRelease => Some("6s"),
            Some(Flaw::Unhealthy | Flaw::RolledBack) => Some("2s"),
            Some(Flaw::Unpullable | Flaw::Crashing | Flaw::CrashingWhenReady) => Some("5s"),
            _ => None,
        };
        if let Some(timeout) = timeout {
            let remediation =
                json!({"remediateLastFailure": version.flaw == Some(Flaw::RolledBack)});
            release = release.with(json!({
                "install": {"timeout": timeout},
                "upgrade": {"timeout": timeout, "remediation": remediation},
            }));
        }
        if let Some(dependency) = &app.depends_on {
            release = release.depends_on(dependency);
        }
        if app.kind == Kind::SetRelease {
            release = Manifest::resource_set(name, &self.platform.scene.namespace, &[release]);
        }
        self.put(name, app, &release);
    }

    /// Writes one of an app's objects, and the Kustomization that applies it if that is not `apps`.
    fn put(&self, name: &str, app: &App, manifest: &Manifest) {
        let (owner, spec) = match app.kind {
            Kind::GuardedRelease => (name.to_owned(), json!({"wait": true, "timeout": "30s"})),
            _ if manifest.kind() == "Secret" => (format!("secrets-of-{name}"), json!({})),
            _ if app.has_moved => (format!("home-of-{name}"), json!({})),
            _ => return self.platform.put(manifest),
        };
        let platform = &self.platform;
        platform.put(
            &platform
                .kustomization(&owner, (GIT, "config"), &owner)
                .with(spec),
        );
        platform.repo.put(&owner, manifest);
    }

    /// Writes the source of an app's files or chart, unless that is deleted.
    fn put_source(&self, name: &str, app: &App, source: &Manifest) {
        let part = if app.kind.is_release() {
            Part::Chart
        } else {
            Part::Value
        };
        if app.flaw(part) != Some(Flaw::Deleted) {
            self.put(name, app, source);
        }
    }

    /// Returns a release of that chart, with no values yet.
    fn write_chart(&self, name: &str, app: &App) -> Manifest {
        let platform = &self.platform;
        let version = app.parts[&Part::Chart];
        let mut chart = Chart::new(name, &format!("1.0.{}", version.number));
        if app.kind.has_pods() {
            chart = chart.with_file("templates/map.yaml", WORKLOAD_TEMPLATE);
        }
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
                self.put_source(
                    name,
                    app,
                    &Manifest::helm_repository(name, &self.index.url()),
                );
                Manifest::release_from_index(name, name, name, &chart.version)
            }
            _ => {
                self.publish(version, || {
                    platform.registry.push_chart(name, &chart.version, &chart);
                });
                let url = platform.registry.url(name);
                if matches!(app.kind, Kind::UrlRelease | Kind::SetRelease) {
                    return Manifest::release_from_url(name, &url, &chart.version);
                }
                self.put_source(name, app, &Manifest::oci_chart(name, &url, &chart.version));
                Manifest::release_from_oci(name, name)
            }
        }
    }

    /// Writes an app's ConfigMap or Secret of settings, and returns a list that refers to it.
    fn put_settings(&self, name: &str, app: &App, data: Value) -> Value {
        let mut settings = Manifest::config_map(&format!("settings-of-{name}"), data);
        if app.kind == Kind::SecretRelease {
            settings.0["kind"] = "Secret".into();
            let data = settings.0.as_object_mut().unwrap().remove("data");
            settings.0["stringData"] = data.unwrap();
        }
        if app.flaw(Part::Value) != Some(Flaw::Deleted) {
            self.put(name, app, &settings);
        }
        json!([{"kind": settings.kind(), "name": settings.name()}])
    }

    /// Uploads a version once, and a missing one never.
    fn publish(&self, version: Version, upload: impl FnOnce()) {
        let is_new = self.published.lock().insert(version.number);
        if is_new && version.flaw != Some(Flaw::Missing) {
            upload();
        }
    }

    /// One call to the API server for each kind, so that it is of one moment. The pods of a
    /// Deployment that is gone are Kubernetes' to collect.
    pub fn live(&self) -> Live {
        let scene = &self.platform.scene;
        let list = scene.get("ConfigMap", "");
        let pods = scene.cluster.list("Pod", &scene.namespace);
        let mut live = Live::default();
        for deployment in scene.cluster.list("Deployment", &scene.namespace) {
            if let Some((app, _)) = pods::version_of(&deployment["spec"]["template"]) {
                let number = pods::number(&app, &pods);
                live.0.insert((app, Part::Value), number);
            }
        }
        for map in list["items"].as_array().expect("a list of ConfigMaps") {
            for (name, part, number) in versions_in(map) {
                live.0.insert((name, part), number);
            }
        }
        live
    }

    /// The apps whose ConfigMap or Deployment has outlived its Kustomization. A finalizer deletes the one before it
    /// lets the other go, so nothing will ever remove these, and no verdict can have come too early.
    pub fn left_behind(&self) -> Vec<String> {
        let scene = &self.platform.scene;
        let maps = || {
            ["ConfigMap", "Deployment"]
                .map(|kind| scene.cluster.list(kind, &scene.namespace))
                .concat()
        };
        let before = maps();
        let owners = scene.cluster.list(KUSTOMIZATION, &scene.namespace);
        let has_lost_owner = |map: &&Value| {
            let owner = &map["metadata"]["labels"]["kustomize.toolkit.fluxcd.io/name"];
            owner.is_string() && !owners.iter().any(|it| it["metadata"]["name"] == *owner)
        };
        let after = maps();
        let lasting = after.iter().filter(|map| before.contains(map));
        let names = lasting
            .filter(has_lost_owner)
            .filter_map(|it| it["metadata"]["name"].as_str());
        names.map(str::to_owned).collect()
    }

    /// Every version that a watch has shown so far.
    pub fn sightings(&self) -> Sightings {
        let ([maps, pods], sightings) = &mut *self.sightings.lock();
        while let Some((time, map)) = maps.next_within(Duration::ZERO) {
            sightings.extend(versions_in(&map).map(|version| (version, time)));
        }
        while let Some((time, pod)) = pods.next_within(Duration::ZERO) {
            if let Some((app, number)) = pods::version_of(&pod).filter(|_| pods::is_ready(&pod)) {
                sightings.insert((app, Part::Value, number), time);
            }
        }
        sightings.clone()
    }

    pub fn has_live(&self, tree: &Tree) -> bool {
        let live = self.live();
        tree.0
            .keys()
            .all(|name| live.number(name, Part::Value) > Some(0))
    }

    pub fn flux_objects(&self) -> Vec<Value> {
        let scene = &self.platform.scene;
        let lists = FLUX_KINDS.map(|kind| scene.cluster.list(kind, &scene.namespace));
        lists.concat()
    }
}

/// What an app's ConfigMap shows: its name, and the number of each part.
fn versions_in(map: &Value) -> impl Iterator<Item = (String, Part, u32)> {
    let name = map["metadata"]["name"].as_str().unwrap_or_default();
    let keys = [(Part::Value, "value"), (Part::Chart, "chart")].into_iter();
    keys.filter_map(|(part, key)| {
        Some((name.to_owned(), part, number_in(map["data"][key].as_str()?)))
    })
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
