apiVersion: batch/v1
kind: Job
metadata:
  name: drover-uninstall
  namespace: drover-system
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 0
  template:
    spec:
      {{- include "drover.pod" . | nindent 6 }}
      restartPolicy: Never
      containers:
        - {{- include "drover.container" . | nindent 10 }}
          args: [prepare-uninstall]
