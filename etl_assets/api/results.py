"""What the methods of `Project` return, beyond a run's report and the ledger's own records."""

import datetime as dt
from dataclasses import dataclass
from typing import Any, Self


@dataclass(frozen=True)
class Validation:
    """A project without mistakes. One that has some raises a ProjectError instead."""

    valid: bool
    tables: int
    tasks: int
    jobs: int
    warnings: list[str]


@dataclass(frozen=True)
class HistoryEntry:
    """One publication of a table."""

    run_id: str
    action: str
    at: dt.datetime
    date: dt.date | None
    rows: int
    accepted: list[str]
    method: str
    reason: str
    """That of the person who decided, if one did, and otherwise that for the method."""
    approved_by: str | None = None
    method_reason: str = ""
    rebuilt: str | None = None
    """Why it built an incremental table from nothing."""
    forward_only: bool = False
    """Whether it left rows as they were that a rebuild would have changed."""
    by: str | None = None
    """Who decided that, approved it or rolled back."""

    @classmethod
    def of(cls, publication: Any, approval: Any, rebuilt: Any, waiver: Any, undoing: Any) -> Self:
        signed = approval or waiver or undoing
        return cls(
            publication.run_id,
            publication.action,
            publication.published_at,
            publication.run_date,
            publication.row_count,
            publication.accepted,
            publication.method,
            signed.reason if signed else publication.reason,
            approval.by if approval else None,
            publication.reason,
            rebuilt.reason if rebuilt else None,
            bool(waiver),
            signed.by if signed else None,
        )


@dataclass(frozen=True)
class RestoredTable:
    """One table of a rollback. One that is loaded in part has counts of what the undo did."""

    rows: int
    inserted: int | None = None
    updated: int | None = None
    deleted: int | None = None


@dataclass(frozen=True)
class Rollback:
    """The tables that went back, and the steps that still hold what was made from them."""

    run_id: str
    tables: dict[str, RestoredTable]
    downstream: list[str]
    mend: list[str]
    """The commands that bring those in line."""


@dataclass(frozen=True)
class DroppedEnvironment:
    """The tables of an environment that were dropped, and those there that are not its own."""

    dropped: list[str]
    left: list[str]


@dataclass(frozen=True)
class AlertTest:
    """How many of the project's alerts took a test message, and why the others did not."""

    delivered: int
    failures: list[str]
