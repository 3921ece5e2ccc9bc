"""What the methods of `Project` return, beyond a run's report and the ledger's own records."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Validation:
    """A project without mistakes. One that has some raises a ProjectError instead."""

    valid: bool
    tables: int
    tasks: int
    jobs: int
    warnings: list[str]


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
