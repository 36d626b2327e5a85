{{- /*
Each selector has its own Lease, so old and new pods would both lead during a rolling update to another selector.
The Recreate strategy is no cure: a server-side apply cannot switch an existing Deployment to it.
*/ -}}
{{- if and .Release.IsUpgrade .Values.replicas }}
{{- $wanted := list }}
{{- with .Values.selector }}
{{- $wanted = list (print "--selector=" .) }}
{{- end }}
{{- range .Values.extraArgs }}
{{- if hasPrefix "--selector" . }}
{{- $wanted = append $wanted . }}
{{- end }}
{{- end }}
{{- $ours := include "drover.selectorLabels" . | fromYaml }}
{{- range $pod := (lookup "v1" "Pod" .Release.Namespace "").items }}
{{- $labels := pick ($pod.metadata.labels | default dict) "app.kubernetes.io/name" "app.kubernetes.io/instance" }}
{{- if and (deepEqual $labels $ours) (not (has $pod.status.phase (list "Succeeded" "Failed"))) }}
{{- $running := list }}
{{- range $pod.spec.containers }}
{{- range ternary .args list (eq .name "drover") }}
{{- if hasPrefix "--selector" . }}
{{- $running = append $running . }}
{{- end }}
{{- end }}
{{- end }}
{{- if not (deepEqual $running $wanted) }}
{{- fail (printf "selector: the pod %s runs with another, and would lead beside the new pods. Upgrade with replicas=0 first, and again once the pods have gone" $pod.metadata.name) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
