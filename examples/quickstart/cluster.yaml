# The EKS cluster to run nodes for. A group that names no cluster uses the one called "default".
apiVersion: eks.drover.dev/v1alpha1
kind: TargetCluster
metadata:
  name: default
spec:
  eksName: demo
  # With these, no other cluster of that name is taken for it, wherever drover runs.
  region: us-east-1
  accountID: "123456789012"
