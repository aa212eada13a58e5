# Generated from charts/fluxhook by deploy/render.sh. Do not edit.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: fluxhook
  namespace: "fluxhook"
  labels:
    app.kubernetes.io/name: fluxhook
    app.kubernetes.io/instance: "fluxhook"
    app.kubernetes.io/version: "0.3.0"
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: fluxhook
  namespace: "fluxhook"
  labels:
    app.kubernetes.io/name: fluxhook
    app.kubernetes.io/instance: "fluxhook"
    app.kubernetes.io/version: "0.3.0"
data:
  config.yaml: |
    {}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fluxhook
  labels:
    app.kubernetes.io/name: fluxhook
    app.kubernetes.io/instance: "fluxhook"
    app.kubernetes.io/version: "0.3.0"
rules:
  - apiGroups: [source.toolkit.fluxcd.io]
    resources: [gitrepositories, ocirepositories, helmrepositories, buckets, helmcharts]
    verbs: [list, watch, patch]
  - apiGroups: [source.toolkit.fluxcd.io]
    resources: [externalartifacts]
    verbs: [list, watch]
  - apiGroups: [source.extensions.fluxcd.io]
    resources: [artifactgenerators]
    verbs: [list, watch, patch]
  - apiGroups: [kustomize.toolkit.fluxcd.io]
    resources: [kustomizations]
    verbs: [list, watch, patch]
  - apiGroups: [helm.toolkit.fluxcd.io]
    resources: [helmreleases]
    verbs: [list, watch, patch]
  - apiGroups: [fluxcd.controlplane.io]
    resources: [resourcesets]
    verbs: [list, watch, patch]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets]
    verbs: [list, watch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fluxhook
  labels:
    app.kubernetes.io/name: fluxhook
    app.kubernetes.io/instance: "fluxhook"
    app.kubernetes.io/version: "0.3.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: fluxhook
subjects:
  - kind: ServiceAccount
    name: fluxhook
    namespace: "fluxhook"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: fluxhook-config-reader
  namespace: "fluxhook"
  labels:
    app.kubernetes.io/name: fluxhook
    app.kubernetes.io/instance: "fluxhook"
    app.kubernetes.io/version: "0.3.0"
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: ["fluxhook"]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: fluxhook-config-reader
  namespace: "fluxhook"
  labels:
    app.kubernetes.io/name: fluxhook
    app.kubernetes.io/instance: "fluxhook"
    app.kubernetes.io/version: "0.3.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: fluxhook-config-reader
subjects:
  - kind: ServiceAccount
    name: fluxhook
    namespace: "fluxhook"
---
apiVersion: v1
kind: Service
metadata:
  name: fluxhook
  namespace: "fluxhook"
  labels:
    app.kubernetes.io/name: fluxhook
    app.kubernetes.io/instance: "fluxhook"
    app.kubernetes.io/version: "0.3.0"
spec:
  type: ClusterIP
  selector:
    app.kubernetes.io/name: fluxhook
    app.kubernetes.io/instance: "fluxhook"
  ports:
    - name: http
      port: 80
      targetPort: http
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: fluxhook
  namespace: "fluxhook"
  labels:
    app.kubernetes.io/name: fluxhook
    app.kubernetes.io/instance: "fluxhook"
    app.kubernetes.io/version: "0.3.0"
spec:
  replicas: 1
  # Senders do not retry, so the new pod is ready before the old one stops.
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: fluxhook
      app.kubernetes.io/instance: "fluxhook"
  template:
    metadata:
      labels:
        app.kubernetes.io/name: fluxhook
        app.kubernetes.io/instance: "fluxhook"
    spec:
      serviceAccountName: fluxhook
      enableServiceLinks: false
      # The drain takes 26 s at most.
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: fluxhook
          image: "fluxhook:0.3.0"
          imagePullPolicy: IfNotPresent
          args:
            - serve
            - --port=8080
            - --admin-port=9090
            - --config-map=$(POD_NAMESPACE)/fluxhook
            - --keys-dir=/etc/fluxhook/keys
            - --log-level=info
            - --log-format=text
          env:
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
          ports:
            - name: http
              containerPort: 8080
            - name: admin
              containerPort: 9090
          livenessProbe:
            httpGet:
              path: /healthz
              port: admin
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              path: /readyz
              port: admin
            periodSeconds: 5
            timeoutSeconds: 3
          resources:
            limits:
              memory: 48Mi
            requests:
              cpu: 10m
              memory: 16Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
          volumeMounts:
            # The whole volume: a subPath would never see a new key.
            - name: keys
              mountPath: /etc/fluxhook/keys
              readOnly: true
      volumes:
        - name: keys
          secret:
            secretName: fluxhook-keys
