{{- with (.Values.archives).caBundle }}
{{- if not (contains "-----BEGIN CERTIFICATE" .) }}
{{- fail "archives.caBundle takes PEM text, not a path: use --set-file archives.caBundle=FILE" }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: drover-store-ca
  namespace: drover-system
data:
  ca.crt: {{ quote . }}
{{- end }}
