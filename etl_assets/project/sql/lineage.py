"""Which tables a statement reads and writes. sqlglot only reads here: the author's text is run."""

import logging
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache

import sqlglot
from sqlglot import exp

from etl_assets.dialects import Dialect
from etl_assets.errors import EtlError
from etl_assets.project.sql import statements
from etl_assets.project.sql.table_references import TableReference, table_references
from etl_assets.project.types import Name

# sqlglot warns of each statement that it cannot parse; we report those ourselves.
logging.getLogger("sqlglot").setLevel(logging.ERROR)

_PART = r'(?:"(?:[^"]|"")*"|`[^`]*`|\[[^\]]*\]|[\w$]+)'
_NAME = rf"{_PART}(?:\s*\.\s*{_PART})*"
_NAMES = rf"{_NAME}(?:\s*,\s*{_NAME})*"

# Statements that sqlglot does not parse, and ones that it does which touch the same tables.
_LIKENESSES = [
    (rf"refresh\s+materialized\s+view\s+(?:concurrently\s+)?({_NAME}).*",
     r"insert into \1 select * from \1"),  # As a read, it is searched for tables that it hides.
    (r"replace\s+(?:(?:low_priority|delayed)\s+)?(?:into\s+)?(.*)", r"insert into \1"),
    (r"(create\s.*?)\son\s+commit\s+(?:drop|\w+\s+rows)(.*)", r"\1\2"),
    (r"rename\s+tables?\s+(.*)", lambda m: "drop table " + re.sub(r"(?i)\sto\s", ",", m[1])),
    (rf"(alter\s+(?:table|(?:materialized\s+)?view))\s+(?:if\s+exists\s+)?(?:only\s+)?({_NAME})"
     r"(?!.*\b(?:attach|detach|exchange|schema|rename)\b)\s.*", r"update \2 set x = 1"),
    (r"(?:vacuum|analyze)(?:\s*\(.*?\)|\s+(?:full|freeze|verbose|analyze)\b)*\s*", "select 1"),
    (r"(?:vacuum|analyze|cluster|reindex|optimize|lock)"
     rf"(?:\s*\(.*?\)|\s+(?:full|freeze|verbose|analyze|tables?|only|concurrently)\b)*\s+({_NAMES}).*",
     r"select 1 from \1"),
    (r"(?:set(?!\s+statement)|reset|savepoint|release|rollback\s+to|notify|grant|revoke)\s.*",
     "select 1"),
    (r"create\s+(?:or\s+replace\s+)?(?:function|procedure|trigger|extension|type|domain|role)\s.*",
     "select 1"),
]  # fmt: skip

# By its words, so that this is known also of a statement that cannot be parsed.
_DESTROYS = re.compile(
    r"^\s*(drop|truncate|delete)\b"
    r"|\b(delete)\s+from\b|\bthen\s+(delete)\b"
    r"|^\s*create\s+or\s+(replace)\s+table\b"
    r"|(?:;|\b(?:begin|then|else|loop))\s*(drop|truncate)\s+[\w']"
    r"|^\s*alter\s+table\b.*?\b(drop|truncate)\s+(?!constraint\b|default\b|not\s+null|index\b"
    r"|key\b|primary\s|foreign\s|check\b|identity\b|expression\b)",
    re.IGNORECASE | re.DOTALL,
)
_DEFINES = re.compile(r"\s*create\b[^(]*?\b(function|proc|procedure|trigger|rule|event)\b", re.I)
_CONTROLS = re.compile(
    r"\s*(begin|commit|end|abort|rollback|start)(\s+(work|tran|transaction|immediate|exclusive"
    r"|deferred|isolation)\b(?!.*\bto\b).*)?\s*",
    re.IGNORECASE | re.DOTALL,
)
_TSQL_CONTROLS = re.compile(
    r"(?<![\w@#.])(commit|rollback|begin(?=\s+(distributed\s+)?tran))\b", re.IGNORECASE
)
_TSQL_DESTROYS = re.compile(r"(?<![\w@#.])(?<!\bon\s)(delete|truncate|drop(?=\s+table))\b", re.I)
_MOMENTS = re.compile(r"\s*(now|today|tomorrow|yesterday)\b", re.IGNORECASE)
_VARYING = re.compile(r"current|localtime|utc|sys|rand|uuid|next|session|tablesample|read")
_STATEMENTS = (
    exp.Query, exp.Values, exp.DML, exp.DDL, exp.Drop, exp.Alter, exp.TruncateTable, exp.Analyze,
    exp.Grant, exp.Revoke, exp.Comment, exp.Set, exp.Pragma, exp.Pivot,
)  # fmt: skip


@dataclass
class Lineage:
    """What a script does to tables, as far as its text tells."""

    reads: set[Name] = field(default_factory=set)
    writes: set[Name] = field(default_factory=set)
    destroys: str | None = None
    """The word, such as DELETE, by which it removes data."""
    hidden: str | None = None
    """Why it may touch tables that are not listed."""
    calls: str | None = None
    """A function that is all that a SELECT does, and so is likely run for its effect."""
    controls: str | None = None
    """The word, such as COMMIT, by which it begins or ends a transaction."""
    varies: str | None = None
    """What may make it give other rows although no table has changed, such as the clock."""


class _UnparsedSql(Exception):
    """Why a statement's tables cannot be seen."""


@lru_cache(maxsize=4096)
def trace(sql: str, dialect: Dialect, database: str | None = None) -> Lineage:
    """Find what a script does to tables. `database` is the one that it runs in, if known."""
    found = Lineage()
    for statement in statements.split(sql, dialect):
        if control := _CONTROLS.fullmatch(statements.code(statement, dialect)):
            found.controls = control[1].upper()
            continue
        if dialect.runs_batches:
            found.controls = found.controls or _control_within(statement, dialect)
        found.destroys = found.destroys or _destroys(statement, dialect)
        text = statements.uncommented(statement, dialect).strip()
        try:
            tree = _understood(text, dialect)
        except _UnparsedSql as why:
            found.hidden = found.hidden or str(why)
            continue
        named = list(_references(tree, text, dialect))
        for reference in named:
            (found.writes if reference.written else found.reads).add(reference.name_from(database))
        found.varies = found.varies or _varying(tree)
        if isinstance(tree, exp.Select) and not named and (call := tree.find(exp.Anonymous)):
            found.calls = call.name
    return found


def _varying(tree: exp.Expr) -> str | None:
    """Find what may vary between executions. An unknown function may read anything."""
    for node in tree.walk():
        if isinstance(node, exp.Anonymous):
            return f"{node.name}()"
        if isinstance(node, exp.Literal) and node.is_string and _MOMENTS.match(node.name):
            return f"'{node.name}'"
        if isinstance(node, exp.Column) and re.fullmatch(
            r"utc_(date|time|timestamp)", node.name, re.I
        ):
            return node.name
        is_call = isinstance(node, exp.Func | exp.TableSample | exp.SessionParameter)
        if is_call and _VARYING.match(node.key):
            return node.sql()
        is_bare = isinstance(node, exp.Func) and not any(node.iter_expressions())
        if is_bare and not isinstance(node.parent, exp.Window):  # as SQLite's date()
            return node.sql()
    return None


def redirect(
    sql: str, dialect: Dialect, replace: Callable[[Name], str | None], database: str | None = None
) -> str:
    """Put another relation in place of each table that `replace` knows, in the author's text.

    `database` is the one that it runs in.
    """
    try:
        tree = _parsed(sql, dialect)
    except _UnparsedSql as why:
        raise EtlError.value_free(
            f"its SQL cannot be led to the rows that it must read here, because {why}."
        ) from None
    edits, moved = [], set()
    for reference in _references(tree, sql, dialect):
        if not reference.written and (relation := replace(reference.name_from(database))):
            if reference.node.catalog and not database:
                raise EtlError.value_free(
                    f"its SQL reads {reference.name} in {reference.node.catalog}, which may or "
                    "may not be our database. End the connection's URL with /DATABASE."
                )
            edits.append(_replacement(sql, reference, relation))
            moved.add(reference.name.table.lower())
    for column in tree.find_all(exp.Column):
        is_ours = column.catalog.lower() in ("", (database or "").lower())
        if column.db and is_ours and column.table.lower() in moved:  # An alias takes no schema.
            edits.append((column.parts[0].meta["start"], column.parts[-2].meta["start"], ""))
    for start, end, text in sorted(edits, reverse=True):
        sql = f"{sql[:start]}{text}{sql[end:]}"
    return sql


