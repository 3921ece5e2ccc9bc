"""Builds a dbt project's nodes where no reader sees them, and runs its tests there."""
