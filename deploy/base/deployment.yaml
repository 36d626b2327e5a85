apiVersion: apps/v1
kind: Deployment
metadata:
  name: drover
  namespace: drover-system
  labels:
    app.kubernetes.io/name: drover
    app.kubernetes.io/instance: drover
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: drover
      app.kubernetes.io/instance: drover
  template:
    metadata:
      labels:
        app.kubernetes.io/name: drover
        app.kubernetes.io/instance: drover
    spec:
      serviceAccountName: drover
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: drover, app.kubernetes.io/instance: drover}
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: drover, app.kubernetes.io/instance: drover}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: drover
          image: drover:0.1.0
          imagePullPolicy: IfNotPresent
          args:
            - run
            - --leader-elect
            - --owner-id=drover
            - --log-format=json
            - --metrics-addr=[::]:8080
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: DEPLOYMENT_NAME
              value: "drover"
          ports:
            - {name: metrics, containerPort: 8080, protocol: TCP}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: drover
  namespace: drover-system
  labels:
    app.kubernetes.io/name: drover
    app.kubernetes.io/instance: drover
spec:
  # Never minAvailable: a single replica must be able to drain the node that it runs on.
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: drover
      app.kubernetes.io/instance: drover
