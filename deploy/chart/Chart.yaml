apiVersion: v2
name: tilepool
description: A tile-compute service that teams share
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0" # For gRPC probes.
