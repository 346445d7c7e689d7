{{- if (.Values.monitoring).serviceMonitor }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: drover
  namespace: drover-system
  labels: {{ toJson (.Values.monitoring.labels | default dict) }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: drover
  endpoints:
    - port: http
      path: /metrics
      interval: {{ .Values.monitoring.interval | default "60s" | quote }}
      # A series keeps its workload's namespace, and does not get Drover's.
      honorLabels: true
      authorization:
        credentials:
          name: drover-metrics
          key: token
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: drover-metrics
  namespace: drover-system
automountServiceAccountToken: false
---
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: drover-metrics
  namespace: drover-system
  annotations:
    kubernetes.io/service-account.name: drover-metrics
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: drover-metrics
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: drover-viewer
subjects:
  - kind: ServiceAccount
    name: drover-metrics
    namespace: drover-system
{{- end }}
