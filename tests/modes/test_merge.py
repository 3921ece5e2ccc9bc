"""Merges and appends: which row wins, what is written, and what the checks see."""

import pytest

from tests.site import everywhere, pair_table, pairs_csv
from tests.swap.scenes import (
    define,
    native,
    publish_rows,
    roll_back,
    stage_rows,
    stops,
    swap_staged,
)

ROWS = "select id, n from t order by id"
WHEN = {"when": "n < 0"}


def publish(site, *lines, head="id,n", **options):
    site.write("t.csv", "\n".join([head, *lines, ""]))
    return site.publish(**options)


def counts(outcome):
    return list(outcome.publication.counts.values())


@everywhere
def test_a_later_file_wins_but_one_file_may_not_repeat_a_key(site, db):
    define(site, path="t_*.csv", mode="merge")
    site.write("t_1.csv", "id,n\n1,9\n2,1\n"), site.write("t_2.csv", "id,n\n1,2\n")
    site.publish()
    site.write("t_1.csv", "id,n\n1,9\n1,8\n")
    assert "`latest: COLUMN`" in site.publish().verdicts["key"].finding
    assert db.rows(ROWS) == [(1, 2), (2, 1)]


@everywhere
def test_a_query_may_repeat_a_key_and_full_lets_the_source_win(site, db):
    db.execute("create table src (id integer, n integer)", "insert into src values (1, 5), (1, 7)")
    site.define(
        tables={
            "t": {
                "source": {"sql": "select * from src"},
                "mode": "merge",
                "key": "id",
                "latest": "n",
            }
        }
    )
    site.publish()
    db.execute("delete from src where n = 7")
    assert counts(site.publish()) == [0, 0, 0] and db.rows(ROWS) == [(1, 7)]
    assert counts(site.publish(full=True)) == [0, 1, 0] and db.rows(ROWS) == [(1, 5)]


@native
def test_equal_rows_fire_no_trigger(site, db):
    define(site, mode="merge")
    publish_rows(site, count=3, n=1)
    note = "insert into touched values (new.id);"
    db.execute("create table touched (id integer)")
    if db.kind == "sqlite":
        db.execute(f"create trigger note after update on t begin {note} end")
    elif db.kind == "duckdb":
        db.execute(
            "create trigger note after update on t referencing new table as changed "
            "for each statement insert into touched select id from changed"
        )
    else:
        db.execute(
            "create function f() returns trigger language plpgsql "
            f"as 'begin {note} return new; end'",
            "create trigger note after update on t for each row execute function f()",
        )
    assert counts(publish(site, "1,1", "2,", "3,1")) == [0, 1, 0]
    assert db.column("select id from touched") == [2]


@everywhere
def test_a_row_that_others_reference_is_neither_deleted_nor_rolled_back(site, db):
    define(site, mode="merge", deletes=WHEN)
    publish(site, "1,1"), publish(site, "2,1")
    db.execute(
        f"create table child (id integer, foreign key (id) references t (id) {db.on_delete()})",
        "insert into child values (2)",
    )
    for attempt in (lambda: publish(site, "2,-1"), lambda: roll_back(site)):
        with stops(r"1 row of \S*child would lose"):
            attempt()
    assert counts(publish(site, "1,-1")) == [0, 0, 1] and db.column("select id from child") == [2]


@everywhere
def test_a_parent_and_its_child_are_deleted_and_restored_together(site, db):
    db.execute(
        "create table t (id integer primary key, n integer)",
        "create table u (id integer primary key, n integer, foreign key (id) references t (id))",
    )
    keys = {"mode": "merge", "deletes": {"missing": True}}
    known = {"known": {"references": "t.id", "column": "id"}}
    site.define(
        tables={"t": pair_table(**keys), "u": pair_table(**keys, checks=known)},
        together=[["t", "u"]],
    )
    for count in (3, 2):
        publish_rows(site, count, n=1)
    assert db.column("select count(*) from u union select count(*) from t") == [2]
    roll_back(site)
    assert db.column("select count(*) from u union select count(*) from t") == [3]


