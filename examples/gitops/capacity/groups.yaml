# To drover, a prune is a delete, and a renamed file or a wrong path can cause one. With `deletionPolicy: Retain` the
# object goes and its nodes stay; when the object comes back, it takes them over again.
# To remove a group for good, commit `deletionPolicy: Delete`, let that sync, and only then remove the manifest.
apiVersion: eks.drover.dev/v1alpha1
kind: NodeGroup
metadata:
  name: general
  namespace: capacity
spec:
  deletionPolicy: Retain
  # No `desired`: the autoscaler owns it.
  scaling: {min: 1, max: 10}
  instanceTypes: [m5.large]
  rollout:
    # A change that takes nodes away waits until the annotation drover.dev/approve holds its plan's id.
    approval: Manual
---
apiVersion: eks.drover.dev/v1alpha1
kind: SelfManagedNodeGroup
metadata:
  name: spot
  namespace: capacity
spec:
  deletionPolicy: Retain
  scaling: {min: 1, max: 20}
  capacityType: SPOT
  instanceTypes: [m5.large, m5a.large]
  taints:
    - {key: spot, value: "true", effect: NoSchedule}
---
apiVersion: eks.drover.dev/v1alpha1
kind: FargateProfile
metadata:
  name: builds
  namespace: capacity
spec:
  deletionPolicy: Retain
  selectors:
    - namespace: builds
