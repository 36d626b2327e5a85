# Pods in the namespace "jobs" that carry this label run on Fargate.
apiVersion: eks.drover.dev/v1alpha1
kind: FargateProfile
metadata:
  name: jobs
spec:
  selectors:
    - namespace: jobs
      labels: {runs-on: fargate}
