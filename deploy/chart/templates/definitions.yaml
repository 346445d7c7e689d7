{{- /* Only those that are missing: Drover keeps them up to date itself, and Helm would conflict with it. */}}
{{- range .Files.Get "definitions.yaml" | trimPrefix "---\n" | splitList "\n---\n" }}
{{- $definition := fromYaml . }}
{{- /* Drover makes these two itself, so that deleting the manifest cannot take the declared workloads along. */}}
{{- $ownsWorkloads := has $definition.spec.names.kind (list "Microservice" "NFSVolume") }}
{{- if not (or $ownsWorkloads (lookup $definition.apiVersion $definition.kind "" $definition.metadata.name)) }}
{{- $_ := set $definition.metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
---
{{ toYaml $definition }}
{{- end }}
{{- end }}
