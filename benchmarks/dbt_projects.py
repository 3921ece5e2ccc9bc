"""A dbt project run by us, against `dbt build` with one thread. Each has a database of its own."""

import os
from functools import partial
from pathlib import Path

import yaml

from tests.dbt.scenes import QUIET, python_with_dbt, write_profile

ROWS = """select n as id, n % 1000 as customer, date '2026-01-01' + n % 90 as day,
  (n % 5000 / 100.0)::numeric(8,2) as amount, md5(n::text) as note
  from generate_series(1, {rows}) n"""
INCREMENTAL = """{{{{ config(materialized='incremental', unique_key='id') }}}}
select * from {parent}
{{% if is_incremental() %}} where day >= (select max(day) from {{{{ this }}}}) {{% endif %}}"""
KEY_TESTS = [{"name": "id", "data_tests": ["unique", "not_null"]}]


def _race(track, title, models, tested, rows):
    """Build both ways once, so that each has its tables and has parsed, and then race."""
    project, python = track.folder / "project", python_with_dbt("1.11")
    (project / "models").mkdir(parents=True)
    keys = {"name": "bench", "profile": "bench", "models": {"+materialized": "table"}}
    (project / "dbt_project.yml").write_text(yaml.safe_dump(keys))
    for name, sql in models.items():
        (project / "models" / f"{name}.sql").write_text(sql)
    properties = {
        "sources": [{"name": "raw", "tables": [{"name": "events"}]}],
        "models": [{"name": name, "columns": KEY_TESTS} for name in tested],
    }
    (project / "models/schema.yml").write_text(yaml.safe_dump(properties))
    ours, theirs = track.postgres.database(), track.postgres.database()
    for db in (ours, theirs):
        filling = f"create table raw.events as {ROWS.format(rows=rows)}"
        db.execute("create schema raw", filling, "analyze raw.events")
    write_profile(project, "bench", ours=ours, theirs=theirs)
    track.define({"db": ours.url}, {}, dbt={"project": "project", "python": python})
    os.environ.update(QUIET)
    options = ["--project-dir", project, "--profiles-dir", project, "--no-version-check"]
    dbt = [Path(python).with_name("dbt"), "build", *options, "--target", "theirs", "--threads", "1"]
    contenders = {"dbt build": partial(track.time, *dbt), "etl-assets": partial(track.etl, "run")}
    track.race(f"{title}: the first run", contenders, rounds=1)
    track.race(f"{title}: each further run", contenders)


def dbt_many(track):
    """A quarter are views of a source, and one in seven of the others is incremental."""
    count, models = round(200 * track.scale), {}
    for number in range(count):
        parent = f"{{{{ ref('m{number - count // 4}') }}}}"
        if number < count // 4:
            sql = "{{ config(materialized='view') }} select * from {{ source('raw', 'events') }}"
        elif number % 7 == 0:
            sql = INCREMENTAL.format(parent=parent)
        else:
            sql = f"select id, customer, day, amount + 1 as amount, note from {parent}"
        models[f"m{number}"] = sql
    _race(track, f"{count} models with {2 * count} tests", models, models, rows=1000)


def dbt_large(track):
    models = {
        "staged": "{{ config(materialized='view') }} select * from {{ source('raw', 'events') }}",
        "customers": "select customer as id, count(*) as n, sum(amount) as spent "
        "from {{ ref('staged') }} group by 1",
        "enriched": "select e.*, e.amount / c.spent as share from {{ ref('staged') }} e "
        "join {{ ref('customers') }} c on c.id = e.customer where c.spent > 0",
        "ranked": "select *, sum(amount) over (partition by customer order by day, id) as so_far "
        "from {{ ref('enriched') }}",
        "kept": INCREMENTAL.format(parent="{{ ref('ranked') }}"),
    }
    rows = round(6_000_000 * track.scale)
    _race(track, f"Five models of {rows:,} rows", models, list(models)[1:], rows)
