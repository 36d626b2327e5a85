# drover-view adds to Kubernetes's view role. drover-edit can mean root on a node, so no one has it until you bind it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: drover-view
  labels:
    app.kubernetes.io/name: drover
    app.kubernetes.io/instance: drover
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [eks.drover.dev]
    resources: [fargateprofiles, nodegroups, selfmanagednodegroups, targetclusters]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: drover-edit
  labels:
    app.kubernetes.io/name: drover
    app.kubernetes.io/instance: drover
rules:
  - apiGroups: [eks.drover.dev]
    resources: [fargateprofiles, nodegroups, selfmanagednodegroups]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: [eks.drover.dev]
    resources: [nodegroups/scale, selfmanagednodegroups/scale]
    verbs: [get, update, patch]
