# Makes fluxhook the global post-receive hook of a Soft Serve Deployment. It expects the Deployment
# and its container to be named soft-serve, with the data volume at /soft-serve.
# deploy/examples/soft-serve shows its use.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - path: deployment.yaml
    target: {kind: Deployment, name: soft-serve}
replacements:
  # The init container mounts the data exactly as the server does, whatever its name and subPath.
  - source:
      kind: Deployment
      name: soft-serve
      fieldPath: spec.template.spec.containers.[name=soft-serve].volumeMounts.[mountPath=/soft-serve]
    targets:
      - select: {kind: Deployment, name: soft-serve}
        fieldPaths:
          - spec.template.spec.initContainers.[name=install-fluxhook].volumeMounts.0
