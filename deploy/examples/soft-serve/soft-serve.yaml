apiVersion: v1
kind: Namespace
metadata:
  name: git
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: soft-serve
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 1Gi
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: soft-serve
spec:
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app.kubernetes.io/name: soft-serve
  template:
    metadata:
      labels:
        app.kubernetes.io/name: soft-serve
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      containers:
        - name: soft-serve
          image: charmcli/soft-serve:v0.12.2
          env:
            - name: SOFT_SERVE_INITIAL_ADMIN_KEYS
              valueFrom:
                secretKeyRef: {name: soft-serve-admin, key: key}
          ports:
            - {name: ssh, containerPort: 23231}
            - {name: http, containerPort: 23232}
          volumeMounts:
            - name: repositories
              mountPath: /soft-serve
      volumes:
        - name: repositories
          persistentVolumeClaim:
            claimName: soft-serve
---
apiVersion: v1
kind: Service
metadata:
  name: soft-serve
spec:
  selector:
    app.kubernetes.io/name: soft-serve
  ports:
    - {name: ssh, port: 23231, targetPort: ssh}
    - {name: http, port: 23232, targetPort: http}
