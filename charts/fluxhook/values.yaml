image:
  # Where you pushed the image, such as registry.example.com/fluxhook.
  repository: fluxhook
  # Empty: the chart's appVersion. To pin a digest, write 0.3.0@sha256:...
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# fluxhook's config.yaml: see docs/configuration.md. Empty, it finds sources by their URL and lets
# every key reach all of them. A change takes effect without a restart, but if you remove
# `senders` and keep other keys, restart the pods. With `workloads: false`, the role leaves out
# workloads and pods.
config: {}
# In place of `config`: a ConfigMap in the release's namespace, with the key config.yaml.
existingConfigMap: ""

# A Secret in the release's namespace with one entry per key, named SENDER or SENDER.anything.
# Empty: the chart generates a key for the sender `default` and keeps it on upgrade. Keeping it
# takes a cluster to look at, so set this if you deploy the output of `helm template`.
existingSecret: ""

# For commit statuses: a Secret in the release's namespace with one entry per forge token. The
# `token` of an entry under config.statuses names one. A changed token needs no restart.
tokens:
  existingSecret: ""

# For a forge with a private CA: a ConfigMap in the release's namespace whose entries are PEM
# certificates. They are trusted beside the public ones.
caCertificates:
  configMap: ""

# The namespaces whose Flux objects fluxhook may see and annotate, and whose workloads and pods it
# may see. They must exist.
# Empty: all of them, through a ClusterRole.
watchNamespaces: []

# Also serve the routes of fluxcd-reconciler on the hook port. They take no signature.
legacyRoutes: false

# error, warn, info or debug.
logLevel: info
# text or json.
logFormat: text
# More flags for `fluxhook serve`, such as --no-catch-up or --max-body=10MiB.
extraArgs: []
# More variables, as in a container: [{name: HTTPS_PROXY, value: "http://proxy.example.com:3128"}].
# A proxy is for forges only. The API server is always reached directly.
extraEnv: []

# Replicas are independent. More than one adds a PodDisruptionBudget.
replicaCount: 1

resources:
  requests:
    cpu: 10m
    memory: 16Mi
  limits:
    memory: 48Mi

# The hook port alone. The admin port is never part of this Service.
service:
  type: ClusterIP
  port: 80
  annotations: {}

# Routes /hook, and nothing else, from outside the cluster.
ingress:
  enabled: false
  className: ""
  annotations: {}
  # Host names, such as [fluxhook.example.com].
  hosts: []
  # As in an Ingress: [{secretName: fluxhook-tls, hosts: [fluxhook.example.com]}].
  tls: []

# The same through a Gateway. Needs the Gateway API's CRDs.
httpRoute:
  enabled: false
  annotations: {}
  # As in an HTTPRoute: [{name: public, namespace: gateways}].
  parentRefs: []
  hostnames: []
  # How long the Gateway waits for a reply, such as 31m. Set it above your longest `wait`.
  # Empty: the Gateway's own default, which may be as short as 15s.
  timeout: ""

# Says who may connect. Turn it on where other policies isolate pods, as in Flux's namespace.
# Both lists hold NetworkPolicy peers, and an empty one admits nobody.
networkPolicy:
  enabled: false
  # To the hook port. The default is every pod in the cluster.
  hookFrom:
    - namespaceSelector: {}
  # To the admin port: Prometheus, say. Probes and port-forward need no rule.
  adminFrom: []

# Scrapes /metrics through a second, cluster-internal Service. Needs the Prometheus Operator.
serviceMonitor:
  enabled: false
  # The labels by which your Prometheus selects it.
  labels: {}

# The alerts of alerts/rules.yaml. Needs the Prometheus Operator.
prometheusRule:
  enabled: false
  labels: {}

serviceAccount:
  create: true
  # Empty: the same name as the Deployment.
  name: ""

rbac:
  create: true

# Together, these two meet the restricted Pod Security Standard.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
topologySpreadConstraints: []
priorityClassName: ""

# The name of the Deployment and the Service, and the start of all other names.
# Empty: the release's name, with -fluxhook added unless it has that word.
fullnameOverride: ""
