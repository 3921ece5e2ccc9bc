import random
from itertools import pairwise

import pytest

from etl_assets.errors import DatabaseError, SwapInDoubt
from tests.runs.steps import SMALL, select, sh, states
from tests.site import everywhere, pair_table, pairs_csv

SAFE = {"retry_safe": True, "retry": {"attempts": 3, "delay": "0s"}}


@everywhere
def test_the_example_runs_as_init_writes_it(cli, site, db, monkeypatch):
    monkeypatch.setenv("WAREHOUSE_URL", db.url)
    cli("init", site.folder)
    for _ in range(2):
        assert set(states(cli("run")).values()) == {"success"}
    assert db.value("select count(*) from orders") == 120
    assert db.value("select count(*) from revenue_log") == 1
    assert (site.folder / "out/revenue.xlsx").exists()


def test_a_report_has_counts_checks_and_times_and_status_repeats_it(cli, site):
    site.define(tables={"t": pair_table(max_rejects=1, checks=SMALL)})
    site.write("t.csv", pairs_csv(3) + "4,x\n")
    report = cli("run", "--date", "2026-03-01")
    step = report["steps"]["t"]
    assert (report["status"], report["date"]) == ("partial", "2026-03-01")
    assert [step[k] for k in ("extracted", "written", "rejected", "published")] == [4, 3, 1, True]
    assert list(step["checks"]) == ["rejects", "not_empty", "key", "cut_short", "shrink", "small"]
    assert report["started_at"] < step["started_at"] < step["finished_at"] < report["finished_at"]
    assert cli("status") == cli("status", report["run_id"][:8]) == report


def test_a_report_has_the_seconds_of_each_phase(cli, site):
    slow = {"slow": sh("sleep 0.2")}
    tables = {"t": pair_table(checks=slow), "u": pair_table(checks=slow), "v": pair_table()}
    site.define(tables=tables, together=[["u", "v"]], tasks={"a": sh("sleep 0.2")})
    site.write("t.csv", pairs_csv(1))
    seconds = {name: step["seconds"] for name, step in cli("run")["steps"].items()}
    assert (
        list(seconds["t"]) == list(seconds["u"]) == ["truncate", "load", "check", "swap", "analyze"]
    )
    assert min(seconds["t"]["check"], seconds["u"]["check"], seconds["a"]["task"]) >= 0.2


def test_what_follows_a_failure_is_skipped_and_names_the_root(cli, site, db):
    site.define(
        tables={"t": pair_table(checks=SMALL), "u": select("select * from t"), "v": pair_table()},
        tasks={"last": sh("touch ran", reads=["u"])},
    )
    site.write("t.csv", pairs_csv(2, 9))
    report = cli("run", code=1)
    assert states(report) == {"t": "failed", "v": "success", "u": "skipped", "last": "skipped"}
    last = report["steps"]["last"]
    assert (last["because"], last["started_at"], last["finished_at"]) == ("t", None, None)
    assert not (site.folder / "ran").exists()
    assert db.work_tables() == ["_etl_1_new_t"], "only the held load"


def test_an_error_says_what_happened_what_readers_see_and_what_to_do(cli, site):
    site.define(tables={"t": pair_table(allow_empty=True)})
    site.write("t.csv", pairs_csv(1200))
    cli("run")
    site.write("t.csv", "id,n\n1,1\n2,1O\n")
    first, row, readers, *held = cli("run", code=1)["steps"]["t"]["error"].splitlines()
    assert first == "t: not published. 1 row was rejected and max_rejects is 0."
    assert row.startswith('  t.csv:3  n  "1O" is not')
    assert readers.startswith("Readers still see the 1,200 rows published at ")
    assert readers.endswith("See them all: etl-assets rejects t")
    assert "0 added, 1,199 removed" in held[0] and "etl-assets approve t --load 2" in held[1]


def test_the_partner_of_a_failed_table_is_skipped(cli, site, db):
    tables = {
        "t": pair_table(),
        "u": pair_table("u.csv", checks=SMALL),
        "v": select("select * from t"),
    }
    site.define(tables=tables, together=[["t", "u"]])
    site.write("t.csv", pairs_csv(2))
    for broken in (None, pairs_csv(2, 9)):
        if broken:
            site.write("u.csv", broken)
        report = cli("run", "t+", code=1)
        assert states(report) == {"t": "skipped", "u": "failed", "v": "skipped"}
        assert report["steps"]["t"]["because"] == report["steps"]["v"]["because"] == "u"
    assert "t" not in db.tables()


