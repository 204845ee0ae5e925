FROM python:3.15-slim

WORKDIR /app
COPY pyproject.toml README.md alembic.ini ./
COPY forecastai forecastai
COPY migrations migrations
COPY config config
RUN pip install --no-cache-dir '.[dask]' \
    && useradd --create-home --uid 10001 forecastai \
    && install -d -o forecastai /home/forecastai/.cache

USER forecastai
ENTRYPOINT ["forecastai"]
CMD ["outliers", "run", "--config", "config/config.yaml"]
