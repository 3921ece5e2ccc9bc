"""Whole commands in an environment, as a user who may only read production."""

import re
import shlex
import uuid
from pathlib import Path

import dagster as dg
import pytest
import sqlalchemy as sa

from etl_assets.cli import main
from tests.site import THOROUGH, pair_table, pairs_csv
from tests.swap.scenes import role

DOCS = Path(__file__).parents[2] / "docs"
REVENUE = """/* etl: {key: n, descriptions: {total: All.}} */
select n, sum(id) * %d as total from big group by n"""


def define(site, schema, **keys):
    feed = pair_table(mode="append", checks={"few": {"max_rows": 5}})
    feed["source"] = {"csv": "in/*.csv", "only_new": True, "archive": "done", "settle": "0s"}
    day = {"column": "day", "every": "day", "start": "2026-03-01"}
    site.define(
        connections={"warehouse": "${URL}"},
        models="models",
        environments={"ci": {"schema": schema}},
        tables={
            "orders": feed,
            "latest": {"source": {"table": "orders"}, "mode": "merge", "cursor": "id"},
            "days": {
                "source": {"sql": "select :run_date as day"},
                "types": {"day": "date"},
                "period": day,
            },
        },
        tests={
            "adds_up": {
                "table": "revenue",
                "given": {"orders": [{"id": 2, "n": 1}]},
                "expect": [{"n": 1}],
            }
        },
        **keys,
    )
    site.write(".env", f"URL={site.db.url}")
    site.write("models/big.sql", "/* etl: {view: true} */ select * from orders where id > 1")
    site.write("models/revenue.sql", REVENUE % 1)
    site.write("in/1.csv", pairs_csv(3))


def only_reading(site, schema):
    """From here on, the project connects as a user who has the manual's grants."""
    db, url = site.db, sa.make_url(site.db.url)
    if db.kind == "postgresql":
        grants = (f"create on database {url.database}", "select on all tables in schema public")
        url = url.set(username=role(db, *grants))
    elif db.kind == "mysql":
        url = url.set(username=schema, password=None)
        db.execute(
            f"create user {schema}@'127.0.0.1'",
            f"grant select on {url.database}.* to {schema}@'127.0.0.1'",
            f"grant all on {schema}.* to {schema}@'127.0.0.1'",
            f"grant all on _etl_{schema}.* to {schema}@'127.0.0.1'",
        )
    site.write(".env", f"URL={url.render_as_string(hide_password=False)}")


def production(site, cli):
    """Its tables with the ledger, its views, its files and its runs."""
    db, inspector = site.db, sa.inspect(site.db.engine)
    rows = {name: sorted(db.rows(f"select * from {name}"), key=str) for name in db.tables()}
    views = {name: inspector.get_view_definition(name) for name in inspector.get_view_names()}
    files = sorted(site.folder.glob("done/*"))
    return rows, views, files, cli("runs"), cli("status")


@pytest.mark.on("sqlite", "postgres", "mariadb", *["duckdb"] * THOROUGH)
def test_no_command_changes_production(site, cli, webhook):
    schema, ping = f"ci_{uuid.uuid4().hex[:8]}", webhook.url.replace("json:", "http:")
    define(
        site,
        schema,
        alerts=[webhook.url],
        tasks={"note": {"sql": ["update revenue set total = 0 where n < 0"]}},
        jobs={"nightly": {"select": ["days"], "ping": ping}},
    )
    cli("run")
    only_reading(site, schema)
    before, used = production(site, cli), set()

    def ci(command, *arguments, code=0):
        used.add(command)
        return cli(command, *arguments, "--env", "ci", code=code)

    site.write("in/2.csv", pairs_csv(9).replace(pairs_csv(3), "id,n\n"))  # 1 to 3 are archived.
    held = ci("run", "orders+", code=1)
    assert "etl-assets --env ci approve orders" in held["steps"]["orders"]["error"]
    (load,) = ci("review")
    assert ci("diff", "orders", "--load", load["load"])["added"] == 9
    approved = ci("approve", "orders", "--reason", "x")["steps"]
    assert set(approved) == {"orders", "big", "latest", "revenue"}
    assert ci("diff", "orders")["added"] == 6
    site.write("in/3.csv", pairs_csv(20).replace("\n", "\n10", 20))
    ci("run", "orders", code=1)
    ci("discard", "orders")
    (site.folder / "in/3.csv").unlink()
    assert ci("run", "--job", "nightly")["status"] == "success"
    ci("backfill", "2026-03-01", "2026-03-01")
    last = ci("run", "revenue+", "--full", "--alter", "revenue")
    assert list(last["steps"]) == ["revenue"]
    ci("rollback", "revenue")
    for command in ("validate", "plan", "doctor", "test", "discover", "status", "runs", "schema"):
        ci(command, code=None)
    for command in ("rejects", "checks", "files", "history", "suggest"):
        ci(command, "orders")
    ci("periods", "days")
    ci("verify", "latest")
    ci("export", "orders", "--to", "orders.csv")
    assert (
        "production's" in ci("erase", "orders", "--where", "id=1", "--reason", "x", code=2)["error"]
    )
    ci("logs", last["run_id"])
    ci("cancel", last["run_id"], code=None)
    ci("inspect", "in/2.csv", code=None)
    for command in ("ui", "worker", "test-alert"):
        assert "production's" in ci(command, code=2)["error"]
    site.write("models/revenue.sql", "").unlink()
    (text := site.folder / "etl.yaml").write_text(text.read_text().replace("revenue", "big"))
    assert "revenue" in str(ci("prune", "--orphans"))
    assert len(ci("prune", "--drop")["dropped"]) == 5
    assert main.commands.keys() - used == {"init"}
    assert production(site, cli) == before
    assert (webhook, [file.name for file in site.folder.glob("in/*")]) == ([], ["2.csv"])


