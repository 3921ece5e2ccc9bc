"""What a step knows about the run that it is part of."""

import datetime as dt
import os
import pwd
from collections.abc import Callable, Collection, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

from etl_assets.engines import Engine
from etl_assets.engines.snapshots import Snapshots
from etl_assets.ledger.facts import Signature
from etl_assets.ledger.recorded_types import connect
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.project.model.steps import Step, Table
from etl_assets.project.order.binds import VarValues
from etl_assets.project.order.plan import Plan
from etl_assets.project.periods import Hour, day_of, first_hour
from etl_assets.secrets import redact
from etl_assets.stopping import Stop


def _ignore(_: object) -> None:
    pass


def own_login() -> str:
    """Name the user of this process. `getpass` would take any name from the environment."""
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:  # A container may have no entry for it.
        return f"uid {os.getuid()}"


class SharedList(NamedTuple):
    """A list of JSON values in the run history. Without a run history, it stays empty."""

    read: Callable[[], list[Any]] = list
    amend: Callable[[Callable[[list[Any]], None]], None] = _ignore
    """Lets a function change it in place, atomically."""


class Approval(NamedTuple):
    """A person's word that held loads are to be published."""

    loads: Mapping[str, int]
    """Each table's load."""
    by: str
    reason: str


@dataclass(frozen=True)
class Run:
    """A run's id, date and options, and the ways in which a step reports to it."""

    project: ProjectSpec
    id: str
    date: dt.date
    """An `Hour`, in a run that loads one."""
    trial: bool = False
    """Load and check, and leave nothing behind."""
    accept: Collection[str] = ()
    """TABLE.CHECK, for each check whose failure does not stop its table."""
    alter: Collection[str] = ()
    rewind: bool = False
    full: bool = False
    rebuild: Collection[str] = ()
    """The tables to build from nothing."""
    forward_only: Collection[str] = ()
    """The tables whose published rows stay as they are, although they are out of date."""
    by: str = ""
    reason: str = ""
    """Who has asked for that, and why."""
    login: str = field(default_factory=own_login)
    """The system's user who started it."""
    verify: bool = False
    """Whether a rebuild is staged only to be compared with its table."""
    diff: bool = False
    """Compare each load with its table."""
    force: bool = False
    """Load also what `skip_unchanged` would leave."""
    vars: Mapping[str, str] = field(default_factory=dict)
    """The values that --var sets."""
    approval: Approval | None = None
    may_retry: bool = False
    """Whether the step gets another attempt after a transient error."""
    stop: Stop = field(default_factory=Stop)
    log: Callable[[str], None] = _ignore
    warn: Callable[[str], None] = _ignore
    """Told each warning that belongs in the run's report."""
    progress: Callable[[int], None] = _ignore
    """Told the number of rows read so far."""
    attend: Callable[[str], None] = _ignore
    """Told which table of a `together` list the work turns to."""
    forget: Callable[[str], None] = _ignore
    """Told a table whose rows must leave the run history, since they are masked or erased now."""
    erasure_notes: SharedList = field(default_factory=SharedList)
    """What the run history knows to be erased."""
    snapshots: Snapshots = field(default_factory=Snapshots)
    """Where the tables of a copy get their common snapshot."""
    known_plan: Plan | None = None
    """The whole project's plan, where the caller has it already."""

    @cached_property
    def whole(self) -> Plan:
        """The order of all the project's steps."""
        return self.known_plan or Plan(self.project)

    def connect(self, step: Step, *, read_only: bool = False) -> AbstractContextManager[Engine]:
        connection = self.project.connection_of(step)
        return connect(self.project, connection, self.stop, read_only=read_only, run_id=self.id)

    def approves(self, table: Table) -> bool:
        return bool(self.approval and table.name in self.approval.loads)

    @property
    def signature(self) -> Signature:
        """Who is deciding now, and why, for the record."""
        by, reason = self.approval[1:] if self.approval else (self.by, self.reason)
        now = dt.datetime.now(dt.UTC)
        return Signature(redact(by or self.login), redact(reason), self.login, now)

    def unstopped(self) -> Self:
        """Give the same run with no stop, for the tidying that follows one."""
        return replace(self, stop=Stop())

    @property
    def var_values(self) -> VarValues:
        return VarValues(self.project, self.vars)

    def binds(self, step: Step) -> dict[str, Any]:
        day, zone = day_of(self.date), self.project.zone
        period = step.period if isinstance(step, Table) else None
        start, end = period.bounds(self.date) if period else (day, day + dt.timedelta(days=1))
        hour = self.date.plain if isinstance(self.date, Hour) else None
        found: dict[str, Any] = {"run_date": day, "run_hour": hour}
        for name, edge in (("period_start", start), ("period_end", end)):
            moment = Hour.of(first_hour(edge, zone), zone).plain
            found[name] = moment if isinstance(edge, Hour) else edge
            found[f"{name}_utc"] = moment.astimezone(dt.UTC).replace(tzinfo=None)
        return found | self.var_values.named_by(step)