def query_tree(sql: str, dialect: Dialect) -> exp.Expr:
    """Parse a query with NULL for each bind, which would otherwise pass for a column."""
    bare = statements.substitute(statements.one(sql, dialect), dialect, lambda mark: "null")
    try:
        return _parsed(bare, dialect)
    except _UnparsedSql as why:
        raise EtlError(f"{why}.") from None


def _replacement(sql: str, reference: TableReference, relation: str) -> tuple[int, int, str]:
    node = reference.node
    start, end = node.parts[0].meta["start"], node.this.meta["end"] + 1
    aliased = f"{relation} {sql[node.this.meta['start'] : end]}"
    if keyword := re.search(r"\btable\s+\Z", sql[:start], re.IGNORECASE):
        return keyword.start(), end, f"select * from {aliased}"
    return start, end, relation if node.alias or isinstance(node, exp.Column) else aliased


def _references(tree: exp.Expr, sql: str, dialect: Dialect) -> Iterator[TableReference]:
    for reference in table_references(tree, dialect):
        start = reference.node.this.meta.get("start", 0)
        is_mark = reference.name.table in ("_staged", "_published") and sql[start] == "@"
        if not is_mark:
            yield reference


def _understood(text: str, dialect: Dialect) -> exp.Expr:
    try:
        return _parsed(text, dialect)
    except _UnparsedSql:
        for pattern, likeness in _LIKENESSES:
            if re.fullmatch(pattern, text, re.IGNORECASE | re.DOTALL):
                like = re.sub(pattern, likeness, text, count=1, flags=re.IGNORECASE | re.DOTALL)  # type: ignore[call-overload]
                return _parsed(like, dialect)
        raise


def _parsed(sql: str, dialect: Dialect) -> exp.Expr:
    # Stand-ins of the same length keep every position as it is in the author's text.
    text = statements.substitute(sql, dialect, lambda mark: f"_{mark[1:]}")
    text = text.removesuffix("\n;")  # T-SQL's MERGE
    first = statements.code(sql, dialect).split()[0].upper()
    if first in ("CALL", "DO", "EXEC", "EXECUTE"):
        raise _UnparsedSql(f"{first} hides its tables")
    try:
        tree = sqlglot.parse_one(text, read=dialect.sqlglot)
    except sqlglot.errors.ParseError as error:
        near = error.errors[0].get("highlight") if error.errors else None
        raise _UnparsedSql("it cannot be parsed" + (f' near "{near}"' if near else "")) from None
    except (sqlglot.errors.SqlglotError, RecursionError):
        raise _UnparsedSql("it cannot be parsed") from None
    if not isinstance(tree, _STATEMENTS):  # sqlglot takes any two words for a column and its alias.
        raise _UnparsedSql(f"this {first} statement cannot be parsed")
    return tree


def _control_within(batch: str, dialect: Dialect) -> str | None:
    """Return the word by which a T-SQL block begins or ends a transaction."""
    code = statements.code(batch, dialect)
    found = None if _DEFINES.match(code) else _TSQL_CONTROLS.search(code)
    return found[0].upper() if found else None


def _destroys(statement: str, dialect: Dialect) -> str | None:
    """Return the word by which a statement removes data. A DO block counts, a routine does not."""
    code = statements.code(statement, dialect)
    if re.match(r"\s*do\b", code, re.IGNORECASE):
        code = statements.code(re.sub(r"\$\w*\$", " ", statement), dialect)
    found = None if _DEFINES.match(code) else _DESTROYS.search(code)
    is_block = dialect.runs_batches and re.match(r"\s*(declare|begin|if|while)\b", code, re.I)
    if is_block and not found:
        found = _TSQL_DESTROYS.search(code)  # within a block, and perhaps without FROM
    return found[found.lastindex or 0].upper() if found else None
