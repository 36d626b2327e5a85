{{- if .Values.rbac.create }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "drover.fullname" . }}-view
  labels:
    {{- include "drover.labels" . | nindent 4 }}
    {{- if .Values.rbac.aggregateToView }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    {{- end }}
rules:
  - apiGroups: [eks.drover.dev]
    resources: [fargateprofiles, nodegroups, selfmanagednodegroups, targetclusters]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "drover.fullname" . }}-edit
  labels:
    {{- include "drover.labels" . | nindent 4 }}
    {{- if .Values.rbac.aggregateToEdit }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    {{- end }}
rules:
  - apiGroups: [eks.drover.dev]
    resources: [fargateprofiles, nodegroups, selfmanagednodegroups]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: [eks.drover.dev]
    resources: [nodegroups/scale, selfmanagednodegroups/scale]
    verbs: [get, update, patch]
{{- end }}
