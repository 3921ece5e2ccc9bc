"""Stops SQL that would take a decimal which is kept as text for a number."""

from sqlglot import exp

from etl_assets.engines.sqlite.number_types import Number, NumberTypes
from etl_assets.errors import EtlError

_TAKING_TEXT = (
    exp.Is, exp.Collate, exp.DPipe, exp.Like, exp.Length, exp.Substring, exp.Typeof,
    exp.GroupConcat, exp.Count, exp.From, exp.Join, exp.Returning, exp.Create, exp.Insert,
)  # fmt: skip


def require_exact_use(node: exp.Expr, types: NumberTypes) -> None:
    """Stop unless a long decimal is only passed on, or matched with others of its spelling."""
    if isinstance(node, exp.Column | exp.Subquery):
        number = types.of(node)
        if number.long_column and not _is_exact_use(node, number, types):
            raise refusal(number.long_column)
    for number, is_matched in _used_without_a_name(node, types):
        if number.long_column and not (is_matched and number.scale is not None):
            raise refusal(number.long_column)


def refusal(column: str) -> EtlError:
    name = column.rpartition(".")[2]
    return EtlError.value_free(
        f"{column} holds a decimal of more than 15 digits, so SQLite keeps it as text, and "
        f"cannot compute with it, compare it or sort it exactly. If 15 digits will do, write "
        f"cast({name} as real) there. Otherwise keep the table in PostgreSQL or MariaDB."
    )


def _is_exact_use(node: exp.Expr, number: Number, types: NumberTypes) -> bool:
    while isinstance(node.parent, exp.Paren | exp.Alias):
        node = node.parent
    parent, has_one_spelling = node.parent, number.scale is not None
    if isinstance(parent, exp.Select):
        return node.arg_key == "expressions"
    if isinstance(parent, exp.Is) and not isinstance(parent.expression, exp.Null):
        return _match(number, parent.left if node is parent.right else parent.right, types)
    if isinstance(parent, exp.Cast):
        return not parent.to.is_type("decimal")
    if parent is None or isinstance(parent, _TAKING_TEXT):
        return True
    if isinstance(parent, exp.Group | exp.Window | exp.Distinct):
        is_summed = isinstance(parent.parent, exp.Sum | exp.Avg | exp.Min | exp.Max)
        return has_one_spelling and not is_summed
    if isinstance(parent, exp.EQ | exp.NEQ):
        if isinstance(parent.parent, exp.Update) and parent.arg_key == "expressions":
            return node is parent.left or bool(types.of(parent.left).long_column)
        return _match(number, parent.left if node is parent.right else parent.right, types)
    if isinstance(parent, exp.In):
        others = parent.iter_expressions() if node is parent.this else [parent.this]
        return all(_match(number, other, types) for other in others if other is not node)
    return False


def _match(number: Number, other: exp.Expr, types: NumberTypes) -> bool:
    """Tell whether `=` between a long decimal and this gives what it would between numbers."""
    theirs = types.of(other)
    if isinstance(other, exp.Literal) and other.is_string:
        return number.scale == len(other.name.partition(".")[2])
    if number.scale is None or theirs.scale != number.scale:
        return False
    if other.is_int:
        return abs(other.to_py()) < 2**63
    is_column = isinstance(other, exp.Column | exp.Subquery)
    return is_column and (bool(theirs.long_column) or number.scale == 0)


def _used_without_a_name(node: exp.Expr, types: NumberTypes) -> list[tuple[Number, bool]]:
    """List the columns that a clause uses, each with whether it is only matched with its like."""
    if isinstance(node, exp.Literal) and node.is_int and node.parent:
        is_grouped = isinstance(node.parent, exp.Group)
        query = node.find_ancestor(exp.Query, exp.Window)
        if query and (is_grouped or isinstance(node.parent, exp.Ordered)):
            outputs = types.outputs(query)[int(node.name) - 1 : int(node.name)]
            return [(type(), is_grouped) for _, type in outputs]
    if isinstance(node, exp.Select | exp.SetOperation) and node.args.get("distinct"):
        return [(type(), True) for _, type in types.outputs(node)]
    if isinstance(node, exp.Join) and node.parent:
        names = [name.name.lower() for name in node.args.get("using") or ()]
        if node.method == "NATURAL":
            names = [name for name, _ in types.outputs(node.this)]
        sides = [[type() for type in types.sources_of(node.parent, name)] for name in names]
        return [
            (number, all(_is_alike(number, other) for other in joined))
            for joined in sides
            for number in joined
            if len(joined) > 1
        ]
    return []


def _is_alike(number: Number, other: Number) -> bool:
    return number.scale == other.scale and (bool(other.long_column) or number.scale == 0)
