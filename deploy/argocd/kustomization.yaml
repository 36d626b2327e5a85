# List this folder under `components` in the kustomization that installs Argo CD.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configMapGenerator:
  - name: argocd-cm
    behavior: merge
    files:
      - resource.customizations.health.eks.drover.dev_FargateProfile=health.lua
      - resource.customizations.health.eks.drover.dev_NodeGroup=health.lua
      - resource.customizations.health.eks.drover.dev_SelfManagedNodeGroup=health.lua
      - resource.customizations.health.eks.drover.dev_TargetCluster=health.lua
    options:
      disableNameSuffixHash: true
