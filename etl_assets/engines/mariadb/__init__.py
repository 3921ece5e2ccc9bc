"""MariaDB and MySQL, where DDL commits and one RENAME TABLE moves many tables."""
