global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  # Docker's DNS gives one address for each replica.
  - job_name: floorline
    dns_sd_configs:
      - names: [escalations-api, outbox-sender, hook-runner, webhook-dispatcher, line-gateway]
        type: A
        port: 8000
        refresh_interval: 15s
    relabel_configs:
      - source_labels: [__meta_dns_name]
        target_label: service
