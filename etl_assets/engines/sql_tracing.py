"""Follows each column of a parsed statement through subqueries and CTEs to its table."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import Any, Generic, TypeVar

from sqlglot import exp

T = TypeVar("T")
Outputs = Sequence[tuple[str, Callable[[], T]]]
"""A relation's columns, by their names in lower case. Finding a type may take a query."""

_SAME_AS_OPERAND = (
    exp.Paren, exp.Alias, exp.Window, exp.Filter, exp.Nullif, exp.FirstValue, exp.LastValue,
    exp.NthValue,
)  # fmt: skip


class Tracer(ABC, Generic[T]):
    """Gives each expression a type. `stored` tells those of a table's or a view's columns.

    The bind `:name` must have been parsed as the column `$name`.
    """

    unknown: T

    def __init__(self, stored: Callable[[exp.Table], Outputs[T]], binds: Mapping[str, Any]) -> None:
        self._stored, self._binds = stored, binds
        self._known: dict[int, T] = {}
        self._open_ctes: set[int] = set()
        self._open_nodes: set[int] = set()
        self._met_cycle = False

    @abstractmethod
    def _infer(self, node: exp.Expr) -> T:
        """Give the type of an expression that is no column and no subquery."""

    @abstractmethod
    def _either(self, found: Sequence[T]) -> T:
        """Give the type of a value that has one of these."""

    def _of_bind(self, value: Any) -> T:
        return self.unknown

    def of(self, node: exp.Expr) -> T:
        """Give an expression's type. Where it depends on itself, that part is unknown."""
        if id(node) in self._known:
            return self._known[id(node)]
        if id(node) in self._open_nodes:
            self._met_cycle = True
            return self.unknown
        is_outermost, settled = not self._open_nodes, len(self._known)
        self._open_nodes.add(id(node))
        type = self.unknown
        if isinstance(node, exp.Column):
            type = self._column(node)
        elif not isinstance(node, exp.Subquery):
            type = self._infer(node)
        elif outputs := self.outputs(node):
            type = outputs[0][1]()
        self._open_nodes.remove(id(node))
        if is_outermost and self._met_cycle:  # The types within have seen only part of the cycle.
            self._known = dict(islice(self._known.items(), settled))
            self._met_cycle = False
        self._known[id(node)] = type
        return type

    def _column(self, column: exp.Column) -> T:
        name, table = column.name.lower(), column.table.lower()
        if not table and name.startswith("$"):
            return self._of_bind(self._binds.get(column.name[1:]))
        for query in _ancestors(column):
            found = []
            if isinstance(query, exp.Query) and _is_sorted_by(query, column) and not table:
                found = [type for label, type in self.outputs(query) if label == name]
            if not found:
                found = self.sources_of(query, name, table)
            if not (found or table) and isinstance(query, exp.Select):
                aliases = (each for each in query.selects if each.alias.lower() == name)
                found = [partial(self.of, alias) for alias in aliases]
            if found:
                return self._either([type() for type in found])
        return self.unknown

    def sources_of(self, query: exp.Expr, name: str, table: str = "") -> list[Callable[[], T]]:
        """Find the columns of this name among the relations that a query reads."""
        return [
            type
            for source in _sources(query)
            if table in ("", source.alias_or_name.lower())
            for label, type in self.outputs(source)
            if label == name
        ]

    def _united(self, a: Callable[[], T], b: Callable[[], T]) -> Callable[[], T]:
        return lambda: self._either([a(), b()])

    def _nothing(self) -> T:
        return self.unknown

    def outputs(self, relation: exp.Expr) -> Outputs[T]:
        if isinstance(relation, exp.Table):
            cte = cte_of(relation)
            return self._cte_outputs(cte) if cte else self._stored(relation)
        if isinstance(relation, exp.Subquery):
            if isinstance(relation.this, exp.Table):  # joins in parentheses
                return [c for each in _with_joined(relation.this) for c in self.outputs(each)]
            return self.outputs(relation.this)
        if isinstance(relation, exp.SetOperation):
            left, right = self.outputs(relation.left), self.outputs(relation.right)
            if len(left) != len(right):
                return [(name, self._united(type, self._nothing)) for name, type in left]
            return [
                (name, self._united(a, b)) for (name, a), (_, b) in zip(left, right, strict=True)
            ]
        if isinstance(relation, exp.Select):
            return [c for each in relation.selects for c in self._selected(relation, each)]
        return []

    def _cte_outputs(self, cte: exp.CTE) -> Outputs[T]:
        """List a CTE's columns. A `*` within it that names the CTE itself stands for none."""
        if id(cte) in self._open_ctes:
            return []
        self._open_ctes.add(id(cte))
        outputs = self.outputs(cte.this)
        self._open_ctes.remove(id(cte))
        if names := cte.alias_column_names:
            types = [type for _, type in outputs] + [self._nothing] * len(names)
            return list(zip(map(str.lower, names), types, strict=False))
        return outputs

    def _selected(self, select: exp.Select, item: exp.Expr) -> Outputs[T]:
        if not (isinstance(item, exp.Star | exp.Column) and item.is_star):
            return [(item.alias_or_name.lower(), partial(self.of, item))]
        table = item.text("table").lower()
        columns: list[tuple[str, Callable[[], T]]] = []
        for source in _sources(select):
            join, shared = source.parent, set()
            if isinstance(join, exp.Join) and not table:
                shared = {name.name.lower() for name in join.args.get("using") or ()}
                shared |= {name for name, _ in columns if join.method == "NATURAL"}
            if table in ("", source.alias_or_name.lower()):
                columns += [column for column in self.outputs(source) if column[0] not in shared]
        return columns


