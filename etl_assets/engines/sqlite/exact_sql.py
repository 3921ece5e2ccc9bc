"""Edits users' SQL so that SQLite works with decimals as a database that has them would.

| Written | Is run as |
|---|---|
| `sum(amount)`, `a + b`, `a * b` | The same in whole cents, which floats hold exactly |
| `a / b`, `a % b`, `round(a)`, a cast, and sums of unknown places | A call of `arithmetic.py` |
| A table whose decimals are text, though floats would do | A subquery that casts them |
| A view in which any of this occurs | Its edited query |
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial

import sqlglot
from sqlglot import TokenType, exp

from etl_assets.engines.session import Binds, Session
from etl_assets.engines.sql_edits import SqlEdits
from etl_assets.engines.sql_tracing import Outputs, cte_of
from etl_assets.engines.sqlite import decimals, long_decimals
from etl_assets.engines.sqlite.number_types import Number, NumberTypes, summand
from etl_assets.engines.sqlite.values import has_text_affinity, type_of
from etl_assets.errors import EtlError
from etl_assets.project.types import Name

_ARITHMETIC = (exp.Add, exp.Sub, exp.Mul)
_OPERATORS: dict[type, str] = {exp.Add: "+", exp.Sub: "-", exp.Mul: "*", exp.Div: "/", exp.Mod: "%"}
_FEW_PLACES = 4
"""More are seldom all in use, and would leave few of the 15 digits for the rest."""
_INEXACT = (exp.Round, exp.Div, exp.Avg)
"""Within these, the first 15 digits of a longer result will do."""


@dataclass(frozen=True)
class _Relation:
    """A table or a view that a statement names."""

    outputs: Outputs[Number] = ()
    declared: tuple[tuple[str, str], ...] = ()
    """The name and the declared type of each column."""
    stand_in: Callable[[], str] = str
    """Gives the query to read in its place, if it needs one."""


class ExactSql:
    """One statement, and the edits that make its decimals exact.

    A view's query comes with the view's `schema`, and with whether its reader `computes`.
    """

    def __init__(
        self, session: Session, sql: str, binds: Binds, schema: str = "", computes: bool = False
    ) -> None:
        self._session, self._sql, self._schema = session, sql, schema
        self._edits = SqlEdits(sql, session.dialect, session.quote)
        self._tree = self._edits.tree
        self._computes = computes or any(
            isinstance(node, _ARITHMETIC) or summand(node) for node in self._tree.walk()
        )
        self._types = NumberTypes(self._outputs, binds)
        self._relation = cache(self._look_up)
        self._unqualified: list[exp.Table] = []

    def scales(self) -> list[int | None]:
        """Give the places of each column of the result that is an exact decimal."""
        numbers = (type() for _, type in self._types.outputs(self._tree))
        return [n.scale if n.is_decimal and not n.is_measured else None for n in numbers]

    def text(self) -> str:
        """Give the statement to run. Raises where none would be exact."""
        tree = self._tree
        if isinstance(tree, exp.Create) and not (tree.kind == "TABLE" and tree.expression):
            return self._sql  # What the file keeps must work without our functions.
        if isinstance(tree, exp.Insert):
            self._require_room(tree)
        for node in tree.dfs():
            long_decimals.require_exact_use(node, self._types)
            if isinstance(node, exp.Table):
                self._edit_table(node)
            elif isinstance(node, exp.Column):
                self._edit_column(node)
            elif isinstance(node, exp.Round | exp.Cast):
                self._edit_rounding(node)
            elif type(node) in _OPERATORS:
                self._edit_operator(node)
            elif operand := summand(node):
                self._edit_aggregate(node, operand)
        if self._edits.applied() != self._sql:
            for table in self._unqualified:
                self._edits.wrap(table, f"{self._session.quote(self._schema)}.", "")
        return self._edits.applied()

    def _edit_table(self, table: exp.Table) -> None:
        if cte_of(table) or not isinstance(table.this, exp.Identifier) or _is_written(table):
            return
        if stand_in := self._relation(table.db or self._schema, table.name).stand_in():
            alias = "" if table.alias else f" {self._session.quote(table.name)}"
            self._edits.wrap(table, "", alias)
            self._edits.replace(table, f"({stand_in})")
        elif self._schema and not table.db:  # or a CTE around the view might stand for it
            self._unqualified.append(table)

    def _edit_column(self, column: exp.Column) -> None:
        parent = column.parent
        is_assigned = (
            isinstance(parent, exp.EQ)
            and column is parent.left
            and parent.arg_key == "expressions"
            and isinstance(parent.parent, exp.Update)
        )
        if self._types.of(column).needs_cast and not is_assigned:
            self._edits.wrap(column, "cast(", " as real)")

    def _edit_rounding(self, node: exp.Round | exp.Cast) -> None:
        """Round half away from zero. SQLite rounds the nearest float, and in a cast not at all."""
        number = self._types.of(node)
        if not (number.is_decimal and SqlEdits.can_find(node.this)):
            return
        if number.scale is not None:
            self._edits.rewrite(node, f"etl_decimal_round(({{}}) + 0, {number.scale})", node.this)
        elif places := node.args.get("decimals"):
            self._edits.rewrite(node, "etl_decimal_round(({}) + 0, {})", node.this, places)

    def _edit_operator(self, node: exp.Expr) -> None:
        """Have the outermost sum or product rounded to its places, and any other worked out."""
        number, operands = self._types.of(node), (node.this, node.expression)
        if not number.is_decimal:
            return
        if number.scale is None or not isinstance(node, _ARITHMETIC):
            if all(map(SqlEdits.can_find, operands)):
                call = f"etl_decimal('{_OPERATORS[type(node)]}', ({{}}) + 0, ({{}}) + 0)"
                self._edits.rewrite(node, call, *operands)
            return
        outer = node.parent
        while isinstance(outer, exp.Paren):
            outer = outer.parent
        if isinstance(outer, (*_ARITHMETIC, exp.Sum)) and self._types.of(outer).scale is not None:
            return
        self._from_units(node, number.scale)
        self._edits.wrap(node, "(", f") * 1e{number.scale}")

    def _edit_aggregate(self, call: exp.Expr, operand: exp.Expr) -> None:
        number, whole = self._types.of(operand), call
        if not number.is_decimal:
            return
        while isinstance(whole.parent, exp.Window | exp.Filter) and whole.arg_key == "this":
            whole = whole.parent
        if number.scale is None:
            self._add_up_slowly(whole, call, operand)
            return
        if isinstance(call, exp.Avg):
            self._edits.wrap(whole, " etl_decimal('/', ", f", 1e{number.scale})")
        else:
            self._from_units(whole, number.scale)
        self._edits.wrap(operand, " round((", f") * 1e{number.scale})")

    def _from_units(self, node: exp.Expr, scale: int) -> None:
        """Make a decimal of a node that is to give whole units, such as cents."""
        if isinstance(node.find_ancestor(*_INEXACT, exp.Select), _INEXACT):
            self._edits.wrap(node, "(round(", f") / 1e{scale})")
        else:
            words = " ".join(self._edits.text_of(node).split()).replace("'", "''")
            self._edits.wrap(node, "(etl_decimal_units(", f", '{words}') / 1e{scale})")

    def _add_up_slowly(self, whole: exp.Expr, call: exp.Expr, operand: exp.Expr) -> None:
        """Use our own aggregate. `whole` is the call with its FILTER and OVER."""
        if isinstance(whole, exp.Window) and _may_be_empty(whole):  # Python's driver would crash.
            raise EtlError.value_free(
                "SQLite cannot exactly add up decimals of unknown places, such as quotients, "
                "over a window that may be empty. Put the operand in round(…, PLACES)."
            )
        if isinstance(call, exp.Anonymous):
            self._edits.wrap(whole, " coalesce(", ", 0.0)")
        name = "avg" if isinstance(call, exp.Avg) else "sum"
        distinct = "distinct " if isinstance(operand.parent, exp.Distinct) else ""
        self._edits.rewrite(call, f"etl_decimal_{name}({distinct}({{}}) + 0)", operand)

    def _require_room(self, insert: exp.Insert) -> None:
        """Stop an insert of a long decimal into a column of numbers, which would round it."""
        table = insert.this.find(exp.Table)
        declared = {n.lower(): t for n, t in self._relation(table.db, table.name).declared}
        listed = insert.this.expressions or table.args.get("alias", exp.TableAlias()).columns
        names = [name.name.lower() for name in listed] or declared
        for name, (_, type) in zip(names, self._types.outputs(insert.expression), strict=False):
            if declared.get(name) and not has_text_affinity(declared[name]) and type().long_column:
                raise long_decimals.refusal(type().long_column)

    def _outputs(self, table: exp.Table) -> Outputs[Number]:
        outputs = self._relation(table.db or self._schema, table.name).outputs
        if _is_written(table):
            return outputs
        return [(name, partial(_as_read, type)) for name, type in outputs]

    def _look_up(self, schema: str, name: str) -> _Relation:
        session = self._session
        found = session.rows(
            "select schema, type from pragma_table_list(:name) where :schema in ('', lower(schema))"
            " order by schema <> 'temp', schema <> 'main'",
            name=name,
            schema=schema.lower(),
        )
        if not found:
            return _Relation()
        schema, kind = found[0]
        columns = "pragma_table_xinfo(:name, :schema) where hidden <> 1"
        rows = session.rows(f"select name, type from {columns}", name=name, schema=schema)
        declared = tuple((column, native) for column, native in rows)
        if kind == "view":
            return self._view(Name(schema, name), declared)
        table = Name(schema, name)
        types = {
            c: cache(partial(_stored, session, table, c, native, self._computes))
            for c, native in declared
        }

        def stand_in() -> str:
            values = []
            for column, native in declared:
                quoted = session.quote(column)
                needs_cast = decimals.holds_text(native) and types[column]().needs_cast
                values.append(f"cast({quoted} as real) as {quoted}" if needs_cast else quoted)
            if values == list(map(session.quote, types)):
                return ""
            return f"select {', '.join(values)} from {session.table(table)}"

        return _Relation([(c.lower(), type) for c, type in types.items()], declared, stand_in)

    def _view(self, view: Name, declared: tuple[tuple[str, str], ...]) -> _Relation:
        session, names = self._session, [name for name, _ in declared]
        definition = view_definition(session, view)
        tokens = sqlglot.tokenize(definition, "sqlite")
        start = next(token.end for token in tokens if token.token_type == TokenType.ALIAS) + 1
        schema = "" if view.schema == "temp" else view.schema or ""
        query = ExactSql(session, definition[start:], {}, schema, self._computes)

        @cache
        def stand_in() -> str:
            if (text := query.text()) == definition[start:]:
                return ""
            return f"with _etl_v({session.quote(*names)}) as ({text}\n) select * from _etl_v"

        types = [type for _, type in query._types.outputs(query._tree)]
        if len(types) != len(names):
            types = [Number] * len(names)
        return _Relation(list(zip(map(str.lower, names), types, strict=True)), declared, stand_in)


def _stored(session: Session, table: Name, column: str, native: str, computes: bool) -> Number:
    """Tell a stored column's `Number`, by its values too if the statement `computes`."""
    type, value, rows = type_of(native), session.quote(column), session.table(table)
    if type and (type.is_integer or type.name == "boolean"):
        return Number(0)
    if not native.upper().startswith(("DECIMAL", "NUMERIC")):
        return Number()

    def has_any(condition: str) -> bool:
        return bool(session.value(f"select 1 from {rows} where {condition} limit 1"))

    scale = type.scale if type and type.size else None
    is_text = decimals.holds_text(native)
    if is_text and has_any(decimals.is_long(value)):
        return Number(scale, is_decimal=True, long_column=f"{table.table}.{column}")
    if not (is_text or decimals.holds_floats(native)):  # Nothing holds it to its places.
        places = []
        if computes and scale is not None:
            places = [min(scale, _FEW_PLACES), scale]
        fitting = (n for n in places if not has_any(decimals.has_more_places(value, n)))
        return Number(next(fitting, None), is_decimal=True, is_measured=True)
    is_measured = computes and (scale is None or scale > _FEW_PLACES)
    if is_measured:
        distinct = f"select distinct {value} from {rows}"
        scale = session.value(f"select max(etl_decimal_scale({value})) from ({distinct})") or 0
    return Number(scale, is_decimal=True, is_measured=is_measured, needs_cast=is_text)


def _as_read(type: Callable[[], Number]) -> Number:
    """Give the type of a column as it is read, once the stand-in of its table has cast it."""
    return replace(type(), needs_cast=False)


def _is_written(table: exp.Table) -> bool:
    return not isinstance(table.parent, exp.From | exp.Join | exp.Subquery)


def _may_be_empty(window: exp.Window) -> bool:
    """Tell whether a window may lack its own row. A named one may have any frame in its query."""
    query = window.parent_select if window.args.get("alias") else None
    for frame in (query or window).find_all(exp.WindowSpec):
        start, end = (str(frame.args.get(side)).lower() for side in ("start_side", "end_side"))
        if start == "following" or end == "preceding" or frame.args.get("exclude"):
            return True
    return isinstance(window.this, exp.Filter)


def view_definition(session: Session, view: Name) -> str:
    """Read the CREATE VIEW statement of a view."""
    master = session.table(Name(view.schema, "sqlite_master"))
    stored = f"select sql from {master} where type = 'view' and name = :name collate nocase"
    return str(session.value(stored, name=view.table))
