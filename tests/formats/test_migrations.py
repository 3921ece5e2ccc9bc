"""A migration runs once, and survives a cut connection at any statement."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

from etl_assets import Project
from etl_assets.errors import EtlError
from etl_assets.ledger import Ledger, migrations
from etl_assets.ledger.erasures import Erased
from etl_assets.ledger.migrations.operations import create_tables
from etl_assets.project.types import Name
from tests.engines.sessions import session
from tests.site import everywhere, pair_table
from tests.swap.scenes import define, publish_rows, stops
from tests.swap.test_faults import cut

NEWEST = len(migrations.STEPS)
WRITES = ("create", "insert", "revoke", "alter", "rename", "update", "delete")


def add_notes(engine, tables, project):
    """A format to come: a table with an index, filled from an older one."""
    notes = sa.Table(
        "_etl_notes",
        sa.MetaData(schema=tables.metadata.schema),
        sa.Column("load_id", sa.BigInteger, index=True),
    )
    create_tables(engine, notes)
    engine.session.execute(notes.insert().from_select(["load_id"], sa.select(tables.loads.c.id)))


@pytest.fixture
def upgrade(site, monkeypatch):
    """Publishes a table, and then becomes a release with one more format."""
    define(site)
    publish_rows(site, count=2, n=1)
    monkeypatch.setattr(migrations, "STEPS", [*migrations.STEPS, add_notes])


def open_ledger(site):
    with site.run().connect(next(iter(site.project.tables.values()))) as engine:
        Ledger.open(engine, site.project)


def assert_migrated(db):
    assert db.column("select version from _etl_format order by 1") == list(range(1, NEWEST + 2))
    assert db.column("select load_id from _etl_notes") == [1]
    assert len(sa.inspect(db.engine).get_indexes("_etl_notes")) == 1


def is_migrated_despite_a_cut(site, position):
    """Opens the ledger, and cuts the connection before the write of this number, if it comes."""

    def before_statement(connection, _cursor, statement, *_):
        writes = statement.lstrip().lower().startswith(WRITES)
        if writes and threading.current_thread() is thread and next(count) == position:
            cut(connection.connection.driver_connection)

    thread, count = threading.current_thread(), itertools.count()
    sa.event.listen(sa.Engine, "before_cursor_execute", before_statement)
    try:
        open_ledger(site)
        return True
    except EtlError:
        return False
    finally:
        sa.event.remove(sa.Engine, "before_cursor_execute", before_statement)


@everywhere
def test_a_migration_that_is_cut_off_anywhere_is_completed_by_the_next_run(site, db, upgrade):
    for position in itertools.count():
        if is_migrated_despite_a_cut(site, position):
            break
        assert db.value("select max(version) from _etl_format") == NEWEST, position
        open_ledger(site)
        assert_migrated(db)
        db.execute("drop table _etl_notes", f"delete from _etl_format where version > {NEWEST}")
    assert position >= 4
    assert publish_rows(site, count=3, n=2).row_count == 3


@everywhere
def test_runs_that_start_at_once_migrate_once(site, db, upgrade):
    with ThreadPoolExecutor() as pool:
        list(pool.map(open_ledger, [site] * 3))
    assert_migrated(db)


def test_reading_migrates_a_ledger_but_doctor_and_an_environment_do_not(site, db, upgrade):
    site.define(tables={"t": pair_table()}, environments={"dev": {"schema": "dev"}})
    (finding,) = Project.load(site.folder).doctor()
    assert "older format" in finding.warnings[0] and not finding.problems
    with stops("Upgrade production first"):
        Project.load(site.folder, env="dev").run(changed=True)
    assert "_etl_notes" not in db.tables()
    assert len(Project.load(site.folder).history("t")) == 1
    assert_migrated(db)


def test_a_ledger_of_a_later_release_is_refused(site, db):
    with session(site) as engine:
        Ledger.open(engine, site.project)
        db.execute(f"insert into _etl_format values ({NEWEST + 1})")
        with stops(f"has format {NEWEST + 1}.*Upgrade"):
            Ledger.open(engine, site.project)


@everywhere
def test_the_erasures_of_format_3_are_kept(site, db):
    define(site)
    publish_rows(site, count=2, n=1)
    db.execute(
        "drop table _etl_erasures",
        "create table _etl_erasures (table_name varchar(255), column_name varchar(255), digest"
        " varchar(64), salt varchar(64) not null, primary key (table_name, column_name, digest))",
        "insert into _etl_erasures values ('t', 'id', 'a', '0f'), ('t', 'id', 'b', '1f sign')",
        "delete from _etl_format where version > 3",
    )
    erased = site.ledger(lambda ledger, _: ledger.erasures.of(Name(None, "t")))
    assert sorted(erased) == [Erased("id", b"\x0f", ["a"]), Erased("id", b"\x1f", ["b"], "sign")]
