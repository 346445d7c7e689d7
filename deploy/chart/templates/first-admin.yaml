# Someone to sign in as, with `kubectl -n drover-system create token admin`.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: admin
  namespace: drover-system
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: drover-first-admin
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: drover-admin
subjects:
  - kind: ServiceAccount
    name: admin
    namespace: drover-system
