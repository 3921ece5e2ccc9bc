"""Puts the previous data of a table back, the way that any load is published."""

import datetime as dt
from dataclasses import replace

from etl_assets.engines.ledger.loads import Load, State
from etl_assets.engines.ledger.publications import Publication
from etl_assets.errors import EtlError
from etl_assets.project.steps import Table
from etl_assets.steps.run import Run
from etl_assets.steps.swap import conclude, locked, publish
from etl_assets.steps.target import Target, targets


def rollback(run: Run, table: Table) -> dict[str, Publication]:
    """The data that it replaces is kept in turn, so a second rollback undoes the first."""
    project = run.project
    home = project.connection_of(table)
    neighbours = [
        other for other in project.tables.values() if project.connection_of(other) == home
    ]
    with targets(run, neighbours) as everyone:
        unit = _published_with(everyone[neighbours.index(table)], everyone)
        with locked(unit):
            if _published_with(everyone[neighbours.index(table)], everyone) != unit:
                raise EtlError("it was published again just now. Look at its history first.")
            previous = [_previous(target) for target in unit]
            loads = [_as_load(target, *pair) for target, pair in zip(unit, previous, strict=True)]
            moves = [
                replace(target.move(replace(load, staging=latest.previous)), key=key, indexes=keep)
                for target, load, (latest, _) in zip(unit, loads, previous, strict=True)
                for key, keep in [_fitting(target, latest)]
            ]
            publish(unit, loads, moves, "rollback", [date for _, date in previous])
            done = conclude(unit, loads)
    return {target.table.name: each for target, each in zip(unit, done, strict=True)}


def _published_with(target: Target, everyone: list[Target]) -> list[Target]:
    publications = target.ledger.publications
    if not (latest := publications.latest(target.name)):
        raise EtlError("it has never been published.")
    names = {each.table_name for each in publications.together_with(latest)}
    unit = [other for other in everyone if str(other.name) in names]
    for other in unit:
        theirs = publications.latest(other.name)
        if not theirs or theirs.together_id != latest.together_id:
            raise EtlError(f"it was published with {other.table.name}, which has moved on since.")
    return unit


def _previous(target: Target) -> tuple[Publication, dt.date | None]:
    """The publication to undo, and the date of the rows that it replaced."""
    name = target.table.name
    if not target.table.is_whole:
        raise EtlError(f"{name} has merge or period, so no previous copy is kept. Load it again.")
    latest, *before = target.ledger.publications.history(target.name, 2)
    if not (latest.previous and target.engine.exists(latest.previous)):
        raise EtlError(f"there is no previous data of {name}.")
    return latest, before[0].run_date if before else None


def _as_load(target: Target, latest: Publication, date: dt.date | None) -> Load:
    """Its token overtakes the loads under way. It owns no table, so a failure drops none."""
    rows = target.engine.count(latest.previous) if latest.previous else 0
    return target.ledger.loads.advance(target.open_load(date=date), State.OPEN, written=rows)


def _fitting(target: Target, latest: Publication) -> tuple[list[str], list[list[str]]]:
    """The key that the previous rows had, and the indexes that their columns allow."""
    copy = target.engine.describe(latest.previous) if latest.previous else None
    names = set(copy.columns if copy else ())
    before = target.ledger.publications.history(target.name, 2)[1:]
    key = list(before[0].owned.key) if before else []
    return key, [index for index in target.table.indexes if names.issuperset(index)]
