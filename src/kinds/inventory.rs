//! `status.inventory`, and the ConfigMaps and Secrets that objects take values from.

use super::manifest::Reference;
use crate::{
    model::{Digest, Inventory, Key, values_name},
    support::{limits, text},
};
use serde::Deserialize;
use std::{borrow::Cow, collections::BTreeSet};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Entries<'a> {
    #[serde(borrow)]
    entries: Option<Vec<Entry<'a>>>,
}

#[derive(Deserialize)]
struct Entry<'a> {
    /// `NAMESPACE_NAME_GROUP_KIND`
    #[serde(borrow)]
    id: Cow<'a, str>,
}

impl Entries<'_> {
    /// The group and the kind of each entry.
    pub fn kinds(&self) -> impl Iterator<Item = (&str, &str)> {
        let parts = self.entries.iter().flatten().filter_map(Entry::parts);
        parts.map(|(_, _, group, kind)| (group, kind))
    }

    /// `remote`: the object has a `kubeConfig`.
    pub fn read(&self, remote: bool) -> Option<Box<Inventory>> {
        let mut objects = Vec::new();
        let mut values = Vec::new();
        let mut made = Vec::new();
        let mut unfollowed = BTreeSet::new();
        for entry in self.entries.iter().flatten() {
            let Some((namespace, name, group, kind)) = entry.parts() else {
                continue;
            };
            if group.is_empty() && matches!(kind, "ConfigMap" | "Secret") && !remote {
                values.push(values_name(kind, namespace, name));
            } else if let Some(kind) = super::named(kind).filter(|kind| kind.group == group) {
                objects.push(Key::new(kind, namespace, name));
            } else if is_fluxs(group) {
                unfollowed.insert(text::clip(kind, limits::REASON));
            } else if kind.ends_with("Secret") && !remote {
                // As a SealedSecret or an ExternalSecret does, unless it names another.
                made.push(values_name("Secret", namespace, name));
            }
        }
        values.extend(&made);
        if objects.is_empty() && values.is_empty() && unfollowed.is_empty() {
            return None;
        }
        objects.sort_unstable();
        values.sort_unstable();
        values.dedup();
        Some(Box::new(Inventory {
            objects: objects.into(),
            values: values.into(),
            made: made.into(),
            unfollowed: unfollowed.into_iter().map(Box::from).collect(),
            written: Box::default(),
            remote,
        }))
    }
}

/// Whether an API group is Flux's, or the Flux Operator's.
fn is_fluxs(group: &str) -> bool {
    group.ends_with(".fluxcd.io") || group == "fluxcd.controlplane.io"
}

impl Entry<'_> {
    /// Only the name can hold a `_`.
    fn parts(&self) -> Option<(&str, &str, &str, &str)> {
        let (namespace, rest) = self.id.split_once('_')?;
        let (rest, kind) = rest.rsplit_once('_')?;
        let (name, group) = rest.rsplit_once('_')?;
        Some((namespace, name, group, kind))
    }
}

/// Reads `valuesFrom` or `substituteFrom`, which point into the reader's own namespace.
pub fn values_read(references: &[Reference], reader: &Key) -> Box<[Digest]> {
    let digest = |from: &Reference| values_name(&from.kind, reader.namespace(), &from.name);
    references.iter().map(digest).collect()
}
