"""`deletes: within`: groups of rows that each file, record or query gives whole."""

import json
import random
from collections import Counter

import pytest

from tests.site import THOROUGH, everywhere
from tests.swap.scenes import approve, native, roll_back, stops

COLUMNS = {"o": "text", "sku": "integer", "n": "integer"}
WITHIN = {"within": ["o"]}
KEYED = {"key": ["o", "sku"]}
LINES = {"o": "text", "at": "integer", "sku": {"type": "integer", "from": "lines.sku"}}


def define(site, **keys):
    source = {"csv": "in/*.csv", "only_new": True}
    table = {"source": source, "columns": COLUMNS, "mode": "merge", "deletes": WITHIN}
    site.define(tables={"t": table | keys})


def define_orders(site, **keys):
    source = {"json": "in/*.json", "explode": "lines", "only_new": True}
    table = {"source": source, "columns": LINES, "mode": "merge", **KEYED}
    site.define(tables={"t": table | keys})


def write(site, name, *lines):
    site.write(f"in/{name}.csv", "\n".join(["o,sku,n", *lines, ""]))


def write_orders(site, name, *orders):
    """Each order is an id, a time and the skus of its lines."""
    records = [{"o": o, "at": at, "lines": [{"sku": n} for n in skus]} for o, at, skus in orders]
    site.write(f"in/{name}.json", "".join(f"{json.dumps(each)}\n" for each in records))


def lines(db):
    return [f"{o}{sku}" for o, sku in db.rows("select o, sku from t order by o, sku")]


def after_file(table, rows, keys):
    """The rows that one file leaves, with `n` as its `latest` if it has one."""
    if "key" not in keys:
        return [row for row in table if row[0] not in {each[0] for each in rows}] + rows
    key = (lambda row: row[1]) if keys["key"] == ["sku"] else (lambda row: row[:2])
    groups, given = {row[0] for row in rows}, {key(row): row for row in rows}
    left = {key(row): row for row in table if row[0] not in groups or key(row) in given}
    for its_key, row in given.items():
        if "latest" not in keys or row[2] >= left.get(its_key, row)[2]:
            left[its_key] = row
    return list(left.values())


KINDS = {
    "keyless": ({}, "1 = 1"),
    "moving": ({"key": ["sku"]}, "1 = 1"),
    "latest": (KEYED | {"latest": "n"}, "1 = 1"),
    "marked": (KEYED | {"latest": "n", "deletes": WITHIN | {"mark": "gone"}}, "gone is null"),
    "history": (KEYED | {"mode": "history"}, "valid_to is null"),
    "timed history": (KEYED | {"mode": "history", "latest": "n"}, "valid_to is null"),
}


@everywhere
@pytest.mark.parametrize("seed", range(5 if THOROUGH else 1))
@pytest.mark.parametrize("kind", KINDS if THOROUGH else ["keyless", "timed history"])
def test_files_leave_the_same_rows_however_many_a_load_takes(site, db, kind, seed):
    load_random_files(site, db, kind, seed)


@pytest.mark.parametrize("kind", ["moving", "latest", "marked", "history"])
def test_files_leave_the_same_rows_where_keys_move_lose_or_are_marked(site, db, kind):
    load_random_files(site, db, kind, seed=0)


def load_random_files(site, db, kind, seed):
    keys, is_current = KINDS[kind]
    define(site, **keys)
    rng, table, number = random.Random(f"{kind}{seed}"), [], 10
    for files in (3, 1, 4):
        before = table
        for _ in range(files):
            skus = rng.sample(range(4), rng.randint(1, 4))
            rows = [(rng.choice("aAb"), sku, rng.randint(1, 999)) for sku in skus]
            write(site, number := number + 1, *(",".join(map(str, row)) for row in rows))
            table = after_file(table, rows, keys)
        assert site.publish().failed == []
        assert Counter(db.rows(f"select o, sku, n from t where {is_current}")) == Counter(table)
    roll_back(site)
    assert Counter(db.rows(f"select o, sku, n from t where {is_current}")) == Counter(before)
    site.publish(rebuild=["t"], accept=["t.rebuild"])
    assert Counter(db.rows(f"select o, sku, n from t where {is_current}")) == Counter(table)


