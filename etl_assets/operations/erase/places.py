"""The tables of a database in which one table's rows lie, and how some are deleted from each.

Every kept state is left as if it had never had those rows.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

from etl_assets.engines.catalog import StoredTable
from etl_assets.engines.conditions import delete_from
from etl_assets.engines.scope import OPERATION
from etl_assets.errors import EtlError
from etl_assets.ledger.facts import Facts
from etl_assets.ledger.loads import Load
from etl_assets.ledger.publications import Publication
from etl_assets.ledger.state import ENDED, State
from etl_assets.operations.erase.matching import Rows
from etl_assets.pipeline.cleanup import discard
from etl_assets.pipeline.target import Target
from etl_assets.project.types import Name
from etl_assets.publish.tombstones import forget_empty_tombstones, tombstone_tables


@dataclass(frozen=True)
class Place:
    """One table that may hold the rows."""

    label: str
    table: StoredTable
    undo_key: tuple[str, ...] = ()
    """The key of a change set that has one. Its inserted rows have no other value."""
    keeper: Publication | None = None
    """The publication that keeps it, if it is an earlier version."""
    added: Sequence[str] = ()
    """The columns which that publication added, and of which it has kept no value."""
    held: Load | None = None
    made_by: int | None = None
    """The load whose record tells of its rows, if it is an earlier version or a held load."""


def published_places(target: Target) -> list[Place]:
    """Find the table itself, and the record of its deleted keys."""
    places = [Place("the table", target.relation)] if target.relation else []
    for name in tombstone_tables(target.engine, target.ledger, target.name):
        places += _described(target, name, "its deleted keys")
    return [place for place in places if not place.table.is_view]


def version_places(target: Target) -> Iterator[Place]:
    publications = target.ledger.publications
    before = dict(pairwise(each.load_id for each in publications.history(target.name)))
    for each in publications.ask_with_previous(target.name).value:
        facts, label = (
            target.ledger.facts.of(each.load_id),
            f"its version before load {each.load_id}",
        )
        changes = facts.changes or {}
        key, added = tuple(changes.get("key", ())), changes.get("added", ())
        described = partial(
            _described, target, label=label, keeper=each, made_by=before.get(each.load_id)
        )
        yield from described(each.previous, undo_key=key, added=added)
        if facts.whole_copy is not None:
            yield from described(target.whole_copy_name(each.load_id))


def held_places(target: Target) -> Iterator[Place]:
    for load in target.ledger.loads.with_staging(target.name):
        if load.state is State.HELD:
            for name in (load.staging, *target.derived_names(load)):
                label = f"its held load {load.id}"
                yield from _described(target, name, label, held=load, made_by=load.id)


def _described(target: Target, name: Name | None, label: str, **more: Any) -> Iterator[Place]:
    if name and (table := target.engine.catalog.describe(name)):
        target.engine.catalog.require_visible(name)
        yield Place(label, table, **more)


def end_loads(target: Target, *, spares_held: bool) -> None:
    """Discard the loads that may have read the rows, and wait until those under way have ended."""
    loads = target.ledger.loads
    # In this order, so that one which begins to read in between is found.
    begun = loads.ask(table_name=str(target.name), state=State.OPEN.value).value
    for id in dict.fromkeys(each.id for each in [*begun, *loads.with_staging(target.name)]):
        load = loads.get(id)
        if load.state is State.HELD and spares_held:
            continue
        if load.state not in ENDED:
            loads.advance(load, State.DISCARDED)
        with target.engine.session.lock(load.lock, target.table.lock_wait) as is_held:
            if not is_held:
                raise EtlError(
                    f"run {load.run_id[:8]} is still loading {target.table.name}, so this is not "
                    "finished. Repeat the command once that run has ended."
                )
            discard(target, loads.get(id))


def keys_of(target: Target, places: Sequence[Place], rows: Rows, key: Sequence[str]) -> Rows:
    """Find the keys that only these rows have, in any of the places."""
    session, names = target.engine.session, target.engine.session.quote(*key)

    def keys_in(place: Place, wanted: Rows) -> list[tuple[Any, ...]]:
        if not (rows.can_be_in(place.table) and place.table.columns.keys() >= set(key)):
            return []
        table = session.table(place.table.name)
        query = f"select distinct {names}, {session.quote(*rows.columns)} as etl_value from {table}"
        real = f" and {session.quote(OPERATION.name)} <> 'I'" if place.undo_key else ""
        found = wanted.conditions(session, place.table)
        return [
            tuple(row)
            for where, binds in found
            for row in session.rows(f"{query} where {where}{real}", **binds)
        ]

    theirs = {row for place in places for row in keys_in(place, rows)}
    keys = Rows(tuple(key), list({row[:-1] for row in theirs}))
    others = {row[:-1] for place in places for row in keys_in(place, keys) if row not in theirs}
    return replace(keys, values=[values for values in keys.values if values not in others])


def delete(target: Target, place: Place, rows: Rows) -> None:
    """Take the rows out of one place. The caller has begun a transaction."""
    session, table = target.engine.session, place.table
    for where, binds in rows.conditions(session, table):
        statement = delete_from(session, table.name, where)
        if place.undo_key and not set(rows.columns) <= set(place.undo_key):
            # Undoing it must still remove what has come under that key since.
            others = (
                name for name in table.columns if name not in (*place.undo_key, OPERATION.name)
            )
            emptied = "".join(f"{session.quote(name)} = null, " for name in others)
            statement = (
                f"update {session.table(table.name)} "
                f"set {emptied}{session.quote(OPERATION.name)} = 'I' where {where}"
            )
        session.execute(statement, binds)


def recount(target: Target, places: Sequence[Place]) -> None:
    """Correct the counts by which a table that has lost its rows is told from one that had none."""
    session, ledger = target.engine.session, target.ledger
    for place in places:
        name, load = place.table.name, place.held
        if place.keeper:
            id = place.keeper.load_id
            if name != place.keeper.previous:
                ledger.facts.store(id, Facts(whole_copy=session.count(name)))
            elif ledger.facts.of(id).kept:
                ledger.facts.store(id, Facts(kept=session.count(name)))
        elif load and name == load.staging:
            written = min(load.written, session.count(name))
            ledger.loads.count(load, load.extracted, written, load.rejected)
        elif (
            load and name == target.work_name(load, "keys") and ledger.facts.of(load.id).source_keys
        ):
            ledger.facts.store(load.id, Facts(source_keys={"count": session.count(name)}))
    record = target.record
    if record and record.load and target.current and not session.has_rows(target.name):
        ledger.facts.store(record.load, Facts(left_empty=True))
    forget_empty_tombstones(target.engine, ledger, target.name)
