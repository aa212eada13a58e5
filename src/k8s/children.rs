//! Asking the API server about the objects that another manages, past any watch. Only their
//! metadata is sent.

use super::{Cluster, Permission, call::CallError, collection, paging::Paging, watch::Page};
use crate::model::{Feed, Key};
use kube::api::ListParams;
use serde::Deserialize;
use std::time::Duration;

/// Metadata is small, so a page can be long.
const PAGE: u32 = 1000;

pub struct ListError {
    pub message: String,
    pub retry_after: Option<Duration>,
}

/// An owner's objects in one feed.
#[derive(Default)]
pub struct Children {
    /// Each with its version.
    pub objects: Vec<(Key, u64)>,
    /// That of the list; zero if we may not make one.
    pub version: u64,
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
    resource_version: String,
}

impl Cluster {
    /// The objects in a feed that have the owner's labels.
    pub async fn children(&self, owner: &Key, feed: &Feed) -> Result<Children, ListError> {
        let mut children = Children::default();
        let Some((namespace, name)) = owner.kind.owner_labels else {
            return Ok(children);
        };
        let labels = format!("{namespace}={},{name}={}", owner.namespace(), owner.name());
        let mut params = ListParams::default().labels(&labels).limit(PAGE);
        let namespace = feed.namespace.as_deref();
        let collection = collection(feed.kind, self.version(feed.kind), namespace);
        let failed = |error: CallError| ListError {
            message: error.explain(&Permission::on(feed.kind, "list", namespace)),
            retry_after: error.retry_after,
        };
        let mut paging = Paging::begin();
        loop {
            let call = async { self.page(collection.list_metadata(&params)?).await };
            let page: Page<Child> = match call.await {
                Ok(page) => page,
                // 400: no label can hold the owner's name. Children are then left to their watch.
                Err(error) if matches!(error.code, Some(400 | 403 | 404)) => {
                    return Ok(Children::default());
                }
                Err(error) => return Err(failed(error)),
            };
            for Child { metadata } in page.items.into_iter().flatten() {
                let key = Key::new(feed.kind, &metadata.namespace, &metadata.name);
                children
                    .objects
                    .push((key, metadata.resource_version.parse().unwrap_or_default()));
            }
            params.continue_token = paging.next(page.metadata.continue_).map_err(failed)?;
            if params.continue_token.is_none() {
                let version = page
                    .metadata
                    .resource_version
                    .and_then(|it| it.parse().ok());
                children.version = version.unwrap_or_default();
                return Ok(children);
            }
        }
    }
}
