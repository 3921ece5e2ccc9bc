"""Follows the binary log of MariaDB and MySQL."""
