apiVersion: apps/v1
kind: Deployment
metadata:
  name: soft-serve
spec:
  template:
    spec:
      initContainers:
        # It writes into the data volume: a volume mounted over hooks/ would hide your other hooks.
        - name: install-fluxhook
          image: fluxhook:0.3.0
          args: [install-hook, /soft-serve/hooks]
          # The server's own user, which is root in its image, so that hooks/ belongs to the server
          # whichever of the two creates it. DAC_OVERRIDE is for a volume that root does not own.
          securityContext:
            runAsUser: 0
            runAsGroup: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add: [DAC_OVERRIDE]
            seccompProfile:
              type: RuntimeDefault
          resources:
            requests:
              cpu: 10m
              memory: 16Mi
            limits:
              memory: 48Mi
          volumeMounts:
            - name: data
              mountPath: /soft-serve
      containers:
        # Hooks inherit the server's environment.
        - name: soft-serve
          env:
            - name: FLUXHOOK_URL
              value: http://fluxhook.fluxhook.svc/hook
            - name: FLUXHOOK_SECRET_FILE
              value: /etc/fluxhook/key
          volumeMounts:
            - name: fluxhook-key
              mountPath: /etc/fluxhook
              readOnly: true
      volumes:
        - name: fluxhook-key
          secret:
            secretName: fluxhook-key
            # A missing key must not keep the git server down.
            optional: true
