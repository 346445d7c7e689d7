apiVersion: v1
kind: ServiceAccount
metadata:
  name: drover
  namespace: drover-system
---
{{ include "drover.role" (dict "name" "drover-engine") }}
rules:
  - apiGroups: [drover.internal]
    resources: [migrations, archives, archiveschedules, stores, standbys]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [drover.internal]
    resources: [migrations/status, archives/status, standbys/status]
    verbs: [update]
  - apiGroups: [drover.internal]
    resources: [nfsvolumes, microservices]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [drover.internal]
    resources: [archiveschedules/status, stores/status, nfsvolumes/status, microservices/status]
    verbs: [patch]
  # A restore from another namespace takes this, and the panel asks for one in Drover's name.
  - apiGroups: [drover.internal]
    resources: [archives/files]
    verbs: [get]
  # Where owner references are policed, one that blocks a deletion takes this.
  - apiGroups: [drover.internal]
    resources: [nfsvolumes/finalizers, microservices/finalizers]
    verbs: [update]
  # To learn when OpenKruise or Felis is installed.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [clonesets.apps.kruise.io, minecraftservers.felis.lolicon.best]
    verbs: [list, watch]
  # A newer Drover brings its definitions up to date.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames:
      - migrations.drover.internal
      - archives.drover.internal
      - archiveschedules.drover.internal
      - stores.drover.internal
      - standbys.drover.internal
      - nfsvolumes.drover.internal
      - microservices.drover.internal
    verbs: [get, list, watch, create, patch]
  # The UID of kube-system tells this cluster's archives from another's.
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [drover-system, kube-system]
    verbs: [get]
  {{- if not (kindIs "invalid" (.Values.archives).pausing) }}
  # A label on it says whether archives may pause.
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [drover-system]
    verbs: [patch]
  {{- end }}
  {{- if (.Values.archives).hooks }}
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [get, create]
  {{- end }}
  # A member's rights are looked for in each namespace.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
  # Retiring a node deletes it.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, patch, delete]
  # The kubelet's own word on which pods run, and on its disk.
  - apiGroups: [""]
    resources: [nodes/proxy]
    verbs: [get]
  - apiGroups: [""]
    resources: [persistentvolumes]
    verbs: [get, list, watch, create, patch, delete]
  # A plan tries the pod's replacement as a dry run, which takes the right to create it.
  - apiGroups: [""]
    resources: [pods, persistentvolumeclaims]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [persistentvolumeclaims/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods/eviction, pods/binding]
    verbs: [create]
  # To pull a workload's private images on the target, and to reach the store that an archive names.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
  - apiGroups: [""]
    resources: [events, resourcequotas]
    verbs: [list]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
  - apiGroups: [apps]
    resources: [deployments, statefulsets]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [apps.kruise.io]
    resources: [clonesets]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  # An annotation wakes a controller from its back-off.
  - apiGroups: [apps]
    resources: [replicasets, statefulsets]
    verbs: [patch]
  # A Felis server, the Jobs that may hold its lock, and whether Felis is in distributed mode.
  - apiGroups: [felis.lolicon.best]
    resources: [minecraftservers]
    verbs: [list, watch, patch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list]
  - apiGroups: [apps]
    resources: [deployments]
    resourceNames: [felis-api]
    verbs: [get]
  # A plan names the CronJobs that share a claim.
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [list, watch]
  # Where the provisioner keeps each node's volumes.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [local-path-config]
    verbs: [get]
  # This policy keeps a reinstalled claim off a folder that its data has left.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    resourceNames: [drover-stale-folders, drover-stale-folders-warning]
    verbs: [create, patch, delete]
  # This one checks the rights of whoever asks for a hook, a rehearsal or another namespace's archive.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    resourceNames: [drover-requests]
    verbs: [get]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, csidrivers, csistoragecapacities]
    verbs: [get, list, watch]
  # A dead node's last heartbeat.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get]
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
---
{{ include "drover.role" (dict "name" "drover-engine" "namespace" "drover-system") }}
rules:
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [get, create]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  - apiGroups: [""]
    resources: [configmaps, secrets]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
