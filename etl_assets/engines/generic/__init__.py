"""SQL Server and any other database that SQLAlchemy knows. It always publishes in place."""