@pytest.mark.on("postgres")
def test_the_manuals_recipe_for_a_pull_request(site, cli, db, history):
    define(site, "ci")
    cli("run")
    site.write("models/revenue.sql", REVENUE % 10)
    only_reading(site, "ci")
    page = (DOCS / "environments.md").read_text().partition("## A pull request")[2]
    lines = re.search(r"```sh\n(.*?)```", page, re.DOTALL)[1].splitlines()
    *first, compare, drop = (shlex.split(line, comments=True)[1:] for line in lines)
    valid, tested, ran = (cli(*words) for words in first)
    assert (valid["valid"], tested[0]["passed"], list(ran["steps"])) == (True, True, ["revenue"])
    assert cli("diff", "--env", "ci")["revenue"]["samples"]["changed"] == [
        {"key": {"n": 1}, "old": {"total": 5}, "new": {"total": 50}}
    ]
    assert cli.text(*compare).splitlines()[2:] == [
        "| revenue | 0 | 0 | 1 | 0 |", "", "**revenue**", "", "- Column total changes in 1 row.",
    ]  # fmt: skip
    assert cli(*drop) == {"dropped": ["ci.revenue"], "left": []}
    site.write(".env", f"URL={db.url}")
    assert [list(cli("run", "--changed")["steps"]) for _ in range(2)] == [["revenue"], []]

    event = history().get_latest_materialization_event(dg.AssetKey("revenue"))
    shown = {key: value.value for key, value in event.asset_materialization.metadata.items()}
    assert [column.description for column in shown["dagster/column_schema"].columns] == [
        None,
        "All.",
    ]
    assert shown["dagster/column_lineage"].deps_by_column["total"] == [
        dg.TableColumnDep(dg.AssetKey("big"), "id")
    ]


def test_workers_and_a_resumed_run_keep_the_environment_and_the_vars(site, cli, db):
    table = {"source": {"sql": "select :n as n"}, "checks": {"c": {"shell": ["test", "-f", "ok"]}}}
    site.define(vars={"n": 1}, environments={"dev": {"schema": "dev"}}, tables={"u": table})
    site.cli("--env", "dev", "run", "--workers", "2", "--var", "n=5", code=1)
    assert "no earlier run" in cli("run", "--failed", code=2)["error"]
    site.write("ok", "")
    cli("run", "--failed", "--env", "dev")
    assert cli("diff", "u", "--env", "dev")["samples"]["added"] == [{"n": 5}]
    assert db.tables() == []


@pytest.mark.on("sqlite", "duckdb", "postgres", "mariadb", "generic-postgres")
def test_dropping_an_environment_removes_what_it_built_and_nothing_else(site, cli, db):
    def places():
        schemas = [] if db.kind == "sqlite" else sa.inspect(db.engine).get_schema_names()
        found = [*schemas, *map(str, site.folder.rglob("*"))]
        return [each for each in found if schema in each or "environments/dev" in each]

    schema = f"dev_{uuid.uuid4().hex[:8]}"
    tables = {"t": pair_table(checks={"few": {"max_rows": 2}}), "u": pair_table()}
    keys = {"environments": {"dev": {"schema": schema}}, "tables": tables}
    site.define(**keys)
    site.write("t.csv", pairs_csv(1)), site.publish()
    for command in ("prune", "--drop"), ("diff",):
        assert "--env NAME" in cli(*command, code=2)["error"]
    assert cli("diff", "--env", "dev") == {}
    site.environment = "dev"
    for rows in 1, 2, 3:  # It gets a previous copy and a held load.
        site.write("t.csv", pairs_csv(rows)), site.publish()
    assert {name: diff["added"] for name, diff in cli("diff", "--env", "dev").items()} == {"t": 1}
    site.define(name="another", **keys), site.publish("u")

    site.define(**keys)
    done = cli("prune", "--env", "dev", "--drop")
    assert [[name[-1] for name in names] for names in done.values()] == [["t"], ["u"]]
    site.define(name="another", **keys)
    assert len(site.history("u")) == 1 and places()
    assert [len(cli("prune", "--env", "dev", "--drop")["dropped"]) for _ in range(2)] == [1, 0]
    assert (places(), db.value("select count(*) from t")) == ([], 1)
