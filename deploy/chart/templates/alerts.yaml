{{- if (.Values.monitoring).rules }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: drover
  namespace: drover-system
  labels: {{ toJson (.Values.monitoring.labels | default dict) }}
spec:
  {{- .Files.Get "alerts.yaml" | nindent 2 }}
{{- end }}
