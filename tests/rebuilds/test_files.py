"""Files count in their natural order, whenever they come, and the archive is a part of a feed."""

import shutil

import pytest

from etl_assets.project.natural_order import natural_order
from tests.rebuilds.scenes import pairs, verified
from tests.site import DAY, everywhere, pair_table
from tests.swap.scenes import approve, roll_back

ARCHIVE = {"archive": "done/%Y"}


def define(site, source=ARCHIVE, **keys):
    source = {"csv": "in/*.csv", "only_new": True, "settle": "0s"} | source
    site.define(tables={"t": pair_table(source=source, mode="merge") | keys})


def deliver(site, name, *lines, **options):
    site.write(f"in/{name}.csv", "\n".join(["id,n", *lines, ""]))
    return site.publish(**options)


def test_numbers_sort_by_their_values_and_a_name_before_its_variants():
    names = ["a.csv", "a (2).csv", "a-2.csv", "s_09.csv", "s_9.csv", "s_9_v2.csv", "s_10.csv"]
    assert sorted(set(names), key=natural_order) == names


@everywhere
@pytest.mark.parametrize("source", [{}, ARCHIVE])
def test_a_late_or_corrected_file_does_not_overwrite_a_later_one(site, db, source):
    define(site, source), deliver(site, 10, "1,10"), deliver(site, 9, "1,9", "2,9")
    assert pairs(db, "t") == [(1, 10), (2, 9)]
    deliver(site, 8, "3,8"), deliver(site, 9, "1,9", "3,9"), deliver(site, 9, "1,99")
    assert pairs(db, "t") == [(1, 10), (2, 9), (3, 8)] and verified(site, "t") == (0, 0, 0, 1)


def test_a_late_file_is_held_if_it_changes_rows_and_the_later_one_is_gone(site, db):
    define(site, {}), deliver(site, 9, "1,9"), (site.folder / "in/9.csv").unlink()
    assert not deliver(site, 8, "2,8").failed
    (site.folder / "in/8.csv").unlink()
    assert deliver(site, 7, "1,7").failed == ["late_file"] and pairs(db, "t") == [(1, 9), (2, 8)]


def test_with_latest_a_late_file_is_read_alone_unless_it_ties(site, db):
    define(site, latest="at", columns={"id": "integer", "n": "integer", "at": "integer"})

    def send(name, line):
        site.write(f"in/{name}.csv", f"id,n,at\n{line}\n")
        return site.publish()

    send(9, "1,9,1")
    assert send(8, "1,8,2").load.extracted == 1
    assert "run t --full" in send(7, "1,7,2").verdicts["late_file"].finding
    assert not site.publish(full=True).failed and pairs(db, "t") == [(1, 8)]


@everywhere
@pytest.mark.parametrize("mode", ["merge", "history"])
@pytest.mark.parametrize(("later", "late", "left"), [(0, 5, []), (5, 0, [5])])
def test_a_late_file_that_ties_with_a_delete_is_held(site, db, mode, later, late, left):
    columns = {"id": "integer", "n": "integer", "at": "integer"}
    define(site, mode=mode, latest="at", deletes={"when": "n = 0"}, columns=columns)
    for name, line in (9, f"1,{later},2"), (8, "2,1,1"), (7, f"1,{late},2"):
        site.write(f"in/{name}.csv", f"id,n,at\n{line}\n")
        assert site.publish().failed == ["late_file"] * (name == 7)
    assert site.publish(full=True).publication
    assert db.column("select n from t where id = 1") == left


def test_a_rollback_makes_archived_files_new_until_they_are_replaced_or_removed(site, db):
    define(site), deliver(site, 1, "1,1"), deliver(site, 2, "2,2"), roll_back(site)
    site.publish()
    assert pairs(db, "t") == [(1, 1), (2, 2)] and site.publish().load.is_unchanged
    roll_back(site), deliver(site, 2, "2,5")
    assert pairs(db, "t") == [(1, 1), (2, 5)]
    deliver(site, 3, "3,3"), roll_back(site), (site.folder / "done/2026/3.csv").unlink()
    assert site.publish().load.is_unchanged


@pytest.mark.parametrize("loses_ledger", [False, True])
def test_a_rebuild_reads_each_delivery_under_a_fixed_name_and_only_a_last_correction(
    site, db, loses_ledger
):
    define(site)
    for name, line in (("a_1", "5,5"), ("a_1", "6,6"), ("stock", "1,1"), ("stock", "2,2")):
        deliver(site, name, line)
    deliver(site, "stock", "1,3")
    if loses_ledger:
        (site.folder / "warehouse.db").unlink()
    site.publish(rebuild=["t"])
    assert pairs(db, "t") == [(1, 3), (2, 2), (6, 6)] and site.publish().load.is_unchanged


def test_a_rebuild_takes_no_file_of_another_table_from_a_shared_archive(site, db):
    source = {"only_new": True, "settle": "0s", "archive": "done"}
    tables = {n: pair_table(source=source | {"csv": f"{n}/*.csv"}, mode="append") for n in "tu"}
    site.define(tables=tables)
    for id, name in enumerate("tu"):
        site.write(f"{name}/{id}.csv", f"id,n\n{id},1\n"), site.publish(name)
    site.publish(rebuild=["t"])
    assert pairs(db, "t") == [(0, 1)]


def test_a_rebuild_reads_the_files_of_all_dates_under_their_own_run_dates(site, db):
    columns = {"id": "integer", "day": {"type": "date", "meta": "run_date"}}
    define(site, {"csv": "in/%d.csv"}, mode="append", columns=columns)
    for number in (1, 2):
        deliver(site, f"0{number}", f"{number},1", date=DAY.replace(day=number))
    before = db.rows("select * from t order by id")
    site.publish(rebuild=["t"], date=DAY.replace(day=9))
    assert db.rows("select * from t order by id") == before


def test_a_late_file_adds_to_its_periods_archived_files_and_is_held_without_them(site, db):
    source = {"csv": "in/%d_*.csv", "settle": "0s"} | ARCHIVE
    period, columns = {"column": "day", "every": "day"}, {"day": "date", "n": "integer"}
    site.define(tables={"t": {"source": source, "period": period, "columns": columns}})

    def send(name, n):
        site.write(f"in/01_{name}.csv", f"day,n\n{DAY},{n}\n")
        return site.publish()

    send("a", 1), send("b", 2), send("a", 3)
    assert db.column("select n from t order by n") == [2, 3]
    shutil.rmtree(site.folder / "done")
    assert send("c", 4).failed == ["late_file"]
    approve(site)
    assert db.column("select n from t") == [4]


def test_a_rebuild_that_lacks_one_of_the_tables_files_is_held(site):
    define(site, {}), deliver(site, 1, "1,1"), deliver(site, 2, "1,2")
    (site.folder / "in/2.csv").unlink(), define(site, {}, latest="n")
    assert "without in/2.csv, which is gone" in site.publish().verdicts["rebuild"].finding


@pytest.mark.parametrize("mode", ["merge", "history"])
def test_a_correction_undoes_its_earlier_version_in_spite_of_latest(site, db, mode):
    define(site, mode=mode, latest="n", deletes={"when": "n = 5"})
    deliver(site, 1, "1,1", "2,1", "3,1"), deliver(site, 2, "1,5", "3,2062")
    deliver(site, 2, "2,5", "3,2026")
    current = "(select * from t where valid_to is null)" if mode == "history" else "t"
    assert pairs(db, current) == [(1, 1), (3, 2026)]


def test_a_delivery_that_was_rolled_back_and_sent_again_stays_out_of_a_rebuild(site, db):
    define(site), deliver(site, "s3_export", "1,1"), deliver(site, "s3_export", "99,9")
    roll_back(site), deliver(site, "s3_export", "2,2"), site.publish(rebuild=["t"])
    assert pairs(db, "t") == [(1, 1), (2, 2)]
