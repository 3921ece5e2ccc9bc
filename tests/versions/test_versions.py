"""Each kept state of a table can be compared, written to a file and published again."""

import datetime as dt
import itertools
import random

import pytest

from etl_assets.errors import ProjectError
from etl_assets.operations.prune import prune
from tests.site import DAY, THOROUGH, everywhere, pair_table, pairs_csv
from tests.swap.scenes import define, native, publish_rows, roll_back, stops, swap_staged
from tests.swap.test_faults import lose_connection
from tests.versions.scenes import api, exported, go_to, kept, people, publish_people

COLUMNS = {"id": "integer", "n": "integer", "day": "date"}
MODES = {
    "replace": {"key": "id"},
    "merge": {"key": "id", "mode": "merge", "deletes": {"missing": True}},
    "history": {"key": "id", "mode": "history"},
    "period": {"period": {"column": "day", "every": "day"}},
    "append": {"mode": "append", "source": {"csv": "in/*.csv", "only_new": True}},
}


@native
@pytest.mark.parametrize("mode", MODES)
def test_each_kept_state_is_the_one_that_readers_saw(site, db, mode):
    go_through_states(site, db, mode)


@pytest.mark.on("mariadb", "mysql", "generic-postgres")
@pytest.mark.parametrize("mode", MODES if THOROUGH else ["append"])
def test_so_it_is_on_the_other_engines(site, db, mode):
    go_through_states(site, db, mode)


def go_through_states(site, db, mode):
    table = {"source": {"csv": "t.csv"}, "columns": COLUMNS} | MODES[mode]
    site.define(versions=3, tables={"t": table})
    chance, seen = random.Random(mode), {}
    for step in range(5):
        day = DAY + dt.timedelta(days=step % 2)
        rows = "".join(f"{id},{chance.randrange(2)},{day}\n" for id in chance.sample(range(6), 4))
        site.write(f"in/{step}.csv" if mode == "append" else "t.csv", f"id,n,day\n{rows}")
        load = site.publish(date=day).publication.load_id
        seen[load] = db.rows("select * from t")
    first, second, *_, last = seen
    assert kept(site) == [True] * 4 + [False] and len(db.work_tables()) == 3
    with stops("not kept"):
        go_to(site, first)
    for load in (second, last):
        go_to(site, load)
        assert sorted(db.rows("select * from t"), key=str) == sorted(seen[load], key=str)
    roll_back(site)
    assert sorted(db.rows("select * from t"), key=str) == sorted(seen[second], key=str)
    assert len(db.work_tables()) == 3


def test_a_rollback_leaves_the_older_versions_as_they_are(site):
    for name, keys in {"t": {}, "m": {"mode": "merge"}}.items():
        site.define(tables={name: pair_table(versions=9, **keys)})
        loads = []
        for n in (1, 2, 3):
            site.write("t.csv", pairs_csv(n, n))
            loads.append(site.publish(name).publication.load_id)
        roll_back(site, name)
        for n, load in enumerate(loads, 1):
            assert exported(site, load, name)[1] == [[str(id), str(n)] for id in range(1, n + 1)]


@everywhere
def test_a_state_has_its_own_columns_after_a_period_has_added_and_dropped_some(site, db, engine):
    def load(columns, text, days, **options):
        table = {"source": {"csv": "t.csv"}, "columns": {"day": "date"} | columns}
        site.define(versions=5, tables={"t": table | MODES["period"]})
        site.write("t.csv", text.format(day=(day := DAY + dt.timedelta(days=days))))
        return site.publish(date=day, **options).publication.load_id

    first = load({"a": "text"}, "day,a\n{day},x\n", 0)
    second = load({"a": "text", "b": "integer"}, "day,a,b\n{day},y,2\n", 1)
    if engine not in ("mariadb", "mysql"):  # They drop no column in place.
        load({"b": "integer"}, "day,b\n{day},3\n", 2, alter=["t"])
    assert exported(site, first) == (["day", "a"], [["2026-03-01", "x"]])
    found = api(site).diff("t", from_=first, to=second)
    assert (found.added, found.removed, found.schema) == (1, 0, ["b was added"])
    go_to(site, first)
    assert [row[1:] for row in db.rows("select * from t")] == [("x",)]
    assert [str(each.period) for each in api(site).periods("t")] == ["2026-03-01"]


@pytest.mark.on("sqlite", *["postgres", "duckdb"] * THOROUGH)
@pytest.mark.parametrize("goes_back", [False, *[True] * THOROUGH])
def test_a_fault_at_any_statement_leaves_each_kept_state_whole(site, db, goes_back):
    def stage(columns, n):
        table = {"source": {"csv": "t.csv"}, "columns": columns} | MODES["period"]
        site.define(versions=3, tables={"t": table})
        site.write("t.csv", f"id,n,day\n{n},{n},{(day := DAY + dt.timedelta(days=n % 2))}\n")
        site.stage("t", run := site.run(date=day, alter=["t"]))
        return run

    seen = {}
    for n in (1, 2, 3):
        swap_staged(stage(COLUMNS, n))
        seen[api(site).history("t")[0].load] = exported(site)
    run = stage({"id": "integer", "day": "date"}, 4)
    if goes_back:
        swap_staged(run)
    act = (lambda _: go_to(site, min(seen))) if goes_back else swap_staged
    for position in itertools.count():
        _, is_published = lose_connection(run, position, act)
        for load in list(seen)[goes_back and is_published :]:
            assert exported(site, load) == seen[load]
        if is_published:
            break
    assert position >= 4 and exported(site)[0] == (list(COLUMNS) if goes_back else ["id", "day"])


