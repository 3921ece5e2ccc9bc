"""Stops a load whose keys are equal on one side and not on the other, such as `x7Qa` and `X7qA`.

Publishing it would give two rows for one, or write one row over another.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pyarrow as pa

from etl_assets.engines import connect
from etl_assets.engines.arrow import FETCH_ROWS
from etl_assets.engines.catalog import StoredColumn, StoredTable
from etl_assets.engines.conditions import columns_of, is_decimal_text
from etl_assets.engines.key_rules import KeyRule, folded, without_spare_zeros
from etl_assets.engines.session import Session
from etl_assets.errors import EtlError, quoting
from etl_assets.pipeline.target import Target
from etl_assets.project.masking import masks_of
from etl_assets.project.model.sources import SqlSource
from etl_assets.project.sql import statements
from etl_assets.project.types import Name
from etl_assets.sources.context import Context

Key = tuple[str, ...]


def require_one_spelling(
    target: Target, staging: Name, context: Context, text_types: Mapping[str, str]
) -> None:
    """Stop at such keys. They are read only where a side has a rule that ignores something."""
    table, session = target.table, target.engine.session
    matches_rows = not table.write_mode.replaces or bool(table.keep)
    if not (table.key and (matches_rows or "numeric" in map(text_types.get, table.key))):
        return
    staged = target.engine.catalog.describe(staging)
    if not staged or not set(table.key) <= staged.columns.keys():
        return
    staged = staged.with_types(text_types)
    current = target.current if matches_rows else None
    if current and not set(table.key) <= current.columns.keys():
        current = None
    keys = _Keys(target, staged, current)
    texts = [name for name in table.key if matches_rows and _is_text(staged.columns[name])]
    kept = session.table((current or staged).name)
    ours = _loose({name: KeyRule(session, kept, name) for name in texts})
    if ours:
        keys.require_same_as_matched(list(ours))
        keys.require_apart(ours, among_published=False, by="the table's collation")
    numbers = [name for name in table.key if _is_unsized_text(staged.columns[name])]
    # A full list of keys deletes the old spelling, and the new one takes its place.
    among_published = not (table.deletes and table.deletes.missing)
    has_sources_key = context.reading and table.takes_source_key
    with ExitStack() as stack:
        theirs = {}
        if texts and not (has_sources_key and not (current and among_published)):
            hashes = masks_of(target.run.project, table).among(texts)
            clear = [name for name in texts if name not in hashes]
            theirs = _loose(_source_rules(target, clear, context, stack))
        if theirs or numbers:
            keys.require_apart(theirs, among_published, "its source" if theirs else "arithmetic")


def _is_text(column: StoredColumn) -> bool:
    return not column.type or column.type.is_text


def _is_unsized_text(column: StoredColumn) -> bool:
    return is_decimal_text(column) and not (column.type and column.type.size)


def _loose(rules: Mapping[str, KeyRule]) -> dict[str, KeyRule]:
    return {name: rule for name, rule in rules.items() if rule.is_loose()}


def _source_rules(
    target: Target, names: Sequence[str], context: Context, stack: ExitStack
) -> dict[str, KeyRule]:
    """Ask how the source compares keys, in a new session: a refusal would end a snapshot."""
    run, table, reading, source = target.run, target.table, context.reading, target.table.source
    if not (reading or isinstance(source, SqlSource)):
        return {}
    connection = getattr(source, "connection", None) or run.project.connection_of(table)
    opening = connect(run.project, connection, run.stop, read_only=True, run_id=run.id)
    session = stack.enter_context(opening).session
    binds = context.binds
    if reading:
        sql, binds = reading.rows(None)
        theirs = {name: reading.columns[name].name for name in names}
    else:
        sql = statements.one(run.project.sql_text(getattr(source, "sql", "")), session.dialect)
        specs = table.columns or table.types
        theirs = {name: (name in specs and specs[name].from_) or name for name in names}
    return {name: KeyRule(session, f"(\n{sql}\n)", theirs[name], binds) for name in names}


@dataclass
class _Keys:
    """The keys of the staged rows, called s, and of the published ones, called t."""

    target: Target
    staged: StoredTable
    current: StoredTable | None

    @property
    def session(self) -> Session:
        return self.target.engine.session

    @property
    def names(self) -> Sequence[str]:
        return self.target.table.key

    def _match(self, current: StoredTable) -> str:
        """Give the condition by which the publication will match rows."""
        engine, terms = self.target.engine, []
        engine.staging.collate_like(self.staged.name, current.name, self.names)
        for name in self.names:
            ours, theirs = (f"{alias}.{self.session.quote(name)}" for alias in "st")
            if current.columns[name].native != self.staged.columns[name].native:
                ours = engine.publisher.converted(ours, current.columns[name])
            terms.append(f"{theirs} = {ours}")
        return " and ".join(terms)

    def require_same_as_matched(self, loose: Sequence[str]) -> None:
        """Stop if a staged row would take the place of one whose key is spelled otherwise."""
        if not self.current:
            return
        session, exact = self.session, self.session.dialect.sql.exact_text
        ours, theirs = (columns_of(session, alias, loose) for alias in "st")
        differs = " or ".join(
            f"{exact.format(value=a)} <> {exact.format(value=b)}"
            for a, b in zip(ours, theirs, strict=True)
        )
        sql = (
            f"select {', '.join(ours + theirs)} from {session.table(self.staged.name)} s "
            f"join {session.table(self.current.name)} t on {self._match(self.current)} "
            f"where {differs}"
        )
        with session.cursor(sql, {}) as result:
            row = result.fetchone()
        if row:
            raise self._stop(row[: len(loose)], row[len(loose) :], "the table's collation")

    def require_apart(self, rules: Mapping[str, KeyRule], among_published: bool, by: str) -> None:
        """Stop if a new key is one with another by these rules, or as a number."""
        session, current = self.session, self.current if among_published else None
        sql = f"select {session.quote(*self.names)} from {session.table(self.staged.name)} s"
        if current:
            published = f"{session.table(current.name)} t"
            sql += f" where not exists (select 1 from {published} where {self._match(current)})"
        queries = [sql]
        # Millions of keys may be new, so at first only their forms' hashes are held.
        new = self._hashes(sql, rules)
        hashes, counts = np.unique(new, return_counts=True)
        shared = set(hashes[counts > 1].tolist())
        if current and len(new):
            queries.append(f"select {session.quote(*self.names)} from {published}")
            shared.update(np.intersect1d(hashes, self._hashes(queries[1], rules)).tolist())
        spellings: dict[Key, dict[Key, None]] = {}
        for query in queries if shared else ():
            for form, key in self._with_forms(query, rules):
                if hash(form) in shared:
                    spellings.setdefault(form, {})[key] = None
        pairs = (pair for group in spellings.values() for pair in combinations(group, 2))
        for one, other in pairs:
            parts = zip(self.names, one, other, strict=True)
            if all(a == b or n not in rules or rules[n].may_equate(a, b) for n, a, b in parts):
                raise self._stop(one, other, by)

    def _hashes(self, sql: str, loose: Collection[str]) -> np.ndarray:
        return np.fromiter((hash(form) for form, _ in self._with_forms(sql, loose)), np.int64)

    def _with_forms(self, sql: str, loose: Collection[str]) -> Iterator[tuple[Key, Key]]:
        """Read keys as text, each after a form that all its spellings share."""
        with self.session.cursor(sql, {}) as result:
            while rows := result.fetchmany(FETCH_ROWS):
                self.session.stop.check()
                texts = [list(map(str, values)) for values in zip(*rows, strict=True)]
                forms = list(texts)
                for place, name in enumerate(self.names):
                    if name in loose:
                        forms[place] = folded(pa.array(texts[place])).to_pylist()
                    elif _is_unsized_text(self.staged.columns[name]):
                        forms[place] = without_spare_zeros(pa.array(texts[place])).to_pylist()
                yield from zip(zip(*forms, strict=True), zip(*texts, strict=True), strict=True)

    def _stop(self, one: Sequence[object], other: Sequence[object], by: str) -> EtlError:
        shown = " and ".join(", ".join(f'"{part}"' for part in key) for key in (one, other))
        if by == "the table's collation":
            harm = "one row would take the other's place. Give the column a binary collation"
        elif by == "arithmetic":
            harm = "would be two here, as text. Declare the column's size, as in decimal(12,2)"
        else:
            harm = (
                "would be two here. With `deletes: {missing: true}` the new spelling replaces "
                "the old. Otherwise load the table once with `mode: replace`"
            )
        rest = (
            f"of {', '.join(self.names)} are one key by {by}, and {harm}, "
            "or spell the key alike on both sides."
        )
        return EtlError(quoting(f"the values {shown} {rest}", in_alert=f"two values {rest}"))
