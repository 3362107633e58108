apiVersion: v1
kind: Service
metadata:
  {{- include "tilepool.metadata" . | nindent 2 }}
spec:
  # Its name stands for every ready replica. A client picks one, and keeps to it.
  clusterIP: None
  selector:
    {{- include "tilepool.selector" . | nindent 4 }}
  ports:
    - {name: grpc, port: 50051, targetPort: grpc}
    - {name: metrics, port: 9090, targetPort: metrics}
