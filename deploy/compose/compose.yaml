# Needs LINEMON_TOKEN and GRAFANA_PASSWORD in the environment. See docs/deploy.md.
name: linemon

x-linemon: &linemon
  build:
    context: ../..
    dockerfile: deploy/compose/Dockerfile
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  linemon:
    <<: *linemon
    command: [run]
    environment:
      LINEMON_TOKEN: ${LINEMON_TOKEN:?set it to a long random text}
    ports: ["9750:9750"]
    volumes:
      - ./linemon.toml:/etc/linemon/linemon.toml:ro
      - store:/var/lib/linemon
      # Mount what the sources read, like /srv/etl:/srv/etl:ro
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:9750/healthz')"]
      start_period: 30s
    init: true
    restart: unless-stopped
    stop_grace_period: 30s

  # Writes the dashboards and rules of this version of linemon, and exits.
  export:
    <<: *linemon
    command: [grafana, export, /export, --prometheus-url, "http://prometheus:9090"]
    network_mode: none
    volumes:
      - export:/export

  prometheus:
    image: prom/prometheus:v3.5.0
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=90d
    depends_on:
      export: {condition: service_completed_successfully}
    ports: ["127.0.0.1:9090:9090"]
    secrets: [linemon_token]
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - export:/export:ro
      - prometheus:/prometheus
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    depends_on:
      export: {condition: service_completed_successfully}
    environment:
      GF_PATHS_PROVISIONING: /export/provisioning
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it to a password for Grafana's admin}
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - export:/export:ro
      - grafana:/var/lib/grafana
    restart: unless-stopped

secrets:
  linemon_token:
    environment: LINEMON_TOKEN

volumes:
  store:
  export:
  prometheus:
  grafana:
