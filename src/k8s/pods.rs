//! Listing one page of a workload's pods. They are never watched.

use super::{Cluster, ListError, Permission, call::CallError, watch::Page};
use crate::{
    kinds::{pod, replica_set},
    model::{Key, PodSelector, Pods},
    support::limits,
};
use kube::{api::ListParams, core::Request};

/// Far more than the ten old sets that a Deployment keeps by default. Only metadata is sent.
const SETS: u32 = 500;

impl Cluster {
    /// `None` if our role does not allow it.
    pub async fn pods(&self, key: &Key, selector: &PodSelector) -> Result<Option<Pods>, ListError> {
        let [of_sets, of_pods] = Permission::of_pods(Some(key.namespace()));
        let labels = match selector {
            PodSelector::Nothing => None,
            PodSelector::Labels(labels) | PodSelector::Ordered { labels, .. } => {
                Some(labels.to_string())
            }
            PodSelector::NewestSet(labels) => match self.newest_set(key, labels).await {
                Ok(label) => label.map(|label| format!("{labels},{label}")),
                Err(error) => return unlisted(&error, &of_sets),
            },
        };
        let Some(labels) = labels else {
            return Ok(Some(Pods::default()));
        };
        match self.page_of_pods(key, &labels).await {
            Ok(page) => Ok(Some(pod::read(page, selector))),
            Err(error) => unlisted(&error, &of_pods),
        }
    }

    async fn newest_set(&self, key: &Key, labels: &str) -> Result<Option<String>, CallError> {
        let path = format!("/apis/apps/v1/namespaces/{}/replicasets", key.namespace());
        let params = ListParams::default().labels(labels).limit(SETS);
        let page: Page<_> = self
            .page(Request::new(path).list_metadata(&params)?)
            .await?;
        let sets = page.items.unwrap_or_default();
        Ok(replica_set::newest_label(&sets, key.name()))
    }

    async fn page_of_pods(&self, key: &Key, labels: &str) -> Result<Vec<pod::Pod>, CallError> {
        let path = format!("/api/v1/namespaces/{}/pods", key.namespace());
        let params = ListParams::default()
            .labels(labels)
            .fields("status.phase!=Succeeded")
            .limit(limits::PODS);
        let page: Page<_> = self.page(Request::new(path).list(&params)?).await?;
        Ok(page.items.unwrap_or_default())
    }
}

fn unlisted(error: &CallError, attempt: &Permission) -> Result<Option<Pods>, ListError> {
    if error.code == Some(403) {
        return Ok(None);
    }
    Err(ListError {
        message: error.explain(attempt),
        retry_after: error.retry_after,
    })
}
