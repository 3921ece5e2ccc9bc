"""Reads just enough of someone's SQL to put its rows in a table."""

import sqlglot
from sqlglot import TokenType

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
