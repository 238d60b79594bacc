# The whole stack on one machine. Fill in .env and tocsin.toml first: see docs/cluster.md.
name: tocsin

x-secrets:
  - &elastic-password ${ELASTIC_PASSWORD:?set it in .env}
  - &triton-key ${TRITON_API_KEY:?set it in .env}

x-environment: &environment
  TOCSIN_CONFIG: /etc/tocsin.toml
  TOCSIN_PSEUDONYM_KEY: ${PSEUDONYM_KEY:?set it in .env}
  TOCSIN_KAFKA__BROKERS: kafka:9092
  TOCSIN_TRITON__ADDRESS: triton:8001
  TOCSIN_TRITON__API_KEY: *triton-key
  TOCSIN_ELASTICSEARCH__URL: http://elasticsearch:9200
  TOCSIN_ELASTICSEARCH__USERNAME: elastic
  TOCSIN_ELASTICSEARCH__PASSWORD: *elastic-password
  TOCSIN_METRICS__HOST: 0.0.0.0
  TOCSIN_METRICS__PORT: 9650
  TOCSIN_METRICS__TOKEN: ${METRICS_TOKEN:?set it in .env}

x-tocsin: &tocsin
  build: {context: .., dockerfile: deploy/Dockerfile}
  restart: unless-stopped
  stop_grace_period: 45s
  environment: *environment
  env_file:
    - {path: tocsin.env, required: false} # The sources' tokens and the notification URLs.
  volumes:
    - ./tocsin.toml:/etc/tocsin.toml:ro
  depends_on:
    kafka: {condition: service_healthy}
    elasticsearch: {condition: service_healthy}
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9650/health')"]
    interval: 30s
    timeout: 30s
    start_period: 10m

x-triton: &triton
  build: {context: .., dockerfile: deploy/triton.Dockerfile}
  restart: unless-stopped
  shm_size: 1gb
  networks:
    default: {aliases: [triton]}
  environment:
    TOCSIN_CONFIG: /etc/tocsin.toml
    TOCSIN_TRITON__ADDRESS: 127.0.0.1:8001
    TOCSIN_TRITON__API_KEY: *triton-key
  volumes:
    - ./tocsin.toml:/etc/tocsin.toml:ro
    - model-cache:/cache
  healthcheck:
    test: [CMD, tocsin, doctor, model] # A real inference.
    interval: 60s
    timeout: 60s
    start_period: 10m

services:
  kafka:
    image: apache/kafka:4.3.1
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_LOG_FLUSH_INTERVAL_MESSAGES: 1 # With one copy, acknowledged must mean on disk.
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    volumes:
      - kafka:/var/lib/kafka/data
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:9092", --list]
      interval: 30s
      timeout: 30s
      start_period: 2m

  elasticsearch:
    image: elasticsearch:9.5.2
    restart: unless-stopped
    environment:
      discovery.type: single-node
      xpack.security.enabled: "true"
      xpack.security.http.ssl.enabled: "false"
      ELASTIC_PASSWORD: *elastic-password
      ES_JAVA_OPTS: -Xms2g -Xmx2g
    ports:
      - 127.0.0.1:9200:9200
    volumes:
      - elasticsearch:/usr/share/elasticsearch/data
    healthcheck:
      test:
        - CMD-SHELL
        - curl -fsu "elastic:$$ELASTIC_PASSWORD" '127.0.0.1:9200/_cluster/health?wait_for_status=yellow'
      interval: 15s
      timeout: 40s
      start_period: 3m

  triton-cpu:
    <<: *triton
    profiles: [cpu]

  triton-gpu:
    <<: *triton
    profiles: [gpu]
    command: [--gpu]
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: 1, capabilities: [gpu]}

  ingest:
    <<: *tocsin
    command: [ingest]

  worker:
    <<: *tocsin
    command: [worker]
    deploy:
      replicas: 2

  monitor:
    <<: *tocsin
    command: [monitor]

  web:
    <<: *tocsin
    command: [serve, --host, 0.0.0.0]
    environment:
      <<: *environment
      TOCSIN_WEB__PASSWORD: ${WEB_PASSWORD:?set it in .env}
    ports:
      - 127.0.0.1:8650:8650
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8650/healthz')"]
      interval: 30s
      start_period: 1m

  provision:
    <<: *tocsin
    command: [grafana, --out, /provisioning]
    restart: "no"
    healthcheck: {disable: true}
    volumes:
      - ./tocsin.toml:/etc/tocsin.toml:ro
      - provisioning:/provisioning

  grafana:
    image: grafana/grafana:13.2.3
    restart: unless-stopped
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it in .env}
      GF_USERS_ALLOW_SIGN_UP: "false"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      TOCSIN_ELASTICSEARCH__PASSWORD: *elastic-password
    ports:
      - 127.0.0.1:3000:3000
    volumes:
      - grafana:/var/lib/grafana
      - provisioning:/etc/grafana/provisioning:ro
    depends_on:
      provision: {condition: service_completed_successfully}
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:3000/api/health"]
      interval: 30s
      start_period: 1m

volumes:
  elasticsearch:
  grafana:
  kafka:
  model-cache:
  provisioning:
