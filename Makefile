PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo flights test test-all lint benchmark servers dbt azurite

demo: $(VENV)/installed
	test -f demo/etl.yaml || $(BIN)/etl-assets init demo
	$(BIN)/etl-assets run -p demo
	@echo "To see it in Dagster: $(BIN)/etl-assets ui -p demo"

flights: $(VENV)/installed
	$(BIN)/python examples/flights/fetch.py
	$(BIN)/etl-assets run -p examples/flights

test: $(VENV)/installed-dev
	$(BIN)/python -m pytest --numprocesses 3 --dist loadgroup

test-all: .dbt/1.10/installed .dbt/1.11/installed
	ETL_TEST_ALL=1 $(MAKE) test

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmark: $(VENV)/installed-dev
	$(BIN)/python -m benchmarks $(ONLY)

# The servers for the tests that Debian lacks: MySQL, MinIO, and the oldest and newest PostgreSQL.
servers: .minio/bin/minio .mysql/bin/mysqld .postgres14/bin/initdb .postgres18/bin/initdb

.postgres%/bin/initdb:
	micromamba create --quiet --yes --prefix $(CURDIR)/.postgres$* --channel conda-forge postgresql=$*

.minio/bin/minio:
	micromamba create --quiet --yes --prefix $(CURDIR)/.minio --channel conda-forge minio-server

.mysql/bin/mysqld:
	micromamba create --quiet --yes --prefix $(CURDIR)/.mysql --channel conda-forge mysql-server=8.4

# dbt's pins clash with mypy's, so each version has an environment of its own.
dbt: .dbt/1.11/installed

.dbt/%/installed: Makefile
	$(PYTHON) -m venv .dbt/$*
	.dbt/$*/bin/python -m pip install --quiet --no-compile 'dbt-core==$*.*' dbt-postgres dbt-duckdb
	touch $@

# Azure's emulator is slow to install, so its tests are skipped without it, in CI too.
azurite:
	npm install --silent --prefix .azurite azurite

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@ $(VENV)/installed
