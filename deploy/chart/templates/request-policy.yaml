{{- /* Only what is missing, since Drover outside the cluster makes the same. It stays with the definitions that it guards. */}}
{{- range .Files.Get "request-policy.json" | fromJsonArray }}
{{- if not (lookup .apiVersion .kind "" .metadata.name) }}
{{- $_ := set .metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
---
{{ toYaml . }}
{{- end }}
{{- end }}
