# What Bottlerocket takes under `settings`. `*` stands for any key.
autoscaling: {should-wait: bool}
aws: {config: text, credentials: text, profile: text, region: text}
boot: any
bootstrap-commands: {"*": {commands: [[text]], essential: bool, mode: text}}
bootstrap-containers: {"*": {essential: bool, mode: text, source: text, user-data: text}}
cloudformation: {logical-resource-id: text, should-signal: bool, stack-name: text}
container-registry: {credentials: any, mirrors: any}
container-runtime: any
container-runtime-plugins: any
dns: {name-servers: [text], search-list: [text]}
host-containers: {"*": {enabled: bool, source: text, superpowered: bool, user-data: text}}
kernel: {lockdown: text, modules: any, sysctl: {"*": text}}
kubelet-device-plugins: any
kubernetes:
  allowed-unsafe-sysctls: [text]
  api-server: text
  authentication-mode: text
  bootstrap-token: text
  cloud-provider: text
  cluster-certificate: text
  cluster-dns-ip: any
  cluster-domain: text
  cluster-name: text
  container-log-max-files: integer
  container-log-max-size: text
  container-log-max-workers: integer
  container-log-monitor-interval: text
  cpu-cfs-quota-enforced: bool
  cpu-manager-policy: text
  cpu-manager-policy-options: [text]
  cpu-manager-reconcile-period: text
  credential-providers: any
  device-ownership-from-security-context: bool
  event-burst: integer
  event-qps: integer
  eviction-hard: {"*": text}
  eviction-max-pod-grace-period: integer
  eviction-soft: {"*": text}
  eviction-soft-grace-period: {"*": text}
  hostname-override: text
  hostname-override-source: text
  image-gc-high-threshold-percent: any
  image-gc-low-threshold-percent: any
  image-maximum-gc-age: text
  image-minimum-gc-age: text
  kube-api-burst: integer
  kube-api-qps: integer
  kube-reserved: {"*": text}
  log-level: integer
  max-pods: integer
  memory-manager-policy: text
  memory-manager-reserved-memory: any
  memory-swap-behavior: text
  node-ip: text
  node-labels: any
  node-taints: any
  pod-infra-container-image: text
  pod-pids-limit: integer
  provider-id: text
  registry-burst: integer
  registry-qps: integer
  reserved-cpus: text
  seccomp-default: bool
  server-certificate: text
  server-key: text
  server-tls-bootstrap: bool
  shutdown-grace-period: text
  shutdown-grace-period-for-critical-pods: text
  single-process-oom-kill: bool
  standalone-mode: bool
  static-pods: {"*": {enabled: bool, manifest: text}}
  system-reserved: {"*": text}
  topology-manager-policy: text
  topology-manager-scope: text
metrics: {metrics-url: text, send-metrics: bool, service-checks: [text]}
motd: text
network: {hostname: text, hosts: any, https-proxy: text, no-proxy: [text]}
ntp: {options: [text], time-servers: [text]}
nvidia-container-runtime: any
oci-defaults: any
oci-hooks: any
pki: {"*": {data: text, trusted: bool}}
updates: {ignore-waves: bool, metadata-base-url: text, seed: integer, targets-base-url: text, version-lock: text}
