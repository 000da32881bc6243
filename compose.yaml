# PostgreSQL, two replicas, and nginx in front of them on http://127.0.0.1:8000.
#   POSTGRES_PASSWORD=... docker compose up --build
name: tokcast

services:
  database:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: tokcast
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP: the socket also answers during the image's first-run set-up.
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "tokcast"]
      interval: 2s
      retries: 30

  tokcast:
    build: .
    restart: unless-stopped
    deploy:
      replicas: 2
    environment:
      TOKCAST_DATABASE_URL: postgresql+psycopg://tokcast@database/tokcast
      PGPASSWORD: ${POSTGRES_PASSWORD} # apart from the URL, so that it needs no escaping
      TOKCAST_TRUSTED_PROXIES: 172.29.87.2
    stop_grace_period: 30s
    depends_on:
      database:
        condition: service_healthy

  proxy:
    image: nginx:stable-alpine
    restart: unless-stopped
    ports:
      - ${TOKCAST_PUBLISH:-127.0.0.1:8000}:80
    networks:
      default:
        ipv4_address: 172.29.87.2
    configs:
      - source: nginx
        target: /etc/nginx/conf.d/default.conf
    depends_on:
      tokcast:
        condition: service_healthy
        restart: true # nginx looks the replicas up when it starts

configs:
  nginx:
    content: |
      upstream replicas {
        server tokcast:8000;
        keepalive 32;
      }
      server {
        listen 80;
        # Above the service's own limits, so that it is the one to refuse, with a problem document.
        client_max_body_size 32m;
        large_client_header_buffers 4 64k;
        access_log off;
        location = /metrics {
          return 404;
        }
        location / {
          proxy_pass http://replicas;
          proxy_http_version 1.1;
          proxy_set_header Connection "";
          proxy_set_header Host $$http_host;
          proxy_set_header X-Forwarded-For $$remote_addr;
          proxy_set_header X-Forwarded-Proto $$scheme;
        }
      }

networks:
  default:
    ipam:
      config:
        - subnet: 172.29.87.0/24
          ip_range: 172.29.87.128/25

volumes:
  database:
