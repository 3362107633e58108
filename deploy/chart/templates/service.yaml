{{- /*
Both names stand for several replicas, of which a client picks one and keeps to it. The first also
gives each pod a name of its own, which must last while the pod is not ready.
*/}}
{{- range $suffix := list "" "-ready" }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "tilepool.metadata" (merge (dict "suffix" $suffix) $) | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: {{ empty $suffix }}
  selector:
    {{- include "tilepool.selector" $ | nindent 4 }}
  ports:
    - {name: grpc, port: 50051, targetPort: grpc}
    {{- if empty $suffix }}
    - {name: metrics, port: 9090, targetPort: metrics}
    {{- end }}
{{- end }}
