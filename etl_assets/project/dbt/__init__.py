"""Runs dbt in a process of its own, and turns what it parses into tables, checks and tasks."""
