"""Follows PostgreSQL's logical replication, over an ordinary connection."""
