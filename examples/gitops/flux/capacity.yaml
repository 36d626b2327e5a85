# Syncs a copy of ../capacity from the repository that Flux was bootstrapped with.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: capacity
  namespace: flux-system
spec:
  sourceRef: {kind: GitRepository, name: flux-system}
  path: ./capacity
  interval: 10m
  # A prune is a delete. It costs no node here because every group says `deletionPolicy: Retain`.
  prune: true
  # Ready once the nodes have joined, so that workloads can name this Kustomization in `dependsOn`.
  wait: true
  timeout: 30m