@everywhere
def test_an_undo_restores_kept_columns_of_deleted_rows_and_leaves_those_of_others(site, db):
    db.execute("create table t (id integer primary key, n integer, note varchar(9))")
    define(site, mode="merge", deletes=WHEN, keep=["note"])
    publish(site, "1,1", "2,1")
    db.execute("update t set note = 'before'")
    publish(site, "1,-1", "2,2")
    db.execute("update t set note = 'after'")
    roll_back(site)
    assert db.rows("select * from t order by id") == [(1, 1, "before"), (2, 1, "after")]


@native
def test_checks_see_the_table_as_it_would_be(site):
    checks = {"alone": {"unique": "n"}, "steady": {"max_shrink": 1}}
    define(site, mode="merge", deletes=WHEN | {"mark": "gone"}, checks=checks)
    publish(site, "1,1", "2,2", "3,3")
    assert publish(site, "4,2").failed == ["alone"]
    assert publish(site, "1,-1", "2,-1").failed == ["steady"]
    assert publish(site, "1,-1", "2,-1", "4,2").failed == []


@everywhere
def test_a_load_is_worked_out_again_if_another_is_published_first(site, db):
    define(site, mode="merge", latest="n")
    earlier, later = stage_rows(site, count=1, n=5), stage_rows(site, count=2, n=3)
    swap_staged(earlier), swap_staged(later)
    assert db.rows(ROWS) == [(1, 5), (2, 3)]


@pytest.mark.on("sqlite", "duckdb", "postgres", "mariadb", "generic-postgres")
def test_columns_come_and_widen_without_alter_and_stay_after_a_rollback(site, db):
    head, warnings = "id,n,note", []
    define(site, mode="merge", latest="n")
    publish(site, "1,1")
    define(
        site,
        mode="merge",
        latest="n",
        forward_only=True,
        columns={"id": "bigint", "n": "decimal(14,2)", "note": "varchar(1)"},
    )
    publish(site, "1,2.5,x", "5000000000,1,y", head=head, warn=warnings.append)
    (warning,) = warnings
    assert "gained note, which is NULL in the older rows" in warning and "--full" in warning
    roll_back(site)
    assert db.rows("select * from t") == [(1, 1, None)]
    narrower = {"id": "integer", "n": "decimal(14,2)", "note": "varchar(1)"}
    define(site, mode="merge", forward_only=True, columns=narrower)
    with stops("id would change from .* --alter t"):
        publish(site, "1,1,x", head=head)


@pytest.mark.on("postgres")
def test_a_source_column_that_has_grown_widens_and_any_type_is_compared(site, db):
    db.execute(
        "create domain code as integer not null",
        "create table src (id integer, word varchar(1), doc json, spot point, c code)",
        "insert into src values (1, 'a', '{}', '(1,1)', 1)",
    )
    site.define(
        tables={"t": {"source": {"sql": "select * from src"}, "mode": "merge", "key": "id"}}
    )
    site.publish()
    db.execute(
        "alter table src alter word type varchar(5)",
        "insert into src values (2, 'three', '[]', null, 2)",
    )
    assert counts(site.publish()) == [1, 0, 0]
    db.execute("update src set spot = '(1,2)' where id = 1")
    assert counts(site.publish()) == [0, 1, 0]
    roll_back(site)
    assert db.rows("select word, spot::text from t order by id") == [
        ("a", "(1,1)"),
        ("three", None),
    ]


@native
def test_rows_with_no_cursor_are_never_appended_twice(site, db):
    define(site, mode="append", cursor="n", key=[])
    publish(site, "1,", "2,5")
    assert counts(publish(site, "1,", "2,5", "1,", "3,4")) == [2, 0, 0]
    db.execute("delete from t where id = 3")
    with stops("1 row of its last publication can no longer be found"):
        roll_back(site)


@everywhere
def test_an_append_with_a_key_skips_what_it_has_and_refuses_a_second_use(site, db):
    define(site, mode="append", cursor="n")
    publish(site, "1,1")
    assert counts(publish(site, "1,1", "2,2")) == [1, 0, 0]
    assert publish(site, "1,3").failed == ["key"]
    roll_back(site)
    assert db.rows(ROWS) == [(1, 1)]


def test_a_faulty_condition_is_named_before_anything_is_published(site, db):
    define(site, mode="merge", deletes={"when": "nn < 0"})
    with stops("`deletes: when` is not a condition.*nn"):
        publish(site, "1,1")
    assert db.work_tables() == []


