"""What a message tells one to do, and that doing it works."""

import shlex

import pytest

from etl_assets.errors import DatabaseError
from etl_assets.publish.swap import LedgerSwap
from etl_assets.run import Run
from tests.servers import free_port
from tests.site import pair_table, pairs_csv
from tests.swap.scenes import act_as, postgres_only, role

GO_ON = "Once it is mended: etl-assets run --failed"


def error_of(cli, *arguments, step="t"):
    return cli("run", *arguments, code=1)["steps"][step]["error"]


def test_the_command_that_accepts_holds_the_date_and_every_failed_check(cli, site, db):
    checks = {"few": {"max_rows": 1}, "many": {"min_rows": 9}}
    site.define(tables={"t": pair_table("t_%d.csv", checks=checks)})
    site.write("t_01.csv", pairs_csv(3))
    advice = error_of(cli, "--date", "2020-03-01").partition("all the same: etl-assets ")[2]
    assert cli(*shlex.split(advice))["date"] == "2020-03-01"
    assert db.rows("select count(*) from t") == [(3,)]


def test_an_approval_is_said_to_leave_the_rejects_out(cli, site):
    site.define(tables={"t": pair_table()})
    site.write("t.csv", "id,n\n1,1\n2,x\n")
    assert "To publish them, without the rejects: etl-assets approve t" in error_of(cli)


def test_nothing_is_offered_where_a_failed_check_cannot_be_accepted(cli, site):
    site.define(tables={"t": pair_table(checks={"few": {"max_rows": 1}})})
    site.write("t.csv", "id,n\n1,1\n1,2\n")
    assert "--accept" not in error_of(cli)


def test_a_missing_file_says_how_to_go_on_but_not_in_a_trial(cli, site):
    site.define(tables={"t": pair_table()})
    assert GO_ON not in error_of(cli, "--no-publish")
    error = error_of(cli)
    assert "can `wait` for it" in error and error.endswith(GO_ON)


def test_a_failed_task_says_what_it_left(cli, site, db):
    db.execute("create table log (n integer)")
    tasks = {
        "t": {"sql": ["insert into log values (1)", "insert into absent values (1)"]},
        "e": {"export": {"table": "gone", "to": "e.csv"}},
    }
    site.define(tasks=tasks)
    steps = cli("run", code=1)["steps"]
    assert "Readers see none of the task's changes." in steps["t"]["error"]
    assert "No file was written" in steps["e"]["error"]
    assert db.rows("select * from log") == [] and not (site.folder / "e.csv").exists()


def test_a_server_that_is_down_is_told_from_a_wrong_url(cli, site):
    site.connection = f"postgresql://u@127.0.0.1:{free_port()}/d"
    site.define(tasks={"t": {"sql": "select 1"}})
    assert "See that the server is up" in error_of(cli)


@postgres_only
def test_a_login_that_is_refused_points_at_the_url(cli, site, db):
    act_as(site, "nobody_at_all")
    site.define(tasks={"t": {"sql": "select 1"}})
    assert "Check the user, password and database" in error_of(cli)


@postgres_only
def test_a_missing_right_to_read_is_foretold_and_explained(cli, site, db):
    db.execute("create table closed (n integer)")
    act_as(site, role(db, "all on schema public"))
    site.define(
        tables={
            "t": {"source": {"sql": "select * from closed"}},
            "u": {"source": {"sql": "select * from t"}},
        }
    )
    rights = [finding["missing_rights"] for finding in cli("doctor", code=1)]
    assert rights == [["select on public.closed, in warehouse"], []]
    assert "To mend before a run: t." in cli.text("doctor", code=1)
    assert "closed. Have that right granted" in error_of(cli)


@pytest.mark.on("postgres", "mariadb", "mysql")
def test_a_foreign_key_that_orders_nothing_is_foretold_and_explained(cli, site, db):
    db.execute(
        "create table p (id integer primary key, n integer)",
        "create table t (id integer primary key, n integer, foreign key (n) references p (id))",
    )
    site.write("t.csv", pairs_csv(2))

    def warnings(together=(), **keys):
        site.define(tables={"t": pair_table(**keys), "p": pair_table()}, together=together)
        return [warning for finding in cli("doctor") for warning in finding["warnings"]]

    assert warnings(after=["p"]) == warnings([["t", "p"]]) == []
    (warning,) = warnings()
    assert warning.startswith("t has a foreign key to p, but does not wait")
    assert "publish both `together`" in error_of(cli, "t")


def test_a_trial_tells_what_would_stop_the_swap(cli, site, db):
    db.execute("create table t (id integer, note text)")
    site.define(tables={"t": {"source": {"sql": "select 1 as id"}}})
    assert "\nt would stop at its swap: note would be dropped" in cli.text("run", "--no-publish")


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [("INT", "integer"), ("numeric(9, 2)", "decimal(p,s)"), ("character varying(3)", "varchar(n)")],
)
def test_a_databases_own_name_for_a_type_is_translated(cli, site, theirs, ours):
    site.define(tables={"t": pair_table(columns={"id": f"{theirs} not null"})})
    assert f"Write {ours}." in cli("validate", code=2)["error"]


@pytest.mark.parametrize("command", [["run"], ["rollback", "t"]], ids=" ".join)
def test_a_swap_whose_database_is_gone_says_only_what_is_known(cli, site, db, monkeypatch, command):
    def refuse(*_, **__):
        raise DatabaseError("the server has gone away.", transient=True)

    def commit_and_lose_the_server(swap, carry_out=LedgerSwap.carry_out):
        carry_out(swap)
        monkeypatch.setattr(Run, "connect", refuse)
        refuse()

    site.define(tables={"t": pair_table()})
    for count in (1, 2):
        site.write("t.csv", pairs_csv(count)), site.publish()
    site.write("t.csv", pairs_csv(1))
    monkeypatch.setattr(LedgerSwap, "carry_out", commit_and_lose_the_server)
    said = cli.text(*command, code=1)
    assert "either the old rows or the new" in said and "etl-assets history t" in said
    assert not any(words in said for words in ("not published", "not rolled", "still see"))
    assert db.value("select count(*) from t") == 1
