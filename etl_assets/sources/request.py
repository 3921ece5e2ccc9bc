"""What a source is asked for, and what it answers with."""

import datetime as dt
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from etl_assets.ledger.erasures import Erased
from etl_assets.ledger.findings import Reject
from etl_assets.project.model.masks import Action
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.project.model.steps import Table
from etl_assets.project.types import Column
from etl_assets.sources.context import Context
from etl_assets.stopping import Stop
from etl_assets.stores import StoredFile

DRIFT_MARK = "Schema drift:"
"""Starts each warning that a source has changed its shape, which alerts pass on."""
LAG_MARK = "Log lag:"
"""Starts each warning that much of a source's log is unread, which alerts pass on too."""


class Report(NamedTuple):
    """What a reader found for one of its source's built-in checks."""

    passed: bool
    finding: str
    failing_rows: int | None = None
    rows: Sequence[Mapping[str, Any]] = ()


@dataclass(frozen=True)
class Request:
    """One reading of a table's source."""

    project: ProjectSpec
    table: Table
    context: Context
    """The run's date and binds, and its way to other tables."""
    stop: Stop
    required: Collection[str] = ()
    """Columns in which NULL is a reject although `columns` does not say so: the key's, and those
    that are NOT NULL in a table that someone else made."""
    warn: Callable[[str], None] = lambda text: None
    """Adds a warning to the run's report."""
    earlier: Mapping[str, Any] = field(default_factory=dict)
    """The `notes` of the table's last published load."""
    notes: dict[str, Any] = field(default_factory=dict)
    """What the reader wants its next load to know, as JSON holds it."""
    reports: dict[str, Report] = field(default_factory=dict)
    """A report for each of the source's built-in checks. A missing one stops the table."""
    started_at: dt.datetime = field(default_factory=lambda: dt.datetime.now(dt.UTC))
    files: Sequence[StoredFile] | None = None
    """The files to read, if any. `sources.read` lists them, unless they are chosen."""
    run_dates: Mapping[str, dt.date] = field(default_factory=dict)
    """For each file that is read again, the date of the run that first loaded it."""
    starts_anew: bool = False
    """Whether `earlier` must not make it skip rows: with --full, or for a missing table."""
    erased: Sequence[Erased] = ()
    """The values whose rows are left out."""
    reads_own_tables: bool = False
    """Whether its rows may come from the project's tables, and so be hashed already."""
    masked: dict[str, Action] = field(default_factory=dict)
    """The columns that `sources.read` has masked."""

    @property
    def columns(self) -> list[Column]:
        """The declared columns, if there are any."""
        return [
            Column(name, spec.column_type, spec.not_null or name in self.required)
            for name, spec in self.table.columns.items()
        ]


class AmbiguousRow(NamedTuple):
    """A row that was rejected only for local times that occur twice."""

    position: int
    """How many of its chunk's rows stand before it."""
    values: pa.RecordBatch
    """The row, with NULL for those times."""
    instants: Mapping[str, tuple[int, int]]
    """The earlier and the later instant in each such column, in microseconds since 1970."""
    reject: Reject


@dataclass(frozen=True)
class Chunk:
    """Rows that fit their columns, all from one file or query."""

    rows: pa.RecordBatch
    origin: str
    """The file, connection or function that they come from."""
    lines: np.ndarray
    """The line on which each row starts there, or else its number."""
    rejects: Sequence[Reject] = ()
    """One for each row that was left out, in the source's order."""
    sheet: str | None = None
    file: StoredFile | None = None
    undecided: Sequence[AmbiguousRow] = ()
    """The rejects that `repeated_hour` may yet turn into rows."""
    emptied: "Chunk | None" = None
    """A row for each record whose exploded array is empty, with only its group and `latest`."""
    unfit: "Chunk | None" = None
    """The rows that were rejected for a value, with NULL in its place."""
    suppressed: int = 0
    """How many rows were left out, since they have been erased."""
