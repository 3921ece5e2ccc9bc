"""SQL that compares rows, in each database's words."""

import re
from collections.abc import Iterable, Sequence

from etl_assets.engines.catalog import StoredColumn
from etl_assets.engines.session import Session
from etl_assets.project.types import Name

_QUOTED = r'(?:"[^"]*"|`[^`]*`)'
ONLY_COLUMNS = re.compile(rf"select (\*|{_QUOTED}(, {_QUOTED})*) from ({_QUOTED}\.?)+( t)?")
"""Matches the queries by which we read a table, which compare nothing."""


def same(
    session: Session, left: str, right: str, columns: Sequence[str], others: Sequence[str] = ()
) -> str:
    """Write that rows `left` and `right` agree in columns, which `right` may call `others`."""
    pairs, quote = zip(columns, others or columns, strict=True), session.quote
    return " and ".join(f"{left}.{quote(a)} = {right}.{quote(b)}" for a, b in pairs)


def columns_of(session: Session, alias: str, names: Iterable[str]) -> list[str]:
    return [f"{alias}.{session.quote(name)}" for name in names]


def delete_from(session: Session, target: Name, where: str) -> str:
    """Write a DELETE from the target, which `where` calls t."""
    return session.dialect.sql.delete.format(target=session.table(target), where=where)


def among(
    session: Session, values: Sequence[str], table: Name, key: Sequence[str], where: str = "1 = 1"
) -> str:
    """Write that these values are the key of a row, called k, of a small table.

    As EXISTS, SQLite would ask that of every row of the large one.
    """
    theirs, source = columns_of(session, "k", key), f"from {session.table(table)} k where {where}"
    if session.dialect.has_row_values:
        return f"({', '.join(values)}) in (select {', '.join(theirs)} {source})"
    match = " and ".join(f"{a} = {b}" for a, b in zip(theirs, values, strict=True))
    return f"exists (select 1 {source} and {match})"


def differ(session: Session, pairs: Iterable[tuple[StoredColumn, str, str]]) -> str:
    """Write that some pair of values differs. NULL, '', letter case and spaces all count."""
    sql, tests = session.dialect.sql, []
    for column, a, b in pairs:
        template = "{value}" if column.type else sql.digest_part
        if column.type and (
            column.type.is_text or column.type.is_array or column.type.name in ("json", "interval")
        ):
            template = sql.exact_text  # As intervals, a month would equal 30 days.
        unequal = f"{template.format(value=a)} <> {template.format(value=b)}"
        if by_value(session, column, a) != a:  # Most texts are equal, and need not be parsed.
            old, new = (template.format(value=by_value(session, column, v)) for v in (a, b))
            unequal = (
                f"case when {unequal} then case when {old} <> {new} then 1 end end is not null"
            )
        tests.append(
            f"({unequal} or ({a} is null and {b} is not null) or ({a} is not null and {b} is null))"
        )
    return _nested(tests, " or ") if tests else "1 = 0"


def digest(session: Session, values: Sequence[str]) -> str:
    """Write one value that is equal only for equal rows of the same types."""
    sql = session.dialect.sql
    parts = [sql.digest_part.format(value=value) for value in values or ["1"]]
    is_list = sql.digest_joiner.strip() == ","
    return sql.digest.format(
        parts=", ".join(parts) if is_list else _nested(parts, sql.digest_joiner)
    )


def by_value(session: Session, column: StoredColumn, value: str) -> str:
    """Give a value in a form that is the same for all its spellings, of which JSON has many."""
    is_json = column.type and column.type.name == "json" and not column.type.is_jsonb
    return session.dialect.sql.json_form.format(value=value) if is_json else value


def is_decimal_text(column: StoredColumn) -> bool:
    """Tell a decimal that the database keeps as text."""
    is_decimal = column.type is not None and column.type.name in ("decimal", "numeric")
    return is_decimal and bool(re.search("text|char", column.native, re.IGNORECASE))


def in_order(session: Session, column: StoredColumn, value: str) -> str:
    """Write a value so that it sorts as its type does, though a decimal be kept as text."""
    if is_decimal_text(column):
        return session.dialect.sql.text_as_number.format(value=value)
    return value


def _nested(terms: Sequence[str], operator: str) -> str:
    """Join terms in nested halves, since databases limit the depth of an expression."""
    if len(terms) <= 64:
        return f"({operator.join(terms)})"
    half = len(terms) // 2
    return f"({_nested(terms[:half], operator)}{operator}{_nested(terms[half:], operator)})"
