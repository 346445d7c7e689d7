# Roles for people who sign in to the panel with a Kubernetes token or through OIDC.
# A RoleBinding confines one to its namespace; a ClusterRoleBinding also covers the nodes.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: drover-viewer
rules:
  - apiGroups: [drover.internal]
    resources: [migrations, archives, archiveschedules, standbys]
    verbs: [get, list, watch]
  - apiGroups: [drover.internal]
    resources: [nfsvolumes, microservices]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: drover-operator
rules:
  - apiGroups: [drover.internal]
    resources: [migrations, archives]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [drover.internal]
    resources: [archiveschedules, standbys, nfsvolumes, microservices]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: drover-admin
rules:
  - apiGroups: [drover.internal]
    resources: [migrations, archives, archiveschedules, standbys]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [drover.internal]
    resources: [nfsvolumes, microservices]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, create, patch, delete]
  # The cluster has no such resources. Drover asks about these words.
  - apiGroups: [drover.internal]
    resources: [archives/files]
    verbs: [get]
  - apiGroups: [drover.internal]
    resources: [webhooks]
    verbs: [get, update]
  - apiGroups: [drover.internal]
    resources: [sessions]
    verbs: [list, delete]