def test_a_partner_with_a_fault_of_its_own_fails_too(cli, site):
    known = {"known": {"references": "t.id", "column": "id"}}
    tables = {"t": pair_table(checks=SMALL, optional=True), "u": pair_table("u.csv", checks=known)}
    site.define(tables=tables, together=[["t", "u"]])
    site.write("t.csv", pairs_csv(2, 9))
    site.write("u.csv", pairs_csv(3))
    assert states(cli("run")) == {"t": "failed", "u": "skipped"}
    site.write("u.csv", pairs_csv(2) + "x,1\n")
    assert states(cli("run", code=1)) == {"t": "failed", "u": "failed"}


def test_an_optional_table_makes_the_run_partial_and_does_not_halt_it(cli, site):
    tasks = {"after": {"after": ["t"]}, "z": sh("true"), "zz": {"after": ["z"]}}
    site.define(tables={"t": pair_table(optional=True)}, tasks=tasks, fail_fast=True)
    report = cli("run")
    assert report["status"] == "partial"
    assert states(report) == {"t": "failed", "z": "success", "after": "skipped", "zz": "success"}


def test_a_failed_analyze_says_that_the_data_is_published(cli, site, db, monkeypatch):
    def refuse(*_, **__):
        raise DatabaseError("the disk is full.")

    monkeypatch.setattr("etl_assets.engines.sqlite.staging.SqliteStaging.analyze", refuse)
    site.define(tables={"t": pair_table()})
    site.write("t.csv", pairs_csv(2))
    step = cli("run", code=1)["steps"]["t"]
    assert (step["status"], step["published"]) == ("failed", True)
    assert "published, but analyze failed" in step["error"]
    assert db.value("select count(*) from t") == 2


def test_no_publish_checks_tables_and_leaves_no_trace(cli, site, db):
    tables = {"t": pair_table(checks=SMALL), "u": pair_table(after=["task"])}
    site.define(tables=tables, tasks={"task": sh("touch ran", after=["t"])})
    site.write("t.csv", pairs_csv(2))
    report = cli("run", "--no-publish")
    assert states(report) == {"t": "success", "u": "success"}
    assert not report["steps"]["t"]["published"]
    assert (db.work_tables(), cli("checks", "t"), cli("history", "t")) == ([], [], [])
    assert not (site.folder / "ran").exists()
    site.write("t.csv", pairs_csv(2, 9))
    assert states(cli("run", "--no-publish", code=1)) == {"t": "failed", "u": "skipped"}


@everywhere
def test_no_publish_builds_later_tables_from_the_staged_rows(cli, site, db):
    doubled = {"twice": {"value": "select sum(n) from @staged", "equals": 12}}
    known = {"known": {"references": "t.id", "column": "id"}}
    tables = {"t": pair_table(), "u": select("select id, 2 * n as n from t", checks=known)}
    site.define(tables=tables | {"v": select("select * from u", checks=doubled)})
    site.write("t.csv", pairs_csv(2, 3))
    assert set(states(cli("run", "--no-publish")).values()) == {"success"}
    assert (db.work_tables(), {"t", "u", "v"} & set(db.tables())) == ([], set())


def test_a_check_that_never_gets_to_run_has_failed_at_its_level(cli, site):
    busy = {"busy": sh("echo >> tries; exit 75", level="warn")}
    site.define(tables={"t": pair_table(checks=busy, retry=SAFE["retry"])})
    site.write("t.csv", pairs_csv(1))
    step = cli("run")["steps"]["t"]
    assert (step["published"], step["retries"], step["checks"]["busy"]["passed"]) == (
        True,
        2,
        False,
    )


def test_a_python_step_waits_for_the_table_that_it_reads_on_another_connection(cli, site):
    site.write("copying.py", "def rows(context):\n    return context.read('T')\n")
    copy = {"source": {"python": "copying:rows"}, "reads": ["t"], "connection": "other"}
    site.define({"other": "sqlite:///other.db"}, tables={"copy": copy, "t": pair_table()})
    site.write("t.csv", pairs_csv(2))
    assert cli("run")["steps"]["copy"]["written"] == 2


