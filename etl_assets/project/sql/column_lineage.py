"""Which columns of which tables a query reads, as far as sqlglot can tell."""

from collections.abc import Callable, Sequence

import sqlglot
from sqlglot import exp
from sqlglot.lineage import lineage
from sqlglot.optimizer.scope import traverse_scope

from etl_assets.dialects import Dialect
from etl_assets.errors import EtlError, ignoring
from etl_assets.project.sql.lineage import query_tree
from etl_assets.project.sql.table_references import table_references
from etl_assets.project.types import Name

UNTRACEABLE = (sqlglot.errors.SqlglotError, RecursionError, AssertionError, ValueError)
"""What sqlglot raises for valid SQL that it cannot follow, such as DuckDB's PIVOT in a subquery."""


def origins(
    sql: str,
    dialect: Dialect,
    columns_of: Callable[[Name], Sequence[str]],
    *,
    only_unchanged: bool = False,
) -> dict[str, list[tuple[Name, str]]]:
    """Map each of a query's columns, in lower case, to those that it is computed from.

    `only_unchanged` leaves out each column that is more than another's name at any step.
    """
    tree, tables = numbered(sql, dialect)
    known = {key: {c.lower(): c for c in columns_of(name)} for key, name in tables.items()}
    schema = {key: dict.fromkeys(columns, "unknown") for key, columns in known.items() if columns}
    try:
        roots = lineage(None, tree, schema, trim_selects=False, copy=False)
    except UNTRACEABLE as error:
        raise EtlError(f"its columns cannot be traced: {error}") from None
    found = {}
    for name, root in roots.items():
        steps = (node.expression.unalias() for node in root.walk())
        if only_unchanged and not all(isinstance(s, exp.Column | exp.Table) for s in steps):
            continue
        leaves = (
            (node.source.name, exp.to_column(node.name).name)
            for node in root.walk()
            if isinstance(node.source, exp.Table) and node.source.name in tables
        )
        found[name] = [(tables[t], known[t].get(c, c)) for t, c in sorted(set(leaves)) if c != "*"]
    return found


def columns_named(sql: str, dialect: Dialect, table: Name) -> list[str]:
    """List the columns that the query surely takes from this table, in lower case."""
    tree, tables = numbered(sql, dialect)
    found, scopes = [], []
    with ignoring(*UNTRACEABLE, during="listing a query's columns"):
        scopes = [(each, each.selected_sources) for each in traverse_scope(tree)]
    for scope, selected in scopes:
        sources = {alias: source for alias, (_, source) in selected.items()}
        aliases = {each.alias for each in scope.expression.expressions if each.alias}
        for column in scope.columns:
            is_sole = len(sources) == 1 and not column.table and column.name not in aliases
            source = next(iter(sources.values())) if is_sole else sources.get(column.table)
            if isinstance(source, exp.Table) and tables.get(source.name) == table:
                found.append(column.name)
    return list(dict.fromkeys(found))


def tables_named(sql: str, dialect: Dialect) -> tuple[list[Name], bool]:
    """List a query's tables, each as often as it is named, and say whether it has a window."""
    tree = query_tree(sql, dialect)
    return [each.name for each in table_references(tree, dialect)], bool(tree.find(exp.Window))


def numbered(sql: str, dialect: Dialect) -> tuple[exp.Expr, dict[str, Name]]:
    """Parse a query and number its tables, since sqlglot wants all or none with a schema."""
    tree, keys = query_tree(sql, dialect), dict[Name, str]()
    for reference in list(table_references(tree, dialect)):
        if isinstance(node := reference.node, exp.Table):
            key = keys.setdefault(reference.name, f"_etl_{len(keys)}")
            node.set("alias", node.args.get("alias") or exp.TableAlias(this=node.this.copy()))
            for part, value in (("this", exp.to_identifier(key)), ("db", None), ("catalog", None)):
                node.set(part, value)
    for column in tree.find_all(exp.Column):
        column.set("db", None)
    for identifier in tree.find_all(exp.Identifier):
        identifier.set("this", identifier.name.lower())
    return tree, {key: name for name, key in keys.items()}
