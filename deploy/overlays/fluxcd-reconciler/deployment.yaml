apiVersion: apps/v1
kind: Deployment
metadata:
  name: fluxhook
  namespace: fluxhook
spec:
  template:
    metadata:
      labels:
        # `kubectl apply` over the old Service leaves this label in its selector.
        app: fluxcd-reconciler
    spec:
      tolerations:
        - {key: pcloud, operator: Equal, value: role, effect: NoSchedule}
      containers:
        - name: fluxhook
          resources:
            limits:
              cpu: 100m
              memory: 24Mi
      volumes:
        # The legacy routes need no key. Create the Secret when the first sender signs.
        - name: keys
          secret:
            optional: true