@native
def test_a_trial_reads_the_merge_as_it_would_be_published(site, db):
    total = {"source": {"sql": "select sum(n) as n from t"}, "checks": {"is": {"expect": "n = 9"}}}
    site.define(tables={"t": pair_table(mode="merge", deletes=WHEN), "u": total})
    publish(site, "1,1", "2,2")
    site.write("t.csv", "id,n\n1,-1\n3,7\n")
    site.stage("t", run := site.run(trial=True))
    assert site.stage("u", run).failed == [] and db.rows(ROWS) == [(1, 1), (2, 2)]


@everywhere
def test_a_period_that_was_emptied_comes_back(site, db):
    columns, period = {"day": "timestamptz", "n": "integer"}, {"column": "day", "every": "day"}
    define(site, columns=columns, period=period, key=[], allow_empty=True)
    publish(site, "2026-03-01 10:00Z,1", "2026-03-01 11:00Z,2", head="day,n")
    db.execute("insert into t (n) values (4)")
    assert counts(publish(site, head="day,n")) == [0, 0, 2]
    define(site, columns=columns, period=period | {"every": "month"}, key=[])
    for total in (7, 4):
        roll_back(site)
        assert db.value("select sum(n) from t") == total


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"mode": "append"}, "only_new"),
        ({"latest": "n"}, "latest needs mode: merge or history"),
        ({"mode": "merge", "track": ["n"]}, "track needs mode: history"),
        ({"mode": "merge", "deletes": {"mark": "gone"}}, "needs `when"),
        ({"mode": "merge", "deletes": WHEN | {"mark": "n"}}, 'adds "n"'),
        ({"mode": "merge", "deletes": {"missing": True}, "cursor": "n"}, "count as missing"),
        ({"mode": "merge", "deletes": {"missing": True}, "max_rejects": 1}, "count as missing"),
        ({"mode": "history", "track": ["m"]}, 'no column "m"'),
    ],
)
def test_what_cannot_work_is_refused(site, keys, message):
    define(site, **keys), site.write("t.csv", pairs_csv(1))
    with stops(message):
        site.run()


@pytest.mark.parametrize(
    "keys", [{"mode": "merge"}, {"mode": "merge", "latest": "n"}, {"mode": "history"}]
)
def test_the_time_of_loading_makes_no_row_differ(site, keys):
    stamp = {"type": "timestamptz", "meta": "loaded_at"}
    define(site, columns={"id": "integer", "n": "integer", "at": stamp}, **keys)
    publish(site, "1,1")
    assert counts(publish(site, "1,1", "2,1")) == [1, 0, 0]


@pytest.mark.on("postgres", "mariadb")
def test_a_narrower_type_is_refused_by_name_though_old_values_would_not_fit(site):
    keys = {"mode": "merge", "forward_only": True, "deletes": {"missing": True, "mark": "gone"}}
    define(site, **keys), publish(site, "1,100000")
    define(site, columns={"id": "integer", "n": "smallint"}, **keys)
    with stops("n would change from int.* --alter t"):
        publish(site, "2,1")


@pytest.mark.on("sqlite", "postgres", "duckdb")
def test_a_partner_reads_the_stamps_that_unchanged_rows_keep(site, db):
    columns = {"id": "integer", "n": "integer", "at": {"type": "timestamptz", "meta": "loaded_at"}}
    model = {"source": {"sql": 'select id, "at" from t'}}
    tables = {"t": pair_table(columns=columns, mode="merge"), "u": model}
    site.define(tables=tables, together=[["t", "u"]])
    publish(site, "1,1", "2,1"), publish(site, "1,1", "2,2")
    kept, read = (db.column(f'select "at" from {name} order by id') for name in "tu")
    assert read == kept and kept[0] != kept[1]


@pytest.mark.on("sqlite", "postgres", "duckdb")
def test_a_month_that_becomes_30_days_is_a_change(site):
    columns = {"id": "integer", "term": "interval"}
    table = {"source": {"csv": "t.csv"}, "columns": columns, "mode": "merge", "key": "id"}
    site.define(tables={"t": table})
    site.write("t.csv", "id,term\n1,P1M\n2,P1D\n3,PT1H\n")
    site.publish()
    site.write("t.csv", "id,term\n1,P30D\n2,PT24H\n3,PT60M\n")
    assert site.publish().publication.counts["updated"] == 2
