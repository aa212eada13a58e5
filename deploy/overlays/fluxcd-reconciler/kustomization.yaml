# fluxhook in the place of fluxcd-reconciler: see docs/migrating.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
# The namespace in the address that your callers use.
namespace: dodo-fluxcd-reconciler
resources:
  - ../../base
  - service.yaml
patches:
  - path: deployment.yaml
  - target: {kind: Deployment, name: fluxhook}
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --legacy-routes
  # Soft Serve's and installers' notices are small, and larger bodies take a good part of 24Mi.
  - target: {kind: Deployment, name: fluxhook}
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --max-body=1MiB
  # The namespace exists already, and is not ours to relabel or delete.
  - patch: |
      $patch: delete
      apiVersion: v1
      kind: Namespace
      metadata:
        name: fluxhook
