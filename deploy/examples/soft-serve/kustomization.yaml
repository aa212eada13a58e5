# A minimal Soft Serve with the hook. It reads two Secrets in its namespace, each with one entry
# `key`: soft-serve-admin (your public ssh key) and fluxhook-key (a key that fluxhook knows).
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: git
resources:
  - soft-serve.yaml
components:
  - ../../components/soft-serve
images:
  - name: fluxhook
    newName: registry.example.com/fluxhook
patches:
  # Optional: with several git servers, this one's host as spec.url spells it.
  - target: {kind: Deployment, name: soft-serve}
    patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: soft-serve
      spec:
        template:
          spec:
            containers:
              - name: soft-serve
                env:
                  - name: FLUXHOOK_GIT_HOST
                    value: soft-serve.git.svc.cluster.local
