# For the EKS cluster: what `make demo` runs on the quickstart's group "web" while drover replaces its nodes.
# No container runs in the sandbox, so annotations under sandbox.drover.dev/ say what a pod does.

# A web app behind a load balancer, with a budget.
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
---
apiVersion: v1
kind: Service
metadata:
  name: shop
  annotations:
    service.beta.kubernetes.io/aws-load-balancer-target-node-labels: role=web
spec:
  type: LoadBalancer
  selector: {app: shop}
  ports: [{port: 80}]
---
# A pod that its disk ties to one zone.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: queue
spec:
  selector:
    matchLabels: {app: queue}
  template:
    metadata:
      labels: {app: queue}
    spec:
      nodeSelector: {role: web}
      containers: [{name: queue, image: queue}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        storageClassName: gp3
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
---
# A database, whose operator moves its primary.
apiVersion: sandbox.drover.dev/v1
kind: Database
metadata:
  name: orders
spec:
  instances: 2
  podSpec:
    nodeSelector: {role: web}
    containers: [{name: orders, image: database}]
---
# A singleton.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: admin
spec:
  selector:
    matchLabels: {app: admin}
  template:
    metadata:
      labels: {app: admin}
    spec:
      nodeSelector: {role: web}
      containers: [{name: admin, image: admin}]
---
# A Job that asks not to be disrupted.
apiVersion: batch/v1
kind: Job
metadata:
  name: report
spec:
  backoffLimit: 0
  template:
    metadata:
      annotations:
        karpenter.sh/do-not-disrupt: "true"
        sandbox.drover.dev/run-seconds: "20"
    spec:
      nodeSelector: {role: web}
      restartPolicy: Never
      containers: [{name: report, image: report}]
---
# An agent that lifts a startup taint from each new node.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: agent
spec:
  selector:
    matchLabels: {app: agent}
  template:
    metadata:
      labels: {app: agent}
      annotations:
        sandbox.drover.dev/lifts-taint: example.com/agent-starting
    spec:
      nodeSelector: {role: web}
      tolerations: [{operator: Exists}]
      containers: [{name: agent, image: agent}]
