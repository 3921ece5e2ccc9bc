"""Changes a table's definition, and keeps all that hangs on the table.

ALTER can drop no key, and can change next to nothing in a table that has an index or is referenced.
So a table is made again, within the swap's transaction.
"""

import graphlib
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from etl_assets.engines.catalog import StoredColumn
from etl_assets.engines.duckdb.catalog import DuckdbCatalog
from etl_assets.engines.duckdb.session import DuckdbSession
from etl_assets.engines.duckdb.spelling import literal
from etl_assets.engines.names import work_name
from etl_assets.project.types import Name

Attached = list[tuple[str, str]]
"""Statements that put something on a table, each after SQL that names the columns it needs."""
_ON_TABLE = re.compile(r"""^((?:"[^"]*"|[^"])*? ON )(?:"[^"]*"|[^\s("])+""")


@dataclass
class Definitions:
    """The definitions of the tables in a session's file."""

    session: DuckdbSession
    catalog: DuckdbCatalog

    def redefine(
        self,
        name: Name,
        columns: Sequence[StoredColumn],
        key: Sequence[str],
        constraints: Sequence[str] | None = None,
    ) -> None:
        """Make a table again with these columns and this key, and by default its constraints."""
        session, parts = self.session, self.columns(name, columns)
        names = {column.name for column in columns}
        parts += [f"primary key ({session.quote(*key)})"] if key and names >= set(key) else []
        if constraints is None:
            constraints = [
                each.constraint_text
                for each in self.constraints(name)
                if names >= set(each.constraint_column_names)
            ]
        before = {column for (column,) in self.catalog.about(name, "columns", "column_name")}
        table, spare = session.table(name), session.table(work_name(session, "spare", name))
        loaded = session.quote(*(column.name for column in columns if not column.generated))
        with self.detached(name, before - names):
            session.execute(f"create table {spare} as select {loaded} from {table}")
            session.execute(f"drop table {table}")
            session.execute(f"create table {table} ({', '.join([*parts, *constraints])})")
            session.execute(f"insert into {table} ({loaded}) from {spare}")
            session.execute(f"drop table {spare}")

    def columns(self, name: Name, columns: Iterable[StoredColumn]) -> list[str]:
        """Write these columns' definitions, with the collations and defaults of a table's."""
        session, catalog, parts = self.session, self.catalog, []
        before = {row.column_name: row for row in catalog.about(name, "columns")}
        written = catalog.about(name, "tables", "sql")[0].sql
        for column in columns:
            old, label = before[column.name], session.quote(column.name)
            part = f"{label} {column.native}"
            spelled = f"(?:{re.escape(label)}|{re.escape(column.name)})"
            collated = re.search(rf"(?:\(|, ){spelled} VARCHAR( COLLATE [\w.\"]+)", written)
            part += collated[1] if collated and column.native == "VARCHAR" else ""
            if old.is_generated:
                value = old.generation_expression.removeprefix("CAST(").rpartition(" AS ")[0]
                part += f" generated always as ({value})"
            elif old.column_default is not None:
                part += f" default ({old.column_default})"
            parts.append(f"{part} not null" if column.required else part)
        return parts

    def constraints(self, name: Name) -> list[Any]:
        """List a table's constraints, but for its key and NOT NULL."""
        found = self.catalog.about(name, "constraints")
        return [each for each in found if each.constraint_type not in ("PRIMARY KEY", "NOT NULL")]

    @contextmanager
    def unreferenced(self, names: Collection[Name]) -> Iterator[None]:
        """Take off the foreign keys that lead to these tables, and put them back, checking them."""
        children: dict[Name, set[Name]] = {}
        pending = list(names)
        while pending:
            parent = pending.pop()
            children[parent] = {key.table for key in self.catalog.referrers(parent)} - {parent}
            pending += children[parent] - children.keys()
        referring = set().union(*children.values())
        in_order = graphlib.TopologicalSorter(children).static_order()
        had = {name: self.constraints(name) for name in in_order if name in referring}
        for name, constraints in had.items():
            self.constrain(name, [c.constraint_text for c in constraints if not c.referenced_table])
        yield
        for name, constraints in reversed(had.items()):
            self.constrain(name, [each.constraint_text for each in constraints])

    def constrain(self, name: Name, constraints: Sequence[str]) -> None:
        """Make a table again with these constraints, beside its key."""
        if table := self.catalog.describe(name):
            self.redefine(name, list(table.columns.values()), table.key, constraints)

    @contextmanager
    def detached(self, name: Name, gone: Collection[str]) -> Iterator[None]:
        """Take off a table's indexes, triggers and comments, and put them on its successor."""
        session, attached = self.session, self.comments(name, "table")
        for index in self.catalog.about(name, "indexes"):
            label = session.table(Name(name.schema, index.index_name))
            session.execute(f"drop index {label}")
            attached.append((index.expressions, on_table(session.table(name), index.sql)))
            if index.comment:
                comment = f"comment on index {label} is {literal(index.comment)}"
                attached.append((index.expressions, comment))
        for trigger in self.triggers(name):
            on = session.table(Name(trigger.schema_name, trigger.table_name))
            session.execute(f"drop trigger {session.quote(trigger.trigger_name)} on {on}")
            attached.append(("", on_table(on, trigger.sql)))
        yield
        self.attach(attached, gone)

    def triggers(self, name: Name) -> list[Any]:
        """List the triggers that name a table, each of which keeps it from being renamed."""
        found = self.session.rows("from duckdb_triggers() where database_name = current_database()")
        return [trigger for trigger in found if mentions(trigger.sql, name.table)]

    def comments(self, name: Name, kind: str) -> Attached:
        """Give the statements that put a table's or view's comments on a `kind` of that name."""
        found = self.commented(name, kind)
        return [(on, f"comment on {what} is {literal(text)}") for on, what, text in found]

    def commented(self, name: Name, kind: str = "table") -> list[tuple[str, str, str]]:
        """List a table's comments, each after its column and the words that name its subject."""
        session, catalog, table = self.session, self.catalog, self.session.table(name)
        own = catalog.about(name, "tables", "comment") or catalog.view(name)
        found = [("", f"{kind} {table}", row.comment) for row in own]
        for column, text in catalog.about(name, "columns", "column_name, comment") if own else ():
            found.append((column, f"column {table}.{session.quote(column)}", text))
        return [(on, what, text) for on, what, text in found if text]

    def attach(self, attached: Attached, gone: Collection[str]) -> None:
        """Run each statement that needs none of the columns that are gone."""
        for needed, statement in attached:
            if not any(mentions(needed, column) for column in gone):
                self.session.execute(statement)


def on_table(table: str, statement: str) -> str:
    """Name the table of an index or a trigger in full. DuckDB leaves out what was plain then."""
    return _ON_TABLE.sub(lambda found: found[1] + table, statement, count=1)


def mentions(sql: str, name: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", sql, re.IGNORECASE))
