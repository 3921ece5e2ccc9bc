"""The only importer of Dagster: assets, jobs, sensors, runs and their reports."""
