"""A dbt project with two databases: one that we build, and one that dbt itself does."""

import datetime as dt
import json
import os
import re
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

import pytest
import sqlalchemy as sa
import yaml

from etl_assets.errors import EtlError
from etl_assets.pipeline.finish import analyze
from etl_assets.pipeline.publish import swap
from etl_assets.project.order.plan import Plan
from etl_assets.project.order.selection import select
from etl_assets.tasks import runner
from tests import servers
from tests.site import THOROUGH

HERE = Path(__file__).parent
QUIET = {"DO_NOT_TRACK": "1", "DBT_SEND_ANONYMOUS_USAGE_STATS": "false"}
TODAY = dt.datetime.now(dt.UTC).date()
thorough = pytest.mark.skipif(not THOROUGH, reason="dbt makes it slow: make test-all")
on_each_adapter = pytest.mark.on("postgres", *["duckdb"] * THOROUGH)


def python_with_dbt(version):
    """The interpreter that `make dbt` has made. ETL_TEST_DBT names another folder for those."""
    python = Path(os.environ.get("ETL_TEST_DBT", HERE.parents[1] / ".dbt"), version, "bin/python")
    return (
        str(python) if python.exists() else servers.missing(f"Run: make .dbt/{version}/installed")
    )


class Oracle:
    """dbt itself, in a process that lasts."""

    def __init__(self, python, folder):
        self._folder = folder
        self.process = subprocess.Popen(
            [python, HERE / "oracle.py"],
            cwd=folder,
            env=os.environ | QUIET,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def run(self, project, *arguments):
        """Give each node's kind, status, failures and message."""
        own = ["--project-dir", project, "--profiles-dir", project, "--no-version-check"]
        own += ["--target-path", self._folder, "--log-path", self._folder, "--no-write-json"]
        own += ["--log-level", "none", "--log-level-file", "none"]
        print(json.dumps([*arguments, *map(str, own)]), file=self.process.stdin, flush=True)
        answer = json.loads(self.process.stdout.readline())
        assert not answer["error"], answer["error"]
        return answer["nodes"]


def write_profile(folder, name, **databases):
    """Write profiles.yml, in which the first database is the default target."""

    def output(db):
        url = sa.make_url(db.url)
        if db.kind == "duckdb":  # dbt's SQL runs in the profile's zone, and not in the project's.
            return {"type": "duckdb", "path": url.database, "settings": {"TimeZone": "Asia/Tokyo"}}
        login = {"host": url.host, "port": url.port, "user": url.username, "password": ""}
        return {"type": "postgres", "dbname": url.database, "schema": "public", **login}

    outputs = {target: output(db) for target, db in databases.items()}
    profile = {name: {"target": next(iter(outputs)), "outputs": outputs}}
    (folder / "profiles.yml").write_text(yaml.safe_dump(profile))


def empty(db):
    """Drop all that a database holds. A new one would have dbt parse anew, for its name."""
    if db.kind == "duckdb":
        for ending in ("", ".wal"):
            Path(f"{sa.make_url(db.url).database}{ending}").unlink(missing_ok=True)
        return
    schemas = db.column("select nspname from pg_namespace where nspname !~ '^(pg_|information_)'")
    db.execute(*(f'drop schema "{name}" cascade' for name in schemas), "create schema public")


@dataclass
class Built:
    """What became of a run's steps."""

    verdicts: dict = field(default_factory=dict)
    """By check, whichever table has it."""
    published: dict = field(default_factory=dict)
    held: list = field(default_factory=list)
    errors: dict = field(default_factory=dict)
    warnings: list = field(default_factory=list)
    said: list = field(default_factory=list)


def build(site, *terms, **options):
    """Run the selected steps in their order, below Dagster, and skip what follows a failure."""
    found, stopped = Built(), set()
    run = site.run(warn=found.warnings.append, log=found.said.append, **options)
    plan = select(Plan(run.project), terms)
    for name in plan.order:
        try:
            if stopped & plan.waits[name].keys():
                stopped.add(name)
            elif name in run.project.tables:
                stopped |= set() if _load(site, run, name, found) else {name}
            elif not (run.trial or run.project.environment):
                runner.perform(run, run.project.tasks[name])
        except EtlError as error:
            found.errors[name] = str(error)
            stopped.add(name)
    return found


def _load(site, run, name, found):
    table, outcome = run.project.tables[name], site.stage(name, run)
    found.verdicts |= {check: outcome.verdicts[check] for check in table.checks}
    if any(verdict.blocks for verdict in outcome.verdicts.values()):
        found.held.append(name)
        return False
    if not run.trial:
        (found.published[name],) = swap(run, [table])
        analyze(run, table)
    return True


_RELATIONS = """
select nspname, relname, relkind, obj_description(c.oid),
  array(select attname || ' ' || format_type(atttypid, atttypmod) || ' ' || attnotnull
          || coalesce(' ' || col_description(c.oid, attnum), '')
        from pg_attribute where attrelid = c.oid and attnum > 0 and not attisdropped
        order by attnum),
  array(select regexp_replace(pg_get_indexdef(indexrelid), 'INDEX .* USING', '')
        from pg_index where indrelid = c.oid order by 1),
  array(select pg_get_constraintdef(oid) from pg_constraint where conrelid = c.oid order by 1),
  array(select grantee::regrole || ' ' || privilege_type from aclexplode(relacl)
        where grantee <> relowner order by 1)
from pg_class c join pg_namespace n on n.oid = relnamespace
where relkind in ('r', 'v', 'm') and nspname !~ '^(pg_|information_)' and relname !~ '^_etl_'
"""
_DUCKDB_RELATIONS = """
select schema_name, name, kind, comment,
  array(select concat_ws(' ', column_name, data_type, is_nullable, comment)
        from duckdb_columns() where table_oid = oid order by column_index),
  array(select is_unique || expressions from duckdb_indexes() where table_oid = oid order by 1),
  array(select constraint_text from duckdb_constraints() where table_oid = oid order by 1)
from (select schema_name, table_name, table_oid, 'r', comment from duckdb_tables() union all
      select schema_name, view_name, view_oid, 'v', comment from duckdb_views() where not internal)
  r(schema_name, name, oid, kind, comment)
where not starts_with(name, '_etl_')
"""


def contents(db):
    """Each table and view: its definition, grants and comments, and its rows.

    A snapshot by `check` stamps its rows with the time, and hashes that, so both are blanked.
    """
    found, relations = {}, _DUCKDB_RELATIONS if db.kind == "duckdb" else _RELATIONS
    with db.engine.connect() as connection:
        for schema, name, *definition in connection.exec_driver_sql(relations).all():
            rows = connection.exec_driver_sql(
                f'select r::text from "{schema}"."{name}" r'
            ).scalars()
            rows = [re.sub(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d+", "NOW", row) for row in rows]
            if any(column.startswith("version_id") for column in definition[2]):
                rows = [re.sub(r"\b[0-9a-f]{32}\b", "HASH", row) for row in rows]
            found[f"{schema}.{name}"] = (*definition, sorted(rows))
    return found


def statuses(verdicts):
    """Word verdicts as dbt does, each with its number of failures."""
    failing = {"warn": "warn", "error": "fail"}
    return {
        name: ["pass" if each.passed else failing[each.level], each.value]
        for name, each in verdicts.items()
    }


def _visit(id, days_ago, page):
    return (
        f"insert into raw.visits values ({id}, '{TODAY - dt.timedelta(days=days_ago)}', '{page}')"
    )


BEGIN = str(TODAY - dt.timedelta(days=3))
DAYS = [
    [
        "create schema raw",
        "create table raw.orders (id int, customer int, product int, day date, net numeric(8,2))",
        'create table raw."People" (id int, name text, region int, changed timestamp)',
        "create table raw.things (id int, label varchar(3), size int, colour text)",
        "create table raw.more_things (id int, label varchar(3))",
        "create table raw.visits (id int, seen timestamptz, page text)",
        "insert into raw.orders values (1, 1, 1, '2026-03-01', 3), (2, 2, 2, '2026-03-01', 0),"
        " (3, null, 1, '2026-03-01', 7.5)",
        """insert into raw."People" values (1, 'Ann', 1, '2026-03-01')""",
        """insert into raw."People" values (2, 'Bo', 2, '2026-03-01')""",
        "insert into raw.things values (1, 'a', 1, 'red'), (2, 'b', 2, null), (3, 'c', 3, 'blue')",
        "insert into raw.more_things values (1, 'a')",
        _visit(1, 3, "old"),
        _visit(2, 0, "home"),
    ],
    [
        "update raw.orders set net = 4 where id = 1",
        "insert into raw.orders values (4, 1, 3, '2026-03-02', 5), (5, 1, 1, '2026-03-02', 2),"
        " (6, null, 2, '2026-03-02', null)",
        """update raw."People" set name = 'Anne', changed = '2026-03-02' where id = 1""",
        """insert into raw."People" values (3, 'Cy', null, '2026-03-02')""",
        "delete from raw.things where id = 3",
        "alter table raw.things add weight numeric(5,1)",
        "update raw.things set weight = 1.5 where id = 1",
        "alter table raw.more_things add ignored int",
        "update raw.visits set page = upper(page)",
        _visit(3, 1, "shop"),
    ],
    [
        "update raw.orders set net = 9, product = 2 where id = 5",
        "update raw.orders set day = '2026-03-03' where id = 4",
        "delete from raw.orders where id = 2",
        """delete from raw."People" where id = 2""",
        "alter table raw.things alter label type varchar(9)",
        "insert into raw.things values (3, 'back', 3, 'blue', 2)",
        "alter table raw.more_things alter label type varchar(9)",
        "insert into raw.more_things values (2, 'longer', 1)",
    ],
    [
        "insert into raw.orders values (7, 3, 1, '2026-03-04', 1)",
        """insert into raw."People" values (2, 'Bob', 1, '2026-03-04')""",
        "delete from raw.things where id = 2",
        "alter table raw.things drop colour",
        "alter table raw.things alter size type bigint",
    ],
]
"""The statements by which the shop's sources change from day to day."""
