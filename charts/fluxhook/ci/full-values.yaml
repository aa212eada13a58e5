# Every option that needs no CRD.
image: {repository: registry.example.com/fluxhook, tag: test}
imagePullSecrets: [{name: registry}]
config:
  debounce: 2s
  repositories:
    config:
      - {kind: GitRepository, namespace: infra, name: config}
      - {kind: Kustomization, namespace: apps, matchLabels: {tier: web}}
  senders:
    default: {}
legacyRoutes: true
logLevel: debug
logFormat: json
extraArgs: [--no-catch-up, --max-body=1MiB]
replicaCount: 2
service: {port: 8000, annotations: {example.com/team: platform}}
ingress:
  enabled: true
  className: public
  annotations: {example.com/team: platform}
  hosts: [fluxhook.example.com]
  tls: [{secretName: fluxhook-tls, hosts: [fluxhook.example.com]}]
networkPolicy:
  enabled: true
  adminFrom:
    - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}
podAnnotations: {example.com/team: platform}
podLabels: {team: platform}
nodeSelector: {kubernetes.io/os: linux}
tolerations: [{key: dedicated, operator: Exists}]
affinity:
  nodeAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
      - weight: 1
        preference: {matchExpressions: [{key: dedicated, operator: Exists}]}
topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: kubernetes.io/hostname
    whenUnsatisfiable: ScheduleAnyway
    labelSelector: {matchLabels: {app.kubernetes.io/name: fluxhook}}
priorityClassName: system-cluster-critical