def _is_sorted_by(query: exp.Query, column: exp.Column) -> bool:
    parent = column.parent
    return isinstance(parent, exp.Ordered) and parent.parent is query.args.get("order")


def cte_of(table: exp.Table) -> exp.CTE | None:
    """Find the CTE that a table's name stands for, if any."""
    if table.db:
        return None
    for query in _ancestors(table):
        clause = query.args.get("with_") or exp.With()
        for cte in clause.expressions:
            if cte.alias.lower() == table.name.lower():
                return cte
    return None


def _ancestors(node: exp.Expr) -> Iterator[exp.Expr]:
    while node.parent:
        node = node.parent
        yield node


def _sources(query: exp.Expr) -> Iterator[exp.Expr]:
    if isinstance(query, exp.Update | exp.Delete):
        yield from _with_joined(query.this)
    if clause := query.args.get("from_"):
        yield from _with_joined(clause.this)
    if isinstance(query, exp.Select):
        for join in query.args.get("joins") or ():
            yield from _with_joined(join.this)


def _with_joined(source: exp.Expr) -> Iterator[exp.Expr]:
    if isinstance(source, exp.Subquery) and isinstance(source.this, exp.Table) and not source.alias:
        yield from _with_joined(source.this)
    else:
        yield source
    for join in source.args.get("joins") or ():
        yield from _with_joined(join.this)


def parent_of(node: exp.Expr) -> exp.Expr | None:
    """Give a node's parent, which for a value after THEN is the whole CASE."""
    parent = node.parent
    if parent and node.arg_key == "true" and isinstance(parent.parent, exp.Case):
        return parent.parent if parent.arg_key == "ifs" else parent
    return parent


def choices(node: exp.Expr) -> list[exp.Expr]:
    """List the operands of which an expression gives one."""
    if isinstance(node, _SAME_AS_OPERAND):
        found = [node.this]
    elif isinstance(node, exp.Distinct):
        found = node.expressions
    elif isinstance(node, exp.Case):
        found = [each.args["true"] for each in node.args["ifs"]] + [node.args.get("default")]
    elif isinstance(node, exp.If):
        found = [node.args.get("true"), node.args.get("false")]
    elif isinstance(node, exp.Lag | exp.Lead):
        found = [node.this, node.args.get("default")]
    elif isinstance(node, exp.Coalesce | exp.Min | exp.Max | exp.Least | exp.Greatest):
        found = [node.this, *node.expressions]
    else:
        found = []
    return [each for each in found if each]
