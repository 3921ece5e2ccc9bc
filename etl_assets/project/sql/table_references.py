"""The places where a parsed statement names a table, told from CTEs, aliases and functions."""

from collections.abc import Iterator
from dataclasses import dataclass

from sqlglot import exp

from etl_assets.dialects import Dialect
from etl_assets.project.types import Name

_RELATION_KINDS = ("TABLE", "VIEW")
# Under these, sqlglot calls an index, a routine or an alias a table too.
_NOT_RELATIONS = (exp.Lock, exp.UserDefinedFunction, exp.Execute)


@dataclass(frozen=True)
class TableReference:
    """One place where a statement names a table."""

    node: exp.Table | exp.Column
    """A column only in SQLite's `x IN table`."""
    written: bool
    database_is_qualifier: bool = False

    @property
    def name(self) -> Name:
        *outer, own = (part.name for part in self.node.parts)
        if self.node.catalog and not self.node.db:  # erp..orders
            return Name(None, own)
        return Name(outer[-1] or None if outer else None, own)

    def name_from(self, database: str | None) -> Name:
        """Return its name as seen from a database. In another, its schema begins with that one's
        name, so that erp.dbo.orders is never taken for our dbo.orders. None is any database."""
        if self.database_is_qualifier and database and not self.node.catalog:
            is_ours = self.node.db.lower() == database.lower()
            return Name(None, self.name.table) if is_ours else self.name
        if database is None or self.node.catalog.lower() in ("", database.lower()):
            return self.name
        return Name(f"{self.node.catalog}.{self.node.db}", self.name.table)


def table_references(tree: exp.Expr, dialect: Dialect) -> Iterator[TableReference]:
    written, aliases = set(), set()
    for statement in tree.walk():
        for target in _targets(statement):
            meant = _aliased(target, statement, dialect) or target
            written.add(id(meant))
            aliases |= {id(target)} - {id(meant)}
    for table in tree.find_all(exp.Table):
        if id(table) in aliases or not _is_relation(table, dialect):
            continue
        # Only SQL Server writes through a CTE. Elsewhere a target is a table, whatever is in scope.
        is_written = id(table) in written
        if (is_written and not dialect.writes_through_ctes) or not _is_cte(table, dialect):
            yield TableReference(table, is_written, dialect.database_is_qualifier)
    if not dialect.in_takes_table:
        return
    for test in tree.find_all(exp.In):
        if isinstance(field := test.args.get("field"), exp.Column) and not _is_cte(field, dialect):
            yield TableReference(field, False)


def _is_relation(table: exp.Table, dialect: Dialect) -> bool:
    parent = table.parent
    if not isinstance(table.this, exp.Identifier) or isinstance(parent, _NOT_RELATIONS):
        return False
    if isinstance(parent, exp.Drop | exp.Create | exp.Alter | exp.Comment):
        return str(parent.args.get("kind")).upper() in _RELATION_KINDS
    is_dual = dialect.has_dual and not table.db and table.name.lower() == "dual"
    return table.arg_key != "indexed" and not is_dual


def _targets(node: exp.Expr) -> list[exp.Table]:
    """List what this node writes, if it is a statement or an INTO."""
    found = [node.args.get("this")]
    if isinstance(node, exp.TruncateTable):
        found = node.expressions
    elif isinstance(node, exp.Delete | exp.Drop):
        found = node.args.get("tables") or found
    elif isinstance(node, exp.Update) and node.this and node.this.args.get("joins"):
        # MySQL updates whichever of the joined tables the assignments name.
        named = {assignment.this.text("table").lower() for assignment in node.expressions}
        found = [t for t in _sources(node) if named & {"", t.alias_or_name.lower()}]
    elif isinstance(node, exp.Index):
        found = [node.args.get("table")]
    elif isinstance(node, exp.Copy):
        found = found if node.args.get("kind") else []
    elif not isinstance(node, exp.DML | exp.Create | exp.Alter | exp.AlterRename | exp.Into):
        return []
    bare = (each.this if isinstance(each, exp.Schema) else each for each in found)
    return [table for table in bare if isinstance(table, exp.Table)]


def _sources(statement: exp.Expr) -> Iterator[exp.Table]:
    """Yield the tables of the statement's own FROM, USING and joins."""
    for node in statement.walk(prune=lambda n: isinstance(n, exp.Select | exp.With)):
        if isinstance(node, exp.Table) and node.arg_key != "tables":
            yield node


def _aliased(target: exp.Table, statement: exp.Expr, dialect: Dialect) -> exp.Table | None:
    """Find the table that a target stands for, as in `DELETE o FROM orders o JOIN …`."""
    if not dialect.writes_through_aliases or target.db or target.alias:
        return None
    if not isinstance(statement, exp.Delete | exp.Update):
        return None
    others = (table for table in _sources(statement) if table is not target)
    return next((t for t in others if t.alias_or_name.lower() == target.name.lower()), None)


def _is_cte(name: exp.Table | exp.Column, dialect: Dialect) -> bool:
    if len(name.parts) > 1:
        return False
    sought = _folded(name.this, dialect)
    node: exp.Expr = name
    while (parent := node.parent) is not None:
        visible = []
        if isinstance(parent, exp.With):
            visible = _siblings(parent, node.index or 0, dialect)
        elif (clause := parent.args.get("with_")) and clause is not node:
            visible = clause.expressions
        if any(_folded(cte.args["alias"].this, dialect) == sought for cte in visible):
            return True
        node = parent
    return False


def _siblings(clause: exp.With, index: int, dialect: Dialect) -> list[exp.CTE]:
    """List the CTEs that one CTE sees. Any other name in it is a table, even its own."""
    if dialect.cte_sees == "all" or clause.recursive:
        return clause.expressions
    return clause.expressions[: index + (dialect.cte_sees == "itself")]


def _folded(identifier: exp.Expr, dialect: Dialect) -> str:
    exact = dialect.quotes_keep_case and identifier.args.get("quoted")
    return identifier.name if exact else identifier.name.lower()
