{{- if and (ne .Release.Namespace "drover-system") (not (lookup "v1" "Namespace" "" "drover-system")) }}
apiVersion: v1
kind: Namespace
metadata:
  name: drover-system
  labels:
    # Movers run as root and mount a host folder.
    pod-security.kubernetes.io/enforce: privileged
  annotations:
    helm.sh/resource-policy: keep
{{- end }}
