"""DuckDB: a file that one process at a time may have open."""
