{{- /* Only those that are missing: Drover keeps them up to date itself, and Helm would conflict with it. */}}
{{- range .Files.Get "definitions.yaml" | trimPrefix "---\n" | splitList "\n---\n" }}
{{- $definition := fromYaml . }}
{{- if not (lookup $definition.apiVersion $definition.kind "" $definition.metadata.name) }}
{{- $_ := set $definition.metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
---
{{ toYaml $definition }}
{{- end }}
{{- end }}
