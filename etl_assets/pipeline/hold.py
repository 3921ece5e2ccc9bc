"""Keeps a load that only checks have stopped, for a person to look at."""

import datetime as dt
import shlex
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

from etl_assets.checks.verdict import Verdict
from etl_assets.errors import EtlError, ignoring
from etl_assets.ledger.facts import Facts, Hold, PrivateFacts
from etl_assets.ledger.loads import Load
from etl_assets.pipeline.target import Target, staging_of
from etl_assets.publish.diff import Diff, diff
from etl_assets.publish.planning import plan_one


@dataclass(frozen=True)
class HeldLoad:
    """A load that waits for `approve` or `discard`."""

    table: str
    load: int
    run_id: str
    failed: list[str]
    """The checks that stopped it. Empty if only a partner's did."""
    date: dt.date
    rows: int
    bytes: int | None
    """What it takes in the database, if that tells."""
    expires_at: dt.datetime
    failed_partners: dict[str, list[str]]
    """The other tables of its `together` list whose own checks failed, each with those checks."""

    @property
    def approval(self) -> str:
        """The command that publishes it. It names each table whose failures it would accept."""
        tables = shlex.join([self.table, *self.failed_partners])
        return f"etl-assets approve {tables} --load {self.load} --reason TEXT"

    @property
    def also_accepted(self) -> str:
        """A sentence on what an approval accepts beyond this table's own failures, if anything."""
        if not self.failed_partners:
            return ""
        each = (f"{name} ({', '.join(checks)})" for name, checks in self.failed_partners.items())
        return f"It is published together with {', '.join(each)}, whose own checks failed."


def hold(
    target: Target,
    load: Load,
    verdicts: Sequence[Verdict],
    unit: dict[str, int],
    failing: dict[str, list[str]],
) -> None:
    """Record what an approval of this load needs.

    `unit` has the load of each table that is published with it, its own included, and `failing`
    the checks that stopped them.
    """
    project, session = target.run.project, target.engine.session
    span = min(project.hold_of(project.tables[name]) for name in unit)
    size, sql = None, session.dialect.sql.table_bytes
    with ignoring(EtlError, during="measuring a held load"):
        staging = staging_of(load)
        names = {"table": session.table(staging), "schema": staging.schema, "name": staging.table}
        size = sql and session.value(sql, **names)
    until, alter = dt.datetime.now(dt.UTC) + span, target.table.name in target.run.alter
    held = Hold(unit, failing, target.latest_id, until, int(size) if size else None, alter)
    without_samples = [asdict(replace(verdict, rows=[])) for verdict in verdicts]
    target.ledger.private_facts.store(load.id, PrivateFacts(verdicts=without_samples))
    target.ledger.facts.store(load.id, Facts(held=held))


def hold_of(target: Target, load: Load) -> Hold:
    """Read what was recorded when this load was held."""
    held = target.ledger.facts.of(load.id).held
    assert held
    return held


def described(target: Target, load: Load) -> HeldLoad:
    held, own = hold_of(target, load), target.table.name
    partners = {name: checks for name, checks in held.failing.items() if name != own}
    failed, rows = held.failing.get(own, []), load.written
    return HeldLoad(
        own, load.id, load.run_id, failed, load.run_date, rows, held.bytes, held.until, partners
    )


def diff_of(target: Target, load: Load, only: Sequence[str] = (), *, sampled: bool = True) -> Diff:
    engine, request = target.engine, target.request(load)
    if not (staged := engine.catalog.describe(request.staged)):
        raise EtlError.value_free("its staged rows are gone. Load it again.")
    found = diff(engine, plan_one(engine, request, staged), only=only, sampled=sampled)
    return replace(found, load=load.id)
