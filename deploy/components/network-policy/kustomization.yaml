# Admits every pod in the cluster to the hook port, and none to the admin port.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - networkpolicy.yaml
