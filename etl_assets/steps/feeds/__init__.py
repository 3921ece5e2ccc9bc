"""What a table of files adds to its ops: which files are new, bad or to be archived."""
