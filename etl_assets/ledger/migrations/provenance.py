"""Format 3 derives each load's provenance from what formats 1 and 2 kept in several places."""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import msgspec
import sqlalchemy as sa

from etl_assets.engines import Engine
from etl_assets.errors import EtlError, ignoring
from etl_assets.ledger.provenance import Content, Definition, Provenance, Snapshot, row_of
from etl_assets.ledger.tables import Tables
from etl_assets.project.fingerprint import fingerprint, vars_digest
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.project.order.binds import VarValues
from etl_assets.project.row_definition import row_digests, source_vars, var_digests

_MOVED = ("source", "view", "details", "inputs", "moment", "moment_at", "checked_against")
_ROWS_AT_ONCE = 2000


def derive_provenance(engine: Engine, tables: Tables, project: ProjectSpec) -> None:
    """Write a record for each publication, and for each load that may yet be published."""
    session, made, files = engine.session, tables.publications.c, tables.files.c
    facts: dict[int, dict[str, Any]] = defaultdict(dict)
    is_moved = tables.facts.c.name.in_(_MOVED)
    for id, name, value in session.rows(tables.facts.select().where(is_moved)):
        facts[id][name] = json.loads(value)
    firsts = sa.select(files.load_id).where(files.is_first == sa.true()).distinct()
    found_no_table = {id for (id,) in session.rows(firsts)}
    loads = {load.id: load for load in session.rows(tables.loads.select())}

    unchanged = dict(_present_definitions(project)) if loads else {}
    records: dict[int, Provenance] = {}
    histories: dict[str, list[Provenance]] = defaultdict(list)

    def following(load: Any) -> Provenance:
        standing = next(iter(histories[load.table_name][-1:]), None)
        record = _record(load, facts[load.id])
        if known := unchanged.get((load.fingerprint, facts[load.id].get("details"))):
            record = msgspec.structs.replace(record, definition=known[0], vars=known[1])
        return record.following(standing, load.id not in found_no_table, load.run_id)

    in_order = sa.select(made.load_id, made.table_name, made.action)
    for id, name, action in session.rows(in_order.order_by(made.published_at, made.load_id)):
        history = histories[name]
        if action == "rollback":  # It brought back what stood before the last publication.
            records[id] = history[-2] if len(history) > 1 else Provenance()
        else:
            records[id] = following(loads[id])
        history.append(records[id])
    for load in loads.values():
        if load.staging_table and load.id not in records:
            records[load.id] = following(load)

    rows = [row_of(id, record) for id, record in records.items()]
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        session.execute(tables.provenance.insert(), rows[start : start + _ROWS_AT_ONCE])
    session.execute(tables.facts.delete().where(is_moved))


def _present_definitions(
    project: ProjectSpec,
) -> Iterator[tuple[tuple[str, str | None], tuple[Definition, dict[str, str]]]]:
    """Yield each table's digests as format 2 had them, with those of what decides its rows.

    A load that had the same is from today's definition, so an edit of a check rebuilds nothing.
    """
    values = VarValues(project, {})
    for table in project.tables.values():
        with ignoring(EtlError, during="reading a table that cannot run here"):
            keys, of_vars = fingerprint(project, table), vars_digest(project, table, values)
            definition = Definition(keys, None, of_vars, row_digests(project, table))
            yield (keys, of_vars), (definition, var_digests(values, source_vars(project, table)))


def _position(notes: dict[str, Any]) -> dict[str, Any]:
    """Convert a source's notes. Format 2 counted loads, where `cut_short` now notes endings."""
    if notes.pop("loads_since_final_line_break", None) == 0:
        notes["endings"] = {"line_break": {"*": True}}
    return notes


def _record(load: Any, facts: dict[str, Any]) -> Provenance:
    inputs = facts.get("inputs")
    return Provenance(
        load=load.id,
        started_from=facts.get("checked_against"),
        definition=Definition(load.fingerprint, vars=facts.get("details")),
        recipe=inputs["stated"] if inputs else None,
        content=Content(inputs["versions"], inputs["content"]) if inputs else None,
        position=_position(facts.get("source", {})),
        snapshot=Snapshot(facts["moment"], facts["moment_at"]) if "moment" in facts else None,
        has_text_types=False,
        view=facts.get("view"),
    )
