# Two replicas on PostgreSQL. Add it to the first file: docker compose -f compose.yml -f compose.replicas.yml up -d
x-on-postgres: &on-postgres
  environment:
    COORDINATOR_DATABASE_URL: postgresql://coordinator@database/coordinator
    PGPASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD}
  depends_on:
    database: {condition: service_healthy}

services:
  coordinator: *on-postgres

  # It shares the state volume, and so the signing key.
  second:
    <<: *on-postgres
    extends: {file: compose.yml, service: coordinator}
    ports: !reset []

  proxy:
    environment:
      UPSTREAMS: coordinator:8000 second:8000

  database:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: coordinator
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, coordinator]
      interval: 5s
    volumes:
      - database:/var/lib/postgresql/data

volumes:
  database:
