"""A run rebuilds an incremental table when adding to it could not give the right rows."""

import pytest

from etl_assets import Project
from tests.rebuilds.scenes import NEW, define, model, pairs, rebuilt, run_both
from tests.site import DAY, everywhere, pair_table
from tests.swap.scenes import approve, native, roll_back, stops, swap_staged

TIMES_TEN = f"select id, n * 10 as n from t where {NEW}"


@native
@pytest.mark.parametrize("keys", [{}, {"mode": "append", "key": []}, {"mode": "history"}])
def test_new_sql_reaches_the_old_rows_and_a_rollback_undoes_that(site, db, keys):
    define(site, model(**keys)), run_both(site, "1,1", "2,2")
    define(site, model(TIMES_TEN, **keys)), site.publish("b")
    assert (pairs(db), rebuilt(site)) == ([(1, 10), (2, 20)], "its SQL has changed")
    assert site.publish("b").load.extracted == 0 and not rebuilt(site)
    site.publish("b", rebuild=["b"]), define(site, model(**keys)), site.publish("b")
    roll_back(site, "b")
    assert pairs(db) == [(1, 10), (2, 20)]


def test_layout_comments_checks_and_a_checks_var_rebuild_nothing(site):
    define(site, vars={"most": 5}), run_both(site, "1,1")
    sql = f"/* 'a' */ SELECT id ,\n n -- b\nFROM t WHERE {NEW};"
    checks = {"small": {"expect": "n <= :most"}}
    more = {"checks": checks, "description": "Words.", "indexes": [["n"]], "lookback": 0}
    define(site, model(sql, **more), vars={"most": 6})
    assert site.publish("b").load.extracted == 0 and not rebuilt(site)


def test_the_letter_case_of_a_string_and_a_bound_var_do_rebuild(site):
    sql = f"select id, n * :k as n from t where 'a' <> 'b' and {NEW}"
    define(site, model(sql), vars={"k": 1}), run_both(site, "1,1")
    site.publish("b", vars={"k": "2"})
    assert rebuilt(site) == "its var k has changed"
    define(site, model(sql.replace("'a'", "'A'")), vars={"k": 2}), site.publish("b")
    assert rebuilt(site) == "its SQL has changed"


CODE = """
import json
from rates import RATE
LIMIT = 5

def scaled(n):
    return n * RATE

def rows(context):
    return [{"id": 1, "n": scaled(context.vars["used"])}]

def check(frame):
    return frame.n < LIMIT
"""


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("LIMIT = 5", "LIMIT = 6  # more", None),
        ("frame.n <", "frame.n <=", None),
        ("import json", "import json, re", None),
        ("def rows(context):", 'def rows(context):\n    "Words."', None),
        ("unused: 1", "unused: 2", None),
        ("n * RATE", "n * RATE + 1", "its Python has changed"),
        ("RATE = 1", "RATE = 2", "its Python has changed"),
        ("used: 3", "used: 4", "its var used has changed"),
    ],
)
def test_only_the_code_and_vars_that_a_function_uses_count(site, old, new, reason):
    site.write("own_rows.py", CODE), site.write("rates.py", "RATE = 1\n")
    table = {"source": {"python": "own_rows:rows"}, "mode": "merge", "key": "id"}
    site.define(tables={"b": table}, vars={"used": 3, "unused": 1})
    site.publish("b")
    (file,) = [each for each in site.folder.glob("*.*[ly]") if old in each.read_text()]
    file.write_text(file.read_text().replace(old, new))
    site.publish("b")
    assert rebuilt(site) == reason


@everywhere
@pytest.mark.parametrize("keys", [{}, {"mode": "append", "key": []}, {"mode": "history"}])
def test_a_rebuild_that_would_lose_rows_is_held_and_forward_only_goes_on(site, db, keys):
    define(site, model(**keys)), run_both(site, "1,1", "2,2")
    define(site, model(TIMES_TEN, **keys))
    held = run_both(site, "3,3")
    assert held.failed == ["rebuild"] and "b --forward-only" in held.verdicts["rebuild"].finding
    site.publish("b", forward_only=["b"], by="ann", reason="the old rows have no source")
    run_both(site, "4,4")
    assert pairs(db) == [(1, 1), (2, 2), (3, 30), (4, 40)]
    waived = Project.load(site.folder).history("b")[1]
    assert (waived.forward_only, waived.by) == (True, "ann") and "no source" in waived.reason


