# In this folder: copy .env.example to .env, fill it in, and run `docker compose up --build`.
services:
  calibrant:
    build:
      context: ..
      dockerfile: docker/Dockerfile
    environment:
      CALIBRANT_UPSTREAM: ${CALIBRANT_UPSTREAM:?set it to the base URL of the model}
      CALIBRANT_ADMIN_TOKEN: ${CALIBRANT_ADMIN_TOKEN:?choose a token for /admin and /ui}
      CALIBRANT_DATABASE_URL: postgresql://calibrant@postgres/calibrant
      # Outside the URL, where some characters would need escaping.
      PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
      CALIBRANT_UPSTREAM_API_KEY: ${CALIBRANT_UPSTREAM_API_KEY:-}
      CALIBRANT_API_KEYS: ${CALIBRANT_API_KEYS:-}
      CALIBRANT_LABEL_TOKEN: ${CALIBRANT_LABEL_TOKEN:-}
      CALIBRANT_WORKERS: ${CALIBRANT_WORKERS:-}
      CALIBRANT_LOG_STATE: ${CALIBRANT_LOG_STATE:-}
      CALIBRANT_AUDIT_RATE: ${CALIBRANT_AUDIT_RATE:-}
    ports:
      - 127.0.0.1:8080:8080
    extra_hosts:
      - host.docker.internal:host-gateway
    volumes:
      - calibrant-data:/data
    read_only: true
    tmpfs:
      - /tmp
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    init: true
    # A decision in flight may wait 120 s for the model.
    stop_grace_period: 150s
    restart: unless-stopped
    depends_on:
      postgres:
        condition: service_healthy

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: calibrant
      POSTGRES_DB: calibrant
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
    volumes:
      - calibrant-postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the first start runs a temporary server on the Unix socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=calibrant]
      interval: 5s
      retries: 12
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    ports:
      - 127.0.0.1:9090:9090
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - calibrant-prometheus:/prometheus
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?choose a password for the Grafana user admin}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/calibrant.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    ports:
      - 127.0.0.1:3000:3000
    volumes:
      - ./grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - calibrant-grafana:/var/lib/grafana
    restart: unless-stopped
    depends_on: [prometheus]

volumes:
  calibrant-data:
  calibrant-postgres:
  calibrant-prometheus:
  calibrant-grafana:
