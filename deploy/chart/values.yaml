image:
  # The name of the archive that `make dist` builds. No registry answers to it.
  repository: drover.internal/drover
  # By default, the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Every replica serves the panel, and one acts.
replicas: 1

# The rights to invite, check and reject nodes and to run the gate. Without them Drover only moves workloads.
admission: true

# Print the one-time sign-in link. Whoever can read the pod's log can then sign in as admin.
signInLink: false

oidc:
  # With an issuer, the sign-in page offers it. Register https://HOST/sign-in/oidc/callback there.
  issuerUrl: ""
  clientId: ""
  # A Secret in drover-system with the client's secret under the key client-secret. A public client needs none.
  secret: ""
  # Only for a proxy that does not pass on the browser's host and scheme.
  redirectUrl: ""
  scopes: [email, profile]
  usernameClaim: email
  usernamePrefix: "oidc:"
  groupsClaim: groups
  groupsPrefix: "oidc:"

# Names that the panel answers to, besides its Service's, the Ingress's, localhost and any IP address.
hosts: []

# The image for Drover's helper pods, in place of busybox.
moverImage: ""

# How often each node's disk and volumes are measured, or "off".
measureEvery: 15m

archives:
  # true lets an archive pause its workload, so that it shows one moment. That takes privileged pods.
  # Unset, Drover leaves it as `drover archive pausing` has set it.
  pausing:
  # The right to exec in workloads' pods, which hooks need.
  hooks: false
  # A claim in drover-system, such as an NFSVolume's. It becomes the store file:///archives.
  claim: ""
  # A Secret in drover-system with the AWS_* settings for S3 stores that name none of their own.
  secret: ""
  # PEM certificates of private CAs, trusted for every S3 store. Try --set-file archives.caBundle=ca.crt
  caBundle: ""

# PEM certificates of private CAs, trusted for the webhook and the sign-in provider. Try --set-file caBundle=ca.crt
caBundle: ""

# Both need the Prometheus Operator's definitions.
monitoring:
  # A ServiceMonitor, and a service account with whose token it scrapes.
  serviceMonitor: false
  # A PrometheusRule with the alerts in alerts.yaml.
  rules: false
  # Labels by which your Prometheus selects the two, such as release: kube-prometheus-stack.
  labels: {}
  interval: 60s

# text or json
logFormat: json

ingress:
  # With a host, an Ingress is made.
  host: ""
  className: ""
  tlsSecret: ""
  annotations: {}

resources:
  requests:
    cpu: 50m
    memory: 128Mi

nodeSelector: {}
tolerations: []
podAnnotations: {}
