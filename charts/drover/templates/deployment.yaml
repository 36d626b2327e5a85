{{- $selector := include "drover.selectorLabels" . | fromYaml }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "drover.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "drover.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "drover.labels" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- $annotations := deepCopy (.Values.podAnnotations | default dict) }}
      {{- /* IRSA is injected when a pod is made, so a new role needs new pods. */}}
      {{- with .Values.aws.roleARN }}
      {{- $_ := set $annotations "checksum/aws-role" (sha256sum .) }}
      {{- end }}
      {{- with $annotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "drover.serviceAccountName" . | quote }}
      enableServiceLinks: false
      {{- range $field := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
        {{- with .Values.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- toYaml $selector | nindent 14 }}
        {{- end }}
        {{- end }}
      {{- with .Values.podSecurityContext }}
      securityContext:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: drover
          image: {{ include "drover.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - run
            - --leader-elect
            - {{ print "--owner-id=" .Values.ownerID | quote }}
            - --log-format={{ .Values.log.format }}
            - --metrics-addr=[::]:{{ .Values.metricsPort }}
            {{- range .Values.watchNamespaces }}
            - --namespace={{ . }}
            {{- end }}
            {{- range $flag := list "selector" "resync" "settle" "poll" }}
            {{- with get $.Values $flag }}
            - {{ printf "--%s=%s" $flag . | quote }}
            {{- end }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ . | quote }}
            {{- end }}
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: DEPLOYMENT_NAME
              value: {{ include "drover.fullname" . | quote }}
            {{- with .Values.aws.region }}
            - {name: AWS_REGION, value: {{ . | quote }}}
            {{- end }}
            {{- with .Values.log.filter }}
            - {name: RUST_LOG, value: {{ . | quote }}}
            {{- end }}
            {{- with .Values.proxy.httpProxy }}
            - {name: HTTP_PROXY, value: {{ . | quote }}}
            {{- end }}
            {{- with .Values.proxy.httpsProxy }}
            - {name: HTTPS_PROXY, value: {{ . | quote }}}
            {{- end }}
            {{- if or .Values.proxy.httpProxy .Values.proxy.httpsProxy }}
            {{- /* The link-local addresses serve Pod Identity's and the instance's credentials. */}}
            {{- $direct := list "localhost" "127.0.0.1" ".svc" ".cluster.local" "$(KUBERNETES_SERVICE_HOST)" }}
            {{- $credentials := list "169.254.170.23" "fd00:ec2::23" "169.254.169.254" }}
            - name: NO_PROXY
              value: {{ concat $direct $credentials (.Values.proxy.noProxy | default list) | join "," | quote }}
            {{- end }}
            {{- if .Values.extraCAConfigMap }}
            - {name: SSL_CERT_DIR, value: /etc/drover/ca}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- with .Values.aws.credentialsSecret }}
          envFrom:
            - secretRef: {name: {{ . | quote }}}
          {{- end }}
          ports:
            - {name: metrics, containerPort: {{ .Values.metricsPort }}, protocol: TCP}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          terminationMessagePolicy: FallbackToLogsOnError
          {{- range $field := list "resources" "securityContext" }}
          {{- with get $.Values $field }}
          {{- dict $field . | toYaml | nindent 10 }}
          {{- end }}
          {{- end }}
          {{- if or .Values.extraCAConfigMap .Values.extraVolumeMounts }}
          volumeMounts:
            {{- if .Values.extraCAConfigMap }}
            - {name: extra-ca, mountPath: /etc/drover/ca, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- end }}
      {{- if or .Values.extraCAConfigMap .Values.extraVolumes }}
      volumes:
        {{- with .Values.extraCAConfigMap }}
        - name: extra-ca
          configMap: {name: {{ . | quote }}}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- end }}
