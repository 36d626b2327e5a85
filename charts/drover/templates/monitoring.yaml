{{- $name := include "drover.fullname" . }}
{{- $labels := include "drover.labels" . | fromYaml }}
{{- $metadata := dict "name" $name "namespace" .Release.Namespace }}
{{- with .Values.monitoring }}
{{- $found := merge (dict "labels" (merge (deepCopy $labels) (.labels | default dict))) $metadata }}
{{- if or .service .serviceMonitor }}
---
apiVersion: v1
kind: Service
metadata:
  {{- merge (dict "labels" $labels) $metadata | toYaml | nindent 2 }}
spec:
  # Each replica is scraped by itself, since only the leader knows the groups.
  clusterIP: None
  selector:
    {{- include "drover.selectorLabels" $ | nindent 4 }}
  ports:
    - {name: metrics, port: {{ $.Values.metricsPort }}, targetPort: metrics}
{{- end }}
{{- if .serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- toYaml $found | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "drover.selectorLabels" $ | nindent 6 }}
  endpoints:
    # A group's `namespace` label must win over that of drover's pod.
    - {port: metrics, honorLabels: true}
{{- end }}
{{- if .alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- toYaml $found | nindent 2 }}
spec:
  {{- $.Files.Get "files/alerts.yaml" | replace `job="drover"` (printf `job="%s"` $name) | fromYaml | toYaml | nindent 2 }}
{{- end }}
{{- if .dashboard }}
{{- $dashboard := $.Files.Get "files/dashboard.json" | replace `job=\"drover\"` (printf `job=\"%s\"` $name) | fromJson }}
{{- $_ := set $dashboard "title" $name }}
{{- $_ := set $dashboard "uid" (printf "%s/%s" $.Release.Namespace $name | sha256sum | trunc 16) }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-dashboard
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- merge (dict "grafana_dashboard" "1") $found.labels | toYaml | nindent 4 }}
data:
  {{ $name }}.json: {{ toJson $dashboard | quote }}
{{- end }}
{{- end }}
