"""Views, environments, documentation, unit tests, and telling what has changed."""
