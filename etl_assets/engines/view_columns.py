"""Reads just enough of a view's SQL to see which columns of a table it needs."""

from collections.abc import Collection

import sqlglot
from sqlglot import exp

from etl_assets.project.types import Name


def columns_used(view: str, dialect: str, name: Name, columns: Collection[str]) -> list[str]:
    """Tell which of a table's columns a view's definition may read."""
    try:
        tree = sqlglot.parse_one(view, dialect)
    except sqlglot.errors.SqlglotError:
        return []
    if isinstance(tree, exp.Create) and tree.expression:  # Leave out the view's own name.
        tree = tree.expression
    aliases = {
        table.alias_or_name.lower()
        for table in tree.find_all(exp.Table)
        if table.name.lower() == name.table.lower()
        and table.db.lower() in ("", (name.schema or "").lower())
    }
    used = {c.name.lower() for c in tree.find_all(exp.Column) if c.table.lower() in {"", *aliases}}
    starred = "*" in used or any(isinstance(s.parent, exp.Select) for s in tree.find_all(exp.Star))
    return [column for column in columns if aliases and (starred or column.lower() in used)]
