"""Rules on the stream of rows and audits on the staging table, all ending in a Verdict."""
