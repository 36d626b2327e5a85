# What nodeadm takes under a NodeConfig's spec. `*` stands for any key, and `a|b` for a choice.
cluster:
  {name: text, apiServerEndpoint: text, certificateAuthority: text, cidr: text, enableOutpost: bool, id: text}
containerd: {baseRuntimeSpec: {"*": any}, config: toml}
featureGates: {"*": bool}
instance:
  environment: {"*": {"*": text}}
  localStorage: {disabledMounts: [Containerd|PodLogs|SOCI], mountPath: text, strategy: RAID0|RAID10|Mount}
  network: {domains: [text], nameservers: [text]}
kubelet:
  flags: [text]
  maxPodsExpression: text
  # A KubeletConfiguration. A test checks these against the real kubelet.
  config:
    address: text
    allowedUnsafeSysctls: [text]
    apiVersion: text
    authentication:
      anonymous: {enabled: bool}
      webhook: {cacheTTL: duration, enabled: bool}
      x509: {clientCAFile: text}
    authorization:
      mode: text
      webhook: {cacheAuthorizedTTL: duration, cacheUnauthorizedTTL: duration}
    cgroupDriver: text
    cgroupRoot: text
    cgroupsPerQOS: bool
    clusterDNS: [text]
    clusterDomain: text
    configMapAndSecretChangeDetectionStrategy: text
    containerLogMaxFiles: integer
    containerLogMaxSize: text
    containerLogMaxWorkers: integer
    containerLogMonitorInterval: duration
    containerRuntimeEndpoint: text
    contentType: text
    cpuCFSQuota: bool
    cpuCFSQuotaPeriod: duration
    cpuManagerPolicy: text
    cpuManagerPolicyOptions: {"*": text}
    cpuManagerReconcilePeriod: duration
    crashLoopBackOff: {maxContainerRestartPeriod: duration}
    enableContentionProfiling: bool
    enableControllerAttachDetach: bool
    enableDebugFlagsHandler: bool
    enableDebuggingHandlers: bool
    enableProfilingHandler: bool
    enableServer: bool
    enableSystemLogHandler: bool
    enableSystemLogQuery: bool
    enforceNodeAllocatable: [text]
    eventBurst: integer
    eventRecordQPS: integer
    evictionHard: {"*": text}
    evictionMaxPodGracePeriod: integer
    evictionMinimumReclaim: {"*": text}
    evictionPressureTransitionPeriod: duration
    evictionSoft: {"*": text}
    evictionSoftGracePeriod: {"*": text}
    failCgroupV1: bool
    failSwapOn: bool
    featureGates: {"*": bool}
    fileCheckFrequency: duration
    hairpinMode: text
    healthzBindAddress: text
    healthzPort: integer
    httpCheckFrequency: duration
    imageGCHighThresholdPercent: integer
    imageGCLowThresholdPercent: integer
    imageMaximumGCAge: duration
    imageMinimumGCAge: duration
    imagePullCredentialsVerificationPolicy: text
    imageServiceEndpoint: text
    kernelMemcgNotification: bool
    kind: text
    kubeAPIBurst: integer
    kubeAPIQPS: integer
    kubeReserved: {"*": text}
    kubeReservedCgroup: text
    kubeletCgroups: text
    localStorageCapacityIsolation: bool
    logging: {flushFrequency: any, format: text, options: any, verbosity: integer, vmodule: any}
    makeIPTablesUtilChains: bool
    maxOpenFiles: integer
    maxParallelImagePulls: integer
    maxPods: integer
    memoryManagerPolicy: text
    memorySwap: {swapBehavior: text}
    memoryThrottlingFactor: number
    mergeDefaultEvictionSettings: bool
    nodeLeaseDurationSeconds: integer
    nodeStatusMaxImages: integer
    nodeStatusReportFrequency: duration
    nodeStatusUpdateFrequency: duration
    oomScoreAdj: integer
    podCIDR: text
    podLogsDir: text
    podPidsLimit: integer
    podsPerCore: integer
    port: integer
    preloadedImagesVerificationAllowlist: [text]
    protectKernelDefaults: bool
    providerID: text
    qosReserved: {"*": text}
    readOnlyPort: integer
    registerNode: bool
    registerWithTaints: [any]
    registryBurst: integer
    registryPullQPS: integer
    reservedMemory: [any]
    reservedSystemCPUs: text
    resolvConf: text
    rotateCertificates: bool
    runtimeRequestTimeout: duration
    seccompDefault: bool
    serializeImagePulls: bool
    serverTLSBootstrap: bool
    showHiddenMetricsForVersion: text
    shutdownGracePeriod: duration
    shutdownGracePeriodByPodPriority: [{priority: integer, shutdownGracePeriodSeconds: integer}]
    shutdownGracePeriodCriticalPods: duration
    singleProcessOOMKill: bool
    staticPodPath: text
    staticPodURL: text
    staticPodURLHeader: {"*": [text]}
    streamingConnectionIdleTimeout: duration
    syncFrequency: duration
    systemCgroups: text
    systemReserved: {"*": text}
    systemReservedCgroup: text
    tlsCertFile: text
    tlsCipherSuites: [text]
    tlsMinVersion: text
    tlsPrivateKeyFile: text
    topologyManagerPolicy: text
    topologyManagerPolicyOptions: {"*": text}
    topologyManagerScope: text
    tracing: {endpoint: text, samplingRatePerMillion: integer}
    userNamespaces: {idsPerPod: integer}
    volumePluginDir: text
    volumeStatsAggPeriod: duration
