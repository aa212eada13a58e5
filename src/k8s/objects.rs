//! Flux's objects as they come over the wire, reduced to the fields that we use.

use crate::{
    git::{Location, Ref, Revision},
    limits,
    model::{
        Digest, Failure, Follows, Key, Kind, Kustomization, Labels, Object, Ready, Source, Spec,
    },
    text,
};
use kube::{Resource, api::ObjectMeta, core::DynamicResourceScope};
use serde::{Deserialize, Deserializer, de::DeserializeOwned};
use serde_json::Value;
use std::{borrow::Cow, collections::BTreeMap};

/// What a watch showed.
#[derive(Debug)]
pub enum Seen {
    Object(Box<Object>),
    /// Marked for deletion: Flux only cleans up after it now.
    Leaving(Key),
    Unreadable(Key, String),
}

impl Seen {
    pub fn key(&self) -> &Key {
        match self {
            Self::Object(object) => &object.key,
            Self::Leaving(key) | Self::Unreadable(key, _) => key,
        }
    }
}

/// Either kind. Fields that we do not use, such as a Kustomization's large inventory, are never built; those that we
/// do are checked later, so that one odd object cannot fail a whole list.
#[derive(Clone, Debug, Deserialize)]
pub struct Wire {
    #[serde(deserialize_with = "lean_metadata")]
    metadata: ObjectMeta,
    #[serde(default)]
    spec: WireSpec,
    #[serde(default)]
    status: WireStatus,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WireSpec {
    suspend: Value,
    url: Value,
    r#ref: Value,
    include: Value,
    source_ref: Value,
    depends_on: Value,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WireStatus {
    observed_generation: Value,
    last_handled_reconcile_at: Value,
    conditions: Value,
    artifact: Value,
    last_applied_revision: Value,
    last_attempted_revision: Value,
}

pub const ANNOTATION: &str = "reconcile.fluxcd.io/requestedAt";

/// Leaves out managed fields and other annotations, which are most of an object.
fn lean_metadata<'de, D: Deserializer<'de>>(deserializer: D) -> Result<ObjectMeta, D::Error> {
    #[derive(Default, Deserialize)]
    struct Annotations {
        #[serde(rename = "reconcile.fluxcd.io/requestedAt")]
        requested: Option<String>,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Metadata {
        name: Option<String>,
        namespace: Option<String>,
        uid: Option<String>,
        resource_version: Option<String>,
        generation: Option<i64>,
        deletion_timestamp: Option<k8s_openapi::apimachinery::pkg::apis::meta::v1::Time>,
        labels: Option<BTreeMap<String, String>>,
        annotations: Option<Annotations>,
    }
    let Metadata {
        name,
        namespace,
        uid,
        resource_version,
        generation,
        deletion_timestamp,
        labels,
        annotations,
    } = Metadata::deserialize(deserializer)?;
    let annotations = annotations
        .and_then(|a| a.requested)
        .map(|value| [(ANNOTATION.to_owned(), value)].into());
    Ok(ObjectMeta {
        name,
        namespace,
        uid,
        resource_version,
        generation,
        deletion_timestamp,
        labels,
        annotations,
        ..ObjectMeta::default()
    })
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Condition {
    r#type: String,
    status: String,
    reason: String,
    message: String,
    observed_generation: Option<i64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireRef {
    commit: String,
    name: String,
    tag: String,
    semver: String,
    branch: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Reference {
    kind: String,
    namespace: String,
    name: String,
}

#[derive(Deserialize)]
struct Include {
    repository: Reference,
}

#[derive(Default, Deserialize)]
struct Artifact {
    revision: Option<Revision>,
}

fn field<T: DeserializeOwned + Default>(value: &Value, name: &str) -> Result<T, String> {
    Option::<T>::deserialize(value)
        .map(Option::unwrap_or_default)
        .map_err(|_| format!("{name} has an unexpected type"))
}

impl Wire {
    pub fn read(self, kind: Kind) -> Seen {
        let meta = &self.metadata;
        let key = Key::new(
            kind,
            meta.namespace.as_deref().unwrap_or_default(),
            meta.name.as_deref().unwrap_or_default(),
        );
        match self.object(&key) {
            _ if meta.deletion_timestamp.is_some() => Seen::Leaving(key),
            Ok(object) => Seen::Object(Box::new(object)),
            Err(why) => Seen::Unreadable(key, why),
        }
    }

    fn object(&self, key: &Key) -> Result<Object, String> {
        let Self {
            metadata,
            spec,
            status,
        } = self;
        let generation = metadata.generation.unwrap_or_default();
        let conditions: Vec<Condition> = field(&status.conditions, "status.conditions")?;
        let condition = |name: &str| conditions.iter().find(|condition| condition.r#type == name);
        let ready_generation = condition("Ready")
            .and_then(|ready| ready.observed_generation)
            .unwrap_or(generation);
        let ready = condition("Ready").map_or(Ready::Absent, |ready| match &*ready.status {
            "True" => Ready::True,
            "False" => Ready::False(Box::new(Failure {
                reason: text::clip(&ready.reason, 100).into(),
                message: text::clip(&ready.message, limits::MESSAGE).into(),
                generation: ready_generation,
            })),
            _ => Ready::Unknown,
        });
        let observed: i64 = field(&status.observed_generation, "status.observedGeneration")?;
        let checking_health =
            condition("Healthy").is_some_and(|healthy| healthy.status == "Unknown");
        Ok(Object {
            key: key.clone(),
            generation,
            suspended: field(&spec.suspend, "spec.suspend")?,
            labels: metadata
                .labels
                .as_ref()
                .map(Labels::new)
                .unwrap_or_default(),
            requested: metadata
                .annotations
                .as_ref()
                .and_then(|all| all.get(ANNOTATION))
                .map(Digest::of),
            handled: field::<Option<String>>(
                &status.last_handled_reconcile_at,
                "status.lastHandledReconcileAt",
            )?
            .map(Digest::of),
            ready,
            current: observed == generation && ready_generation == generation,
            spec: match key.kind {
                Kind::GitRepository => Spec::Source(self.source(key)?),
                Kind::Kustomization => {
                    Spec::Kustomization(self.kustomization(key, checking_health)?)
                }
            },
        })
    }

    fn source(&self, key: &Key) -> Result<Source, String> {
        // source-controller's order of precedence, and its default.
        let follows = match field(&self.spec.r#ref, "spec.ref")? {
            WireRef { commit, .. } if !commit.is_empty() => Follows::Commit,
            WireRef { name, .. } if !name.is_empty() => Follows::Ref(Ref::parse(&name)),
            WireRef { tag, .. } if !tag.is_empty() => Follows::Ref(Ref::Tag(tag.into())),
            WireRef { semver, .. } if !semver.is_empty() => Follows::Semver,
            WireRef { branch, .. } if !branch.is_empty() => {
                Follows::Ref(Ref::Branch(branch.into()))
            }
            _ => Follows::Ref(Ref::Branch("master".into())),
        };
        let includes: Vec<Include> = field(&self.spec.include, "spec.include")?;
        Ok(Source {
            uid: self.metadata.uid.as_deref().unwrap_or_default().into(),
            location: Location::parse(&field::<String>(&self.spec.url, "spec.url")?)
                .unwrap_or_default(),
            follows,
            includes: includes
                .iter()
                .map(|include| include.repository.key(Kind::GitRepository, key))
                .collect(),
            revision: field::<Artifact>(&self.status.artifact, "status.artifact")?.revision,
        })
    }

    fn kustomization(&self, key: &Key, checking_health: bool) -> Result<Kustomization, String> {
        let source: Reference = field(&self.spec.source_ref, "spec.sourceRef")?;
        let depends_on: Vec<Reference> = field(&self.spec.depends_on, "spec.dependsOn")?;
        let applied: Option<Revision> = field(
            &self.status.last_applied_revision,
            "status.lastAppliedRevision",
        )?;
        let attempted: Option<Revision> = field(
            &self.status.last_attempted_revision,
            "status.lastAttemptedRevision",
        )?;
        Ok(Kustomization {
            source: (source.kind == "GitRepository").then(|| source.key(Kind::GitRepository, key)),
            depends_on: depends_on
                .iter()
                .map(|dependency| dependency.key(Kind::Kustomization, key))
                .collect(),
            // Nearly always the same, and then they share one string.
            attempted: if attempted == applied {
                applied.clone()
            } else {
                attempted
            },
            applied,
            checking_health,
        })
    }
}

impl Reference {
    fn key(&self, kind: Kind, from: &Key) -> Key {
        Key::new(
            kind,
            if self.namespace.is_empty() {
                from.namespace()
            } else {
                &self.namespace
            },
            &self.name,
        )
    }
}

/// A kind's API group and plural.
pub fn resource(kind: Kind) -> (&'static str, &'static str) {
    match kind {
        Kind::GitRepository => ("source.toolkit.fluxcd.io", "gitrepositories"),
        Kind::Kustomization => ("kustomize.toolkit.fluxcd.io", "kustomizations"),
    }
}

impl Resource for Wire {
    type DynamicType = Kind;
    type Scope = DynamicResourceScope;

    fn kind(kind: &Kind) -> Cow<'_, str> {
        kind.as_str().into()
    }

    fn group(kind: &Kind) -> Cow<'_, str> {
        resource(*kind).0.into()
    }

    fn version(_: &Kind) -> Cow<'_, str> {
        "v1".into()
    }

    fn plural(kind: &Kind) -> Cow<'_, str> {
        resource(*kind).1.into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
