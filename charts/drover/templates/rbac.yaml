{{- if .Values.rbac.create }}
{{- $name := include "drover.fullname" . }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-clusters
  labels:
    {{- include "drover.labels" . | nindent 4 }}
rules:
  - apiGroups: [eks.drover.dev]
    resources: [targetclusters]
    verbs: [get, list, watch, patch]
  - apiGroups: [eks.drover.dev]
    resources: [targetclusters/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [namespaces]
    {{- with .Values.watchNamespaces }}
    resourceNames: {{ toJson . }}
    {{- end }}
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
{{ include "drover.binding" (dict "root" . "kind" "ClusterRole" "name" (print $name "-clusters")) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-groups
  labels:
    {{- include "drover.labels" . | nindent 4 }}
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
{{- range .Values.watchNamespaces | default (list "") }}
---
{{ include "drover.binding" (dict "root" $ "kind" "ClusterRole" "name" (print $name "-groups") "namespace" .) }}
{{- end }}
{{- if and .Values.watchNamespaces (not (has "default" .Values.watchNamespaces)) }}
---
# The events of a TargetCluster, which has no namespace, go to "default".
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-events
  namespace: default
  labels:
    {{- include "drover.labels" . | nindent 4 }}
rules:
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
---
{{ include "drover.binding" (dict "root" . "kind" "Role" "name" (print $name "-events") "namespace" "default") }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "drover.labels" . | nindent 4 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update, patch]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
---
{{ include "drover.binding" (dict "root" . "kind" "Role" "name" $name "namespace" .Release.Namespace) }}
{{- $secrets := dict }}
{{- range .Values.rbac.secrets }}
{{- $_ := set $secrets .namespace (append (get $secrets .namespace | default list) .name) }}
{{- end }}
{{- range $namespace, $names := $secrets }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-secrets
  namespace: {{ $namespace | quote }}
  labels:
    {{- include "drover.labels" $ | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: {{ toJson $names }}
    verbs: [get]
---
{{ include "drover.binding" (dict "root" $ "kind" "Role" "name" (print $name "-secrets") "namespace" $namespace) }}
{{- end }}
{{- end }}
