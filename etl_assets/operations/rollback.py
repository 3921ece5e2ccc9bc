"""Puts the previous data of a table back, the way that any load is published."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import replace

from etl_assets.errors import DatabaseError, EtlError, ignoring
from etl_assets.kinds.restored import Restored, previous_version
from etl_assets.ledger.facts import Facts
from etl_assets.pipeline import erasure_notes
from etl_assets.pipeline.cleanup import ask_leftovers, sweep
from etl_assets.pipeline.publish import Swapped, lock_all, publish, resolve
from etl_assets.pipeline.target import Target, targets
from etl_assets.project.model.steps import Table
from etl_assets.project.order.plan import Plan
from etl_assets.run import Run
from etl_assets.stopping import Stopped


def rollback(run: Run, table: Table, load_id: int | None = None) -> dict[str, Swapped]:
    """Publish the table's previous version, with those of the tables last published with it.

    What that replaces is kept in turn, so a second rollback undoes the first. With `load_id`, that
    must be the table's last publication.
    """
    with targets(run, [table]) as (target,):
        unit = _published_with(target)
        tables = [each.table for each in unit]
        partners = {name for each in tables for name in run.project.partners(each.name)}
        partners |= {each.name for each in tables}
        lock_all([replace(target, table=run.project.tables[name]) for name in partners])
        if _published_with(target) != unit:
            raise EtlError("it was published again just now. Look at its history first.")
        if load_id and target.latest and target.latest.load_id != load_id:
            raise EtlError(f"{table.name} has been published or rolled back since that load.")
        _require_partners_unmoved(unit)
        finish = restore([previous_version(each) for each in unit])
    return finish()


def restore(versions: Sequence[Restored]) -> Callable[[], dict[str, Swapped]]:
    """Publish these versions in one step, under their tables' locks.

    Call the result once their session is closed. Only then can a lost commit be asked about.
    """
    unit = [each.target for each in versions]
    run, tables = unit[0].run, [each.table for each in unit]
    try:
        for target in unit:
            erasure_notes.require_known_since(target)
        loads = [each.as_load() for each in versions]
        for each, load in zip(versions, loads, strict=True):
            altered = ["--alter"] if each.target.table.name in run.alter else None
            signed = Facts(rollback=run.signature, restores=each.record.load, overrides=altered)
            each.target.ledger.facts.store(load.id, signed)
        requests = [each.request(load) for each, load in zip(versions, loads, strict=True)]
        try:
            done = publish(unit, loads, requests, "rollback", [each.date for each in versions])
        except (DatabaseError, Stopped) as error:
            doubt = error
            return lambda: _by_name(tables, resolve(run, tables, loads, doubt))
    except EtlError:
        for target in unit:
            with ignoring(EtlError, during="dropping a refused rollback"):
                sweep(target, ask_leftovers(target))
        raise
    return lambda: _by_name(tables, done)


def mending(plan: Plan, downstream: Sequence[str]) -> list[str]:
    """Give the commands that bring these steps in line, after a rollback of what they read.

    A run rebuilds an incremental table by itself, but loads only one period of a table.
    """
    tables = plan.project.tables
    periodic = [name for name in downstream if name in tables and tables[name].period]
    later = plan.reach(periodic, plan.followers)
    commands = {
        "etl-assets run": [name for name in downstream if name not in later],
        "etl-assets backfill --missing": [name for name in downstream if name in later],
    }
    return [f"{command} {shlex.join(names)}" for command, names in commands.items() if names]


def _require_partners_unmoved(unit: list[Target]) -> None:
    """Stop if a partner that was not published with these tables has been since.

    Its rows were checked against those that would now go.
    """
    first, ledger = unit[0], unit[0].ledger
    project, undone = first.run.project, ledger.publications.latest(first.name)
    names = {partner for each in unit for partner in project.partners(each.table.name)}
    for name in sorted(names - {each.table.name for each in unit}):
        partner = replace(first, table=project.tables[name])
        history = ledger.publications.history(partner.name)
        before = next((p for p in history if undone and p.published_at < undone.published_at), None)
        then = ledger.provenance.of(before.load_id) if before else None
        if history and partner.record and partner.record.load != (then and then.load):
            raise EtlError(
                f"its partner {name} has changed since, and may need the rows that would go. "
                f"Undo that first: etl-assets rollback {shlex.quote(name)}"
            )


def _by_name(tables: list[Table], publications: list[Swapped]) -> dict[str, Swapped]:
    return {table.name: each for table, each in zip(tables, publications, strict=True)}


def _published_with(target: Target) -> list[Target]:
    """List the tables of its last publication, which the project may no longer list together."""
    project, publications = target.run.project, target.ledger.publications
    if not (latest := publications.latest(target.name)):
        raise EtlError("it has never been published.")
    names = {each.table_name for each in publications.together_with(latest)}
    neighbours = (
        replace(target, table=table)
        for table in project.tables.values()
        if project.connection_of(table) == project.connection_of(target.table)
    )
    unit = [other for other in neighbours if str(other.name) in names]
    for other in unit:
        theirs = publications.latest(other.name)
        if not theirs or theirs.together_id != latest.together_id:
            raise EtlError(f"it was published with {other.table.name}, which has moved on since.")
    return unit
