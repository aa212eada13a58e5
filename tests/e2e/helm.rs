//! A commit is followed through releases, charts and other sources, on the real helm-controller.

mod blame;
mod charts;
mod failures;
mod hidden_edits;
mod installer;
mod older_clusters;
mod registry_notices;
mod releases;
mod sources;
