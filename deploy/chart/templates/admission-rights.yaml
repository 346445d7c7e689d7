{{- if .Values.admission }}
{{ include "drover.role" (dict "name" "drover-admission") }}
rules:
  # Creating one is a dry run, which shows that a rejection holds.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [create]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    verbs: [list, watch, create]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    resourceNames: [drover-gate-pods, drover-gate-taints, drover-gate-names, drover-rejected-nodes]
    verbs: [get, patch, delete]
  # A check asks, in a node's name, whether it could approve itself. Names cannot be limited by prefix.
  - apiGroups: [""]
    resources: [users]
    verbs: [impersonate]
  - apiGroups: [""]
    resources: [groups]
    resourceNames: ["system:nodes"]
    verbs: [impersonate]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    resourceNames: [kubernetes]
    verbs: [get]
---
{{ include "drover.role" (dict "name" "drover-admission" "namespace" "kube-system") }}
rules:
  # Bootstrap tokens.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [list, watch, create, delete]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [kube-root-ca.crt]
    verbs: [get]
---
{{ include "drover.role" (dict "name" "drover-admission" "namespace" "drover-system") }}
rules:
  - apiGroups: [""]
    resources: [services]
    verbs: [list, create, delete]
{{- end }}
