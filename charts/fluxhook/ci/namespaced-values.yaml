# Roles in place of the ClusterRole, with a ConfigMap and a Secret that are not the chart's.
watchNamespaces: [team-a, team-b]
existingConfigMap: own-config
existingSecret: own-keys
