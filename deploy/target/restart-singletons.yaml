# Apply this beside rbac.yaml only where a group sets `rollout.drain.restartSingletons`.
# Whoever may patch a Deployment may run any image in its namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: drover-restart-singletons
  labels:
    app.kubernetes.io/name: drover
rules:
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: drover-restart-singletons
  labels:
    app.kubernetes.io/name: drover
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: drover-restart-singletons}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: drover}
