"""Brings a ledger to the newest format, one numbered step at a time.

MySQL's DDL commits, so a step may be cut off after any statement. Each must therefore skip what
is done already, and its number is recorded last.
"""

from collections.abc import Callable

from sqlalchemy.schema import CreateTable

from etl_assets.engines import Engine
from etl_assets.engines.names import ledger_name
from etl_assets.engines.publisher import SubscriberNotice
from etl_assets.errors import EtlError
from etl_assets.ledger.migrations import added_columns, hourly_verdicts, private_schema
from etl_assets.ledger.migrations.first_fingerprints import restate_fingerprints
from etl_assets.ledger.migrations.operations import add_indexes_if_allowed, create_tables
from etl_assets.ledger.migrations.privacy import close_to_readers
from etl_assets.ledger.migrations.provenance import derive_provenance
from etl_assets.ledger.tables import Tables
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.project.types import Name


def _first_tables(engine: Engine, t: Tables, project: ProjectSpec) -> None:
    create_tables(engine, t.format, t.loads, t.publications, t.rejects, t.verdicts, t.tasks)


def _facts(engine: Engine, t: Tables, project: ProjectSpec) -> None:
    add_indexes_if_allowed(engine, t.loads, t.publications)
    create_tables(engine, t.files, t.facts, t.periods, like=t.loads)


def _privacy_and_provenance(engine: Engine, t: Tables, project: ProjectSpec) -> None:
    hourly_verdicts.merge_hourly_verdicts(engine, t)
    close_to_readers(engine, t)
    restate_fingerprints(engine, t, project)
    derive_provenance(engine, t, project)


STEPS: list[Callable[[Engine, Tables, ProjectSpec], None]] = [
    _first_tables,
    _facts,
    _privacy_and_provenance,
    added_columns.add_erasure_columns,
    added_columns.add_task_records,
]
"""Step n makes format n."""


def version_of(engine: Engine, tables: Tables) -> int:
    """Read the ledger's format, which is 0 where there is no ledger yet."""
    session, name = engine.session, ledger_name(engine.session, "format")
    if not engine.catalog.is_taken(name):
        return 0
    if (version := session.value(tables.version) or 0) > len(STEPS):
        raise EtlError.value_free(
            f"the ledger in {session.settings.name} has format {version}, and this "
            f"release reads up to {len(STEPS)}. Upgrade etl-assets."
        )
    return version


def is_outdated(engine: Engine, tables: Tables) -> bool:
    return 0 < version_of(engine, tables) < len(STEPS)


class SubscribersUnprepared(EtlError):
    """The ledger lacks tables, and creating them would halt the subscribers of a publication."""

    def __init__(self, notice: SubscriberNotice) -> None:
        super().__init__(f"{notice} Then go ahead with --alter and this step's name.")
        self.notice = notice


def notice(engine: Engine, tables: Tables) -> SubscriberNotice | None:
    """Say what subscribers need before the ledger is made or migrated."""
    dialect = engine.session.connection.dialect
    every = (table for table in tables.metadata.tables.values() if table not in tables.private)
    if publications := engine.publisher.publications_taking(tables.metadata.schema):
        missing = (t for t in every if not engine.catalog.is_taken(Name(t.schema, t.name)))
        creating = [str(CreateTable(table).compile(dialect=dialect)) for table in missing]
        for table in (tables.erasures, tables.tasks):
            creating += added_columns.statements(engine, table)
        if creating:
            schema = engine.session.quote(tables.metadata.schema or "")
            creating += hourly_verdicts.statements(engine, tables)
            return SubscriberNotice(
                publications, [f"create schema if not exists {schema}", *creating]
            )
    return None


def migrate(engine: Engine, tables: Tables, project: ProjectSpec, *, alter: bool = False) -> None:
    """Make the ledger, or bring it to the newest format."""
    session, name = engine.session, ledger_name(engine.session, "format")
    # A connection that is used again need not ask twice in one run.
    run, known = session.settings.run_id, session.connection.info
    if run and known.get("ledger") == (run, name):
        return
    if version_of(engine, tables) < len(STEPS):
        _upgrade(engine, tables, project, alter)
    private_schema.reconcile(engine, tables)
    private_schema.keep_from_subscribers(engine, tables)
    known["ledger"] = (run, name)


def _upgrade(engine: Engine, tables: Tables, project: ProjectSpec, alter: bool) -> None:
    session = engine.session
    if session.settings.guards_production and not session.settings.environment:
        cause = (
            f"the ledger in {session.settings.name} has an older format, and an environment does "
            "not write production. Upgrade production first: its next run migrates the ledger."
        )
        raise EtlError.value_free(cause)
    if not alter and (needed := notice(engine, tables)):
        raise SubscribersUnprepared(needed)
    with session.lock("ledger"):
        private_schema.create(engine)
        for done in range(version_of(engine, tables), len(STEPS)):
            with session.transaction():
                STEPS[done](engine, tables, project)
                session.execute(tables.format.insert().values(version=done + 1))