def test_with_one_version_a_state_that_has_lost_a_column_is_not_kept(site):
    site.write("t.csv", f"id,n,day\n1,1,{DAY}\n")
    for columns in (COLUMNS, {"id": "integer", "day": "date"}):
        site.define(
            tables={"t": {"source": {"csv": "t.csv"}, "columns": columns} | MODES["period"]}
        )
        site.publish(alter=["t"])
    assert kept(site) == [True, False]


def test_an_emptied_table_does_not_pass_for_an_earlier_state(site, db):
    define(site, mode="merge", versions=5)
    publish_rows(site, 1, 1), publish_rows(site, 2, 2)
    db.execute("delete from t")
    assert kept(site) == [False, False]
    publish_rows(site, 3, 3)
    assert kept(site) == [True, False, False]


def test_partners_go_back_to_the_states_that_they_had_then(site, db):
    tables = {"t": pair_table(), "u": pair_table("u.csv", mode="merge", skip_unchanged=True)}
    site.define(versions=5, together=[["t", "u"]], tables=tables)
    loads = []
    for t, u in ((1, 1), (2, 1), (3, 3), (4, 4)):
        site.write("u.csv", pairs_csv(1, u))
        loads.append(publish_rows(site, 1, t).load_id)
    both = "select t.n, u.n from t, u"
    assert go_to(site, loads[1]).keys() == {"t", "u"} and db.rows(both) == [(2, 1)]
    roll_back(site, "u")
    assert db.rows(both) == [(4, 4)]
    with stops("is the published one"):
        go_to(site, site.history()[0].load_id)


def test_a_feed_reads_the_files_of_the_undone_loads_again(site, db):
    table = {"columns": {"id": "integer", "n": "integer"}} | MODES["append"]
    site.define(versions=5, tables={"t": table})
    loads = []
    for n in (1, 2, 3):
        site.write(f"in/{n}.csv", pairs_csv(1, n))
        loads.append(site.publish().publication.load_id)
    go_to(site, loads[0])
    site.publish()
    assert sorted(db.column("select n from t")) == [1, 2, 3]


@native
def test_a_view_goes_back_to_an_earlier_query(site, db):
    loads = []
    for n in (1, 2, 3, 4):
        site.define(versions=2, tables={"t": {"source": {"sql": f"select {n} as n"}, "view": True}})
        loads.append(site.publish().publication.load_id)
    assert kept(site) == [True, True, True, False]
    with stops("keeps no rows"):
        exported(site, loads[1])
    go_to(site, loads[1])
    assert db.column("select n from t") == [2]


def test_a_time_names_the_state_that_readers_saw_then(site):
    define(site, versions="30d")
    moments = [publish_rows(site, 1, n).published_at for n in (1, 2, 3)]
    assert exported(site, moments[1].isoformat())[1] == [["1", "2"]]
    assert exported(site, moments[2].date())[1] == exported(site)[1] == [["1", "3"]]
    with stops("had not been published by 2020-01-01 23:59:59"):
        exported(site, "2020-01-01")
    with pytest.raises(ProjectError, match="neither a load"):
        exported(site, "yesterday")


@native
def test_prune_applies_versions_and_doctor_says_what_they_take(site, db):
    define(site, versions="1h")
    for n in range(4):
        publish_rows(site, 1, n)
    (finding,) = api(site).doctor()
    assert finding.versions == 3 and finding.versions_bytes > 0
    for versions, left in ((2, 2), ("0s", 1), (0, 0)):
        define(site, versions=versions)
        assert prune(site.run(), drop_orphans=False)[0]["work_tables"] == 1
        assert len(db.work_tables()) == left


def test_a_refused_rollback_leaves_nothing_behind(site, db):
    define(site, versions=3)
    first = publish_rows(site, 1, 1).load_id
    publish_rows(site, 2, 2)
    db.execute("create table child (id integer references t (id))", "insert into child values (2)")
    with stops("child"):
        go_to(site, first)
    assert len(db.work_tables()) == 1 and kept(site) == [True, True]


@pytest.mark.on("mariadb")
def test_a_history_with_a_text_key_takes_a_second_load(site, db):
    site.define(tables={"t": people(mode="history", key="email")})
    publish_people(site, "1,a,1"), publish_people(site, "1,a,2")
    assert db.column("select n from t order by valid_from") == [1, 2]
