# What `drover plan` and `drover doctor` read in an EKS cluster. Put their IAM role in the Kubernetes group
# `drover-readers`. It can change nothing, but a pod's spec shows the values of its environment variables.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: drover-reader
  labels:
    app.kubernetes.io/name: drover
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods, namespaces, services]
    verbs: [list]
  - apiGroups: [""]
    resources: [persistentvolumeclaims, persistentvolumes]
    verbs: [get]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list]
  - apiGroups: [apps]
    resources: [daemonsets]
    verbs: [list]
  - apiGroups: [storage.k8s.io]
    resources: [volumeattachments]
    verbs: [list]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: drover-reader
  labels:
    app.kubernetes.io/name: drover
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: drover-reader}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: drover-readers}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: drover-aws-auth-reader
  namespace: kube-system
  labels:
    app.kubernetes.io/name: drover
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [aws-auth]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: drover-aws-auth-reader
  namespace: kube-system
  labels:
    app.kubernetes.io/name: drover
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: drover-aws-auth-reader}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: drover-readers}
