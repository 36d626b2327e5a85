{{- /* Templates, since Helm never upgrades what is in a chart's crds/ folder. files/crds links to the generated ones. */ -}}
{{- if .Values.crds.install }}
{{- $keep := dict
  "helm.sh/resource-policy" "keep"
  "argocd.argoproj.io/sync-options" "Prune=false,Delete=false"
  "kustomize.toolkit.fluxcd.io/prune" "disabled" }}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- $metadata := dict "annotations" $keep "labels" (include "drover.labels" $ | fromYaml) }}
{{- $_ := mergeOverwrite $crd.metadata $metadata }}
---
{{ toYaml $crd }}
{{- else }}
{{- fail "files/crds is empty: it is a link to crds/ in the repository. Install from a checkout, or from `helm package`." }}
{{- end }}
{{- end }}
