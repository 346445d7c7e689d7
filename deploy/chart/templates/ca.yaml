{{- with .Values.caBundle }}
{{- if not (contains "-----BEGIN CERTIFICATE" .) }}
{{- fail "caBundle takes PEM text, not a path: use --set-file caBundle=FILE" }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: drover-ca
  namespace: drover-system
data:
  ca.crt: {{ quote . }}
{{- end }}
