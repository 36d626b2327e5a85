# What the chart installs with its default values. Set the image and the AWS role in an overlay: see docs/install.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../crds
  - namespace.yaml
  - rbac.yaml
  - user-roles.yaml
  - deployment.yaml
patches:
  # Pruning a CRD would delete every object of its kind.
  - target: {kind: CustomResourceDefinition}
    patch: |
      apiVersion: apiextensions.k8s.io/v1
      kind: CustomResourceDefinition
      metadata:
        name: any
        labels:
          app.kubernetes.io/name: drover
          app.kubernetes.io/instance: drover
        annotations:
          argocd.argoproj.io/sync-options: Prune=false,Delete=false
          kustomize.toolkit.fluxcd.io/prune: disabled
