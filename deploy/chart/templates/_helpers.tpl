{{/* What the server's pods and the uninstall hook's have in common. */}}
{{- define "drover.pod" -}}
serviceAccountName: drover
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile:
    type: RuntimeDefault
imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
nodeSelector: {{ toJson .Values.nodeSelector }}
tolerations: {{ toJson .Values.tolerations }}
{{- if or (.Values.archives).claim (.Values.archives).caBundle .Values.caBundle }}
volumes:
  {{- with .Values.archives.claim }}
  - name: archives
    persistentVolumeClaim:
      claimName: {{ quote . }}
  {{- end }}
  {{- if .Values.archives.caBundle }}
  - name: store-ca
    configMap:
      name: drover-store-ca
  {{- end }}
  {{- if .Values.caBundle }}
  - name: ca
    configMap:
      name: drover-ca
  {{- end }}
{{- end }}
{{- end }}

{{- define "drover.container" -}}
name: drover
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion | toString) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
env:
  - name: DROVER_LOG_FORMAT
    value: {{ .Values.logFormat | quote }}
  {{- if not (kindIs "invalid" .Values.measureEvery) }}
  - name: DROVER_MEASURE_EVERY
    value: {{ .Values.measureEvery | toString | quote }}
  {{- end }}
  {{- if not (kindIs "invalid" (.Values.archives).pausing) }}
  - name: DROVER_PAUSING
    value: {{ .Values.archives.pausing | toString | quote }}
  {{- end }}
  {{- with .Values.moverImage }}
  - name: DROVER_MOVER_IMAGE
    value: {{ quote . }}
  {{- end }}
  {{- if (.Values.archives).caBundle }}
  - name: AWS_CA_BUNDLE
    value: /etc/drover/store-ca/ca.crt
  {{- end }}
  {{- with (.Values.oidc).secret }}
  - name: DROVER_OIDC_CLIENT_SECRET
    valueFrom:
      secretKeyRef:
        name: {{ quote . }}
        key: client-secret
  {{- end }}
  {{- if .Values.caBundle }}
  - name: SSL_CERT_FILE
    value: /etc/drover/ca/ca.crt
  {{- end }}
{{- with (.Values.archives).secret }}
envFrom:
  - secretRef:
      name: {{ quote . }}
{{- end }}
{{- if or (.Values.archives).claim (.Values.archives).caBundle .Values.caBundle }}
volumeMounts:
  {{- if .Values.archives.claim }}
  - name: archives
    mountPath: /archives
  {{- end }}
  {{- if .Values.archives.caBundle }}
  - name: store-ca
    mountPath: /etc/drover/store-ca
    readOnly: true
  {{- end }}
  {{- if .Values.caBundle }}
  - name: ca
    mountPath: /etc/drover/ca
    readOnly: true
  {{- end }}
{{- end }}
resources: {{ toJson .Values.resources }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
{{- end }}

{{/* A role named `name`, and its binding to Drover. Without a `namespace` it is cluster-wide. The rules follow. */}}
{{- define "drover.role" -}}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{ toJson . }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ .name }}
subjects:
  - kind: ServiceAccount
    name: drover
    namespace: drover-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{ toJson . }}
{{- end }}
