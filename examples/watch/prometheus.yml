# The lines to add to prometheus.yml.
rule_files:
  - alerts.yml

scrape_configs:
  - job_name: vacsim
    scrape_interval: 1m
    static_configs:
      - targets: ["127.0.0.1:9791"]
