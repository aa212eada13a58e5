apiVersion: v1
kind: Namespace
metadata:
  name: fluxhook
  labels:
    pod-security.kubernetes.io/enforce: restricted
