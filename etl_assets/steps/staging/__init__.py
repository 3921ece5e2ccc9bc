"""What fills a load's staging table, and what is worked out from it."""
