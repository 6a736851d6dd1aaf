# The engine's host. `deploy/install.sh compose` starts it, and docs/deployment.md explains it.
name: human42

x-service: &service
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local
    options: {max-size: 10m, max-file: "4"}

x-human42: &human42
  <<: *service
  image: human42:0.1.0
  pull_policy: never
  user: "10042:10042"
  init: true
  read_only: true
  tmpfs: [/tmp]
  stop_grace_period: 30s
  depends_on:
    prepare: {condition: service_completed_successfully}

x-environment: &environment
  HUMAN42_HOME: /world
  HUMAN42_CACHE: /cache
  HUMAN42_PULSE_FILE: /tmp/pulse
  HUMAN42_OBSERVATORY__PUBLIC_URL: ${PUBLIC_URL:-http://127.0.0.1:8042}
  HUMAN42_OBSERVATORY__PORT: "8042"
  HUMAN42_GATE__PORT: "7443"
  HUMAN42_TEMPORAL_UI_UPSTREAM: http://temporal-ui:8080

x-config: &config
  type: bind
  source: ./deploy/config.toml
  target: /world/config.toml
  read_only: true
  bind: {create_host_path: false}

x-patience: &patience
  interval: 10s
  timeout: 5s
  retries: 3
  start_period: 300s
  start_interval: 2s

# A process touches this file for as long as it reaches Temporal, or the gate.
x-pulse: &pulse
  <<: *patience
  test: [CMD-SHELL, "find /tmp/pulse -newermt '30 seconds ago' | grep -q ."]

services:
  postgres:
    <<: *service
    image: postgres:18.4-bookworm
    user: postgres
    shm_size: 256m
    # The detail of an error quotes the row, which may be a sealed vote.
    command: [postgres, --max_connections=300, --jit=off, --log_error_verbosity=terse]
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run deploy/install.sh compose}
      WORLD_PASSWORD: ${WORLD_PASSWORD:?run deploy/install.sh compose}
      TEMPORAL_PASSWORD: ${TEMPORAL_PASSWORD:?run deploy/install.sh compose}
    volumes:
      - postgres:/var/lib/postgresql
      - ./deploy/databases.sql:/docker-entrypoint-initdb.d/databases.sql:ro
    networks: [database, temporal-store]
    healthcheck:
      <<: *patience
      test: [CMD, pg_isready, --host=127.0.0.1]

  temporal-schema:
    <<: *service
    restart: "no"
    image: temporalio/admin-tools:1.31.2
    user: "1000:1000"
    entrypoint: [/bin/sh, /schema.sh]
    environment:
      SQL_PASSWORD: ${TEMPORAL_PASSWORD}
    volumes: ["./deploy/temporal/schema.sh:/schema.sh:ro"]
    networks: [temporal-store]
    depends_on:
      postgres: {condition: service_healthy}

  temporal:
    <<: *service
    image: temporalio/server:1.31.2
    user: "1000:1000"
    environment:
      DB: postgres12
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: temporal
      POSTGRES_PWD: ${TEMPORAL_PASSWORD}
      SQL_MAX_CONNS: "10"
      SQL_MAX_IDLE_CONNS: "10"
      BIND_ON_IP: 0.0.0.0
      LOG_LEVEL: warn
      # It can never be changed for this database.
      NUM_HISTORY_SHARDS: "16"
      DYNAMIC_CONFIG_FILE_PATH: /etc/temporal/dynamic.yaml
    volumes: ["./deploy/temporal/dynamic.yaml:/etc/temporal/dynamic.yaml:ro"]
    networks: [temporal, temporal-store]
    depends_on:
      temporal-schema: {condition: service_completed_successfully}
    healthcheck:
      <<: *patience
      test: [CMD, nc, -z, 127.0.0.1, "7233"]

  temporal-ui:
    <<: *service
    image: temporalio/ui:2.52.1
    user: temporal
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      TEMPORAL_UI_PUBLIC_PATH: ${ROOT_PATH:-}/owner/temporal
    # It has no sign-in, so it is published only through the console.
    networks: [temporal, operator]
    depends_on:
      temporal: {condition: service_healthy}
    healthcheck:
      <<: *patience
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8080${ROOT_PATH:-}/owner/temporal/healthz"]

  # The only one that is given the login which owns the database.
  prepare:
    <<: *human42
    restart: on-failure:5
    build: {context: ., dockerfile: deploy/Dockerfile, target: world}
    pull_policy: build
    command: [prepare]
    environment:
      <<: *environment
      HUMAN42_DATABASE_URL: postgresql://human42:${WORLD_PASSWORD}@postgres:5432/human42
      HUMAN42_TEMPORAL_ADDRESS: temporal:7233
      HUMAN42_OBSERVATORY__HOST: api
      HUMAN42_GATE__HOST: gate
    volumes:
      - world:/world
      - *config
      - cache:/cache
      - secrets:/world/secrets
      - engine-secrets:/world/secrets/engine
      - broker-secrets:/world/secrets/broker
      - api-secrets:/world/secrets/api
      - gate-secrets:/world/secrets/gate
      - certs:/world/secrets/certs
      - runner-certificate:/world/secrets/certs/hosts/local-runner
    networks: [database, temporal, outside]
    depends_on:
      postgres: {condition: service_healthy}
      temporal: {condition: service_healthy}

  engine:
    <<: *human42
    command: [worker, engine]
    scale: ${ENGINES:-1}
    environment: *environment
    volumes:
      - world:/world
      - *config
      - engine-secrets:/world/secrets/engine:ro
    networks: [database, temporal, outside]
    healthcheck: *pulse

  broker:
    <<: *human42
    command: [worker, broker]
    scale: ${BROKERS:-1}
    environment: *environment
    volumes:
      - world:/world
      - *config
      - cache:/cache
      - broker-secrets:/world/secrets/broker:ro
      - ./deploy/keys:/world/keys:ro
      # Both hold sealed votes: the second while a drill restores into it.
      - snapshots:/world/snapshots
      - scratch:/world/run
    networks: [database, temporal, outside]
    healthcheck: *pulse

  api:
    <<: *human42
    command: [serve]
    environment:
      <<: *environment
      HUMAN42_OBSERVATORY__HOST: 0.0.0.0
    volumes:
      - world:/world:ro
      - *config
      - cache:/cache:ro
      - api-secrets:/world/secrets/api:ro
    ports: ["${SITE_INTERFACE:-127.0.0.1}:8042:8042"]
    networks: [database, operator, public]
    healthcheck:
      <<: *patience
      test: [CMD, curl, --fail, --silent, --noproxy, "*", "http://127.0.0.1:8042/healthz"]

  gate:
    <<: *human42
    command: [gate]
    environment:
      <<: *environment
      HUMAN42_GATE__HOST: 0.0.0.0
      # Where it reads the feed and the public pages for relays.
      HUMAN42_OBSERVATORY__HOST: api
    volumes:
      - world:/world:ro
      - *config
      - gate-secrets:/world/secrets/gate:ro
      - certs:/world/secrets/certs
      - runner-certificate:/world/secrets/certs/hosts/local-runner
    ports: ["${GATE_INTERFACE:-127.0.0.1}:7443:7443"]
    networks: [database, temporal, runner, hosts]
    healthcheck: *pulse

  runner:
    <<: *human42
    image: human42-runner:0.1.0
    build: {context: ., dockerfile: deploy/Dockerfile, target: runner}
    # Docker's own profiles forbid the namespaces, the mounts and the /proc that bubblewrap makes.
    security_opt:
      - no-new-privileges:true
      - seccomp=./deploy/runner-seccomp.json
      - apparmor=unconfined
      - systempaths=unconfined
    command: [worker, runner, --gate, "gate:7443", --certificate, /certificate]
    scale: ${RUNNERS:-1}
    environment:
      HUMAN42_PULSE_FILE: /tmp/pulse
    volumes: ["runner-certificate:/certificate:ro"]
    networks: [runner]
    mem_limit: 8g
    pids_limit: 4096
    healthcheck: *pulse

  # The owner's commands: docker compose run --rm owner status
  owner:
    <<: *human42
    restart: "no"
    profiles: [owner]
    # A kill must work while everything else is down.
    depends_on: {}
    command: [status]
    environment: *environment
    volumes:
      - world:/world
      - *config
      - cache:/cache
      - api-secrets:/world/secrets/api
      - certs:/world/secrets/certs
      - runner-certificate:/world/secrets/certs/hosts/local-runner
    networks: [database, temporal, outside]

networks:
  database: {internal: true}
  temporal: {internal: true}
  temporal-store: {internal: true}
  operator: {internal: true}
  runner:
    internal: true
    # Otherwise the host itself has an address on it.
    driver_opts: {com.docker.network.bridge.gateway_mode_ipv4: isolated}
  outside: {}
  public: {}
  hosts: {}

volumes:
  postgres: {}
  world: {}
  cache: {}
  snapshots: {}
  scratch: {}
  secrets: {}
  engine-secrets: {}
  broker-secrets: {}
  api-secrets: {}
  gate-secrets: {}
  certs: {}
  runner-certificate: {}
