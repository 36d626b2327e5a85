# What drover may do in the management cluster. It creates and deletes none of its own kinds.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: drover
  namespace: drover-system
  labels:
    app.kubernetes.io/name: drover
    app.kubernetes.io/instance: drover
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: drover-clusters
  labels:
    app.kubernetes.io/name: drover
    app.kubernetes.io/instance: drover
rules:
  - apiGroups: [eks.drover.dev]
    resources: [targetclusters]
    verbs: [get, list, watch, patch]
  - apiGroups: [eks.drover.dev]
    resources: [targetclusters/status]
    verbs: [patch]
  # A group whose namespace or CRD is being deleted keeps its nodes, so drover looks at both first.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames:
      - fargateprofiles.eks.drover.dev
      - nodegroups.eks.drover.dev
      - selfmanagednodegroups.eks.drover.dev
      - targetclusters.eks.drover.dev
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: drover-clusters
  labels:
    app.kubernetes.io/name: drover
    app.kubernetes.io/instance: drover
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: drover-clusters}
subjects:
  - {kind: ServiceAccount, name: drover, namespace: drover-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: drover-groups
  labels:
    app.kubernetes.io/name: drover
    app.kubernetes.io/instance: drover
rules:
  - apiGroups: [eks.drover.dev]
    resources: [fargateprofiles, nodegroups, selfmanagednodegroups]
    verbs: [get, list, watch, patch]
  - apiGroups: [eks.drover.dev]
    resources: [fargateprofiles/status, nodegroups/status, selfmanagednodegroups/status]
    verbs: [patch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: drover-groups
  labels:
    app.kubernetes.io/name: drover
    app.kubernetes.io/instance: drover
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: drover-groups}
subjects:
  - {kind: ServiceAccount, name: drover, namespace: drover-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: drover
  namespace: drover-system
  labels:
    app.kubernetes.io/name: drover
    app.kubernetes.io/instance: drover
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update, patch]
  # For a TargetCluster's kubeconfigSecretRef.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: drover
  namespace: drover-system
  labels:
    app.kubernetes.io/name: drover
    app.kubernetes.io/instance: drover
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: drover}
subjects:
  - {kind: ServiceAccount, name: drover, namespace: drover-system}
