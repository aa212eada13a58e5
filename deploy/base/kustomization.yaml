# fluxhook for the whole cluster, with the chart's defaults.
# The pod starts once you have created the Secret fluxhook-keys: see docs/installing.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - fluxhook.yaml
