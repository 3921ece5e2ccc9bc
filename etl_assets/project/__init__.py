"""The typed model of a project, its YAML form, and the order of its steps."""
