# An EKS managed node group. drover makes its role and launch template.
apiVersion: eks.drover.dev/v1alpha1
kind: NodeGroup
metadata:
  name: web
spec:
  scaling: {min: 1, max: 4, desired: 2}
  instanceTypes: [m5.large]
  labels:
    role: web
  taints:
    - {key: dedicated, value: web, effect: PreferNoSchedule}
  tags:
    team: storefront
