# The options that need the CRDs of the Gateway API and the Prometheus Operator.
httpRoute:
  enabled: true
  parentRefs: [{name: public, namespace: gateways}]
  hostnames: [fluxhook.example.com]
  timeout: 31m
serviceMonitor: {enabled: true, labels: {release: prometheus}}
prometheusRule: {enabled: true, labels: {release: prometheus}}
