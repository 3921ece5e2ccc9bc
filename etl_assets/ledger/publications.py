"""Publications: each time that a table's rows changed hands."""

import datetime as dt
import json
from dataclasses import asdict, dataclass
from typing import Any, Literal

import sqlalchemy as sa

from etl_assets.engines.changes import Owned
from etl_assets.engines.plan import Method
from etl_assets.engines.replies import Reply
from etl_assets.ledger.loads import Load
from etl_assets.ledger.queries import LedgerPart, dates_of, first, overlap
from etl_assets.ledger.state import State
from etl_assets.project.periods import Hour, day_of
from etl_assets.project.types import Name

_TICK = dt.timedelta(milliseconds=4)  # SQL Server's clock has steps of 3.3 ms.

Action = Literal["publish", "rollback", "mask"]
"""`mask` publishes the table's own rows again, with a mask that they lacked."""


@dataclass(frozen=True)
class Publication:
    """One load that reached production, and the copy that it left for a rollback."""

    load_id: int
    table_name: str
    period: dt.date | None
    together_id: int
    """The same for all tables of one atomic step."""
    run_id: str
    run_date: dt.date | None
    """The date of the rows. Unknown if a rollback restored rows that predate us."""
    action: Action
    method: Method
    reason: str
    published_at: dt.datetime
    row_count: int
    accepted: list[str]
    owned: Owned
    previous: Name | None


class Publications(LedgerPart):
    """The history of each table."""

    def record(self, publication: Publication) -> dict[str, Any]:
        """Store a publication, and return its row."""
        values, previous = asdict(publication), publication.previous
        del values["previous"]
        values |= {key: day_of(values[key]) for key in ("period", "run_date") if values[key]}
        values |= {
            "published_at": publication.published_at.astimezone(dt.UTC).replace(tzinfo=None),
            "accepted": json.dumps(values["accepted"]),
            "owned": json.dumps(values["owned"]),
            "previous_schema": previous and previous.schema,
            "previous_table": previous and previous.table,
        }
        self.session.execute(self.tables.publications.insert(), values)
        return values

    def replay(self, row: dict[str, Any]) -> None:
        """Store such a row for tables that have moved already, whatever became of its load."""
        self.session.execute(self.tables.publications.insert().values(row))
        self.change(self.tables.loads, {"state": State.PUBLISHED.value}, id=row["load_id"])

    def history(self, target: Name, limit: int | None = None) -> list[Publication]:
        """List the table's publications, newest first."""
        return self.ask(table_name=str(target), limit=limit).value

    def latest(self, target: Name) -> Publication | None:
        return self.ask_latest(target).value

    def ask_latest(self, target: Name) -> Reply[Publication | None]:
        return self.ask(table_name=str(target), limit=1).then(first)

    def latest_of(self, target: Name, period: dt.date | None) -> Publication | None:
        """Find the newest one that has written this period of the table, or any if that is None."""
        return self._after(str(target), period, 0).value

    def owned(self, target: Name) -> Owned:
        latest = self.latest(target)
        return latest.owned if latest else Owned()

    def of(self, load: Load) -> Publication:
        return self.ask(load_id=load.id).value[0]

    def together_with(self, publication: Publication) -> list[Publication]:
        return self.ask(together_id=publication.together_id).value

    def overtaking(self, load: Load) -> Publication | None:
        """Find a publication of the same table and period whose load began after this one."""
        return self.ask_overtaking(load).value

    def ask_overtaking(self, load: Load) -> Reply[Publication | None]:
        return self._after(load.table_name, load.period, load.id)

    def _after(self, name: str, period: dt.date | None, load_id: int) -> Reply[Publication | None]:
        table = self.dated(self.tables.publications)
        later = [table.c.table_name == name, table.c.load_id > load_id]
        if period:
            later.append(sa.or_(table.c.period == day_of(period), table.c.period.is_(None)))
        query = table.select().where(*later).order_by(table.c.load_id.desc())
        reply = self.session.ask(query if isinstance(period, Hour) else query.limit(1))
        found = reply.then(lambda rows: map(publication_of, rows))
        return found.then(lambda later: first(p for p in later if overlap(p.period, period)))

    def ask_with_previous(self, target: Name) -> Reply[list[Publication]]:
        return self.ask(table_name=str(target), having="previous_table")

    def forget_previous(self, publication: Publication) -> None:
        self.change(self.tables.publications, {"previous_table": None}, load_id=publication.load_id)

    def ask(self, **terms: Any) -> Reply[list[Publication]]:
        """Ask for the publications that `ask_newest` finds by these terms, newest first."""
        table = self.dated(self.tables.publications)
        reply = self.ask_newest(table, ("published_at", "load_id"), **terms)
        return reply.then(lambda rows: list(map(publication_of, rows)))


def next_moment(latest: Publication | None) -> dt.datetime:
    """Give the time of a new publication, which follows the latest whatever the clocks say."""
    moment = dt.datetime.now(dt.UTC)
    return max(moment, latest.published_at + _TICK) if latest else moment


def publication_of(row: sa.Row[Any]) -> Publication:
    """Make a publication from a row that has the columns of `LedgerPart.dated`."""
    return Publication(
        load_id=row.load_id,
        table_name=row.table_name,
        **dates_of(row._asdict()),
        together_id=row.together_id,
        run_id=row.run_id,
        action=row.action,
        method=row.method,
        reason=row.reason,
        published_at=row.published_at.replace(tzinfo=dt.UTC),
        row_count=row.row_count,
        accepted=json.loads(row.accepted),
        owned=Owned(**json.loads(row.owned)),
        previous=Name(row.previous_schema, row.previous_table) if row.previous_table else None,
    )