def test_forward_only_on_a_table_waives_its_definition_but_no_rollback_above(site, db):
    define(site), run_both(site, "1,1")
    define(site, model(TIMES_TEN, forward_only=True)), run_both(site, "1,1", "2,2")
    assert pairs(db) == [(1, 1), (2, 20)]
    roll_back(site), site.publish("b")
    assert (pairs(db), rebuilt(site)) == ([(1, 10)], "t was rolled back")


def test_a_feed_with_no_new_file_puts_a_waiver_on_record(site, db):
    feed = pair_table(source={"csv": "*.csv", "only_new": True}, mode="merge")
    site.define(tables={"t": feed}), site.write("1.csv", "id,n\n1,1\n"), site.publish()
    site.define(tables={"t": feed | {"latest": "n"}}), site.publish(forward_only=["t"])
    assert site.publish().load.is_unchanged and pairs(db, "t") == [(1, 1)]


def test_a_rebuild_that_is_asked_for_may_lose_keys_but_not_all(site, db):
    define(site, t=pair_table(allow_empty=True)), run_both(site, "1,1", "2,2")
    assert run_both(site, rebuild=["b"]).failed == ["rebuild"]
    assert not run_both(site, "2,2", rebuild=["b"]).failed and pairs(db) == [(2, 2)]


def test_a_rebuild_from_outside_is_held_by_shrink(site):
    site.define(tables={"t": pair_table(mode="merge")})
    site.write("t.csv", "id,n\n" + "".join(f"{id},1\n" for id in range(100))), site.publish()
    site.write("t.csv", "id,n\n1,1\n")
    assert site.publish(rebuild=["t"]).failed == ["shrink"]


@everywhere
def test_a_rebuild_keeps_views_and_drops_a_column_only_with_alter(site, db):
    define(site), run_both(site, "1,1"), db.execute("create view ids as select id from b")
    define(site, model(f"select id, n as other from t where {NEW}"))
    with stops("n would be dropped.*--alter b"):
        site.publish("b")
    site.publish("b", alter=["b"])
    assert db.rows("select id, other from b join ids using (id)") == [(1, 1)]


@everywhere
@pytest.mark.parametrize("keys", [{}, {"mode": "append", "key": []}])
def test_a_rollback_reaches_through_a_plain_model_and_takes_only_its_own_rows(site, db, keys):
    b = model(f"select id, n from m where {NEW}", **keys)
    define(site, b, more={"m": {"source": {"sql": "select * from t"}}})
    for lines in (["1,1"], ["1,1", "99,9"]):
        site.write("t.csv", "\n".join(["id,n", *lines, ""]))
        site.publish(), site.publish("m"), site.publish("b")
    roll_back(site), site.publish("m")
    assert not site.publish("b").failed and (pairs(db), rebuilt(site)) == (
        [(1, 1)],
        "m was rebuilt",
    )


def test_rows_that_a_table_has_kept_hold_the_rebuild_after_a_rollback(site, db):
    define(site), run_both(site, "1,1"), run_both(site, "2,2"), run_both(site, "99,9")
    roll_back(site)
    assert "etl-assets rollback b" in site.publish("b").verdicts["rebuild"].finding
    roll_back(site, "b")
    assert not site.publish("b").failed and (pairs(db), rebuilt(site)) == ([(1, 1), (2, 2)], None)


def test_a_rollback_of_a_load_that_was_never_read_rebuilds_nothing(site):
    define(site), run_both(site, "1,1")
    site.publish(), roll_back(site), site.publish("b")
    assert not rebuilt(site)


