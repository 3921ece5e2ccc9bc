# Instance settings for several machines. Put this file into DAGSTER_HOME on each of them.
storage:
  postgres:
    # Dagster's own commands need it to begin with postgresql+psycopg2://
    postgres_url:
      env: DAGSTER_PG_URL

concurrency:
  runs:
    max_concurrent_runs: 4

retention:
  sensor:
    purge_after_days:
      skipped: 1
      failure: 30
      success: 90

telemetry:
  enabled: false

nux:
  enabled: false
