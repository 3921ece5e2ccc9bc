"""Which tables are defined otherwise than when they were last published."""

from collections.abc import Iterator, Sequence

from etl_assets.engines import connect
from etl_assets.ledger import Ledger
from etl_assets.ledger.state import State
from etl_assets.pipeline.situation import definition_of
from etl_assets.planning.validity import is_changed
from etl_assets.project.model.steps import Table
from etl_assets.project.types import Name
from etl_assets.run import Run


def changed_tables(run: Run) -> set[str]:
    """Name the tables that `--changed` selects.

    One that an environment has not built is compared with production's.
    """
    project, same = run.project, set()
    for connection, tables in project.homes.items():
        for production in (False, True) if project.environment else (False,):
            with connect(project, connection, read_only=True, production=production) as engine:
                ledger = Ledger.find(engine, project)
                known = dict(_compared(run, ledger, tables)) if ledger else {}
            same |= {name for name, has_changed in known.items() if not has_changed}
            if not (tables := [table for table in tables if table.name not in known]):
                break
    return project.tables.keys() - same


def _compared(run: Run, ledger: Ledger, tables: Sequence[Table]) -> Iterator[tuple[str, bool]]:
    """Yield each table that is published here, and whether it has changed since."""
    catalog = ledger.engine.catalog
    for table in tables:
        name = catalog.resolve(table.relation)
        if ledger.engine.session.settings.environment and _has_failed(ledger, name):
            yield table.name, True  # Or a second try at a pull request would find nothing to do.
        elif (record := ledger.provenance.standing(name)) and catalog.is_taken(name):
            yield table.name, is_changed(record, definition_of(run, table))


def _has_failed(ledger: Ledger, name: Name) -> bool:
    load = ledger.loads.latest(name, trial=False)
    if not load or load.state is State.PUBLISHED:
        return False
    return not (load.state is State.READY and load.is_unchanged)
