"""Rows that are not published reach no one but the loader."""

import stat
import uuid

import dagster as dg
import pytest
import sqlalchemy as sa

from etl_assets import Project, load_definitions
from etl_assets.orchestration import instance
from tests.feeds.drops import drop_table
from tests.servers import Database
from tests.site import pair_table
from tests.swap.scenes import (
    act_as,
    approve,
    count_min_max,
    define,
    publish_rows,
    role,
    roll_back,
    stops,
)

SECRET = "private@example.org"
with_grants = pytest.mark.on("postgres", "mariadb", "mysql", "generic-postgres", "generic-mariadb")
on_mysql = pytest.mark.on("mariadb", "mysql")
WORK = "select, insert, update, delete, create, drop, alter, index"


def as_user(db, name):
    return Database(sa.make_url(db.url).set(username=name).render_as_string())


def mysql_user(db, rights):
    name, database = f"user_{uuid.uuid4().hex[:10]}", sa.make_url(db.url).database
    db.execute(
        f"create user {name}@'127.0.0.1'", f"grant {rights} on {database}.* to {name}@'127.0.0.1'"
    )
    return as_user(db, name)


def reader_of(db):
    """A user who may read every table that the database has now."""
    if db.kind == "mysql":
        return mysql_user(db, "select")
    return as_user(db, role(db, "select on all tables in schema public", "pg_read_all_data"))


def showing(db, text):
    """The tables in which this user finds the text."""
    inspector = sa.inspect(db.engine)
    schemas = [inspector.default_schema_name, *{db.private} & set(inspector.get_schema_names())]
    tables = (f"{schema}.{table}" for schema in schemas for table in db.tables(schema))
    return [table for table in tables if text in str(db.rows(f"select * from {table}"))]


def leave_unpublished_rows(site, **keys):
    """A previous copy, an undo, a held load, a waiting one, rejects, samples and a bad file."""
    columns, small = {"id": "integer", "n": "integer", "mail": "text"}, {"range": "n", "max": 5}
    tables = {
        "whole": pair_table(columns=columns),
        "merged": pair_table(columns=columns, mode="merge", latest="n"),
        "held": pair_table("bad.csv", columns=columns, checks={"small": small}),
        "waiting": pair_table("bad.csv", columns=columns, max_rejects=1),
        "feed": drop_table(source={"bad_files": "set_aside"}),
    }
    site.define(tables=tables, **keys)
    for n, mail in ((1, SECRET), (2, "other")):
        site.write("t.csv", f"id,n,mail\n1,{n},{mail}\n")
        site.publish("whole"), site.publish("merged")
    site.write("bad.csv", f"id,n,mail\n1,9,{SECRET}\n2,{SECRET},x\n")
    site.write("s_1.csv", f"v\n{SECRET}\n")
    site.publish("held"), site.stage("waiting"), site.publish("feed")


@with_grants
def test_a_grant_on_everything_shows_published_rows_and_no_others(site, db):
    leave_unpublished_rows(site)
    reader = reader_of(db)
    assert len(showing(db, SECRET)) >= 7 and showing(reader, SECRET) == []
    assert reader.column("select mail from whole") == ["other"]
    roll_back(site, "whole")
    assert [name.partition(".")[2] for name in showing(reader_of(db), SECRET)] == ["whole"]
    assert [name.partition(".")[2] for name in showing(reader_of(db), "other")] == ["merged"]


@pytest.mark.on("postgres")
def test_a_reader_is_told_that_rejects_are_hidden_and_a_second_loader_sees_them(site, db):
    leave_unpublished_rows(site)
    act_as(site, role(db, "select on all tables in schema public"))
    site.define(tables={"held": pair_table()})
    assert Project.load(site.folder).history("held") == []
    for ask in (Project.rejects, Project.checks):
        with stops("only a user who may write the ledger"):
            ask(Project.load(site.folder), "held")
    act_as(site, role(db, "select, insert on all tables in schema public"))
    site.define(tables={"held": pair_table()})
    assert len(Project.load(site.folder).rejects("held")) == 1


@pytest.mark.on("postgres", "generic-postgres")
def test_a_second_loader_does_not_take_closed_rows_for_none(site, db):
    checks = {"small": {"range": "n", "max": 5}}
    define(site, checks=checks)
    for n in (1, 2, 9):
        publish_rows(site, count=2, n=n)
    everything = ("all on all tables in schema public", "all on all sequences in schema public")
    user = role(db, *everything, "create on schema public")
    site.connection["url"] = db.url.replace("postgres@", f"{user}@")
    define(site, checks=checks)
    for act in (approve, roll_back):
        with stops("row security may hide rows"):
            act(site)
    assert count_min_max(db) == (2, 2, 2)


