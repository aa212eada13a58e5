# Flux installs the chart from the registry that you pushed it to. Needs Flux 2.6 or later.
apiVersion: v1
kind: Namespace
metadata:
  name: fluxhook
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: OCIRepository
metadata:
  name: fluxhook
  namespace: fluxhook
spec:
  interval: 1h
  url: oci://registry.example.com/charts/fluxhook
  ref:
    tag: 0.3.0
  layerSelector:
    mediaType: application/vnd.cncf.helm.chart.content.v1.tar+gzip
    operation: copy
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: fluxhook
  namespace: fluxhook
spec:
  interval: 1h
  chartRef:
    kind: OCIRepository
    name: fluxhook
  values:
    image:
      repository: registry.example.com/fluxhook
