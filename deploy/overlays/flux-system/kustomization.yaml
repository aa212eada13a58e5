# fluxhook beside Flux's controllers. Flux's policies isolate every pod there, so it brings its own.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: flux-system
resources:
  - ../../base
components:
  - ../../components/network-policy
patches:
  # The namespace is Flux's: removing fluxhook must not delete it.
  - patch: |
      $patch: delete
      apiVersion: v1
      kind: Namespace
      metadata:
        name: fluxhook
