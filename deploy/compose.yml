# One service on SQLite, behind a TLS proxy. See docs/deployment.md.
name: coordinator

services:
  coordinator:
    build: ..
    restart: unless-stopped
    init: true
    stop_grace_period: 90s
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    volumes:
      - state:/var/lib/coordinator
      - ./config:/etc/coordinator:ro  # the image's COORDINATOR_CONFIG_DIR, with .env and coordinator.toml
      - ./ssh:/home/coordinator/.ssh:ro
    ports:
      - 127.0.0.1:8000:8000  # the API and the dashboard, for this host alone

  proxy:
    image: caddy:2
    restart: unless-stopped
    environment:
      DOMAIN: ${DOMAIN:?Set DOMAIN to the public name of this host}
      UPSTREAMS: coordinator:8000
    ports: ["80:80", "443:443"]
    volumes:
      - ./Caddyfile:/etc/caddy/Caddyfile:ro
      - certificates:/data

volumes:
  state:
  certificates:
