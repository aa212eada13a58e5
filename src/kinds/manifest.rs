//! An object as the API server sends it, and the fields that every kind shares.

use super::{ALL, conditions::Conditions};
use crate::model::{Digest, Key, Kind, Labels, Object, Phase, Time, Times};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::value::RawValue;
use std::collections::BTreeMap;

/// The annotation that asks Flux for a pass.
pub const ANNOTATION: &str = "reconcile.fluxcd.io/requestedAt";

/// What a watch showed.
#[derive(Debug)]
pub enum Seen {
    Object(Box<Object>),
    Unreadable(Key, String),
}

impl Seen {
    pub fn key(&self) -> &Key {
        match self {
            Self::Object(object) => &object.key,
            Self::Unreadable(key, _) => key,
        }
    }
}

/// An object, read as soon as it has arrived, so that a page of large ones is never held whole.
#[derive(Deserialize)]
#[serde(try_from = "Raw")]
pub struct Manifest {
    pub resource_version: Option<String>,
    pub seen: Seen,
}

/// Spec and status stay text until their kind reads them, so one odd object cannot fail a list.
#[derive(Deserialize)]
struct Raw {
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
    annotations: Option<Annotations>,
    managed_fields: Option<Vec<ManagedFields>>,
}

#[derive(Deserialize)]
struct Annotations {
    #[serde(rename = "reconcile.fluxcd.io/requestedAt")]
    requested: Option<String>,
}

#[derive(Deserialize)]
struct ManagedFields {
    /// When this manager last changed a field.
    time: Option<String>,
    #[serde(rename = "fieldsV1", default)]
    fields: Fields,
}

#[derive(Default, Deserialize)]
struct Fields {
    #[serde(rename = "f:spec")]
    spec: Option<IgnoredAny>,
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

impl TryFrom<Raw> for Manifest {
    type Error = &'static str;

    fn try_from(raw: Raw) -> Result<Self, Self::Error> {
        let definition = ALL
            .iter()
            .find(|definition| definition.info.name == raw.kind)
            .ok_or("an object of an unknown kind")?;
        let key = Key::new(
            Kind(&definition.info),
            &raw.metadata.namespace,
            &raw.metadata.name,
        );
        let read = raw.common(&key).and_then(|(parts, mut object)| {
            (definition.read)(&parts, &mut object)?;
            Ok(object)
        });
        let seen = match read {
            Ok(object) => Seen::Object(Box::new(object)),
            Err(why) => Seen::Unreadable(key, why),
        };
        Ok(Self {
            resource_version: raw.metadata.resource_version,
            seen,
        })
    }
}

impl Raw {
    fn common(&self, key: &Key) -> Result<(Parts<'_>, Object), String> {
        let metadata = &self.metadata;
        let spec: CommonSpec = read_part("spec", self.spec.as_deref())?;
        let mut status: CommonStatus = read_part("status", self.status.as_deref())?;
        status.conditions.keep_generation(metadata.generation);
        let requested = metadata
            .annotations
            .as_ref()
            .and_then(|all| all.requested.as_ref());
        let handled = status.last_handled_reconcile_at;
        let object = Object {
            key: key.clone(),
            generation: metadata.generation,
            suspended: spec.suspend,
            leaving: metadata.deletion_timestamp.is_some(),
            labels: metadata
                .labels
                .as_ref()
                .map(Labels::new)
                .unwrap_or_default(),
            requested: requested.map(Digest::of),
            handled: handled.as_ref().map(Digest::of),
            phase: Phase::Unseen,
            observed: status.observed_generation == metadata.generation,
            repeating: false,
            by_version_only: false,
            inputs: Box::default(),
            dependencies: Box::default(),
            reads: Box::default(),
            owner: metadata.owner(),
            inventory: None,
            output: None,
            content: None,
            origin: None,
            times: Times {
                edited: metadata.edited(),
                // The value is opaque to Flux, but ours and the Flux CLI's are times.
                passed: handled.as_deref().and_then(Time::parse),
                ..Times::default()
            },
        };
        Ok((
            Parts {
                raw: self,
                conditions: status.conditions,
            },
            object,
        ))
    }
}

impl Metadata {
    fn owner(&self) -> Option<Key> {
        let labels = self.labels.as_ref()?;
        super::all().find_map(|kind| {
            let (namespace, name) = kind.owner_labels?;
            Some(Key::new(kind, labels.get(namespace)?, labels.get(name)?))
        })
    }

    /// When someone who manages a part of the spec last changed the object, or deleted it.
    fn edited(&self) -> Option<Time> {
        let managers = self.managed_fields.iter().flatten();
        let edits = managers.filter(|manager| manager.fields.spec.is_some());
        let times = edits
            .map(|manager| &manager.time)
            .chain([&self.deletion_timestamp]);
        times.filter_map(|time| Time::parse(time.as_deref()?)).max()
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
        Some(self.key_of(super::named(&self.kind)?, from))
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
