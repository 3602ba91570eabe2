global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  # CalibrantDown looks for this job name. List each replica, never a load balancer: each counts for itself.
  - job_name: calibrant
    static_configs:
      - targets: ["calibrant:8080"]
