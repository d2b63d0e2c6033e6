global:
  scrape_interval: 30s
  evaluation_interval: 30s

rule_files:
  - /export/prometheus/*.rules.yml

scrape_configs:
  - job_name: linemon
    authorization:
      credentials_file: /run/secrets/linemon_token
    static_configs:
      - targets: ["linemon:9750"]
