apiVersion: v1
kind: Service
metadata:
  name: fluxcd-reconciler
  labels:
    app.kubernetes.io/name: fluxhook
    app.kubernetes.io/instance: fluxhook
spec:
  selector:
    app.kubernetes.io/name: fluxhook
    app.kubernetes.io/instance: fluxhook
  ports:
    - name: http
      port: 80
      targetPort: http
