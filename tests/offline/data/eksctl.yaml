apiVersion: eksctl.io/v1alpha5
kind: ClusterConfig
metadata:
  name: prod
  region: eu-west-1
  version: "1.34"
  tags:
    env: prod
vpc:
  subnets:
    private:
      inner:
        id: subnet-a1
managedNodeGroups:
  - name: plain
  - name: Batch_Spot
    instanceTypes: [c7g.large, c6g.large]
    spot: true
    minSize: 0
    maxSize: 10
    desiredCapacity: 4
    privateNetworking: true
    subnets: [inner, subnet-b2]
    volumeSize: 100
    volumeIOPS: 4000
    disablePodIMDS: true
    maxPodsPerNode: 58
    labels:
      role: batch
    taints:
      - key: batch
        value: "true"
        effect: NoSchedule
    updateConfig:
      maxUnavailablePercentage: 25
    ssh:
      allow: true
      publicKeyName: ops
    preBootstrapCommands:
      - sysctl -w vm.swappiness=1
    iam:
      withAddonPolicies:
        autoScaler: true
nodeGroups:
  - name: rockets
    amiFamily: Bottlerocket
    desiredCapacity: 3
    privateNetworking: true
    instancesDistribution:
      instanceTypes: [g5.xlarge, g6.xlarge]
      maxPrice: 0.5
      onDemandPercentageAboveBaseCapacity: 50
      spotInstancePools: 3
    taints:
      gpu: "yes:NoExecute"
    bottlerocket:
      enableAdminContainer: true
      settings:
        motd: hello
  - name: ubuntu
    amiFamily: Ubuntu2404
fargateProfiles:
  - name: jobs
    podExecutionRoleARN: arn:aws:iam::111122223333:role/pods
    selectors:
      - namespace: jobs
        labels:
          compute: fargate
