image:
  repository: "" # Where you pushed the image of deploy/Dockerfile. Required.
  tag: "" # By default, the chart's appVersion.
  pullPolicy: IfNotPresent
imagePullSecrets: []

replicas: 1
gpus: 1 # For each replica. With 0, it serves from the CPU.
# Others. The CPU device takes up to 75% of a memory limit. With neither a request nor a limit for
# it, a pod requests 2 CPUs, and 4Gi of memory.
resources: {}

teamsSecret: "" # A Secret with the key teams.yaml.
tlsSecret: "" # A Secret with the keys tls.crt and tls.key.
mutualTls: false # Admits only clients that the key ca.crt of tlsSecret vouches for.
insecure: false # Allows doing without either Secret.

cache:
  persistent: true # Otherwise kernels and tuned plans last only as long as the pod.
  size: 2Gi
  storageClassName: ""

data:
  persistent: true # Otherwise named tensors outlast a container, but not its pod.
  size: 100Gi
  storageClassName: ""

drainSeconds: 25 # How long a stopping replica lets its calls go on.
saveSeconds: 600 # How long it may then take to save what has been written to named tensors.
maxUnavailable: 1 # How many replicas an eviction may take at once.

extraArgs: [] # More of the server's flags, such as --memory=60GiB.
podAnnotations: {}
runtimeClassName: ""
nodeSelector: {}
affinity: {}
tolerations:
  - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
