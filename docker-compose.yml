# POSTGRES_PASSWORD comes from the environment or from a .env file. docs/how-to/schedule.md has the commands.
x-forecastai: &forecastai
  build: .
  environment: &environment
    DATABASE_URL: postgresql://forecastai@postgres:5432/forecastai
    PGPASSWORD: &password ${POSTGRES_PASSWORD:-}
  volumes:
    - ./config:/app/config:ro
    - kernels:/home/forecastai/.cache

services:
  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: forecastai
      POSTGRES_DB: forecastai
      POSTGRES_PASSWORD: *password # the image refuses to start without one
    ports:
      - 127.0.0.1:${POSTGRES_PORT:-5432}:5432
    volumes:
      - postgres:/var/lib/postgresql/data
    shm_size: 256mb
    healthcheck:
      # Over TCP, because the image's first, temporary server answers on the socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=forecastai]
      interval: 2s
      retries: 30
    restart: unless-stopped

  migrate:
    <<: *forecastai
    command: [db, upgrade, --config, config/config.yaml]
    depends_on:
      postgres:
        condition: service_healthy

  outliers:
    <<: *forecastai
    command: [outliers, run, --config, config/config.yaml]
    depends_on:
      migrate:
        condition: service_completed_successfully

  # For a proxy on this machine that signs people in: docs/how-to/review.md has the recipe.
  review:
    <<: *forecastai
    profiles: [review]
    command: [outliers, review, --config, config/config.yaml, --host, 0.0.0.0, --public-url, "${REVIEW_URL:-}"]
    environment:
      <<: *environment
      FORECASTAI_PROXY_SECRET: ${FORECASTAI_PROXY_SECRET:-} # it refuses to start without one
    ports:
      - 127.0.0.1:${REVIEW_PORT:-8642}:8642
    depends_on:
      migrate:
        condition: service_completed_successfully
    restart: unless-stopped

  # Dask runs whatever it is sent, so no port of it is published.
  scheduler:
    <<: *forecastai
    profiles: [dask]
    entrypoint: [dask, scheduler, --no-dashboard]

  worker:
    <<: *forecastai
    profiles: [dask]
    entrypoint: [dask, worker, "tcp://scheduler:8786", --no-dashboard]
    deploy:
      replicas: 2
    depends_on: [scheduler]

volumes:
  postgres:
  kernels:
