# What drover may do in an EKS cluster that it manages. Put its IAM role in the Kubernetes group `drover`.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: drover-target
  labels:
    app.kubernetes.io/name: drover
rules:
  # Labels, taints and cordons.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch, patch]
  # Drains. `delete` serves `onDrainTimeout: Force`, and the pods that a change has broken.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, delete]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list]
  # A new node serves once its DaemonSets are Ready.
  - apiGroups: [apps]
    resources: [daemonsets]
    verbs: [list]
  # Whether the workloads that lost pods have recovered.
  - apiGroups: [apps]
    resources: [replicasets, statefulsets]
    verbs: [get]
  # Whether a load balancer may send to a node.
  - apiGroups: [""]
    resources: [services]
    verbs: [list]
  # Which pods are tied to a zone, and which volumes stay on a drained node.
  - apiGroups: [""]
    resources: [persistentvolumeclaims, persistentvolumes]
    verbs: [get]
  # Whether a drained node's volumes have detached.
  - apiGroups: [storage.k8s.io]
    resources: [volumeattachments]
    verbs: [list]
  # A rehearsal: which pods an anti-affinity selects, and whether a webhook may move a pod that its budget holds.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    verbs: [list]
  # Tells the owners of a node or a pod why it is drained.
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: drover-target
  labels:
    app.kubernetes.io/name: drover
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: drover-target}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: drover}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: drover-aws-auth
  namespace: kube-system
  labels:
    app.kubernetes.io/name: drover
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [aws-auth]
    verbs: [list, watch, patch]
  # For a cluster that has no aws-auth yet. RBAC cannot limit `create` to one name.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: drover-aws-auth
  namespace: kube-system
  labels:
    app.kubernetes.io/name: drover
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: drover-aws-auth}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: drover}
---
# The Lease with which an install claims this cluster. In a namespace of its own, drover can write no other Lease.
apiVersion: v1
kind: Namespace
metadata:
  name: drover-lease
  labels:
    app.kubernetes.io/name: drover
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: drover-lease
  namespace: drover-lease
  labels:
    app.kubernetes.io/name: drover
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: drover-lease
  namespace: drover-lease
  labels:
    app.kubernetes.io/name: drover
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: drover-lease}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: drover}
