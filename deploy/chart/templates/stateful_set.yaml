{{- if not (or .Values.insecure (and .Values.teamsSecret .Values.tlsSecret)) }}
{{- fail "set teamsSecret and tlsSecret, or else insecure=true" }}
{{- end }}
{{- if and .Values.mutualTls (not .Values.tlsSecret) }}
{{- fail "mutualTls needs tlsSecret" }}
{{- end }}
{{- $repository := required "set image.repository to where you pushed the image" .Values.image.repository }}
{{- $resources := deepCopy .Values.resources }}
{{- /* A pod that requests nothing is the first to be evicted. A limit counts as a request. */}}
{{- range $name, $amount := dict "cpu" "2" "memory" "4Gi" }}
{{- if not (dig "limits" $name "" $resources) }}
{{- $resources = merge $resources (dict "requests" (dict $name $amount)) }}
{{- end }}
{{- end }}
{{- $volumes := dict "cache" .Values.cache "data" .Values.data }}
{{- if .Values.gpus }}
{{- $resources = merge (dict "limits" (dict "nvidia.com/gpu" .Values.gpus)) $resources }}
{{- end }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "tilepool.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  serviceName: {{ include "tilepool.name" . }}
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "tilepool.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "tilepool.selector" . | nindent 8 }}
      annotations: {{- toYaml .Values.podAnnotations | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      # Kubernetes would set variables that start with TILEPOOL_, as the server's own do.
      enableServiceLinks: false
      # Beyond its drain and its save, a stop takes at most 10 s.
      terminationGracePeriodSeconds: {{ add .Values.drainSeconds .Values.saveSeconds 10 }}
      {{- with .Values.runtimeClassName }}
      runtimeClassName: {{ quote . }}
      {{- end }}
      imagePullSecrets: {{- toYaml .Values.imagePullSecrets | nindent 8 }}
      nodeSelector: {{- toYaml .Values.nodeSelector | nindent 8 }}
      affinity: {{- toYaml .Values.affinity | nindent 8 }}
      tolerations: {{- toYaml .Values.tolerations | nindent 8 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        # Otherwise each mount would open the kernel cache to the group, and the server would empty it.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: tilepool
          image: "{{ $repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - --listen=0.0.0.0:50051
            - --health_listen=0.0.0.0:50052
            - --metrics_listen=0.0.0.0:9090
            - --cache_dir=/var/cache/tilepool/kernels
            - --data_dir=/var/lib/tilepool/tensors
            - --devices={{ include "tilepool.devices" . }}
            - --drain_seconds={{ .Values.drainSeconds }}
            - --log_format=json
            {{- if .Values.teamsSecret }}
            - --teams=/etc/tilepool/teams/teams.yaml
            {{- end }}
            {{- if .Values.tlsSecret }}
            - --tls_cert=/etc/tilepool/tls/tls.crt
            - --tls_key=/etc/tilepool/tls/tls.key
            {{- end }}
            {{- if .Values.mutualTls }}
            - --tls_client_ca=/etc/tilepool/tls/ca.crt
            {{- end }}
            {{- if .Values.insecure }}
            - --insecure
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: health, containerPort: 50052}
            - {name: metrics, containerPort: 9090}
          # The kubelet's gRPC probes cannot use TLS, so they have a port of their own.
          startupProbe: {grpc: {port: 50052}, periodSeconds: 2, timeoutSeconds: 2, failureThreshold: 90}
          readinessProbe: {grpc: {port: 50052}, periodSeconds: 5, timeoutSeconds: 5}
          # A restart loses every team's unnamed tensors, so this one is slow to give up.
          livenessProbe: {grpc: {port: 50052}, periodSeconds: 10, timeoutSeconds: 10, failureThreshold: 6}
          resources: {{- toYaml $resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: cache, mountPath: /var/cache/tilepool}
            - {name: data, mountPath: /var/lib/tilepool}
            {{- if .Values.teamsSecret }}
            - {name: teams, mountPath: /etc/tilepool/teams, readOnly: true}
            {{- end }}
            {{- if .Values.tlsSecret }}
            - {name: tls, mountPath: /etc/tilepool/tls, readOnly: true}
            {{- end }}
      volumes:
        {{- with .Values.teamsSecret }}
        - {name: teams, secret: {secretName: {{ quote . }}, defaultMode: 0440}}
        {{- end }}
        {{- with .Values.tlsSecret }}
        - {name: tls, secret: {secretName: {{ quote . }}, defaultMode: 0440}}
        {{- end }}
        {{- range $name, $volume := $volumes }}
        {{- if not $volume.persistent }}
        - {name: {{ $name }}, emptyDir: {sizeLimit: {{ quote $volume.size }}}}
        {{- end }}
        {{- end }}
  volumeClaimTemplates:
    {{- range $name, $volume := $volumes }}
    {{- if $volume.persistent }}
    - metadata: {name: {{ $name }}}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $volume.storageClassName }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ quote $volume.size }}}
    {{- end }}
    {{- end }}
