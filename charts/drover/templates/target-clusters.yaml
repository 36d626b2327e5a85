{{- /*
Helm cannot create an object together with its CRD. Until the kind exists, a TargetCluster is therefore a hook, which
runs afterwards. It carries Helm's ownership marks, so the next upgrade takes it over as an ordinary object.
*/ -}}
{{- $kindExists := .Capabilities.APIVersions.Has "eks.drover.dev/v1alpha1/TargetCluster" }}
{{- range $name, $cluster := .Values.targetClusters }}
{{- $annotations := dict "helm.sh/resource-policy" "keep" }}
{{- if and $.Values.crds.install (not $kindExists) }}
{{- /* Without a delete policy, Helm would delete the object before it runs the hook. */}}
{{- $_ := merge $annotations (dict
  "helm.sh/hook" "post-install,post-upgrade"
  "helm.sh/hook-delete-policy" "hook-failed"
  "meta.helm.sh/release-name" $.Release.Name
  "meta.helm.sh/release-namespace" $.Release.Namespace) }}
{{- end }}
---
apiVersion: eks.drover.dev/v1alpha1
kind: TargetCluster
metadata:
  name: {{ $name | quote }}
  labels:
    {{- merge (include "drover.labels" $ | fromYaml) ($cluster.labels | default dict) | toYaml | nindent 4 }}
  annotations:
    {{- merge $annotations ($cluster.annotations | default dict) | toYaml | nindent 4 }}
spec:
  {{- toYaml $cluster.spec | nindent 2 }}
{{- end }}
