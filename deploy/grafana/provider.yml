apiVersion: 1
providers:
  - name: tilepool
    type: file
    options:
      path: /etc/grafana/dashboards
