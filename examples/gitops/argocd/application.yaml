# Syncs a copy of ../capacity from your own repository. Install the health checks in deploy/argocd first.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: capacity
  namespace: argocd
spec:
  project: default
  source:
    repoURL: https://example.com/your/repository.git
    targetRevision: main
    path: capacity
  destination:
    # The management cluster, where drover runs.
    server: https://kubernetes.default.svc
  syncPolicy:
    automated:
      # A prune is a delete. It costs no node here because every group says `deletionPolicy: Retain`.
      prune: true
      selfHeal: true
    syncOptions:
      - ServerSideApply=true