def test_accept_holds_for_one_run_and_is_on_record(cli, site):
    site.define(tables={"t": pair_table(checks=SMALL)})
    site.write("t.csv", pairs_csv(2, 9))
    assert not cli("run", "--accept", "t.small")["steps"]["t"]["checks"]["small"]["passed"]
    assert cli("history", "t")[0]["accepted"] == ["small"]
    cli("run", code=1)
    assert '"t.small"' in cli("run", "--accept", "t.smal", code=2)["error"]
    assert "cannot be accepted" in cli("run", "--accept", "t.key", code=2)["error"]


def test_fail_fast_starts_nothing_more(cli, site):
    site.define(tasks={name: sh(f"touch {name}.ran; false") for name in "abc"})
    report = cli("run", "--fail-fast", code=1)
    assert (report["status"], len(list(site.folder.glob("*.ran")))) == ("failed", 1)
    assert sorted(states(report).values()) == ["failed", "skipped", "skipped"]
    assert sum(bool(step["started_at"]) for step in report["steps"].values()) == 1


def test_failed_runs_what_was_left_for_the_same_date_and_job(cli, site):
    tasks = {"a": sh("true"), "b": sh("test -e mended", after=["a"]), "c": {"after": ["b"]}}
    site.define(tasks=tasks, jobs={"night": {}})
    cli("run", "--job", "night", "--date", "2026-03-01", code=1)
    site.write("mended", "")
    report = cli("run", "--failed")
    assert (report["date"], report["job"]) == ("2026-03-01", "night")
    assert states(report) == {"b": "success", "c": "success"}
    assert (cli("run", "--failed")["steps"], cli("status")["status"]) == ({}, "success")


def test_a_skipped_step_keeps_the_order_around_it(cli, site):
    site.define(tasks={"z": sh("false"), "m": sh("true", after=["z"]), "a": {"after": ["m"]}})
    assert states(cli("run", "--skip", "m", code=1)) == {"z": "failed", "a": "skipped"}


def test_only_transient_errors_are_retried_and_only_so_often(cli, site):
    third_time = sh("echo >> tries; test $(wc -l < tries) = 3 || exit 75", **SAFE)
    site.define(tasks={"a": third_time, "b": sh("exit 75", **SAFE), "c": sh("exit 1", **SAFE)})
    steps = cli("run", code=1)["steps"]
    found = [(step["status"], step["retries"]) for step in steps.values()]
    assert found == [("success", 2), ("failed", 2), ("failed", 0)]
    assert "exited with 75" in steps["b"]["error"]


def test_a_table_is_loaded_again_after_a_lost_connection(cli, site, db):
    site.write(
        "flaky.py",
        "def rows(context):\n"
        "    yield {'id': 1, 'n': 1}\n"
        "    if not (seen := context.folder / 'seen').exists():\n"
        "        seen.touch()\n"
        "        raise ConnectionResetError('gone')\n",
    )
    site.define(tables={"t": pair_table(source={"python": "flaky:rows"}, retry=SAFE["retry"])})
    assert cli("run")["steps"]["t"]["retries"] == 1
    assert (db.rows("select * from t"), db.work_tables()) == ([(1, 1)], [])


@pytest.mark.parametrize("first", [SwapInDoubt, DatabaseError])
def test_a_retry_that_cannot_connect_knows_no_more_than_before(cli, site, monkeypatch, first):
    kinds = iter([first, DatabaseError, DatabaseError])

    def swap(*_):
        raise next(kinds)("the server is gone.", transient=True)

    monkeypatch.setattr("etl_assets.orchestration.definitions.ops.swap", swap)
    site.define(tables={"t": pair_table(retry=SAFE["retry"])})
    site.write("t.csv", pairs_csv(1))
    error = cli("run", code=1)["steps"]["t"]["error"]
    assert error.startswith("t: it is not known" if first is SwapInDoubt else "t: not published")


def test_a_timeout_fails_its_step_alone(cli, site):
    site.define(tasks={"slow": sh("sleep 60", timeout="0.5s"), "z": sh("true")})
    report = cli("run", code=1)
    assert states(report) == {"slow": "failed", "z": "success"}
    assert "timed out after 0.5s" in report["steps"]["slow"]["error"]


