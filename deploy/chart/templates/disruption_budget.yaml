apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "tilepool.metadata" . | nindent 2 }}
spec:
  maxUnavailable: {{ .Values.maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "tilepool.selector" . | nindent 6 }}
