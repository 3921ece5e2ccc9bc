"""Which periods of a table are published, and which have failed."""

import datetime as dt
from dataclasses import dataclass, replace
from typing import Literal

import sqlalchemy as sa

from etl_assets.ledger.loads import Load
from etl_assets.ledger.provenance import Provenances
from etl_assets.ledger.queries import LedgerPart, dates_of, now
from etl_assets.ledger.state import State
from etl_assets.project.periods import Hour, PeriodSpec
from etl_assets.project.types import Name


@dataclass(frozen=True)
class PeriodStatus:
    """One period of a table. It is `failed` if its last load was, whatever readers still see.

    It is `stale` if what it was built from has changed since.
    """

    period: dt.date
    """Its first day, or its hour."""
    status: Literal["published", "stale", "failed", "missing"]
    rows: int | None = None
    """That readers see, if a publication stands."""
    run_id: str | None = None
    """That failed, or else that published those rows."""


class Periods(LedgerPart):
    """Derives each period's status from loads and publications, with which it thus commits."""

    def note_failure(self, load: Load) -> None:
        """Record a failure that the load's state does not tell, such as a missing file."""
        self.change(self.tables.periods, {"failed_at": now()}, load_id=load.id)

    def of(self, target: Name, spec: PeriodSpec) -> dict[dt.date, PeriodStatus]:
        """Give each period of which anything is known, at the length that periods have now."""
        table = self.dated(self.tables.publications)
        rows = self.session.rows(table.select().where(table.c.table_name == str(target)))
        periods = {row.load_id: _period_of(row._asdict(), spec) for row in rows}
        last_load = {period: id for id, period in sorted(periods.items()) if period}
        standing: dict[dt.date, PeriodStatus] = {}
        for each in Provenances(self.session, self.tables).lineage(target):
            if not each.period:  # It replaced the whole table.
                break
            if period := periods.get(each.load_id):
                status = PeriodStatus(period, "published", each.row_count, each.run_id)
                standing.setdefault(period, status)
        for row in rows:
            if row.action == "rollback" and (period := periods[row.load_id]):
                standing.setdefault(period, PeriodStatus(period, "missing"))
        found = dict(standing)
        for row in self.session.rows(self._unpublished(target)):
            if (period := _period_of(row._asdict(), spec)) and row.id > last_load.get(period, 0):
                known = standing.get(period) or PeriodStatus(period, "missing")
                is_unchanged = row.state == State.READY and not row.failed_at
                failed = replace(known, status="failed", run_id=row.run_id)
                found[period] = known if is_unchanged else failed
        return found

    def _unpublished(self, target: Name) -> sa.Executable:
        """Select the loads that failed, and those that found their period unchanged."""
        loads = self.dated(self.tables.loads).c
        has_ended = sa.or_(
            loads.state.in_([State.REFUSED.value, State.HELD.value]),
            sa.and_(loads.state == State.READY.value, loads.staging_table.is_(None)),
            loads.failed_at.is_not(None),
        )
        ours = (loads.table_name == str(target), loads.trial == sa.false())
        return sa.select(*loads).where(*ours, has_ended).order_by(loads.id)


def _period_of(row: dict[str, object], spec: PeriodSpec) -> dt.date | None:
    """Give a row's period, unless that had another length. Format 1 had only days and months."""
    period: dt.date | None = dates_of(row)["period"]
    lengths = [row["every"]] if row.get("every") else ["day", "month"]
    is_alike = spec.every in lengths and isinstance(period, Hour) == (spec.every == "hour")
    return period if period and is_alike and spec.bounds(period)[0] == period else None
