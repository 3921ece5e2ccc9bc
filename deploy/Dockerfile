FROM python:3.11-slim

COPY pyproject.toml README.md /source/
COPY etl_assets /source/etl_assets
RUN pip install --no-cache-dir '/source[celery,mariadb]'

ENV DAGSTER_HOME=/dagster
COPY deploy/dagster.yaml /dagster/
RUN chmod 1777 /dagster

WORKDIR /project
ENTRYPOINT ["etl-assets"]
