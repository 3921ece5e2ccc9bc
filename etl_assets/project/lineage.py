"""Which tables a statement reads and writes. sqlglot only reads here: the author's text is run."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field

import sqlglot
from sqlglot import exp

from etl_assets.errors import EtlError
from etl_assets.project import statements
from etl_assets.project.types import Name

_OWN_TABLE = "_etl_own"

# sqlglot warns of each statement that it cannot parse; we report those ourselves.
logging.getLogger("sqlglot").setLevel(logging.ERROR)


@dataclass
class Lineage:
    reads: set[Name] = field(default_factory=set)
    writes: set[Name] = field(default_factory=set)
    destroys: str | None = None
    """The word, such as DELETE, by which it removes data."""
    hidden: str | None = None
    """Why it may touch tables that are not listed."""


def trace(sql: str, dialect: str | None) -> Lineage:
    found = Lineage()
    for statement in statements.split(sql, dialect):
        text = statements.substitute(
            statement, dialect, lambda mark: _OWN_TABLE if mark.startswith("@") else "NULL"
        )
        try:
            tree = sqlglot.parse_one(text, read=dialect or "postgres")
        except (sqlglot.errors.SqlglotError, RecursionError):
            found.hidden = "it cannot be parsed"
            continue
        if isinstance(tree, exp.Command):
            found.hidden = f"{tree.name.upper()} hides its tables"
        if isinstance(tree, exp.Delete | exp.Drop | exp.TruncateTable):
            found.destroys = tree.key.upper().removesuffix("TABLE")
        written = None if isinstance(tree, exp.Query) else tree.find(exp.Table)
        ctes = {cte.alias for cte in tree.find_all(exp.CTE)} | {_OWN_TABLE, ""}
        for table in tree.find_all(exp.Table):
            if table.db or table.name not in ctes:
                (found.writes if table is written else found.reads).add(
                    Name(table.db or None, table.name)
                )
    return found


def redirect(sql: str, dialect: str | None, replace: Callable[[Name], str | None]) -> str:
    """The author's text, with another relation in place of each table that `replace` knows."""
    # Stand-ins of the same length keep every position as it is in the author's text.
    text = statements.substitute(sql, dialect, lambda mark: f"_{mark[1:]}")
    try:
        tree = sqlglot.parse_one(text, read=dialect or "postgres")
    except (sqlglot.errors.SqlglotError, RecursionError):
        raise EtlError("its SQL cannot be parsed, so it cannot read its partners' rows.") from None
    ctes = {cte.alias for cte in tree.find_all(exp.CTE)} | {""}
    tables = [table for table in tree.find_all(exp.Table) if table.db or table.name not in ctes]
    for table in sorted(tables, key=lambda table: -table.this.meta["start"]):
        if relation := replace(Name(table.db or None, table.name)):
            start, end = table.parts[0].meta["start"], table.this.meta["end"] + 1
            alias = "" if table.alias else f" {sql[table.this.meta['start'] : end]}"
            sql = f"{sql[:start]}{relation}{alias}{sql[end:]}"
    return sql