@everywhere
def test_an_emptied_table_is_rebuilt_but_not_one_that_its_own_deletes_emptied(site, db):
    define(site, model(deletes={"when": "n < 0"}, lookback=5))
    run_both(site, "1,1", "9,9"), run_both(site, "1,1", "9,9", "10,1"), db.execute("delete from b")
    with stops("has been emptied"):
        roll_back(site, "b")
    site.publish("b")
    assert rebuilt(site) == "it was emptied"
    run_both(site, "1,-1", "9,-1", "10,-1", full=True), site.publish("b")
    assert (pairs(db), rebuilt(site)) == ([], None)


@pytest.mark.parametrize("keys", [{}, {"mode": "append", "key": []}])
def test_a_column_that_a_query_gains_is_filled_in_the_older_rows(site, db, keys):
    db.execute("create table src as select 1 as id")
    site.define(tables={"b": model(f"select * from src where {NEW}", **keys)}), site.publish("b")
    db.execute("alter table src add n integer default 7", "insert into src values (2, 8)")
    site.publish("b")
    assert pairs(db) == [(1, 7), (2, 8)]


@everywhere
def test_a_waiting_or_held_load_is_void_once_its_input_is_published(site):
    define(site, model(checks={"small": {"range": "n", "max": 5}}))
    run_both(site, "1,1"), site.stage("b"), site.publish()
    with stops("t, which it has read, has been published since"):
        swap_staged(site.run(), "b")
    run_both(site, "2,9"), roll_back(site)
    with stops("t, which it has read, has been rolled back since"):
        approve(site, "b")


def test_a_runs_own_load_outlasts_a_publication_above_but_no_rollback(site):
    define(site), run_both(site, "1,1")
    site.stage("b", run := site.run()), site.publish(), swap_staged(run, "b")
    site.stage("b", run := site.run()), roll_back(site)
    with stops("has been rolled back since"):
        swap_staged(run, "b")
    site.publish("b")
    assert rebuilt(site) == "t was rolled back"  # It may have read the load that came meanwhile.


@pytest.mark.parametrize("statement", ["drop table b", "delete from b"])
def test_an_increment_is_not_published_once_the_rows_before_it_are_gone(site, db, statement):
    define(site), run_both(site, "1,1"), site.stage("b", run := site.run()), db.execute(statement)
    with stops("the table has been (dropped|emptied) since"):
        swap_staged(run, "b")


def test_a_rollback_is_refused_while_a_partner_stands_on_its_rows(site, db):
    feeds = {
        name: pair_table(source={"csv": f"{name}*.csv", "only_new": True}, mode="append")
        for name in "tb"
    }
    site.define(tables=feeds, together=[["t", "b"]])
    for id, names in ((1, "tb"), (2, "t"), (2, "b")):
        for name in names:
            site.write(f"{name}{id}.csv", f"id,n\n{id},1\n")
        site.publish()
    with stops("Undo that first: etl-assets rollback b"):
        roll_back(site)
    roll_back(site, "b"), roll_back(site)
    with stops("Undo that first: etl-assets rollback t"):
        roll_back(site, "b")
    assert pairs(db) == pairs(db, "t") == [(1, 1)]


def test_skip_unchanged_follows_the_cursor_and_the_clock_in_deletes(site, db):
    define(site, model(f"select * from t where {NEW} order by id limit 1", skip_unchanged=True))
    run_both(site, "1,1", "2,2"), site.publish("b"), site.publish("b")
    assert site.publish("b").load.is_unchanged and pairs(db) == [(1, 1), (2, 2)]
    deletes = {"when": "n < strftime('%s', 'now')"}
    site.define(tables={"u": pair_table(mode="merge", deletes=deletes, skip_unchanged=True)})
    site.publish("u")
    assert not site.publish("u").load.is_unchanged


def test_skip_unchanged_tells_an_upstream_database_that_was_made_anew(site, db):
    b = {"source": {"sql": "select * from t", "connection": "raw"}, "skip_unchanged": True}
    tables = {"t": pair_table(connection="raw"), "b": b}
    site.define({"raw": "sqlite:///raw.db"}, target="warehouse", tables=tables)
    run_both(site, "1,1"), (site.folder / "raw.db").unlink(), run_both(site, "2,2")
    assert pairs(db) == [(2, 2)]


