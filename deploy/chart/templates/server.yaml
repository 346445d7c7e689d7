{{- $own := list "drover.drover-system" "drover.drover-system.svc" "drover.drover-system.svc.cluster.local" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: drover
  namespace: drover-system
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      app.kubernetes.io/name: drover
  template:
    metadata:
      labels:
        app.kubernetes.io/name: drover
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      {{- include "drover.pod" . | nindent 6 }}
      # On SIGTERM it first sees any outage through to its end.
      terminationGracePeriodSeconds: 300
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    app.kubernetes.io/name: drover
      containers:
        - {{- include "drover.container" . | nindent 10 }}
          args:
            - serve
            - --listen=0.0.0.0:8780
            {{- range concat $own .Values.hosts (list .Values.ingress.host) | compact }}
            - {{ printf "--host=%s" . | quote }}
            {{- end }}
            {{- if not .Values.signInLink }}
            - --no-link
            {{- end }}
            {{- if (.Values.oidc).issuerUrl }}
            {{- $oidc := .Values.oidc }}
            - {{ printf "--oidc-issuer-url=%s" $oidc.issuerUrl | quote }}
            {{- $id := required "oidc.issuerUrl needs oidc.clientId" $oidc.clientId }}
            {{- if kindIs "float64" $id }}
            {{- fail "oidc.clientId must be text: put it in quotes" }}
            {{- end }}
            - {{ printf "--oidc-client-id=%v" $id | quote }}
            {{- with $oidc.redirectUrl }}
            - {{ printf "--oidc-redirect-url=%s" . | quote }}
            {{- end }}
            {{- if hasKey $oidc "scopes" }}
            - {{ printf "--oidc-scopes=%s" (join "," $oidc.scopes) | quote }}
            {{- end }}
            {{- range $key := list "usernameClaim" "usernamePrefix" "groupsClaim" "groupsPrefix" }}
            {{- if hasKey $oidc $key }}
            - {{ printf "--oidc-%s=%s" (kebabcase $key) (get $oidc $key) | quote }}
            {{- end }}
            {{- end }}
            {{- end }}
          ports:
            - name: http
              containerPort: 8780
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 1
            failureThreshold: 180
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 10
            failureThreshold: 6
---
apiVersion: v1
kind: Service
metadata:
  name: drover
  namespace: drover-system
  labels:
    app.kubernetes.io/name: drover
spec:
  selector:
    app.kubernetes.io/name: drover
  # A form that is sent without JavaScript finds its reply on the same replica.
  sessionAffinity: ClientIP
  ports:
    - name: http
      port: 8780
      targetPort: http
