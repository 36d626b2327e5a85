# The flags of Kubernetes 1.34's kubelet, by what they take. A test checks them against the real kubelet.

# `--flag` or `--flag=false`. A word after it is not its value.
switch: [
  anonymous-auth, authentication-token-webhook, cgroups-per-qos, contention-profiling, cpu-cfs-quota,
  enable-controller-attach-detach, enable-debugging-handlers, enable-load-reader, enable-server,
  exit-on-lock-contention, experimental-allocatable-ignore-eviction, fail-cgroupv1, fail-swap-on,
  kernel-memcg-notification, local-storage-capacity-isolation, log-cadvisor-usage, log-json-split-stream,
  log-text-split-stream, make-iptables-util-chains, protect-kernel-defaults, register-node, rotate-certificates,
  rotate-server-certificates, runonce, seccomp-default, serialize-image-pulls,
]
integer: [
  container-log-max-files, event-burst, event-qps, eviction-max-pod-grace-period, healthz-port,
  image-gc-high-threshold, image-gc-low-threshold, kube-api-burst, kube-api-qps, max-open-files, max-pods,
  maximum-dead-containers, maximum-dead-containers-per-container, node-status-max-images, oom-score-adj, pod-max-pids,
  pods-per-core, port, read-only-port, registry-burst, registry-qps, v,
]
duration: [
  authentication-token-webhook-cache-ttl, authorization-webhook-cache-authorized-ttl,
  authorization-webhook-cache-unauthorized-ttl, cpu-cfs-quota-period, cpu-manager-reconcile-period,
  eviction-pressure-transition-period, file-check-frequency, global-housekeeping-interval, housekeeping-interval,
  http-check-frequency, log-flush-frequency, minimum-container-ttl-duration, minimum-image-ttl-duration,
  node-status-update-frequency, runtime-request-timeout, streaming-connection-idle-timeout, sync-frequency,
  volume-stats-agg-period,
]
text: [
  address, authorization-mode, bootstrap-kubeconfig, cert-dir, cgroup-driver, cgroup-root, client-ca-file,
  cloud-provider, cluster-domain, config, config-dir, container-log-max-size, container-runtime-endpoint, containerd,
  containerd-namespace, cpu-manager-policy, hairpin-mode, healthz-bind-address, hostname-override,
  image-credential-provider-bin-dir, image-credential-provider-config, image-service-endpoint, kube-api-content-type,
  kube-reserved-cgroup, kubeconfig, kubelet-cgroups, lock-file, logging-format, manifest-url, memory-manager-policy,
  node-ip, pod-cidr, pod-manifest-path, provider-id, reserved-cpus, resolv-conf, root-dir, runtime-cgroups,
  system-cgroups, system-reserved-cgroup, tls-cert-file, tls-min-version, tls-private-key-file,
  topology-manager-policy, topology-manager-scope, volume-plugin-dir,
]
# Given twice, their values add up.
list: [
  allowed-unsafe-sysctls, cluster-dns, cpu-manager-policy-options, enforce-node-allocatable, eviction-hard,
  eviction-minimum-reclaim, eviction-soft, eviction-soft-grace-period, feature-gates, kube-reserved,
  manifest-url-header, node-labels, qos-reserved, register-with-taints, reserved-memory, system-reserved,
  tls-cipher-suites, topology-manager-policy-options, vmodule,
]
# Gone from every kubelet that EKS supports.
removed: [
  allow-privileged, alsologtostderr, cni-bin-dir, cni-cache-dir, cni-conf-dir, container-runtime, docker,
  docker-endpoint, docker-root, dynamic-config-dir, enable-cadvisor-json-endpoints, image-pull-progress-deadline,
  log-dir, log-file, logtostderr, master-service-namespace, network-plugin, network-plugin-mtu, non-masquerade-cidr,
  stderrthreshold,
]
