"""Publications: each time that a table's rows changed hands."""

import datetime as dt
import json
from dataclasses import asdict, dataclass
from typing import Any, Literal

import sqlalchemy as sa

from etl_assets.engines.changes import Owned
from etl_assets.engines.ledger.book import Book
from etl_assets.engines.ledger.loads import Load
from etl_assets.engines.moves import Method
from etl_assets.project.types import Name

_TICK = dt.timedelta(milliseconds=4)  # SQL Server's clock has steps of 3.3 ms.


@dataclass(frozen=True)
class Publication:
    load_id: int
    table_name: str
    period: dt.date | None
    together_id: int
    """The same for all tables of one atomic step."""
    run_id: str
    run_date: dt.date | None
    """The date of the rows. Unknown if a rollback restored rows that predate us."""
    action: Literal["publish", "rollback"]
    method: Method
    reason: str
    published_at: dt.datetime
    row_count: int
    accepted: list[str]
    owned: Owned
    previous: Name | None


class Publications(Book):
    def next_moment(self, target: Name) -> dt.datetime:
        """Now, or just after the last publication if that was stamped by a clock that is ahead."""
        moment, latest = dt.datetime.now(dt.UTC), self.latest(target)
        return max(moment, latest.published_at + _TICK) if latest else moment

    def record(self, publication: Publication) -> None:
        values, previous = asdict(publication), publication.previous
        del values["previous"]
        values |= {
            "published_at": publication.published_at.astimezone(dt.UTC).replace(tzinfo=None),
            "accepted": json.dumps(values["accepted"]),
            "owned": json.dumps(values["owned"]),
            "previous_schema": previous and previous.schema,
            "previous_table": previous and previous.table,
        }
        self.engine.execute(self.tables.publications.insert().values(**values))

    def history(self, target: Name, limit: int | None = None) -> list[Publication]:
        """Newest first."""
        return self._find(self.tables.publications.c.table_name == str(target), limit=limit)

    def latest(self, target: Name) -> Publication | None:
        return next(iter(self.history(target, 1)), None)

    def owned(self, target: Name) -> Owned:
        latest = self.latest(target)
        return latest.owned if latest else Owned()

    def of(self, load: Load) -> Publication:
        return self._find(self.tables.publications.c.load_id == load.id)[0]

    def together_with(self, publication: Publication) -> list[Publication]:
        return self._find(self.tables.publications.c.together_id == publication.together_id)

    def overtaking(self, load: Load) -> Publication | None:
        """A publication of the same table and period whose load began after this one."""
        columns = self.tables.publications.c
        later = [columns.table_name == load.table_name, columns.load_id > load.id]
        if load.period:
            later.append(sa.or_(columns.period == load.period, columns.period.is_(None)))
        return next(iter(self._find(*later, limit=1)), None)

    def with_previous(self, target: Name) -> list[Publication]:
        columns = self.tables.publications.c
        return self._find(columns.table_name == str(target), columns.previous_table.is_not(None))

    def forget_previous(self, publication: Publication) -> None:
        table = self.tables.publications
        update = table.update().where(table.c.load_id == publication.load_id)
        with self.engine.transaction():
            self.engine.execute(update.values(previous_table=None))

    def _find(self, *conditions: Any, limit: int | None = None) -> list[Publication]:
        table = self.tables.publications
        newest = (table.c.published_at.desc(), table.c.load_id.desc())
        query = table.select().where(*conditions).order_by(*newest).limit(limit)
        return [_publication(row._asdict()) for row in self.engine.rows(query)]


def _publication(values: dict[str, Any]) -> Publication:
    schema, table = values.pop("previous_schema"), values.pop("previous_table")
    values |= {
        "published_at": values["published_at"].replace(tzinfo=dt.UTC),
        "accepted": json.loads(values["accepted"]),
        "owned": Owned(**json.loads(values["owned"])),
    }
    return Publication(**values, previous=Name(schema, table) if table else None)