def test_each_partners_checks_have_its_own_timeout(cli, site):
    def define(slow):
        checks = {name: {"wait": sh("sleep 4")} if name == slow else {} for name in "tu"}
        tables = {"t": pair_table(timeout="3s"), "u": pair_table()}
        tables = {name: table | {"checks": checks[name]} for name, table in tables.items()}
        site.define(tables=tables, together=[["t", "u"]])

    site.write("t.csv", pairs_csv(1))
    define(slow="u")
    assert cli("run")["status"] == "success"
    define(slow="t")
    assert states(cli("run", code=1)) == {"t": "failed", "u": "skipped"}


def test_a_run_stops_at_a_view_that_hides_a_table(cli, site, db):
    site.define(tables={"t": pair_table(), "u": select("select * from over_t")})
    site.write("t.csv", pairs_csv(1))
    cli("run", "t")
    db.execute("create view over_t as select * from t")
    assert "hides the table t" in cli("run", "u", code=1)["steps"]["u"]["error"]


def test_backfill_runs_days_and_does_each_month_once(cli, site, db):
    def periodic(every):
        period = {"column": "day", "every": every}
        return select("select :period_start as day", columns={"day": "date"}, period=period)

    site.define(tables={"days": periodic("day"), "months": periodic("month")})
    reports = cli("backfill", "2026-01-30", "2026-02-01")
    assert [list(report["steps"]) for report in reports] == [
        ["days"], ["days", "months"], ["days", "months"],
    ]  # fmt: skip
    dates = [report["date"] for report in cli("backfill", "2026-03-15", "2026-04-02", "months")]
    assert dates == ["2026-03-01", "2026-04-01"]
    assert [db.value(f"select count(*) from {name}") for name in ("days", "months")] == [3, 4]


def test_the_advice_after_a_backfill_takes_up_the_date_that_failed(cli, site):
    site.define(tasks={"a": sh('test -e "$ETL_RUN_DATE"')})
    site.write("2026-03-02", "")
    failed, _ = cli("backfill", "2026-03-01", "2026-03-02", "a", code=1)
    site.write("2026-03-01", "")
    report = cli(*failed["steps"]["a"]["error"].partition("etl-assets")[2].split())
    assert (report["date"], states(report)) == ("2026-03-01", {"a": "success"})


@pytest.mark.parametrize("seed", range(6))
def test_no_step_starts_early_and_each_ends_in_one_state(cli, site, seed):
    chance, names = random.Random(seed), [f"s{number}" for number in range(9)]
    chance.shuffle(names)
    site.write("good.csv", pairs_csv(1))
    site.write("bad.csv", pairs_csv(1, 9))
    tables, tasks, broken = {}, {}, {name for name in names if chance.random() < 0.2}
    for index, name in enumerate(names):
        earlier = chance.sample(names[:index], min(index, chance.randrange(3)))
        keys = {chance.choice(["after", "reads"]): earlier, "group": chance.choice("xy")}
        if chance.random() < 0.5:
            file = "bad.csv" if name in broken else "good.csv"
            tables[name] = pair_table(file, checks=SMALL, optional=chance.random() < 0.3, **keys)
        else:
            tasks[name] = sh("false" if name in broken else "true", writes=[name], **keys)
    neighbours = [pair for pair in pairwise(names) if set(pair) <= set(tables)]
    together = [list(pair) for pair in neighbours[:1]]
    site.define(tables=tables, tasks=tasks, together=together)

    edges, steps = cli("plan")["edges"], cli("run", code=None)["steps"]
    assert set(steps) == set(names)
    for edge in edges:
        before, step = steps[edge["from"]], steps[edge["to"]]
        if step["started_at"] and not any({edge["from"], edge["to"]} == set(p) for p in together):
            assert before["status"] == "success"
            assert before["finished_at"] <= step["started_at"]
    for name, step in steps.items():
        assert step["status"] in (("failed" if name in broken else "success"), "skipped")
        assert (step["status"] == "skipped") == bool(step["because"])
        assert not step["because"] or steps[step["because"]]["status"] == "failed"