@everywhere
@pytest.mark.parametrize("seed", range(5 if THOROUGH else 1))
@pytest.mark.parametrize("latest", ["at", None] if THOROUGH else ["at"])
def test_an_exploded_record_has_the_lines_of_its_last_version(site, db, latest, seed):
    define_orders(site, latest=latest)
    rng, last, number = random.Random(seed), {}, 10
    for files in (3, 1, 3):
        for _ in range(files):
            orders = [
                (o, rng.randint(1, 5), rng.sample(range(3), rng.randint(0, 2))) for o in "abcd"
            ]
            write_orders(site, number := number + 1, *orders)
            for o, at, skus in orders:
                if not latest or at >= last.get(o, (0,))[0]:
                    last[o] = (at, skus)
        assert site.publish().failed == []
        expected = [(o, at, sku) for o, (at, skus) in last.items() for sku in skus]
        assert sorted(db.rows("select o, t.at, sku from t")) == sorted(expected)


@native
def test_an_older_record_does_not_refill_an_order_that_was_emptied(site, db):
    define_orders(site, latest="at")
    for name, orders in enumerate([[("a", 5, []), ("b", 1, [1])], [("a", 3, [1]), ("b", 2, [])]]):
        write_orders(site, name, *orders), site.publish()
    assert lines(db) == []


def test_an_emptied_record_loses_its_lines_and_finds_its_group_in_the_name_of_its_file(site, db):
    shop = {"type": "text", "meta": "file", "regex": r"(\w)_"}
    define_orders(site, columns=LINES | {"shop": shop}, key=["shop", "o", "sku"])
    write_orders(site, "x_1", ("a", 1, [1])), write_orders(site, "y_1", ("a", 1, [2]))
    site.publish()
    write_orders(site, "x_2", ("a", 2, [])), site.publish()
    assert lines(db) == ["a2"]


def test_an_empty_list_keeps_the_lines_that_an_exploded_record_lacks(site, db):
    define_orders(site, deletes={"within": []})
    for sku in (1, 2):
        write_orders(site, sku, ("a", 1, [sku])), site.publish()
    assert lines(db) == ["a1", "a2"]


@native
def test_only_a_file_with_no_reject_deletes_what_it_lacks(site, db):
    define(site, **KEYED)
    write(site, 1, "a,1,1", "a,2,1", "b,1,1", "b,2,1"), site.publish()
    write(site, 2, "a,1,2", "a,2,x"), write(site, 3, "b,1,2")
    assert site.publish().failed == ["rejects"]
    approve(site)
    assert lines(db) == ["a1", "a2", "b1"]


@everywhere
@pytest.mark.parametrize("keys", [{}, KEYED])
def test_a_query_replaces_the_groups_that_its_cursor_finds(site, db, keys):
    db.execute(
        "create table src (o varchar(5), sku integer, n integer)",
        "insert into src values ('a', 1, 1), ('a', 2, 1), ('b', 1, 2)",
    )
    sql = "select * from src where o in (select o from src where :cursor is null or n > :cursor)"
    define(site, source={"sql": sql}, columns={}, cursor="n", lookback=0, **keys)
    site.publish()
    db.execute("delete from src where sku = 1", "insert into src values ('a', 3, 3)")
    site.publish()
    assert lines(db) == ["a2", "a3", "b1"]


@native
def test_checks_and_the_diff_count_what_a_group_loses(site):
    define(site, checks={"steady": {"max_shrink": "30%"}, "calm": {"max_change": 1}})
    write(site, 1, "a,1,1", "a,2,1", "a,3,1", *(f"b,{sku},1" for sku in range(4))), site.publish()
    write(site, 2, "a,7,1", "a,8,1", "a,9,1"), write(site, 3, "a,1,1")
    verdicts = site.publish().verdicts
    assert "5 rows against 7" in verdicts["steady"].finding
    assert "remove 2 of 7" in verdicts["calm"].finding


def test_a_row_with_no_group_is_rejected_where_no_key_could_replace_it(site):
    define(site), write(site, 1, ",1,1")
    assert site.publish().failed == ["rejects"]


ROW_WISE = {"sql": "select * from src -- join\nwhere :cursor is null or n >= :cursor"}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"deletes": {"within": ["m"]}}, 'no column "m"'),
        (KEYED | {"deletes": {"within": []}}, "needs `when"),
        ({"deletes": WITHIN | {"missing": True}}, "choose one"),
        ({"deletes": WITHIN | {"mark": "gone"}}, "needs a key"),
        ({"latest": "n"}, "needs a key"),
        ({"mode": "history"}, "needs a key"),
        ({"key": "o"}, "each group is one key"),
        (KEYED | {"max_rejects": 1}, "count as missing"),
        ({"source": {"table": "src"}, "cursor": "n"}, "only some rows of a group"),
        ({"source": ROW_WISE, "cursor": "n"}, "only some rows of a group"),
    ],
)
def test_groups_that_cannot_be_whole_are_refused_by_line(site, keys, message):
    define(site, **keys)
    with stops(rf"etl.yaml:\d+.*{message}"):
        site.run()
