"""Cursors (watermarks): where an incremental table goes on from."""
