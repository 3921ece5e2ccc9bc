"""Logical replication: no subscriber halts unannounced, and our work tables stay out of it."""

import re
import signal

import pytest
import sqlalchemy as sa

from etl_assets import Project
from tests import servers
from tests.servers import eventually
from tests.site import pair_table
from tests.swap.scenes import (
    count_min_max,
    define,
    publish_rows,
    roll_back,
    stage_rows,
    stops,
    swap_staged,
)

pytestmark = pytest.mark.on("postgres")


def statements_in(message):
    return re.findall(r"^  (.*);$", str(message), re.M)


@pytest.fixture
def subscribe(db, host):
    """Gives the subscriber's database, once it follows the publication p."""
    copy, url = host.database(), sa.make_url(db.url)
    admin = servers.Host(copy.url)

    def start():
        db.rows(f"select pg_create_logical_replication_slot('{url.database}', 'pgoutput')")
        admin.administer(
            f"create subscription s connection 'host=127.0.0.1 port={url.port} user=postgres "
            f"dbname={url.database}' publication p "
            f"with (create_slot = false, slot_name = '{url.database}')"
        )
        copy.refresh = lambda: admin.administer("alter subscription s refresh publication")
        return copy

    yield start
    admin.administer("drop subscription if exists s")


def test_a_subscriber_follows_once_it_has_run_the_statements_given(site, db, subscribe):
    db.execute("create publication p for all tables")
    copy = subscribe()
    define(site)
    assert "publication p" in Project.load(site.folder).doctor()[0].problems[0]
    with stops("publication p would halt") as stop:
        publish_rows(site, count=1, n=1)
    assert db.tables() == []
    copy.execute(*statements_in(stop.value))
    publish_rows(site, count=1, n=1, alter=["t"])
    copy.refresh()
    published = db.column("select tablename from pg_publication_tables order by 1")
    run = stage_rows(site, count=3, n=2)
    assert db.column("select tablename from pg_publication_tables order by 1") == published
    swap_staged(run), publish_rows(site, count=4, n=3), roll_back(site)
    assert db.column("select tablename from pg_publication_tables order by 1") == published
    eventually(lambda: count_min_max(copy) == (3, 2, 2))

    define(site, columns={"id": "integer", "n": "integer", "m": {"type": "text", "from": "n"}})
    with stops("add .m. text.*") as stop:
        publish_rows(site, count=5, n=4)
    copy.execute(*statements_in(stop.value))
    publish_rows(site, count=5, n=4, alter=["t"], warn=(warnings := []).append)
    eventually(lambda: count_min_max(copy) == (5, 4, 4))
    assert statements_in(warnings[0]) == statements_in(stop.value)
    assert not Project.load(site.folder).doctor()[0].problems


@pytest.mark.parametrize("is_late", [False, True])
def test_no_publication_takes_rejects_or_failing_rows(site, db, is_late):
    define(site)
    if is_late:
        publish_rows(site, count=1, n=1)
    db.execute("create publication p for all tables")
    publish_rows(site, count=1, n=2, alter=[] if is_late else ["t"])
    published = set(db.column("select tablename from pg_publication_tables"))
    assert "_etl_loads" in published
    assert not published & {"_etl_rejects", "_etl_verdicts", "_etl_private_facts"}


def test_the_generic_engine_stops_before_it_stages_into_a_publication(site, db):
    site.connection["engine"] = "generic"
    define(site)
    publish_rows(site, count=1, n=1)
    db.execute("create publication p for all tables")
    with stops("publication p would send unpublished rows"):
        publish_rows(site, count=1, n=2)


def test_a_work_schema_outside_the_publication_leaves_only_the_table_to_announce(site, db):
    if int(db.value("show server_version_num")) < 150_000:
        db.execute("create publication p for all tables")
    else:
        db.execute("create publication p for tables in schema public")
        site.connection["work_schema"] = "work"
    define(site, key=[])
    with stops('create table "public"."t"'):
        publish_rows(site, count=1, n=1)
    publish_rows(site, count=1, n=1, alter=["t"])
    assert db.value("select relpersistence from pg_class where relname = 't'") == "p"
    if "work_schema" in site.connection:
        assert db.column("select tablename from pg_publication_tables") == ["t"]
    assert publish_rows(site, count=2, n=2).method == "in_place"


def test_a_keyless_table_in_a_publication_is_named_with_the_way_out(site, db):
    db.execute("create table t (id int, n int)", "create publication p for table t")
    define(site, key=[])
    assert "replica identity" in Project.load(site.folder).doctor()[0].problems[0]
    with stops("publication p and has no replica identity") as stop:
        publish_rows(site, count=1, n=1)
    db.execute(str(stop.value).partition("run: ")[2])
    assert publish_rows(site, count=1, n=1).row_count == 1


def test_rows_that_a_crash_of_the_server_has_emptied_are_never_published(site, host):
    with servers.postgres(version=host.version) as server:
        site.db = db = server.database()
        site.connection["url"] = db.url
        db.execute("create publication p for all tables")
        site.define(tables={"t": pair_table()})
        publish_rows(site, count=1, n=1, alter=["t"]), publish_rows(site, count=2, n=2)
        run = stage_rows(site, count=3, n=3)
        server.process.send_signal(signal.SIGQUIT), server.process.wait(), server.start()
        with stops("crash of the server has emptied its staged rows"):
            swap_staged(run)
        with stops("crash of the server has emptied the previous data"):
            roll_back(site)
        assert count_min_max(db) == (2, 2, 2)
