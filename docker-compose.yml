# The first start needs a password and a key: see docs/deployment.md.
services:
  notepick:
    build: .
    ports:
      - "127.0.0.1:8000:8000"
    environment:
      NOTEPICK_DATABASE_URL: postgresql://notepick@database/notepick
      # Apart from the URL, so that the password may hold any character.
      PGPASSWORD: ${POSTGRES_PASSWORD:?Put POSTGRES_PASSWORD in .env}
    depends_on:
      database:
        condition: service_healthy
    restart: unless-stopped
    stop_grace_period: 70s
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

  database:
    image: postgres:17
    environment:
      POSTGRES_USER: notepick
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Put POSTGRES_PASSWORD in .env}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the image's set-up runs a server that listens on its socket alone.
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "notepick"]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  database:
