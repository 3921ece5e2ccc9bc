"""Applies `retention` to every table now, and finds the tables that have left the project."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace

from etl_assets.engines import Engine, connect
from etl_assets.errors import EtlError, ignoring
from etl_assets.ledger import Ledger
from etl_assets.pipeline.cleanup import clean_up, discard, drop_copies
from etl_assets.pipeline.target import Target
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.project.model.steps import Table
from etl_assets.project.types import Name
from etl_assets.publish.tombstones import drop_tombstones
from etl_assets.run import Run


@dataclass(frozen=True)
class Orphan:
    """A table that has left the project, and for which something is still kept."""

    table: str
    connection: str
    is_published: bool
    """Readers still have it. It is never dropped, and the record of its loads stays with it."""
    dropped: bool = False
    """What was kept for it is gone now."""


def prune(run: Run, *, drop_orphans: bool) -> tuple[Counter[str], list[Orphan]]:
    """Apply `retention`. Returns what was removed, as `Inventory.count` counts, and the orphans."""
    project, removed = run.project, Counter[str]()
    if drop_orphans and (unknown := project.origin.undiscovered):
        raise EtlError(f"the tables of {unknown[0]} are not known. First: etl-assets discover")
    homes = {project.connection_of(step) for step in project.steps.values()}
    searched = list(project.connections)
    if project.environment:  # It has a schema only where it has tables.
        homes, searched = set(project.homes), list(project.homes)
    # Of all connections, since two of them may lead to one database.
    ours: set[str] = set()
    for home in sorted(homes):
        tables = [
            table for table in project.tables.values() if project.connection_of(table) == home
        ]
        with connect(project, home, read_only=True) as engine:
            ours |= {str(engine.catalog.resolve(table.relation)) for table in tables}
            has_ledger = bool(Ledger.find(engine, project))
        if has_ledger and tables:
            with connect(project, home) as engine:
                ledger = Ledger.open(engine, project)
                for table in tables:
                    removed += _removed_by(_clean, Target(run, table, engine, ledger))
    orphans: list[Orphan] = []
    for connection in searched:
        is_home = connection in homes
        with (
            nullcontext() if is_home else ignoring(EtlError, during="looking for orphans"),
            connect(project, connection, read_only=True) as engine,
        ):
            orphans += _orphans(engine, project, ours, [project.name, *([None] if is_home else ())])
    if not drop_orphans:
        return removed, orphans
    for index, orphan in enumerate(orphans):
        with connect(project, orphan.connection) as engine:
            removed += drop_kept(run, Ledger.open(engine, project), orphan.table)
        orphans[index] = replace(orphan, dropped=True)
    return removed, orphans


def _clean(target: Target) -> None:
    clean_up(target)
    drop_tombstones(target.engine, target.ledger, target.name, spared=2)


def drop_kept(run: Run, ledger: Ledger, name: str) -> Counter[str]:
    """Drop what is kept for the table that the ledger knows by this name."""
    stand_in = Table.model_validate({"source": {"sql": "select 1"}})
    stand_in._name = name
    target = Target(run, stand_in, ledger.engine, ledger)
    target.name = Name.parse(name)  # The ledger's is resolved already.
    return _removed_by(_drop, target)


def _removed_by(work: Callable[[Target], None], target: Target) -> Counter[str]:
    before = target.ledger.inventory.count(str(target.name))
    work(target)
    return before - target.ledger.inventory.count(str(target.name))


def _orphans(
    engine: Engine, project: ProjectSpec, ours: set[str], owners: list[str | None]
) -> Iterator[Orphan]:
    """Yield the tables that one of `owners` last loaded, and that the project no longer has."""
    if not (ledger := Ledger.find(engine, project)):
        return
    for name, owner in sorted(ledger.inventory.projects().items()):
        if name not in ours and owner in owners:
            is_published = engine.catalog.is_taken(Name.parse(name))
            if not is_published or ledger.inventory.count(name).total():
                yield Orphan(name, engine.session.settings.name, is_published)


def _drop(target: Target) -> None:
    """Drop what is kept for an orphan. While it stands, its files stay on record."""
    engine, ledger = target.engine, target.ledger
    with engine.session.lock(target.lock):
        ledger.recover(target.name)
        for load in ledger.loads.with_staging(target.name):
            with engine.session.lock(load.lock):
                discard(target, ledger.loads.get(load.id))
        for publication in ledger.publications.ask_with_previous(target.name).value:
            drop_copies(target, publication)
        drop_tombstones(engine, ledger, target.name, spared=0)
        wholly = not engine.catalog.is_taken(target.name)
        ledger.inventory.forget(str(target.name), wholly=wholly)
