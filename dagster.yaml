# Instance settings for `dagster dev` in this folder. They need no server.
# For run history in PostgreSQL, see deploy/dagster.yaml.
telemetry:
  enabled: false

nux:
  enabled: false

retention:
  sensor:
    purge_after_days:
      skipped: 1
      failure: 30
      success: 90
