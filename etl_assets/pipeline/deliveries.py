"""Leaves of a load's files the rows that loading them one by one would have left.

With `deletes: within`, a file *delivers* each group of which it has a row. A row goes if a later
delivery of its group lacks its key.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from etl_assets.engines import Engine, arrow
from etl_assets.engines.catalog import StoredTable
from etl_assets.engines.conditions import delete_from, in_order
from etl_assets.engines.scope import OPERATION
from etl_assets.project.model.steps import Table
from etl_assets.project.types import Column, ColumnType, Name
from etl_assets.publish.groups import LACKED, WHOLE
from etl_assets.sources.request import Chunk

ROW, DELIVERY = "_etl_row", "_etl_delivery"
"""The staged columns that number the rows and their files. Sheets and members are of one file."""


@dataclass
class Deliveries:
    """The files of a load, as they pass. All rows of another source are one delivery."""

    table: Table
    _numbers: dict[str, int] = field(default_factory=dict)
    _incomplete: set[int] = field(default_factory=set)
    """The files with a reject, whose key may be any that they seem to lack."""
    _emptied: list[tuple[int, pa.RecordBatch]] = field(default_factory=list)

    def see(self, chunk: Chunk) -> int:
        """Note what a chunk says of its file, and return the file's number."""
        name = chunk.file.name if chunk.file else chunk.origin
        name = name if self.table.source.has_files else ""
        number = self._numbers.setdefault(name, len(self._numbers))
        if chunk.rejects and self.table.key:
            self._incomplete.add(number)
        if chunk.emptied:
            rows = chunk.emptied.rows.select(self.table.delivery_columns)
            for column in self.table.within:
                rows = rows.filter(rows[column].is_valid())
            self._emptied.append((number, rows))
        return number

    def settle(
        self, engine: Engine, staged: StoredTable, columns: Sequence[Column], groups: Name
    ) -> None:
        """Stage the table of the load's groups, and drop the rows that other files supersede."""
        self._stage_groups(engine, staged.name, columns, groups)
        session, table = engine.session, self.table
        names = session.quote(*table.within)
        repeated = (
            f"select 1 as one from {session.table(groups)} group by {names} having count(*) > 1"
        )
        if not (self._incomplete or session.value(f"select count(*) from ({repeated}) r")):
            return
        judged = self._judged(engine, staged, groups)
        can_lose = table.latest_column and not table.latest_of_groups
        if table.key and (can_lose or not set(table.within) <= set(table.key)):
            key = session.quote(*table.key)
            session.execute(
                f"insert into {session.table(groups)} ({key}, {session.quote(OPERATION.name)}) "
                f"select distinct {key}, '{LACKED}' from ({judged}) j where etl_lacked = 1"
            )
        drop_losers(engine, staged.name, judged)

    def _stage_groups(
        self, engine: Engine, staging: Name, loaded: Sequence[Column], groups: Name
    ) -> None:
        session, telling = engine.session, self.table.delivery_columns
        wanted = {*telling, *self.table.key}
        columns = [Column(each.name, each.type) for each in loaded if each.name in wanted]
        columns += [
            Column(DELIVERY, ColumnType("bigint")),
            Column(OPERATION.name, ColumnType("varchar", 1)),
        ]
        schema, batches = arrow.schema_of(columns), []
        for number, rows in self._emptied:
            if number not in self._incomplete:
                fixed = {DELIVERY: number, OPERATION.name: WHOLE}
                values = [
                    rows[each.name]
                    if each.name in telling
                    else pa.repeat(pa.scalar(fixed.get(each.name), each.type), len(rows))
                    for each in schema
                ]
                batches.append(pa.record_batch(values, schema=schema))
        engine.staging.write(groups, columns, (), batches)
        engine.staging.store_like(groups, staging, keeps_rows=True)
        names = session.quote(*telling, DELIVERY)
        whole = [f"{session.quote(name)} is not null" for name in self.table.within]
        if self._incomplete:
            whole.append(
                f"{session.quote(DELIVERY)} not in ({', '.join(map(str, self._incomplete))})"
            )
        session.execute(
            f"insert into {session.table(groups)} ({names}, {session.quote(OPERATION.name)}) "
            f"select distinct {names}, '{WHOLE}' from {session.table(staging)} "
            f"where {' and '.join(whole)}"
        )
        engine.staging.analyze(groups)

    def _judged(self, engine: Engine, staged: StoredTable, groups: Name) -> str:
        """Give SQL for the staged rows, with `etl_loses` and, if a file lacks it, `etl_lacked`."""
        session, table, quote = engine.session, self.table, engine.session.quote
        group, delivery = quote(*table.within), quote(DELIVERY)
        newest_first = f"{delivery} desc"
        if latest := table.latest_of_groups:
            value = in_order(session, staged.columns[latest], quote(latest))
            delivery = f"{value}, {delivery}"
            newest_first = (
                f"case when {value} is null then 1 else 0 end, {value} desc, {newest_first}"
            )
        names = quote(*dict.fromkeys([*self.table.delivery_columns, *table.key]), DELIVERY)
        both = (
            f"select {names}, {quote(ROW)}, 0 as etl_whole from {session.table(staged.name)} "
            f"union all select distinct {names}, -1, 1 from {session.table(groups)} "
            f"where {quote(OPERATION.name)} = '{WHOLE}'"
        )
        # A running sum takes in the row's own delivery. MariaDB's `max` would cost the square.
        counted = (
            f"select u.*, sum(etl_whole) over (partition by {group}, {delivery}) as etl_own, "
            f"sum(etl_whole) over (partition by {group} order by {newest_first}) as etl_since, "
            f"sum(etl_whole) over (partition by {group}) as etl_all from ({both}) u"
        )
        if not table.key:
            loses = "case when etl_since > etl_own then 1 else 0 end"
            return f"select c.*, {loses} as etl_loses from ({counted}) c where etl_whole = 0"
        member = quote(*dict.fromkeys([*table.within, *table.key]))
        once = (
            f"select c.*, case when row_number() over (partition by {member}, {delivery} order by "
            f"{quote(ROW)}) = 1 then etl_own else 0 end as etl_has "
            f"from ({counted}) c where etl_whole = 0"
        )
        compared = (
            f"select o.*, case when sum(etl_has) over (partition by {member} order by "
            f"{newest_first}) < etl_since then 1 else 0 end as etl_gone, case when sum(etl_has) "
            f"over (partition by {member}) < etl_all then 1 else 0 end as etl_lacked "
            f"from ({once}) o"
        )
        # A key's earlier rows go with it, also those from when it was in another group.
        gone = f"sum(etl_gone) over (partition by {quote(*table.key)} order by {newest_first})"
        return (
            f"select m.*, case when {gone} > 0 then 1 else 0 end as etl_loses from ({compared}) m"
        )


def drop_losers(engine: Engine, staging: Name, judged: str) -> None:
    """Delete the staged rows for which a query gives 1 as `etl_loses`."""
    row = engine.session.quote(ROW)
    where = f"t.{row} in (select {row} from ({judged}) r where etl_loses = 1)"
    engine.session.execute(delete_from(engine.session, staging, where))
