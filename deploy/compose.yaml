# A server on this host's GPUs, with Prometheus and Grafana. docs/deploying.md has the steps.
name: tilepool

services:
  tilepool:
    image: tilepool
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    environment:
      TILEPOOL_TEAMS: /etc/tilepool/teams.yaml
      TILEPOOL_TLS_CERT: /etc/tilepool/tls.crt
      TILEPOOL_TLS_KEY: /etc/tilepool/tls.key
    ports: ["50051:50051"]
    volumes:
      # The folder and not its files, so that the server sees one that is replaced.
      - ./secrets:/etc/tilepool:ro
      - kernels:/var/cache/tilepool
      - tensors:/var/lib/tilepool
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: all, capabilities: [gpu]}
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped
    stop_grace_period: 10m # It drains for 25 s, then saves what has been written, and exits.

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - metrics:/prometheus
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?choose a password for Grafana's admin}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/tilepool.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/source.yml:/etc/grafana/provisioning/datasources/tilepool.yml:ro
      - ./grafana/provider.yml:/etc/grafana/provisioning/dashboards/tilepool.yml:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboards/tilepool.json:ro
      - grafana:/var/lib/grafana
    restart: unless-stopped

volumes:
  kernels:
  tensors:
  metrics:
  grafana:
