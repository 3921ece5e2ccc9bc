"""Held loads: what is kept, how it compares, and who may publish it."""

import datetime as dt
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from etl_assets import Project
from etl_assets.errors import EtlError
from etl_assets.operations import review
from tests.site import everywhere, pair_table, pairs_csv
from tests.swap.scenes import (
    approve,
    approving,
    count_min_max,
    define,
    native,
    publish_rows,
    roll_back,
    stops,
    swap_staged,
)

SMALL = {"small": {"range": "n", "max": 5}}
WORDS = {"id": "integer", "n": "integer", "word": "text"}


def held(site):
    return Project.load(site.folder).review()


def counts(diff):
    return [diff.added, diff.removed, diff.changed, diff.unchanged]


def hold_rows(site, **keys):
    """Three rows of 1 are published, and two of 9 held."""
    define(site, checks=SMALL, **keys)
    publish_rows(site, count=3, n=1)
    assert publish_rows(site, count=2, n=9) is None


@everywhere
def test_a_held_load_is_compared_exactly_and_published_as_it_was(site, db):
    define(site, columns=WORDS, checks=SMALL)
    site.write("t.csv", "id,n,word\n1,1,a\n2,1,a\n3,1,a\n4,1,a\n5,1,a\n")
    site.publish()
    site.write("t.csv", "id,n,word\n1,1,a\n2,1,A\n3,9,\n4,1,a \n6,1,b\n")
    site.publish(), site.write("t.csv", "gone")
    (load,) = held(site)
    assert (load.failed, load.rows, load.bytes > 0) == (["small"], 5, True)
    diff = Project.load(site.folder).diff("t")
    assert (counts(diff), diff.columns) == ([1, 1, 3, 1], {"word": 3, "n": 1})
    assert diff.samples["removed"] == [{"id": 5, "n": 1, "word": "a"}]
    change = {"key": {"id": 3}, "old": {"n": 1, "word": "a"}, "new": {"n": 9, "word": None}}
    assert change in diff.samples["changed"]
    with stops("held for `etl-assets review`"):
        swap_staged(site.run())
    assert approve(site)[0].accepted == ["small"] and count_min_max(db) == (5, 1, 9)
    last = Project.load(site.folder).history("t")[0]
    assert (last.approved_by, last.reason, held(site)) == ("finance", "it is right", [])


@everywhere
def test_rows_with_no_key_are_compared_as_multisets(site):
    define(site, columns=WORDS, key=[], checks=SMALL)
    site.write("t.csv", "id,n,word\n1,1,a\n1,1,a\n2,1,\n"), site.publish()
    site.write("t.csv", "id,n,word\n1,1,a\n1,1,A\n2,1,\n2,1,\n3,9,\n"), site.publish()
    diff = Project.load(site.folder).diff("t")
    assert counts(diff) == [3, 1, 0, 2] and len(diff.samples["added"]) == 3
    assert diff.samples["removed"] == [{"id": 1, "n": 1, "word": "a"}]


@pytest.mark.on("sqlite", "duckdb", "postgres", "mariadb")
@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"mode": "merge"}, [0, 0, 2, 1]),
        ({"mode": "merge", "deletes": {"missing": True}}, [0, 1, 2, 0]),
        ({"mode": "history"}, [2, 0, 2, 1]),
        ({"mode": "append", "cursor": "n", "key": []}, [2, 0, 0, 3]),
    ],
)
def test_the_diff_is_what_the_approval_does_in_each_mode(site, db, keys, expected):
    hold_rows(site, **keys)
    assert counts(Project.load(site.folder).diff("t")) == expected
    done = approve(site)[0].counts
    assert [done["inserted"], done["deleted"], done["updated"]] == expected[:3]
    roll_back(site)
    assert count_min_max(db) == (3, 1, 1)


@native
def test_a_change_of_columns_is_told_apart(site):
    define(site, columns=WORDS)
    site.write("t.csv", "id,n,word,more\n1,1,a,2\n"), site.publish()
    define(site, columns={"id": "bigint", "n": "text", "more": "integer"}, review="always")
    assert site.publish().failed == ["review"]
    diff = Project.load(site.folder).diff("t")
    assert [text.partition(" would")[0] for text in diff.schema] == ["more", "word", "id", "n"]
    assert site.publish(trial=True).failed == [] and len(held(site)) == 1


@pytest.mark.parametrize(
    ("then", "why"),
    [
        (lambda site: publish_rows(site, count=1, n=8), "discarded"),
        (lambda site: publish_rows(site, count=1, n=2), "discarded"),
        (lambda site: define(site, checks={}), "definition has changed"),
        (
            lambda site: review.discard_held(run := site.run(), run.project.tables["t"], None),
            "discarded",
        ),
        (roll_back, "discarded"),
    ],
)
def test_an_approval_under_way_is_refused_once_its_load_is_void(site, db, then, why):
    define(site), publish_rows(site, count=1, n=1), hold_rows(site)
    approval = approving(site).approval
    then(site)
    with stops(why):
        swap_staged(site.run(approval=approval))
    assert db.value("select max(n) from t") < 5


def test_a_held_load_expires_and_none_is_kept_unless_it_could_be_published(site, db):
    hold_rows(site, hold="0.05s"), time.sleep(0.06)
    assert held(site) == []
    define(site, checks=SMALL, hold="0s"), publish_rows(site, count=1, n=9)
    define(site), site.write("t.csv", "id,n\n1,1\n1,1\n"), site.publish()
    assert (held(site), db.work_tables()) == ([], [])


@everywhere
def test_of_two_approvals_at_once_one_publishes(site):
    hold_rows(site)

    def attempt(run):
        try:
            return len(swap_staged(run))
        except EtlError as error:
            assert "published this load already" in str(error)
            return 0

    with ThreadPoolExecutor() as pool:
        assert sorted(pool.map(attempt, [approving(site), approving(site)])) == [0, 1]
    assert len(site.history()) == 2


@native
def test_a_list_is_held_and_approved_whole(site, db):
    tables = {"t": pair_table(), "u": pair_table(checks=SMALL)}
    site.define(tables=tables, together=[["t", "u"]])
    publish_rows(site, count=1, n=1), publish_rows(site, count=1, n=9)
    assert [(each.table, each.failed) for each in held(site)] == [("t", []), ("u", ["small"])]
    approve(site, partners=["u"])
    assert db.column("select n from t union select n from u") == [9]
    publish_rows(site, count=1, n=8)
    assert len(Project.load(site.folder).discard("u")) == 2 and held(site) == []


def test_each_period_has_its_own_held_load(site, db):
    period = {"column": "day", "every": "day"}
    define(site, columns={"day": "date", "n": "integer"}, key=[], period=period, checks=SMALL)
    for day, n in ((1, 9), (2, 8), (3, 1)):
        site.write("t.csv", f"day,n\n2026-03-0{day},{n}\n")
        site.publish(date=dt.date(2026, 3, day))
    with stops("several held loads"):
        approve(site)
    approve(site, load=held(site)[1].load), approve(site)
    assert db.column("select n from t order by day") == [9, 8, 1]


def test_a_review_needs_a_hold(site):
    define(site, review="always", hold="0s"), site.write("t.csv", pairs_csv(1))
    with stops("no load would be kept"):
        site.run()


def test_a_held_loads_files_stay_on_record_however_old_it_is(site, db):
    define(site, mode="append", key=[], source={"csv": "t.csv", "only_new": True}, checks=SMALL)
    publish_rows(site, count=2, n=9)
    site.ledger(lambda ledger, table: ledger.files.expire(table, dt.timedelta(0)))
    approve(site)
    assert site.publish().failed == [] and count_min_max(db) == (2, 9, 9)
