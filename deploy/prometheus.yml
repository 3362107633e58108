global:
  scrape_interval: 15s

scrape_configs:
  - job_name: tilepool
    static_configs:
      - targets: ["tilepool:9090"]
