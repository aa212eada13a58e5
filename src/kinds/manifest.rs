//! An object as the API server sends it, and the fields that every kind shares.

use super::{
    KUSTOMIZATION,
    conditions::{Conditions, Ready},
    config_map,
    managers::Managers,
    resource_set,
};
use crate::{
    api::Why,
    model::{Digest, Failure, Key, Kind, Labels, Object, Phase, Retry, Role, Suspects, Versions},
};
use serde::Deserialize;
use serde_json::value::RawValue;
use std::{collections::BTreeMap, sync::Arc};

/// The annotation that asks Flux for a pass.
pub const ANNOTATION: &str = "reconcile.fluxcd.io/requestedAt";
/// With the same value as that, it has Flux forget how often a release has failed.
pub const RESET_ANNOTATION: &str = "reconcile.fluxcd.io/resetAt";

/// An object in a list or a watch. It is read as soon as it has arrived, so that a page of large
/// ones is never held whole.
#[derive(Deserialize)]
#[serde(from = "Raw")]
pub enum Item {
    Read(Manifest),
    /// A list of one of Kubernetes' own kinds leaves `kind` out of its items.
    OfUnknownKind(Box<Raw>),
}

pub struct Manifest {
    pub resource_version: Option<String>,
    pub object: Box<Object>,
    /// Why its spec or status cannot be read. Then the object has only its metadata, and has failed.
    pub unreadable: Option<String>,
}

/// Spec and status stay text until their kind reads them, so one odd object cannot fail a list.
#[derive(Deserialize)]
pub struct Raw {
    #[serde(default)]
    kind: String,
    metadata: Metadata,
    spec: Option<Box<RawValue>>,
    status: Option<Box<RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    name: String,
    namespace: String,
    uid: String,
    resource_version: Option<String>,
    generation: i64,
    deletion_timestamp: Option<String>,
    labels: Option<BTreeMap<String, String>>,
    annotations: Annotations,
    managed_fields: Managers,
}

#[derive(Default, Deserialize)]
struct Annotations {
    #[serde(rename = "reconcile.fluxcd.io/requestedAt")]
    requested: Option<String>,
    #[serde(rename = "fluxhook/record")]
    record: Option<String>,
    #[serde(rename = "deprecated.daemonset.template.generation")]
    template_generation: Option<String>,
    #[serde(rename = "kustomize.toolkit.fluxcd.io/reconcile")]
    for_kustomizations: Option<String>,
    #[serde(rename = "kustomize.toolkit.fluxcd.io/ssa")]
    apply_policy: Option<String>,
    #[serde(rename = "fluxcd.controlplane.io/reconcile")]
    for_the_operator: Option<String>,
    #[serde(rename = "source.extensions.fluxcd.io/reconcile")]
    for_generators: Option<String>,
}

/// Flux reads these values in any letter case.
fn says(value: Option<&String>, word: &str) -> bool {
    value.is_some_and(|value| value.eq_ignore_ascii_case(word))
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct CommonSpec {
    suspend: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct CommonStatus {
    observed_generation: i64,
    last_handled_reconcile_at: Option<String>,
    conditions: Conditions,
}

/// What a kind reads from.
pub struct Parts<'a> {
    raw: &'a Raw,
    pub conditions: Conditions,
}

impl Parts<'_> {
    pub fn spec<'a, T: Deserialize<'a> + Default>(&'a self) -> Result<T, String> {
        read_part("spec", self.raw.spec.as_deref())
    }

    pub fn status<'a, T: Deserialize<'a> + Default>(&'a self) -> Result<T, String> {
        read_part("status", self.raw.status.as_deref())
    }

    pub fn uid(&self) -> &str {
        &self.raw.metadata.uid
    }

    /// The text of a source's record.
    pub fn record(&self) -> Option<&str> {
        self.raw.metadata.annotations.record.as_deref()
    }

    /// A number that a DaemonSet shares with its newest pods.
    pub fn template_generation(&self) -> Option<u64> {
        let annotations = &self.raw.metadata.annotations;
        annotations.template_generation.as_ref()?.parse().ok()
    }

    pub fn is_disabled_for_the_operator(&self) -> bool {
        let annotations = &self.raw.metadata.annotations;
        says(annotations.for_the_operator.as_ref(), "disabled")
    }

    pub fn is_disabled_for_generators(&self) -> bool {
        let annotations = &self.raw.metadata.annotations;
        says(annotations.for_generators.as_ref(), "disabled")
    }

    pub fn managers(&self) -> &Managers {
        &self.raw.metadata.managed_fields
    }
}

fn read_part<'a, T>(name: &str, part: Option<&'a RawValue>) -> Result<T, String>
where
    T: Deserialize<'a> + Default,
{
    let Some(part) = part else {
        return Ok(T::default());
    };
    // Tracking the path allocates for every key, so it is left to a second reading of a bad part.
    serde_json::from_str(part.get()).map_err(|_| {
        let mut json = serde_json::Deserializer::from_str(part.get());
        let error = serde_path_to_error::deserialize::<_, T>(&mut json).err();
        let path = error
            .map(|error| error.path().to_string())
            .unwrap_or_default();
        format!("{name}.{path} has an unexpected type")
    })
}

impl From<Raw> for Item {
    fn from(raw: Raw) -> Self {
        let name = match &*raw.kind {
            // No other kind is watched as metadata.
            "PartialObjectMetadata" => config_map::DEFINITION.info.name,
            name => name,
        };
        match super::all().find(|kind| kind.name == name) {
            Some(kind) => Self::Read(raw.read_as(kind)),
            None => Self::OfUnknownKind(Box::new(raw)),
        }
    }
}

