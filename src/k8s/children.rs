//! Asking the API server which objects another manages, past any watch.

use super::{Cluster, Permission, call::CallError, collection, watch::Page};
use crate::model::{Feed, Key};
use kube::api::ListParams;
use serde::Deserialize;
use std::time::Duration;

/// Names and generations are small, so a page can be long.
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
#[serde(default)]
struct Metadata {
    namespace: String,
    name: String,
    generation: i64,
}

impl Cluster {
    /// Each object in these feeds that has the owner's labels, with its generation.
    pub async fn children(
        &self,
        owner: &Key,
        feeds: &[Feed],
    ) -> Result<Vec<(Key, i64)>, ListError> {
        let mut children = Vec::new();
        for feed in feeds {
            match self.children_in(owner, feed).await {
                Ok(found) => children.extend(found),
                // 400: no label can hold the owner's name. The feed's own watch tells of the
                // others.
                Err(error) if matches!(error.code, Some(400 | 403 | 404)) => {}
                Err(error) => {
                    let permission = Permission::on(feed.kind, "list", feed.namespace.as_deref());
                    let message = error.explain(&permission);
                    return Err(ListError {
                        message,
                        retry_after: error.retry_after,
                    });
                }
            }
        }
        Ok(children)
    }

    async fn children_in(&self, owner: &Key, feed: &Feed) -> Result<Vec<(Key, i64)>, CallError> {
        let Some((namespace, name)) = owner.kind.owner_labels else {
            return Ok(Vec::new());
        };
        let labels = format!("{namespace}={},{name}={}", owner.namespace(), owner.name());
        let collection = collection(
            feed.kind,
            self.version(feed.kind),
            feed.namespace.as_deref(),
        );
        let mut params = ListParams::default().labels(&labels).limit(PAGE);
        let mut children = Vec::new();
        loop {
            let page: Page<Child> = self.page(collection.list_metadata(&params)?).await?;
            for Child { metadata } in page.items.into_iter().flatten() {
                let key = Key::new(feed.kind, &metadata.namespace, &metadata.name);
                children.push((key, metadata.generation));
            }
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(children);
            }
        }
    }
}
