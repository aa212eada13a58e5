//! Which forges get a status on each commit.

use super::Scope;
use crate::git::Location;
use std::sync::Arc;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Statuses {
    /// The status is named `fluxhook/CLUSTER`.
    pub cluster: Option<String>,
    /// Where people reach the admin port.
    pub page_url: Option<String>,
    pub forges: Vec<Forge>,
}

/// One entry under `statuses`.
#[derive(Clone, Debug, PartialEq)]
pub struct Forge {
    /// The entry's `host`, `repositories` and `namespaces`.
    pub scope: Arc<Scope>,
}

impl Statuses {
    /// The first entry that takes a source with this URL in this namespace.
    pub fn forge_of(&self, location: &Location, namespace: &str) -> Option<&Forge> {
        self.forges.iter().find(|forge| {
            forge.scope.has_host(&location.host)
                && forge.scope.has_repository(&location.path, true)
                && forge.scope.has_namespace(namespace)
        })
    }
}
