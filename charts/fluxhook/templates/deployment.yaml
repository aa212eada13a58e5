{{- /* The parentheses let `helm upgrade --reuse-values` leave these values out. */ -}}
{{- $tokens := (.Values.tokens).existingSecret -}}
{{- $authorities := (.Values.caCertificates).configMap -}}
{{- if and (.Values.config).statuses (not $tokens) -}}
{{- fail "config.statuses needs a Secret of forge tokens in tokens.existingSecret" -}}
{{- end -}}
{{- $tag := .Values.image.tag | default .Chart.AppVersion -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "fluxhook.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicaCount }}
  # Senders do not retry, so the new pod is ready before the old one stops.
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      {{- include "fluxhook.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "fluxhook.selectorLabels" . | nindent 8 }}
        {{- $labels := .Values.podLabels | default dict }}
        {{- with omit $labels "app.kubernetes.io/name" "app.kubernetes.io/instance" }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "fluxhook.serviceAccountName" . }}
      enableServiceLinks: false
      # The drain takes 26 s at most.
      terminationGracePeriodSeconds: 30
      {{- with .Values.podSecurityContext }}
      securityContext:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: fluxhook
          image: {{ printf "%s:%s" .Values.image.repository $tag | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - serve
            - --port=8080
            - --admin-port=9090
            - --config-map=$(POD_NAMESPACE)/{{ include "fluxhook.configMapName" . }}
            - --keys-dir=/etc/fluxhook/keys
            {{- if $tokens }}
            - --tokens-dir=/etc/fluxhook/tokens
            {{- end }}
            - --log-level={{ .Values.logLevel }}
            - --log-format={{ .Values.logFormat }}
            {{- range .Values.watchNamespaces }}
            - --namespace={{ . }}
            {{- end }}
            {{- if .Values.legacyRoutes }}
            - --legacy-routes
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            {{- if $authorities }}
            - name: SSL_CERT_DIR
              value: /etc/ssl/certs:/etc/fluxhook/ca
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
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
          {{- with .Values.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- with .Values.securityContext }}
          securityContext:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          volumeMounts:
            # The whole volume: a subPath would never see a new key.
            - name: keys
              mountPath: /etc/fluxhook/keys
              readOnly: true
            {{- if $tokens }}
            - name: tokens
              mountPath: /etc/fluxhook/tokens
              readOnly: true
            {{- end }}
            {{- if $authorities }}
            - name: ca
              mountPath: /etc/fluxhook/ca
              readOnly: true
            {{- end }}
      volumes:
        - name: keys
          secret:
            secretName: {{ include "fluxhook.secretName" . }}
            {{- if .Values.legacyRoutes }}
            optional: true
            {{- end }}
        {{- with $tokens }}
        - name: tokens
          secret:
            secretName: {{ quote . }}
        {{- end }}
        {{- with $authorities }}
        - name: ca
          configMap:
            name: {{ quote . }}
        {{- end }}
      {{- $placement := list "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" }}
      {{- range $field := prepend $placement "imagePullSecrets" }}
      {{- with get $.Values $field }}
      {{ $field }}:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ . }}
      {{- end }}
