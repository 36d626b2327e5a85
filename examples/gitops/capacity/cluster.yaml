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
  # One commit can reach every group. Replace the nodes of one at a time.
  disruption:
    maxGroups: 1
