"""Mechanisms to break on purpose, one at a time, to see that the simulation can fail."""

from unittest.mock import patch

BREAKAGES = {
    "a new definition rebuilds": ("pipeline.situation.redefinition", lambda *_: None),
    "a rolled-back input rebuilds": ("pipeline.inputs.restatement", lambda *_: None),
    "an emptied table is rebuilt": ("pipeline.situation.was_emptied", lambda *_: False),
    "a cursor is held back": ("planning.cursors.time_to_resume", lambda at, *_, **__: at),
    "later files are read again": ("features.feeds.new_files.to_replay", lambda *_: ([], [], None)),
    "undone files are new again": ("features.feeds.new_files.EarlierFiles.undone", lambda *_: []),
    "an outdated load is void": ("pipeline.gate.why_outdated", lambda *_, **__: None),
    "a period becomes stale": ("operations.stale_periods._stale_periods", lambda *_: ()),
}


def broken(mechanism):
    name, stand_in = BREAKAGES[mechanism]
    return patch(f"etl_assets.{name}", stand_in)
