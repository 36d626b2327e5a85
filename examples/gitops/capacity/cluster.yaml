apiVersion: v1
kind: Namespace
metadata:
  name: capacity
---
apiVersion: eks.drover.dev/v1alpha1
kind: TargetCluster
metadata:
  name: default
spec:
  eksName: demo
  # With these, no other cluster of that name is taken for it, wherever drover runs.
  region: us-east-1
  accountID: "123456789012"
  # One commit can reach every group. Replace the nodes of one at a time.
  disruption:
    maxGroups: 1
