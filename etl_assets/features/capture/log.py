"""What a load needs of a source's log, whichever database keeps it.

Only keys are taken from a log. Their rows are then read from the load's snapshot, like any others,
so a key too many does no harm, and one that is not found is a delete.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from etl_assets.engines.snapshots import SnapshotSession
from etl_assets.errors import value_free
from etl_assets.features.capture.followers import Follower
from etl_assets.project.model.steps import Table
from etl_assets.project.model.table_source import size_in_bytes
from etl_assets.run import Run
from etl_assets.sources.request import LAG_MARK
from etl_assets.sources.table_reading import Query, TableReading

Position = dict[str, Any]
"""Where in its source's log a table's rows stand, in that log's own terms, as JSON holds it."""
Positions = Callable[[], Sequence[Position]]
FIRST_READ = "it has no position in its source's log yet"
OUTDATED = "its position is later than this run's snapshot"
REDEFINED = "its source has been altered, truncated or rewritten"


@dataclass(frozen=True)
class Changes:
    """What has happened to one table between its position and a snapshot."""

    position: Position | None
    """That of the snapshot. None if the log will not tell what follows it."""
    keys: pa.Table | None = None
    """The old and new values, as text, in some columns of each row that has changed."""
    why_all: str = ""
    """If there are no `keys`, why all rows must be read. It completes "because …"."""
    is_lost: bool = False
    """Whether that is because the log does not hold what it should."""
    is_outdated: bool = False
    """Whether that is because the table's position is later than the snapshot."""


@dataclass
class ChangeLog(ABC):
    """One follower's log, for as long as one process works on a run."""

    follower: Follower
    positions: dict[str, list[Position | None]] = field(default_factory=dict)
    """What each table needed when it was last looked up. Its own load and swap forget that."""

    @abstractmethod
    def inspect(self, run: Run, positions: Sequence[Position]) -> list[str]:
        """List warnings for `doctor`, and raise if a run would stop. It changes nothing."""

    @abstractmethod
    def mark(self, run: Run, *, is_first: bool) -> dict[str, Any]:
        """Make the source ready to be followed, and note where its log stands before a snapshot.

        `is_first` says that the table which asks has never been published.
        """

    @abstractmethod
    def changes(
        self,
        run: Run,
        moment: SnapshotSession,
        table: Table,
        since: Position | None,
        others: Positions,
    ) -> Changes:
        """Find what the snapshot shows anew. `others` are the positions of all the tables."""

    @abstractmethod
    def sought(
        self, reading: TableReading, table: Table, keys: pa.Table
    ) -> tuple[str, Query] | None:
        """Give the source's columns as they compare with these keys, and a query for the keys.

        Its columns have the source's names and types. None if the server cannot take so many.
        """

    @abstractmethod
    def covers(self, ours: Position, theirs: Position) -> bool:
        """Whether a load that has read up to our position has seen all that theirs has."""

    def routine_in(self, reading: TableReading) -> str | None:
        """Name a function of the source's own that the `where` may call, and that may read rows.

        One may have a built-in function's name, and on PostgreSQL pass for a column: `orders.due`.
        """
        session, words = reading.engine.session, set(re.findall(r"\w+", reading.where.lower()))
        names = (row[0] for row in session.rows(session.dialect.sql.routines or ""))
        return next((f"{name}()" for name in names if name.lower() in words), None)

    def free(self, run: Run, needed: Positions) -> None:  # noqa: B027
        """Let the source drop the part of its log that lies before all these positions."""

    def lag_warnings(self, unread: int, harm: str) -> list[str]:
        follower = self.follower
        if unread <= size_in_bytes(follower.max_lag):
            return []
        return [
            value_free(
                f"{LAG_MARK} {unread / 1e6:,.1f} MB of the log of {follower.connection} are "
                f"unread, and max_lag is {follower.max_lag}. {harm} Publish all tables of "
                f"{follower.label} more often."
            )
        ]
