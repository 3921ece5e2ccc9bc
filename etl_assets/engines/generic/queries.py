"""Reads just enough of someone's SQL to put its rows in a table, or to see what a view needs."""

from collections.abc import Collection

import sqlglot
from sqlglot import TokenType, exp

from etl_assets.project.types import Name

_DEPTH = {TokenType.L_PAREN: 1, TokenType.R_PAREN: -1}
_AFTER_THE_COLUMNS = (
    TokenType.FROM, TokenType.WHERE, TokenType.UNION, TokenType.EXCEPT, TokenType.INTERSECT,
    TokenType.ORDER_BY,
)  # fmt: skip


def select_into(sql: str, table: str) -> str:
    """Put INTO into a query's own text, as T-SQL's subqueries take no WITH or ORDER BY."""
    depth, selecting, previous = 0, False, None
    for token in sqlglot.tokenize(sql, "tsql"):
        kind = token.token_type
        depth += _DEPTH.get(kind, 0)
        if (
            depth == 0
            and selecting
            and kind in _AFTER_THE_COLUMNS
            and previous != TokenType.DISTINCT
        ):
            return f"{sql[: token.start]} into {table} {sql[token.start :]}"
        selecting |= depth == 0 and kind == TokenType.SELECT
        previous = kind
    return f"{sql}\ninto {table}" if selecting else f"select * into {table} from ({sql}\n) q"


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
