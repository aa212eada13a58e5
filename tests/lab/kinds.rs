//! The kinds that the lab knows, and where the API server keeps them.

pub const GIT: &str = "GitRepository";
pub const OCI: &str = "OCIRepository";
pub const HELM_REPOSITORY: &str = "HelmRepository";
pub const BUCKET: &str = "Bucket";
pub const CHART: &str = "HelmChart";
pub const GENERATOR: &str = "ArtifactGenerator";
pub const ARTIFACT: &str = "ExternalArtifact";
pub const KUSTOMIZATION: &str = "Kustomization";
pub const RELEASE: &str = "HelmRelease";
pub const RESOURCE_SET: &str = "ResourceSet";

pub const FLUX_KINDS: [&str; 10] = [
    GIT,
    OCI,
    HELM_REPOSITORY,
    BUCKET,
    CHART,
    GENERATOR,
    ARTIFACT,
    KUSTOMIZATION,
    RELEASE,
    RESOURCE_SET,
];

pub fn api_version(kind: &str) -> &'static str {
    match kind {
        GIT | OCI | HELM_REPOSITORY | BUCKET | CHART | ARTIFACT => "source.toolkit.fluxcd.io/v1",
        GENERATOR => "source.extensions.fluxcd.io/v1beta1",
        KUSTOMIZATION => "kustomize.toolkit.fluxcd.io/v1",
        RELEASE => "helm.toolkit.fluxcd.io/v2",
        RESOURCE_SET | "ResourceSetInputProvider" => "fluxcd.controlplane.io/v1",
        "Receiver" => "notification.toolkit.fluxcd.io/v1",
        "CustomResourceDefinition" => "apiextensions.k8s.io/v1",
        "Deployment" | "StatefulSet" | "DaemonSet" => "apps/v1",
        "Job" => "batch/v1",
        "Role" | "RoleBinding" | "ClusterRole" | "ClusterRoleBinding" => {
            "rbac.authorization.k8s.io/v1"
        }
        _ => "v1",
    }
}

/// An object's URL path; with no name, its collection's.
pub fn path(kind: &str, namespace: &str, name: &str) -> String {
    let mut path = match api_version(kind) {
        "v1" => "/api/v1".to_owned(),
        version => format!("/apis/{version}"),
    };
    if !namespace.is_empty() {
        path += &format!("/namespaces/{namespace}");
    }
    path += &format!("/{}", plural(kind));
    if !name.is_empty() {
        path += &format!("/{name}");
    }
    path
}

fn plural(kind: &str) -> String {
    let kind = kind.to_lowercase();
    match kind.strip_suffix('y') {
        Some(stem) => format!("{stem}ies"),
        None => format!("{kind}s"),
    }
}
