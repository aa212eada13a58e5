//! Asking the API server about the objects that another manages, past any watch. Only their
//! metadata is sent.

use super::{Cluster, Permission, collection, watch::Page};
use crate::{
    kinds::config_map_digest,
    model::{Digest, Feed, Key, Time},
};
use kube::{api::ListParams, core::Request};
use serde::Deserialize;
use std::{collections::BTreeMap, time::Duration};

/// Metadata is small, so a page can be long.
const PAGE: u32 = 1000;

pub struct ListError {
    pub message: String,
    pub retry_after: Option<Duration>,
}

#[derive(Deserialize)]
struct Child {
    metadata: Metadata,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    namespace: String,
    name: String,
    generation: i64,
    managed_fields: Vec<Manager>,
}

#[derive(Deserialize)]
struct Manager {
    /// When it last changed a field.
    time: Option<String>,
}

impl Cluster {
    /// Each of the owner's objects in these feeds, with its generation.
    pub async fn children(
        &self,
        owner: &Key,
        feeds: &[Feed],
    ) -> Result<Vec<(Key, i64)>, ListError> {
        let mut children = Vec::new();
        for feed in feeds {
            let namespace = feed.namespace.as_deref();
            let collection = collection(feed.kind, self.version(feed.kind), namespace);
            let permission = Permission::on(feed.kind, "list", namespace);
            for child in self.managed_by(owner, collection, &permission).await? {
                let key = Key::new(feed.kind, &child.namespace, &child.name);
                children.push((key, child.generation));
            }
        }
        Ok(children)
    }

    /// When each of the owner's ConfigMaps in these namespaces was last edited.
    pub async fn value_edits(
        &self,
        owner: &Key,
        namespaces: &[String],
    ) -> Result<BTreeMap<Digest, Time>, ListError> {
        let mut edits = BTreeMap::new();
        for namespace in namespaces {
            let collection = Request::new(format!("/api/v1/namespaces/{namespace}/configmaps"));
            let permission = Permission::list_config_maps(Some(namespace));
            for map in self.managed_by(owner, collection, &permission).await? {
                let managers = map.managed_fields.iter();
                let times = managers.filter_map(|manager| Time::parse(manager.time.as_deref()?));
                if let Some(edited) = times.max() {
                    edits.insert(config_map_digest(namespace, &map.name), edited);
                }
            }
        }
        Ok(edits)
    }

    /// The objects in a collection that have the owner's labels.
    async fn managed_by(
        &self,
        owner: &Key,
        collection: Request,
        permission: &Permission,
    ) -> Result<Vec<Metadata>, ListError> {
        let Some((namespace, name)) = owner.kind.owner_labels else {
            return Ok(Vec::new());
        };
        let labels = format!("{namespace}={},{name}={}", owner.namespace(), owner.name());
        let mut params = ListParams::default().labels(&labels).limit(PAGE);
        let mut found = Vec::new();
        loop {
            let call = async { self.page(collection.list_metadata(&params)?).await };
            let page: Page<Child> = match call.await {
                Ok(page) => page,
                // 400: no label can hold the owner's name. Children are then left to their watch,
                // and ConfigMaps count as edited.
                Err(error) if matches!(error.code, Some(400 | 403 | 404)) => return Ok(Vec::new()),
                Err(error) => {
                    return Err(ListError {
                        message: error.explain(permission),
                        retry_after: error.retry_after,
                    });
                }
            };
            found.extend(page.items.into_iter().flatten().map(|child| child.metadata));
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(found);
            }
        }
    }
}
