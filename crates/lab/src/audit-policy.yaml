# The admin's writes, which the tests compare with the simulator's.
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - level: Request
    users: ["system:admin"]
    verbs: [create, update, patch, delete]
    resources:
      - resources: [pods, pods/eviction, pods/binding, persistentvolumeclaims, persistentvolumes, nodes]
      - group: apps
        resources: [statefulsets]
      - group: drover.internal
        resources: [migrations, archives]
