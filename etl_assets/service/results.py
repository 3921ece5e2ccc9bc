"""What a run reports. Its JSON has the same names."""

import datetime as dt
from dataclasses import dataclass, field
from typing import Any, Literal

StepStatus = Literal["waiting", "running", "success", "failed", "skipped", "cancelled"]
RunStatus = Literal["running", "success", "partial", "failed", "cancelled"]


@dataclass(frozen=True)
class CheckResult:
    """A check's verdict, without its sample of rows."""

    passed: bool
    level: str
    value: Any
    failing_rows: int | None
    message: str
    finding: str
    accepted: bool


@dataclass
class StepResult:
    """One table or task of a run. A count is None until it is known."""

    kind: Literal["table", "task"]
    status: StepStatus
    because: str | None = None
    """The failed step because of which this one was skipped."""
    error: str | None = None
    started_at: dt.datetime | None = None
    finished_at: dt.datetime | None = None
    seconds: dict[str, float] = field(default_factory=dict)
    """The time of each phase that has ended: truncate, load, check, swap, analyze or task."""
    extracted: int | None = None
    written: int | None = None
    rejected: int | None = None
    suppressed: int | None = None
    """The rows that were left out, since they have been erased."""
    inserted: int | None = None
    """The rows inserted, unless the table was replaced whole. So too the next two."""
    updated: int | None = None
    deleted: int | None = None
    rows_affected: int | None = None
    retries: int = 0
    published: bool = False
    unchanged: bool = False
    """Whether there was nothing new to read, and so nothing to publish."""
    set_aside: dict[str, str] = field(default_factory=dict)
    """The files that were left out, each with the reason."""
    rebuilt: str | None = None
    """Why its load built an incremental table from nothing, if it did."""
    held: bool = False
    """Whether its load was kept for `approve` when the run ended."""
    diff: dict[str, Any] | None = None
    checks: dict[str, CheckResult] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    optional: bool = False
    withheld: bool = False
    """A task that was not run again, since it may have had its effect."""
    waiting_for: dict[str, str] = field(default_factory=dict)

    @property
    def failed_checks(self) -> dict[str, CheckResult]:
        return {name: check for name, check in self.checks.items() if not check.passed}

    @property
    def blocking_checks(self) -> list[str]:
        """The names of those that stopped it."""
        return [n for n, c in self.failed_checks.items() if c.level == "error" and not c.accepted]


@dataclass
class RunResult:
    """A run, as far as it has got."""

    run_id: str
    status: RunStatus
    date: dt.date | None
    """A datetime, if the run is for an hour."""
    job: str | None
    no_publish: bool
    started_at: dt.datetime | None
    finished_at: dt.datetime | None
    died: str | None
    cause: str | None
    """Why it failed, where no step tells."""
    steps: dict[str, StepResult]
    alert_failures: list[str] = field(default_factory=list)
    verify: bool = False
    """Whether it only compared its tables with their rebuilds."""

    @property
    def ok(self) -> bool:
        return self.status not in ("failed", "cancelled")

    def names(self, *statuses: StepStatus) -> list[str]:
        """Name the steps that have one of these statuses."""
        return [name for name, step in self.steps.items() if step.status in statuses]


@dataclass(frozen=True)
class LogLine:
    """One line of a run's log."""

    at: dt.datetime
    op: str | None
    message: str
