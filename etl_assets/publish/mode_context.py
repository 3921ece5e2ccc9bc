"""What a write mode is told about a load."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass

from etl_assets.ledger import Ledger
from etl_assets.project.model.steps import Table
from etl_assets.project.types import Name


@dataclass(frozen=True)
class ModeContext:
    """One load of a table, and the names under which its mode may keep work tables."""

    table: Table
    bounds: tuple[dt.date, dt.date]
    """The bounds of its period, as values of the period's column."""
    started_at: dt.datetime
    """The load's start, in the project's zone."""
    outcome: Name
    scratch: Name
    is_first: bool = False
    """The table does not exist yet."""
    full: bool = False
    """The source wins over the table, whatever `latest` says."""
    rebuilds: bool = False
    """A history gets all of its source: it keeps its past, and its current versions follow."""
    verifies: bool = False
    """That rebuild is only compared, and the keys which the source has dropped are no change."""
    has_partners: bool = False
    """Other tables may be built from its rows before they are published."""
    replaced_files: tuple[Name, int] | None = None
    """The ledger's list of the files whose published rows give way, and this load's id."""
    keys: Name | None = None
    """A table of all the keys that the source has, where the staged rows are only some."""
    keys_sought_by: Sequence[str] = ()
    """If given, `keys` has just these columns, and the load has all the source's rows with those
    values. Published rows with other values stay as they are."""
    groups: Name | None = None
    """A table of the groups that the load's files have whole, for `deletes: within`."""
    load: int = 0
    """The load's id."""
    ledger: Ledger | None = None
    """None if the swap is only planned, with no load."""

    def has_rejects(self) -> bool:
        """Ask whether the load has left rows out, whose keys the source may still have."""
        return bool(self.ledger and self.ledger.loads.get(self.load).rejected)