@native
def test_a_model_that_reads_itself_finds_itself_empty_in_a_rebuild(site, db):
    db.execute("create table b (id integer primary key, n bigint)")
    total = "select t.id, t.n + coalesce(b.n, 0) as n from t left join b on b.id = t.id"
    define(site, model(f"{total} where t.id > (select coalesce(max(id), 0) from b)", cursor=None))
    run_both(site, "1,1", "2,2"), site.publish("b", rebuild=["b"])
    assert pairs(db) == [(1, 1), (2, 2)]


def test_with_no_key_a_lost_value_of_the_cursor_holds_a_rebuild(site):
    keyless = {"mode": "append", "key": []}
    define(site, model(**keyless)), run_both(site, "1,1")
    define(site, model(TIMES_TEN, **keyless))
    assert run_both(site, "2,2", "3,3").failed == ["rebuild"]


def test_a_rebuild_of_a_source_that_gives_one_date_is_held_though_it_is_asked_for(site):
    site.define(tables={"t": pair_table("%d.csv", mode="merge")})
    for id in (1, 2):
        site.write(f"0{id}.csv", f"id,n\n{id},1\n"), site.publish(date=DAY.replace(day=id))
    assert site.publish(date=DAY.replace(day=2), rebuild=["t"]).failed == ["rebuild"]


def test_a_rollback_reaches_through_a_task(site, db):
    db.execute("create table m (id integer, n integer)")
    fill = {"sql": ["delete from m", "insert into m select * from t"], "destructive": True}
    define(site, model(f"select id, n from m where {NEW}"), tasks={"fill": fill})
    for text in ("1,1\n", "1,1\n99,9\n"):
        (
            site.write("t.csv", f"id,n\n{text}"),
            site.publish(),
            site.perform("fill"),
            site.publish("b"),
        )
    roll_back(site), site.perform("fill"), site.publish("b")
    assert pairs(db) == [(1, 1)]


def test_rows_that_another_input_may_have_dropped_do_not_go_with_a_rollback(site):
    b = model(f"select id, u.n from u where {NEW} and exists (select 1 from t)")
    define(site, b, more={"u": pair_table("u.csv")})
    for text in ("1,1\n", "1,1\n2,2\n"):
        site.write("u.csv", f"id,n\n{text}"), site.publish("u"), run_both(site, "1,1")
    site.write("u.csv", "id,n\n1,1\n"), site.publish("u"), roll_back(site)
    assert site.publish("b").failed == ["rebuild"]


def test_a_var_that_a_function_has_looked_for_in_vain_counts(site):
    site.write("hopeful.py", "def rows(context):\n return [{'id': context.vars.get('z', 1)}]")
    tables = {"b": {"source": {"python": "hopeful:rows"}, "mode": "merge", "key": "id"}}
    site.define(tables=tables), site.publish("b")
    site.define(tables=tables, vars={"z": 1}), site.publish("b")
    assert rebuilt(site) == "its var z has changed"


def test_skip_unchanged_loads_a_table_that_was_emptied(site, db):
    define(site, t=pair_table(skip_unchanged=True)), run_both(site, "1,1")
    db.execute("delete from t"), site.publish()
    assert pairs(db, "t") == [(1, 1)]


def test_a_merge_of_passing_files_takes_a_new_column_but_not_a_new_reading(site, db):
    def load(text, **columns):
        site.define(tables={"t": pair_table(mode="merge", columns={"id": "integer"} | columns)})
        site.write("t.csv", text)
        return site.publish()

    load("id,n\n1,1\n", n="integer")
    assert load("id,n,m\n2,2,3\n", n="bigint", m="integer").publication
    assert db.rows("select * from t order by id") == [(1, 1, None), (2, 2, 3)]
    swapped = {"n": {"type": "bigint", "from": "m"}, "m": {"type": "integer", "from": "n"}}
    assert load("id,n,m\n2,2,3\n", **swapped).failed == ["rebuild"]
