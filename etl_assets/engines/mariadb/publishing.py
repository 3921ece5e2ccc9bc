"""MariaDB's swap: one RENAME TABLE or one transaction, with all other DDL before or after it."""

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from etl_assets.engines.assess import assess_all
from etl_assets.engines.base import Record
from etl_assets.engines.mariadb import catalog, in_place, locks, snapshots
from etl_assets.engines.mariadb.definition import Definition, definition_of
from etl_assets.engines.mariadb.journal import Entry
from etl_assets.engines.mariadb.twin import make_twin
from etl_assets.engines.moves import Assessment, Move, Refusal
from etl_assets.errors import DatabaseError, EtlError
from etl_assets.project.types import Name

if TYPE_CHECKING:
    from etl_assets.engines.mariadb.engine import Mariadb


def publish(engine: "Mariadb", moves: Sequence[Move], record: Record) -> None:
    wait = min(move.lock_wait for move in moves)
    with engine.plain(), engine.waiting(wait), locks.naming_holders(engine, moves):
        assessments = assess_all(engine, moves)
        staying = [a for a in assessments if a.method == "in_place"]
        renamed = [a for a in assessments if a.method == "rename"]
        definitions = _prepare(engine, renamed)
        with Entry.opened(engine) as entry:
            if staying:
                _in_place(engine, entry, assessments, record)
            else:
                entry.record_once_renamed(moves, lambda: record(assessments))
                _rename(engine, assessments, definitions)
        for assessment in staying:
            with suppress(EtlError):  # The rows are published. The next swap tries again.
                engine.constrain(assessment)


def _prepare(engine: "Mariadb", assessments: Sequence[Assessment]) -> dict[Name, Definition]:
    """All that takes longer for a larger table. Returns the definitions that were copied."""
    definitions = {}
    for assessment in assessments:
        move = assessment.move
        engine.ensure_schema(move.target.schema)
        if assessment.current:
            definitions[move.target] = definition_of(engine, move.target)
        try:
            make_twin(engine, assessment, definitions.get(move.target))
        except DatabaseError as error:
            if error.transient:
                raise
            raise Refusal(move.target, f"its rows do not fit the table: {error}") from None
    if assessments:
        snapshots.shut_out(engine, [assessment.move.staged for assessment in assessments])
    for assessment in assessments:
        engine.analyze(assessment.move.staged, renamed=False, whole=True)
    return definitions


def _rename(
    engine: "Mariadb", assessments: Sequence[Assessment], definitions: dict[Name, Definition]
) -> None:
    """Views and grants go by a table's name, so they need nothing done."""
    pairs = []
    for assessment in assessments:
        move = assessment.move
        pairs += [(move.target, move.previous)] if assessment.current else []
        pairs.append((move.staged, move.target))

    def verify() -> None:
        """No lock of ours has held the definitions still."""
        for name, before in definitions.items():
            attached = catalog.triggers(engine, name) or engine.referrers(name)
            if attached or definition_of(engine, name) != before:
                raise Refusal(name, "its definition was changed just now.", transient=True)

    listed = ", ".join(f"{engine.table(old)} to {engine.table(new)}" for old, new in pairs)
    locks.rename(engine, [assessment.move for assessment in assessments], listed, verify)


def _in_place(
    engine: "Mariadb", entry: Entry, assessments: Sequence[Assessment], record: Record
) -> None:
    """A new table of the list cannot join the transaction. It takes its name right after."""
    staying = [a for a in assessments if a.method == "in_place"]
    for assessment in staying:
        if assessment.keeps_previous:
            entry.drop_previous(assessment.move)
        in_place.prepare(engine, assessment)
    with engine.transaction():
        in_place.move_rows(engine, staying)
        record(assessments)
        entry.forget()
        for assessment in assessments:
            if assessment.method == "rename":
                entry.rename(assessment.move)
