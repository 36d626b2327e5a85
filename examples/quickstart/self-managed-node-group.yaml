# An Auto Scaling group of spot instances, kept for the pods that tolerate its taint.
apiVersion: eks.drover.dev/v1alpha1
kind: SelfManagedNodeGroup
metadata:
  name: batch
spec:
  scaling: {min: 1, max: 3}
  capacityType: SPOT
  instanceTypes: [m5.large, m5a.large]
  labels:
    role: batch
  taints:
    - {key: dedicated, value: batch, effect: NoSchedule}
