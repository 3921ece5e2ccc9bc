"""How a query computes one of its columns, told from its text alone."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache

from sqlglot import exp
from sqlglot.optimizer.scope import Scope, build_scope

from etl_assets.dialects import Dialect
from etl_assets.errors import EtlError, ignoring
from etl_assets.project.sql.column_lineage import UNTRACEABLE, numbered
from etl_assets.project.sql.statements import tokens
from etl_assets.project.term import EVERY_COLUMN, Term
from etl_assets.project.types import Name


class QueryTerms:
    """The terms of one query's columns.

    `in_table` gives the term of a table's column, or None if the table surely has no such column.
    `all_read` gives a term that changes with any column that the query may read.
    """

    def __init__(
        self,
        sql: str,
        dialect: Dialect,
        in_table: Callable[[Name, str], Term | None],
        all_read: Callable[[], Term],
    ) -> None:
        self._in_table = in_table
        self._whole = cache(lambda: Term.computed(repr([tokens(sql, dialect), all_read().text])))
        self._tables: Mapping[str, Name] = {}
        self._names = cache(_names_in)
        self._known: dict[tuple[int, str | int], Term | None] = {}
        try:
            tree, self._tables = numbered(sql, dialect)
            self._root = build_scope(tree)
            for each in self._root.traverse() if self._root else ():
                _ = each.selected_sources  # It may fail the first time, and fall short after that.
        except (EtlError, *UNTRACEABLE):
            self._root = None

    @property
    def names(self) -> list[str]:
        """The columns that the query names, in lower case."""
        scopes = self._root.traverse() if self._root else ()
        named = (name for each in scopes for name in _names_in(each))
        return [name for name in dict.fromkeys(named) if name != "*" and self.of(name)]

    def of(self, column: str) -> Term | None:
        """Give a column's term, or None if the query surely has no such column."""
        if self._root and column != EVERY_COLUMN:
            with ignoring(*UNTRACEABLE, during="tracing a column"):
                return self._in_scope(self._root, column)
            self._known.clear()  # It holds the stand-ins of what was not finished.
        return self._untraced(column)

    def _untraced(self, part: str) -> Term:
        """Give a term that changes with any edit of the query, or of a column that it may read."""
        return Term.computed(f"{part} of {self._whole().text}")

    def _in_scope(self, scope: Scope, column: str | int) -> Term | None:
        """Trace a column that is given by its name or its place."""
        if (key := (id(scope), column)) not in self._known:
            self._known[key] = Term("itself")  # What a recursive query finds.
            self._known[key] = self._one_of(self._candidates(scope, column))
        return self._known[key]

    def _candidates(self, scope: Scope, column: str | int) -> Iterator[Term | None]:
        query, names = scope.expression, self._names(scope)
        if isinstance(column, str) and column in names and "*" not in names:
            column = names.index(column)
        if scope.set_operation_scopes and not query.args.get("by_name"):
            first, *others = scope.set_operation_scopes
            if not (term := self._in_scope(first, column)) or isinstance(column, str):
                yield term and self._untraced(str(column))
            else:
                yield from (term, *(self._in_scope(branch, column) for branch in others))
        elif not isinstance(query, exp.Select) or _hides_columns(scope, column):
            yield self._untraced(str(column))
        elif isinstance(column, int):
            yield from (self._of_expression(scope, each) for each in query.selects[column:][:1])
        else:
            for each in query.selects:
                if each.is_star:
                    yield self._of_column(scope, each.text("table"), column)
                elif each.alias_or_name == column:
                    yield self._of_expression(scope, each)

    def _of_expression(self, scope: Scope, selected: exp.Expr) -> Term | None:
        def traced(column: exp.Column) -> Term:
            sibling = column.name != selected.alias_or_name and not column.table
            found = self._of_column(scope, column.table, column.name)
            # Some engines let a column use the alias of another.
            return found or (sibling and self._in_scope(scope, column.name)) or Term(column.name)

        if isinstance(value := selected.unalias().unnest(), exp.Column):
            return traced(value)
        if value.find(exp.Query):
            return self._untraced(value.sql(comments=False))
        spelled = exp.paren(value)
        for column in list(spelled.find_all(exp.Column)):
            if not column.is_star:
                column.replace(exp.column(traced(column).text, quoted=True))
        return Term.computed(spelled.sql(comments=False))

    def _of_column(self, scope: Scope, alias: str, column: str) -> Term | None:
        """Trace a column of that source or, with no alias, of whichever may have it."""
        seen, chosen = Counter[str](), []
        for name, (_, source) in scope.selected_sources.items():
            if not (term := self._in_source(source, column)):
                continue
            seen[term.text] += 1
            if alias in ("", name):
                is_first = seen[term.text] == 1  # A table that is joined again gives other rows.
                chosen.append(term if is_first else Term(f"{term.text} #{seen[term.text]}"))
        return self._one_of(chosen)

    def _in_source(self, source: Scope | exp.Table, column: str) -> Term | None:
        if isinstance(source, Scope):
            return self._in_scope(source, column)
        if source.name in self._tables and not (
            source.alias_column_names or source.args.get("pivots")
        ):
            return self._in_table(self._tables[source.name], column)
        return self._untraced(f"{column} of {source.alias_or_name}")

    def _one_of(self, terms: Iterable[Term | None]) -> Term | None:
        found = {each.text: each for each in terms if each}
        if len(found) > 1:
            return Term.computed(" or ".join(sorted(found)))
        return next(iter(found.values()), None)


def _names_in(scope: Scope) -> list[str]:
    query = scope.expression
    own = [each.output_name for each in query.selects] if isinstance(query, exp.Query) else []
    return [*scope.outer_columns, *own[len(scope.outer_columns) :]]


def _hides_columns(scope: Scope, column: str | int) -> bool:
    """Tell whether a star leaves open which column that is."""
    query = scope.expression
    selected = query.selects if isinstance(query, exp.Select) else []
    if not (stars := [each.find(exp.Star) for each in selected if each.is_star]):
        return False
    is_changed = any(
        each and (each.args.get("replace") or each.args.get("rename")) for each in stars
    )
    return is_changed or isinstance(column, int) or bool(scope.outer_columns)
