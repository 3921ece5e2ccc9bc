"""Poolers, time limits, time zones and rights, as managed PostgreSQL has them."""

import datetime as dt

import pytest
import sqlalchemy as sa

from etl_assets import Project
from tests import servers
from tests.swap.scenes import act_as, define, postgres_only, publish_rows, role, stops

and_generic = pytest.mark.on("postgres", "generic-postgres")


def set_for_database(db, *settings):
    name = sa.make_url(db.url).database
    db.execute(*(f"alter database {name} set {setting}" for setting in settings))


@and_generic
def test_a_pooler_in_transaction_mode_is_refused_before_anything_is_written(site, db):
    with servers.pgbouncer(db, "transaction") as pooled:
        site.connection |= {"url": pooled.url, "schema": "sales"}
        site.define(
            tables={"t": {"source": {"sql": "select 1 as n"}}}, tasks={"a": {"sql": "select 1"}}
        )
        for work in (site.publish, lambda: site.perform("a")):
            with stops("pooler in transaction mode.*session mode"):
                work()
        assert all("pooler" in f.problems[0] for f in Project.load(site.folder).doctor())
        assert "sales" not in pooled.value("show search_path")
    assert db.tables() == [] and "sales" not in sa.inspect(db.engine).get_schema_names()


@postgres_only
def test_a_source_is_read_through_a_pooler_and_leaves_no_setting(site, db):
    db.execute(
        "create table o as select 1 as n", "create schema s", "create table s.o as select 2 as n"
    )
    with servers.pgbouncer(db, "transaction") as pooled:
        source = {"sql": "select n, current_setting('timezone') as z from o", "connection": "erp"}
        erp = {"erp": {"url": pooled.url, "schema": "s"}}
        site.define(erp, timezone="Asia/Tokyo", tables={"t": {"source": source}})
        site.publish()
        assert (pooled.value("select n from o"), pooled.value("show timezone")) == (1, "UTC")
    assert db.rows("select * from t") == [(2, "Asia/Tokyo")]


@postgres_only
def test_a_pooler_in_session_mode_works(site, db):
    with servers.pgbouncer(db, "session") as pooled:
        site.connection["url"] = pooled.url
        define(site)
        assert [publish_rows(site, count=n, n=1).row_count for n in (1, 2)] == [1, 2]


@postgres_only
def test_a_statement_timeout_is_named_and_is_not_transient(site, db):
    site.define(tables={"t": {"source": {"sql": "select pg_sleep(30)::text as n"}}})
    set_for_database(db, "statement_timeout = '2s'")
    assert "statement_timeout is 2s" in Project.load(site.folder).doctor()[0].warnings[0]
    with stops("statement_timeout is 2s.*alter role") as stop:
        site.publish()
    assert not stop.value.transient


@and_generic
def test_a_session_that_waits_for_a_program_is_not_ended_as_idle(site, db):
    set_for_database(db, "idle_session_timeout = 700", "idle_in_transaction_session_timeout = 700")
    define(site, checks={"slow": {"shell": ["sleep", "1.2"]}})
    assert publish_rows(site, count=1, n=1)


@pytest.mark.parametrize("connection", ["warehouse", "erp"])
@and_generic
def test_a_day_in_sql_is_the_projects_day(site, db, connection):
    moments = [
        "2026-02-28 23:59+09",
        "2026-03-01 00:00+09",
        "2026-03-01 23:59+09",
        "2026-03-02 00:00+09",
    ]
    db.execute(f"create table e as select unnest(array{moments}::timestamptz[]) as at")
    day = "at >= :period_start and at < :period_end"
    in_utc = (
        "at at time zone 'UTC' >= :period_start_utc and at at time zone 'UTC' < :period_end_utc"
    )
    checks = {"same": {"value": f"select count(*) from e where {in_utc}", "equals": 2}}
    table = {"source": {"sql": f"select at from e where {day}", "connection": connection}}
    task = {"sql": f"update e set at = at where {day}"}
    erp = {"erp": dict(site.connection)}
    site.define(
        erp, timezone="Asia/Tokyo", tables={"t": table | {"checks": checks}}, tasks={"a": task}
    )
    assert site.publish().failed == [] and site.perform("a") == 2
    assert db.value("select min(at) from t") == dt.datetime(2026, 2, 28, 15, tzinfo=dt.UTC)


@postgres_only
def test_the_doctor_names_what_a_task_may_not_write(site, db):
    db.execute("create table a (n int)", "create table b (n int)", "create schema closed")
    act_as(site, role(db, "create on schema public", "select, insert on a, b"))
    sql = [
        "insert into a select n from b for update",
        "delete from b",
        "create table closed.c (n int)",
    ]
    site.write("taken", "")
    export = {"export": {"table": "a", "to": "taken/a.csv"}}
    site.define(tasks={"x": {"sql": sql, "destructive": True}, "y": export})
    x, y = Project.load(site.folder).doctor()
    assert x.missing_rights == ["delete on public.b", "usage, create on schema closed"]
    assert "cannot write" in y.problems[0]


@pytest.mark.on("postgres")
def test_only_its_owner_can_close_a_ledger_and_then_others_may_write_it(site, db):
    define(site)
    publish_rows(site, 1, 1)
    db.execute("delete from _etl_format where version >= 3")
    grants = (f"all on all {kind} in schema public" for kind in ("tables", "sequences"))
    act_as(site, role(db, "create on schema public", *grants))
    define(site)
    with stops("Run once as the user who owns"):
        publish_rows(site, 2, 2)
    db.execute("insert into _etl_format values (3), (4)")
    assert publish_rows(site, 2, 2).row_count == 2
