# Generated from charts/fluxhook by deploy/render.sh. Do not edit.
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: fluxhook
  namespace: "fluxhook"
  labels:
    app.kubernetes.io/name: fluxhook
    app.kubernetes.io/instance: "fluxhook"
    app.kubernetes.io/version: "0.3.0"
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: fluxhook
      app.kubernetes.io/instance: "fluxhook"
  policyTypes: [Ingress]
  ingress:
    - ports:
        - port: 8080
      from:
        - namespaceSelector: {}