@on_mysql
def test_a_user_who_may_not_make_the_private_database_is_given_the_grant(site, db):
    site.connection["url"] = mysql_user(db, "all").url
    define(site)
    with stops("Have this run") as stop:
        publish_rows(site, count=1, n=1)
    assert db.tables() == []
    db.execute(str(stop.value).splitlines()[1])
    assert publish_rows(site, count=1, n=1) and publish_rows(site, count=1, n=2).method == "rename"


@pytest.mark.on("postgres", "mariadb", "generic-mariadb")
def test_a_reader_of_an_environment_finds_no_unpublished_row(site, db):
    schema = site.environment = f"dev_{uuid.uuid4().hex[:10]}"
    leave_unpublished_rows(site, environments={schema: {"schema": schema}})
    reader = reader_of(db)
    if db.kind == "mysql":
        db.execute(f"grant select on {schema}.* to {sa.make_url(reader.url).username}@'127.0.0.1'")
    found = [reader.rows(f"select * from {schema}.{table}") for table in db.tables(schema)]
    assert "other" in str(found) and SECRET not in str(found)
    assert SECRET in site.rejects("waiting")[0].text


@on_mysql
def test_a_stated_work_schema_is_obeyed_and_can_be_taken_back(site, db):
    site.connection |= {
        "url": mysql_user(db, "all").url,
        "work_schema": sa.make_url(db.url).database,
    }
    define(site, max_rejects=1)
    site.write("t.csv", f"id,n\n1,1\n2,{SECRET}\n")
    site.publish()
    assert "_etl_rejects" in db.tables()
    site.connection = {"url": db.url}
    define(site)
    publish_rows(site, count=1, n=1)
    assert showing(db, SECRET) == [f"{db.private}._etl_rejects"] and len(site.history()) == 2


@on_mysql
def test_either_database_can_be_dropped_without_the_other(site, db, host):
    define(site, max_rejects=1)

    def load_twice():
        for n in (1, 2):
            site.write("t.csv", f"id,n\n1,{n}\n2,x\n")
            site.publish()
        assert count_min_max(db) == (1, 2, 2) and len(db.work_tables()) == len(site.rejects()) == 1

    load_twice()
    host.administer(f"drop database {db.private}")
    load_twice()
    host.administer(f"drop database {(name := sa.make_url(db.url).database)}")
    host.database(name)
    load_twice()


@pytest.mark.parametrize("home", [None, "shared"])
def test_run_history_and_secrets_are_closed_to_other_users(site, monkeypatch, home):
    if home:
        monkeypatch.setenv("DAGSTER_HOME", str(site.folder / home))
    (site.folder / (home or ".etl-assets") / "history").mkdir(parents=True)
    site.write(".env", "TOKEN=1").chmod(0o644)
    define(site)
    site.write("t.csv", f"id,n\n1,{SECRET}\n")
    assert not Project.load(site.folder).run().ok
    assert_closed(site, [*instance.prepare(site.project).rglob("*")])
    assert not is_open(site, site.folder / ".env")


@pytest.mark.parametrize("storage", ["", "storage: {{sqlite: {{base_dir: {}/elsewhere}}}}"])
def test_run_history_is_closed_in_the_users_own_instance(site, storage):
    home = site.write("own/dagster.yaml", storage.format(site.folder / "own")).parent
    define(site)
    site.write("t.csv", f"id,n\n1,{SECRET}\n")
    job = load_definitions(site.folder).resolve_implicit_global_asset_job_def()
    with dg.DagsterInstance.from_config(str(home)) as own:
        assert not job.execute_in_process(instance=own, raise_on_error=False).success
    assert_closed(site, home.rglob("*"))


def is_open(site, path):
    ways = (each for each in (path, *path.parents) if site.folder in each.parents)
    return all(each.stat().st_mode & (stat.S_IRGRP | stat.S_IROTH) for each in ways)


def assert_closed(site, paths):
    holding = [path for path in paths if path.is_file() and SECRET.encode() in path.read_bytes()]
    assert holding and not any(is_open(site, path) for path in holding)
