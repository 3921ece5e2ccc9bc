"""Keeps users' SQL from sorting or adding as text what a database has no type for.

An unsized decimal is cast where it is used as a number. An interval cannot be, so that stops.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial

import sqlglot
from sqlglot import exp

from etl_assets.engines.session import Session
from etl_assets.engines.sql_edits import SqlEdits
from etl_assets.engines.sql_tracing import Outputs, Tracer, choices, parent_of
from etl_assets.errors import EtlError
from etl_assets.project.types import Name

TypesOf = Callable[[Name], Mapping[str, str]]
"""Gives the name of our type for each of a table's columns, in their order."""

_NO_INTERVALS = "cannot sort it or compute with it. Load its seconds in another column"
_ORDERING = (exp.Ordered, exp.Min, exp.Max, exp.Least, exp.Greatest)
_COMPUTING = (
    *_ORDERING, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between, exp.Add, exp.Sub, exp.Mul, exp.Div,
    exp.Mod, exp.Neg, exp.Sum, exp.Avg, exp.Round, exp.Abs,
)  # fmt: skip
_MATCHING = (exp.EQ, exp.NEQ, exp.NullSafeEQ, exp.In, exp.Group, exp.Window, exp.Distinct)


@dataclass(frozen=True)
class TextColumn:
    """A column that keeps an `interval` or a `numeric` as text."""

    table: Name
    name: str
    type: str


class _Origins(Tracer[TextColumn | None]):
    """Tells the column whose texts an expression gives unchanged."""

    unknown = None

    def _infer(self, node: exp.Expr) -> TextColumn | None:
        return self._either([self.of(each) for each in _passed_on(node)])

    def _either(self, found: Sequence[TextColumn | None]) -> TextColumn | None:
        return next(filter(None, found), None)


def with_numbers(session: Session, sql: str, types_of: TypesOf) -> str:
    """Give the statement to run, with a cast wherever it takes such a decimal for a number."""
    if not (edits := _parsed(session, sql)):
        return sql
    places = cache(partial(_places, session))
    for node, column in _uses(edits.tree, _origins(types_of)):
        if column.type == "interval":
            raise _refusal(column, _NO_INTERVALS)
        if not isinstance(node, exp.Column | exp.Subquery):
            raise _refusal(column, "would sort or match it as text. Name the column in that clause")
        digits = session.dialect.decimal_limits[0]
        edits.wrap(node, "cast(", f" as decimal({digits},{places(column)}))")
    return edits.applied()


def require_text_use(session: Session, sql: str, types_of: TypesOf) -> None:
    """Stop a statement that takes such a column for more than text, where we know no cast."""
    if not (edits := _parsed(session, sql)):
        return
    for _, column in _uses(edits.tree, _origins(types_of)):
        if column.type == "interval":
            raise _refusal(column, _NO_INTERVALS)
        raise _refusal(column, "would sort or match it as text. Declare a size, or cast it to one")


def result_types(session: Session, sql: str, types_of: TypesOf) -> list[tuple[str, str]]:
    """List a query's or view's columns, each with the type of such a column in it, or ""."""
    if not (edits := _parsed(session, sql)):
        return []
    query = edits.tree.expression if isinstance(edits.tree, exp.Create) else edits.tree
    origins = [(name, origin()) for name, origin in _origins(types_of).outputs(query)]
    return [(name, column.type if column else "") for name, column in origins]


def _parsed(session: Session, sql: str) -> SqlEdits | None:
    try:
        return SqlEdits(sql, session.dialect, session.quote)
    except (sqlglot.errors.SqlglotError, RecursionError):
        return None


def _origins(types_of: TypesOf) -> _Origins:
    @cache
    def stored(table: Name) -> Outputs[TextColumn | None]:
        def origin(name: str, type: str) -> TextColumn | None:
            return TextColumn(table, name, type) if type in ("interval", "numeric") else None

        return [(name.lower(), partial(origin, name, t)) for name, t in types_of(table).items()]

    return _Origins(lambda table: stored(Name(table.db or None, table.name)), {})


def _uses(tree: exp.Expr, origins: _Origins) -> Iterator[tuple[exp.Expr, TextColumn]]:
    """Find where such a column is taken for more than text: by its name, or by its position."""
    for node in tree.dfs():
        if isinstance(node, exp.Literal) and node.is_int:
            query = node.find_ancestor(exp.Query, exp.Window)
            if query and isinstance(node.parent, exp.Ordered):
                for _, origin in origins.outputs(query)[int(node.name) - 1 : int(node.name)]:
                    if column := origin():
                        yield node, column
        if not isinstance(node, exp.Column | exp.Subquery):
            continue
        outer: exp.Expr = node
        while (parent := parent_of(outer)) and any(outer is each for each in _passed_on(parent)):
            outer = parent
        computes = isinstance(outer.parent, _COMPUTING)
        column = origins.of(node) if computes or _is_matched(outer) else None
        if column and (computes or column.type == "numeric"):
            yield node, column


def _passed_on(node: exp.Expr) -> list[exp.Expr]:
    return [] if isinstance(node, (*_ORDERING, exp.Distinct)) else choices(node)


def _is_matched(node: exp.Expr) -> bool:
    """Whether a value is matched with others, where as text 1.0 would differ from 1.00."""
    parent = node.parent
    if isinstance(parent, exp.Select):
        is_grouped = parent.args.get("distinct") or parent.args.get("group")
        return bool(is_grouped) and node.arg_key == "expressions"
    is_assignment = parent and isinstance(parent.parent, exp.Update) and parent.arg_key != "where"
    return isinstance(parent, _MATCHING) and not is_assignment


def _places(session: Session, column: TextColumn) -> int:
    value = session.quote(column.name)
    point = f"instr(concat({value}, '.'), '.')"
    digits = f"max({point}) - 1, max(length({value}) - {point})"
    ((whole, places),) = session.rows(f"select {digits} from {session.table(column.table)}")
    places = max(0, places or 0)
    most_digits, most_places = session.dialect.decimal_limits
    if places > most_places or (whole or 0) + places > most_digits:
        raise _refusal(column, "has no number for so many digits. Cast it to a size that will do")
    return int(places)


def _refusal(column: TextColumn, why: str) -> EtlError:
    kind = "an interval" if column.type == "interval" else "a decimal with no size"
    return EtlError.value_free(
        f"{column.table.table}.{column.name} is {kind}, which this database keeps as text. It "
        f"{why}, or keep the table in PostgreSQL, with engine: auto."
    )
