# For the EKS cluster: pods on the quickstart's group "web", with a budget that drover keeps when it replaces nodes.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
spec:
  replicas: 4
  selector:
    matchLabels: {app: shop}
  template:
    metadata:
      labels: {app: shop}
    spec:
      nodeSelector: {role: web}
      containers:
        - name: shop
          image: public.ecr.aws/nginx/nginx:stable
          resources:
            requests: {cpu: 100m, memory: 128Mi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: shop
spec:
  minAvailable: 3
  selector:
    matchLabels: {app: shop}
