image:
  # No image is published: `make image IMAGE=...` builds one to push to your own registry.
  repository: drover
  # Empty: the chart's appVersion.
  tag: ""
  # sha256:...; wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One leads, and the others stand by.
replicas: 2

# Marks this installation's resources in AWS. Give each management cluster that is live at the same time its own, and
# never change it: drover touches nothing that carries another.
ownerID: drover

# The namespaces whose groups drover runs and may read. They must exist. Empty: all of them.
watchNamespaces: []

# A label selector on TargetClusters, to share a fleet between several releases.
selector: ""

# Durations such as 30s or 5m. Empty: as `drover run --help` says.
# How often a group at rest is compared with AWS.
resync: ""
# How long a disruptive plan must stay the same before it starts.
settle: ""
# How often a change in flight is looked at.
poll: ""

log:
  # json or text.
  format: json
  # A RUST_LOG filter, such as drover=debug.
  filter: ""

aws:
  # The region of TargetClusters that name none. IRSA and Pod Identity supply the management cluster's.
  region: ""
  # The operator's role under IRSA. EKS Pod Identity needs no value here.
  roleARN: ""
  # Outside EKS: a Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
  credentialsSecret: ""

# TargetClusters by name, each with `spec` and optional `labels` and `annotations`. Helm never deletes one.
#   default:
#     spec: {eksName: demo}
targetClusters: {}

crds:
  # The CRDs upgrade with the chart and outlive it. Turn this off in a second release.
  install: true

serviceAccount:
  create: true
  # Empty: the release's full name.
  name: ""
  annotations: {}

rbac:
  create: true
  # Lets the built-in view, edit and admin roles read drover's kinds.
  aggregateToView: true
  # Lets edit and admin write the three group kinds. Under `access: Open`, that is root on a node.
  aggregateToEdit: false
  # Secrets outside the release's namespace that a kubeconfigSecretRef names: [{namespace, name}].
  secrets: []

proxy:
  httpProxy: ""
  httpsProxy: ""
  # Added to the addresses of the management cluster and of AWS's credential endpoints.
  noProxy: []

# A ConfigMap of PEM certificates to trust beside the public ones, such as a proxy's.
extraCAConfigMap: ""

# Serves /metrics, /healthz and /readyz.
metricsPort: 8080

monitoring:
  # A Service for /metrics. A ServiceMonitor brings one too.
  service: false
  # These two need the Prometheus Operator's CRDs.
  serviceMonitor: false
  alerts: false
  # A ConfigMap for Grafana's sidecar.
  dashboard: false
  # Put on those three, for a Prometheus or a Grafana that selects by label.
  labels: {}

resources:
  requests: {cpu: 50m, memory: 128Mi}
  limits: {memory: 512Mi}

podDisruptionBudget:
  enabled: true

# Empty: replicas keep to different nodes and zones where they can.
topologySpreadConstraints: []
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
priorityClassName: ""

podLabels: {}
podAnnotations: {}

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

fullnameOverride: ""