impl Item {
    pub fn resource_version(&self) -> Option<&String> {
        match self {
            Self::Read(manifest) => manifest.resource_version.as_ref(),
            Self::OfUnknownKind(raw) => raw.metadata.resource_version.as_ref(),
        }
    }

    /// `kind`: that of its list or watch.
    pub fn into_manifest(self, kind: Kind) -> Manifest {
        match self {
            Self::Read(manifest) => manifest,
            Self::OfUnknownKind(raw) => raw.read_as(kind),
        }
    }
}

fn unreadable(why: &str) -> Phase {
    Phase::Failed(Arc::new(Failure {
        why: Arc::new(Why::new(
            "Unreadable",
            format!("fluxhook cannot read it: {why}"),
        )),
        retry: Retry::Costly,
        built: None,
        suspects: Suspects::None,
    }))
}

impl Raw {
    fn read_as(self, kind: Kind) -> Manifest {
        let mut object = self.metadata.object(kind);
        let read = self
            .read_common(&mut object)
            .and_then(|parts| super::read(&parts, &mut object));
        if let Err(why) = &read {
            object = self.metadata.object(kind);
            object.phase = unreadable(why);
        }
        Manifest {
            resource_version: self.metadata.resource_version,
            object: Box::new(object),
            unreadable: read.err(),
        }
    }

    fn read_common(&self, object: &mut Object) -> Result<Parts<'_>, String> {
        let spec: CommonSpec = read_part("spec", self.spec.as_deref())?;
        let mut status: CommonStatus = read_part("status", self.status.as_deref())?;
        object.suspended = spec.suspend;
        object.observed = status.observed_generation == object.generation;
        object.in_pass = matches!(status.conditions.ready(), Ready::Unknown);
        if let Some(echo) = status.last_handled_reconcile_at {
            object.answered = Versions::of_request(&echo);
            object.handled = Some(Digest::of(echo));
        }
        status.conditions.keep_generation(object.generation);
        Ok(Parts {
            raw: self,
            conditions: status.conditions,
        })
    }
}

impl Metadata {
    /// As much of an object as its metadata tells.
    fn object(&self, kind: Kind) -> Object {
        let owner = self.owner(kind);
        let version = self
            .resource_version
            .as_ref()
            .and_then(|it| it.parse().ok());
        Object {
            key: Key::new(kind, &self.namespace, &self.name),
            uid: Digest::of(&self.uid),
            version: version.unwrap_or_default(),
            generation: self.generation,
            suspended: false,
            is_left_alone: owner.as_ref().is_some_and(|it| self.is_left_alone_by(it)),
            leaving: self.deletion_timestamp.is_some(),
            labels: self.labels.as_ref().map(Labels::new).unwrap_or_default(),
            requested: self.annotations.requested.as_ref().map(Digest::of),
            handled: None,
            answered: Versions::default(),
            phase: Phase::Unseen,
            observed: false,
            in_pass: false,
            is_assembled: false,
            packaging: None,
            inputs: Box::default(),
            dependencies: Box::default(),
            reads: Box::default(),
            owner,
            inventory: None,
            output: None,
            content: None,
            build: None,
            last_pass: None,
            origin: None,
            workload: None,
        }
    }

    /// By an annotation, or by a label of the same name.
    fn is_left_alone_by(&self, owner: &Key) -> bool {
        let has = |annotation: &Option<String>, name: &str, word: &str| {
            let label = self.labels.as_ref().and_then(|labels| labels.get(name));
            says(annotation.as_ref(), word) || says(label, word)
        };
        let Annotations {
            for_kustomizations,
            apply_policy,
            for_the_operator,
            ..
        } = &self.annotations;
        if owner.kind == KUSTOMIZATION {
            let policy = "kustomize.toolkit.fluxcd.io/ssa";
            has(
                for_kustomizations,
                "kustomize.toolkit.fluxcd.io/reconcile",
                "disabled",
            ) || has(apply_policy, policy, "Ignore")
                || has(apply_policy, policy, "IfNotPresent")
        } else if owner.kind == Kind(&resource_set::DEFINITION.info) {
            has(
                for_the_operator,
                "fluxcd.controlplane.io/reconcile",
                "disabled",
            )
        } else {
            false
        }
    }

    fn owner(&self, own: Kind) -> Option<Key> {
        let labels = self.labels.as_ref()?;
        let mut owners = super::all().filter_map(|kind| {
            let (namespace, name) = kind.owner_labels?;
            Some(Key::new(kind, labels.get(namespace)?, labels.get(name)?))
        });
        // A workload that has moved keeps the labels of its former owner.
        if own.role == Role::Workload && self.managed_fields.was_last_applied_by_helm() {
            owners.max_by_key(|owner| owner.kind.role == Role::Installer)
        } else {
            owners.next()
        }
    }
}

/// One object's pointer to another.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Reference {
    pub kind: String,
    namespace: String,
    pub name: String,
}

impl Reference {
    /// `None` for a kind that is not Flux's.
    pub fn key(&self, from: &Key) -> Option<Key> {
        Some(self.key_of(super::of_flux(&self.kind)?, from))
    }

    /// For a field that can point at one kind only.
    pub fn key_of(&self, kind: Kind, from: &Key) -> Key {
        Key::new(kind, self.namespace(from), &self.name)
    }

    pub fn namespace<'a>(&'a self, from: &'a Key) -> &'a str {
        if self.namespace.is_empty() {
            from.namespace()
        } else {
            &self.namespace
        }
    }
}
