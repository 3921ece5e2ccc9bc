"""The earlier states of a table that can still be had, and how one is put together.

Each publication keeps what it replaced: the whole table, one period, or a change set. A state is
the nearest later whole table, with the partial publications in between undone, newest first.
"""

from dataclasses import dataclass, replace
from itertools import pairwise, takewhile
from typing import Any, NamedTuple

from etl_assets.engines.changes import Owned
from etl_assets.engines.conditions import columns_of, delete_from
from etl_assets.engines.plan import PublishRequest
from etl_assets.errors import EtlError
from etl_assets.ledger.loads import Load
from etl_assets.ledger.publications import Publication
from etl_assets.pipeline.situation import was_emptied
from etl_assets.pipeline.target import Target
from etl_assets.pipeline.whole_copy import copy_table
from etl_assets.planning.rebuilds import EMPTIED
from etl_assets.planning.versions import keeps_earlier_state
from etl_assets.project.types import Name
from etl_assets.publish import undo
from etl_assets.publish.modes.replace import WholeTable


class Undo(NamedTuple):
    """What a partial publication kept, and what `undo.describe` said of it."""

    kept: Name
    changes: dict[str, Any]


@dataclass(frozen=True)
class Version:
    """The rows that a table had after one publication."""

    base: Name | None
    """The table itself, or a whole copy of it. None for a view, which keeps only its SELECT."""
    undos: tuple[Undo, ...] = ()


def kept_versions(target: Target) -> dict[int, Version]:
    """Find each state that can be had, by its load. The published one is among them."""
    history = target.ledger.publications.history(target.name)
    if not history:
        return {}
    found = _views(target, history)
    version = None
    if target.relation and not target.relation.is_view and not was_emptied(target):
        version = found[history[0].load_id] = Version(target.name)
    for later, own in pairwise(history):
        version = _before(target, later, version)
        if version and version.base == later.previous and _is_emptied(target, own, version):
            version = None
        if version:
            found[own.load_id] = version
    return found


def _views(target: Target, history: list[Publication]) -> dict[int, Version]:
    views = list(takewhile(lambda each: each.method == "view", history))
    versions = target.run.project.versions_of(target.table)
    earlier = [own for later, own in pairwise(views) if keeps_earlier_state(versions, later, views)]
    return {each.load_id: Version(None) for each in (*views[:1], *earlier)}


def _before(target: Target, publication: Publication, after: Version | None) -> Version | None:
    """Find the state that a publication replaced, given the one that it left."""
    if not publication.previous:
        return None
    ledger, id = target.ledger, publication.load_id
    if target.record and id <= (target.record.kept_since or 0):
        return None
    facts = ledger.facts.of(id)
    if facts.rebuilt and facts.rebuilt.reason == EMPTIED.reason:
        return None
    if facts.changes and publication.action == "publish":
        record = ledger.provenance.of(id)
        if record and record.is_first:  # Someone had emptied the table.
            return None
    if facts.whole_copy is not None:
        copy = target.whole_copy_name(id)
        return Version(copy) if _is_intact(target, copy, facts.whole_copy) else None
    if not _is_intact(target, publication.previous, facts.kept):
        return None
    if not facts.changes:
        return Version(publication.previous)
    if not after or facts.changes.get("loses_columns"):
        return None
    return Version(after.base, (*after.undos, Undo(publication.previous, facts.changes)))


def _is_emptied(target: Target, own: Publication, version: Version) -> bool:
    """Whether someone had taken all the rows that a publication left, before they were copied."""
    if not (own.row_count and version.base) or target.engine.session.has_rows(version.base):
        return False
    return not target.ledger.facts.of(own.load_id).left_empty


def _is_intact(target: Target, copy: Name, rows: int | None) -> bool:
    """Tell a copy from one that a backup lacked, or that a crash of the server has emptied."""
    engine = target.engine
    return engine.catalog.is_taken(copy) and (not rows or engine.session.has_rows(copy))


def stage_version(target: Target, version: Version, staging: Name) -> int:
    """Make a table of the state's rows, and return their number. The table's lock is held."""
    engine, session = target.engine, target.engine.session
    if not (version.base and (base := engine.catalog.describe(version.base))):
        raise EtlError.value_free("the rows of that version are gone.")
    for name in (version.base, *(each.kept for each in version.undos)):
        engine.catalog.require_visible(name)
    added = {name for each in version.undos for name in each.changes.get("added", ())}
    columns = {column.name: column for column in base.loadable if column.name not in added}
    copy_table(engine, version.base, staging, list(columns.values()))
    state = replace(base, name=staging, columns=columns)
    for kept, changes in version.undos:
        engine.staging.collate_like(staging, kept, changes.get("key", ()))
        scope = undo.scope_of(engine, changes, kept, state)
        session.execute(delete_from(session, staging, scope.replaced(session, kept)), scope.binds)
        described = engine.catalog.describe(kept)
        names = [name for name in columns if described and name in described.columns]
        session.execute(
            f"insert into {session.table(staging)} ({session.quote(*names)}) "
            f"select {', '.join(columns_of(session, 'k', names))} "
            f"from {scope.arriving(session, kept)} k"
        )
    return session.count(staging)


def as_it_was(target: Target, load: Load, owned: Owned) -> PublishRequest:
    """Ask for a whole table with the staged types, and with the key and indexes that were ours."""
    return replace(
        target.request(load, WholeTable()),
        key=owned.key,
        indexes=list(owned.indexes.values()),
        refill="",
        stamps=(),
        declared=True,
        restores=owned,
    )


def kept_bytes(target: Target) -> int | None:
    """Measure what the table's earlier versions take, if the database tells."""
    session, ledger = target.engine.session, target.ledger
    if not (sql := session.dialect.sql.table_bytes):
        return None
    keeping = ledger.publications.ask_with_previous(target.name).value
    copies = [each.previous for each in keeping if each.previous]
    whole = ledger.facts.having("whole_copy", [each.load_id for each in keeping])
    copies += map(target.whole_copy_name, whole)
    sizes = (
        session.value(sql, table=session.table(copy), schema=copy.schema, name=copy.table)
        for copy in filter(target.engine.catalog.is_taken, copies)
    )
    return sum(int(size or 0) for size in sizes)
