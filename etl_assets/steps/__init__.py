"""What the ops do, as plain functions that know nothing of Dagster."""
