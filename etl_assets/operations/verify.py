"""Compares a table with its rebuild, which is staged as a trial and then dropped."""

import datetime as dt
import shlex
import uuid
from collections import Counter
from dataclasses import dataclass, replace

from etl_assets.engines.conditions import same
from etl_assets.errors import EtlError, counted
from etl_assets.ledger.loads import Load
from etl_assets.operations.period_status import periods_of, periods_of_rows
from etl_assets.pipeline import stage
from etl_assets.pipeline.cleanup import end_trial
from etl_assets.pipeline.dry_run import situation_now
from etl_assets.pipeline.hold import diff_of
from etl_assets.pipeline.rejects import is_hopeless
from etl_assets.pipeline.target import Target, staging_of, targets
from etl_assets.project.model.modes import VALID_TO
from etl_assets.project.model.steps import Table
from etl_assets.project.periods import in_order
from etl_assets.publish.diff import SAMPLE_ROWS, Diff
from etl_assets.run import Run
from etl_assets.secrets import redact
from etl_assets.sources.files import TooFewFiles


@dataclass
class Verification(Diff):
    """What a rebuild would change."""

    kept: int = 0
    """The rows that the mode keeps by design. They are no difference, and not in `unchanged`."""
    error: str | None = None
    """Why the table could not be compared."""

    @property
    def differs(self) -> bool:
        return bool(self.added or self.removed or self.changed or self.schema)

    @staticmethod
    def mending(table: Table) -> str:
        """Give the command that makes the table equal to its rebuild."""
        command = "backfill FROM TO" if table.period else "run"
        return f"etl-assets {command} {shlex.quote(table.name)} --rebuild"

    def __str__(self) -> str:
        return super().__str__() + (f", {self.kept:,} kept" if self.kept else "")


def verify(run: Run, table: Table) -> Verification:
    """Compare a table with what its source, and its inputs as they are published, give now."""
    if not table.period:
        with targets(run, [table]) as (target,):
            date = target.latest and target.latest.run_date
            # Rows that a rebuild is due to remove are not kept by design.
            is_due = bool(target.current and situation_now(target).cause)
            is_dated = bool(target.latest and target.ledger.loads.get(target.latest.load_id).dated)
        return _compare(
            replace(run, verify=not is_due), table, date if date and is_dated else run.date
        )
    total = Verification(samples={"added": [], "removed": [], "changed": []})
    known = {each.period: each.rows for each in periods_of(run, table) if each.rows is not None}
    with targets(run, [table]) as (target,):
        periods = sorted({*known, *periods_of_rows(target)}, key=in_order)
    for period in periods:
        try:
            _add(total, _compare(replace(run, verify=True), table, period))
        except TooFewFiles:
            total.kept += known.get(period, 0)
    return total


def _compare(run: Run, table: Table, date: dt.date) -> Verification:
    # With an id of its own, it reads no other table's staged rows.
    trial = replace(run, id=str(uuid.uuid4()), date=date, trial=True, rebuild=[table.name])
    try:
        load = stage.load(trial, table)
        with targets(trial, [table]) as (target,):
            return _compared(target, load)
    finally:
        end_trial(trial.unstopped(), [table.name])


def _compared(target: Target, load: Load) -> Verification:
    table, staging, key = target.table, target.engine.staging, target.row_key
    if load.is_unchanged:
        return Verification()
    if is_hopeless(table.max_rejects, load.rejected):
        raise EtlError.value_free(f"a rebuild rejects {counted(load.rejected, 'row')} or more.")
    if key and not staging.index_key(staging_of(load), key):
        raise EtlError.value_free(f"in a rebuild, several rows have the same {', '.join(key)}.")
    staging.analyze(staging_of(load), columns=key or None)
    found = Verification(**vars(replace(diff_of(target, load), load=None)))
    if not (table.is_incremental and target.current and target.run.verify):
        return found
    if target.scope(load).is_whole:
        found.kept, found.removed, found.samples["removed"] = found.removed, 0, []
    elif target.key:
        found.kept = _kept_rows(target, load)
        found.unchanged -= found.kept
    return found


def _kept_rows(target: Target, load: Load) -> int:
    """Count the rows that a load of all leaves as they are, although it does not have them."""
    session, scope, staged = target.engine.session, target.scope(load), staging_of(load)
    keys = f"(select distinct {session.quote(*target.key)} from {scope.offered(session, staged)} o)"
    is_lacking = f"s.{session.quote(target.key[0])} is null"
    if target.table.write_mode.keeps_versions:
        is_lacking += f" or t.{session.quote(VALID_TO)} is not null"
    query = (
        f"select count(*) from {session.table(target.name)} t left join {keys} s "
        f"on {same(session, 's', 't', target.key)} "
        f"where ({is_lacking}) and {scope.staying(session, staged)}"
    )
    return int(session.value(query, **scope.binds))


def _add(total: Verification, part: Verification) -> None:
    for kind in ("added", "removed", "changed", "unchanged"):
        setattr(total, kind, getattr(total, kind) + getattr(part, kind))
    total.columns = dict(Counter(total.columns) + Counter(part.columns))
    total.schema = list(dict.fromkeys([*total.schema, *part.schema]))
    for kind, rows in part.samples.items():
        total.samples[kind] = [*total.samples[kind], *rows][:SAMPLE_ROWS]


def verification_of(run: Run, table: Table) -> Verification:
    """Verify a table, with a failure as a part of the answer."""
    try:
        return verify(run, table)
    except EtlError as error:
        return Verification(error=redact(str(error)))
