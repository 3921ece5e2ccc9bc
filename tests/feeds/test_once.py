"""`only_new`: each file's rows are in the table once."""

import os
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from etl_assets.errors import EtlError, ProjectError
from etl_assets.operations.rollback import rollback
from etl_assets.pipeline.publish import swap
from etl_assets.stores.disk import DiskFile
from tests.feeds.drops import FILE, drop_table, held, values
from tests.site import DAY, everywhere


def roll_back(site):
    rollback(run := site.run(), run.project.tables["t"])


def swap_in(run):
    return swap(run, [run.project.tables["t"]])[0]


@everywhere
def test_corrections_rollbacks_and_full_runs_leave_each_row_once(site, db):
    site.define(tables={"t": drop_table()})
    site.write("s_a.csv", "v\n1\n1\n"), site.write("s_A.csv", "v\n2\n")
    site.publish()
    site.write("s_a.csv", "v\n3\n"), site.write("s_b'.csv", "v\n4\n")
    assert site.publish().publication.counts == {"inserted": 2, "updated": 0, "deleted": 2}
    assert values(db) == [2, 3, 4]
    roll_back(site)
    assert (values(db), held(site)) == ([1, 1, 2], {"s_A.csv": 1, "s_a.csv": 2})
    roll_back(site)
    assert site.publish().publication is None
    (site.folder / "s_A.csv").unlink()
    assert site.publish(full=True).load.written == 2
    assert values(db) == [2, 3, 4] and len(held(site)) == 3


def test_a_known_file_is_read_only_once_after_it_is_touched(site, monkeypatch):
    site.define(tables={"t": drop_table(checks={"some": {"min_rows": 1}})})
    path = site.write("s_1.csv", "v\n1\n")
    site.publish()
    opened, original = [], DiskFile.open
    monkeypatch.setattr(DiskFile, "open", lambda f, **how: opened.append(f) or original(f, **how))
    for is_touched, reads in (False, 0), (True, 1), (False, 1):
        if is_touched:
            os.utime(path, (1e9, 1e9))
        outcome = site.publish()
        assert (outcome.failed, outcome.publication, len(opened)) == ([], None, reads)
    assert len(site.history()) == 1


def test_without_a_file_column_a_correction_stops_and_full_doubles_nothing(site, db):
    site.define(tables={"t": drop_table(named=False)})
    site.write("s_1.csv", "v\n1\n")
    site.publish(), site.publish(full=True, warn=(warnings := []).append)
    assert "meta: file" in warnings[0]
    site.write("s_1.csv", "v\n22\n")
    with pytest.raises(EtlError, match=r"s_1.csv was loaded before.*meta: file"):
        site.publish()
    site.define(tables={"t": drop_table()})
    site.write("s_1.csv", "v\n1\n"), site.write("s_2.csv", "v\n2\n")
    site.publish(forward_only=["t"])
    site.write("s_1.csv", "v\n22\n")
    with pytest.raises(EtlError, match=r"file is NULL in 1 row.*--rebuild"):
        site.publish()
    assert values(db) == [1, 2]
    site.publish(rebuild=["t"])
    assert values(db) == [2, 22]


def test_a_copy_under_a_new_name_fails_unless_it_has_no_rows(site, db):
    site.define(tables={"t": drop_table()})
    site.write("s_1.csv", "v\n1\n"), site.write("s_2.csv", "v\n1\n")
    assert site.publish().verdicts["repeated_file"].rows == [
        {"file": "s_2.csv", "same_as": "s_1.csv"}
    ]
    site.write("s_2.csv", "v\n"), site.write("s_3.csv", "v\n")
    assert site.publish().failed == []
    site.write("s_4.csv", "v\n1\n")
    assert site.publish().failed == ["repeated_file"]
    site.publish(accept=["t.repeated_file"])
    assert values(db) == [1, 1] and site.publish().failed == []


@pytest.mark.parametrize(("mode", "rows"), [("merge", [3, 5]), ("history", [2, 3, 5])])
def test_keyed_modes_apply_files_in_name_order_and_merge_a_correction(site, db, mode, rows):
    columns = {"id": "integer", "v": "integer"} | FILE
    site.define(tables={"t": drop_table(mode=mode, key="id", columns=columns)})
    site.write("s_2.csv", "id,v\n1,2\n"), site.write("s_1.csv", "id,v\n1,1\n2,5\n")
    site.publish()
    site.write("s_2.csv", "id,v\n1,3\n"), site.write("s_3.csv", "id,v\n2,5\n")
    site.publish(), site.publish(full=True)
    assert values(db) == rows
    assert site.publish().publication is None


def test_a_correction_may_bring_its_keys_again(site, db):
    site.define(tables={"t": drop_table(key="v")})
    site.write("s_1.csv", "v\n1\n2\n")
    site.publish()
    site.write("s_1.csv", "v\n2\n3\n")
    assert site.publish().failed == []
    site.write("s_2.csv", "v\n3\n")
    assert site.publish().failed == ["key"] and values(db) == [2, 3]


def test_a_trial_or_a_dropped_table_holds_no_file(site, db):
    site.define(tables={"t": drop_table(source={"archive": "done"})})
    site.write("s_1.csv", "v\n1\n")
    assert site.publish(trial=True).load.written == 1 and held(site) == {}
    site.publish()
    db.execute("drop table t")
    site.write("s_2.csv", "v\n2\n")
    site.publish()
    (site.folder / "done/s_1.csv").rename(site.folder / "s_1.csv")
    site.publish()
    assert values(db) == [1, 2]


def test_a_replaced_table_that_turns_to_only_new_doubles_no_row(site, db):
    site.write("s_1.csv", "v\n1\n")
    site.define(tables={"t": drop_table(mode="replace", source={"only_new": False})})
    site.publish()
    site.define(tables={"t": drop_table()})
    site.publish()
    assert values(db) == [1] and held(site) == {"s_1.csv": 1}


@pytest.mark.parametrize("named", [True, False])
def test_two_loads_of_one_file_publish_it_once(site, db, named):
    site.define(tables={"t": drop_table(named=named)})
    site.write("s_1.csv", "v\n1\n")
    first, second, third = (site.run() for _ in range(3))
    site.stage(run=first), site.stage(run=second)
    site.write("s_2.csv", "v\n2\n")
    site.stage(run=third)
    assert swap_in(first) and swap_in(second) is None
    if named:
        swap_in(third)
    else:
        with pytest.raises(EtlError, match=r"another run has loaded s_1.csv"):
            swap_in(third)
    site.publish()
    assert values(db) == [1, 2] and held(site) == {"s_1.csv": 1, "s_2.csv": 1}


def test_a_publication_while_the_files_are_read_is_noticed(site, db):
    site.define(tables={"t": drop_table(named=False)})
    site.write("s_1.csv", "v\n1\n")
    site.stage(run=(first := site.run()))
    assert site.publish(progress=lambda rows: swap_in(first)).publication is None
    assert values(db) == [1]


def test_a_list_is_published_although_one_table_has_nothing_new(site, db):
    total = {"source": {"sql": "select sum(v) as v from t"}}
    site.define(tables={"t": drop_table(), "total": total}, together=[["t", "total"]])
    for content, expected, is_new in (
        ("v\n1\n", 1, True),
        ("v\n22\n", 22, True),
        ("v\n22\n", 22, False),
    ):
        site.write("s_1.csv", content)
        outcome = site.publish()
        assert bool(outcome.publication) == is_new and outcome.partners["total"].publication
        assert values(db, "total") == [expected]


def test_bad_files_are_set_aside_and_stay_new(site, db):
    source = {"bad_files": "set_aside", "archive": "done"}
    site.define(tables={"t": drop_table(source=source, max_rejects=1)})
    site.write("s_1.csv", "v\n1\nx\n"), site.write("s_2.csv", "v\n2\ny\n")
    site.write("s_3.csv", "v\n3\nx\ny\n"), site.write("s_4.csv", "other\n4\n")
    site.publish(warn=(warnings := []).append)
    assert values(db) == [1, 2] and [w.split()[0] for w in warnings] == ["s_3.csv", "s_4.csv"]
    assert site.publish().publication is None
    assert [(r.source, r.line) for r in site.rejects()] == [("s_3.csv", 3), ("s_3.csv", 4)]
    site.write("s_3.csv", "v\n3\n")
    site.publish()
    assert values(db) == [1, 2, 3] and [p.name for p in site.folder.glob("s_*")] == ["s_4.csv"]


def test_failing_rows_name_their_file(site):
    site.define(tables={"t": drop_table(named=False, checks={"low": {"range": "v", "max": 1}})})
    site.write("s_1.csv", "v\n1\n"), site.write("s_2.csv", "v\n2\n")
    assert site.publish().verdicts["low"].rows == [{"(file)": "s_2.csv", "v": 2}]


def test_max_age_is_about_new_files_only(site):
    site.define(tables={"t": drop_table(source={"max_age": "1d"})})
    known = site.write("s_1.csv", "v\n1\n")
    site.publish()
    for path in known, site.write("s_2.csv", "v\n2\n"):
        os.utime(path, (1e9, 1e9))
    with pytest.raises(EtlError, match=r"s_2.csv is too old"):
        site.publish()


@pytest.mark.parametrize(
    ("tables", "says"),
    [
        ({"t": drop_table(cursor="v")}, "Remove cursor"),
        ({"t": drop_table(source={"archive": "done"}), "u": drop_table()}, "u reads the same"),
        ({"t": drop_table(checks={"repeated_file": {"min_rows": 1}})}, "built-in"),
    ],
)
def test_what_would_lose_files_is_refused(site, tables, says):
    site.define(tables=tables)
    with pytest.raises(ProjectError, match=says):
        site.run()


def test_a_zip_counts_as_one_file_whatever_its_members(site, db):
    site.define(tables={"t": drop_table("*.zip", source={"members": "*.csv"})})
    for members in [1, 2], [3]:
        with zipfile.ZipFile(site.folder / "s.zip", "w") as archive:
            for number in members:
                archive.writestr(f"{number}.csv", f"v\n{number}\n")
        site.publish()
        assert (values(db), held(site)) == (members, {"s.zip": len(members)})


@pytest.mark.parametrize("kind", ["json", "fixed", "parquet"])
def test_other_formats_are_loaded_once_too(site, db, kind):
    table = drop_table() | {"source": {kind: "s_*", "only_new": True, "bad_files": "set_aside"}}
    table["columns"]["v"] = {"type": "integer"} | ({"at": [1, 2]} if kind == "fixed" else {})
    site.define(tables={"t": table})
    site.write("s_bad", "{x")
    for name, number in ("s_1", 1), ("s_2", 2), ("s_1", 33):
        if kind == "parquet":
            pq.write_table(pa.table({"v": [number]}), site.folder / name)
        else:
            site.write(name, f'{{"v": {number}}}\n' if kind == "json" else f"{number:2}\n")
        site.publish()
    assert db.rows("select * from t order by v") == [(2, "s_2"), (33, "s_1")]


def test_a_late_file_of_an_earlier_date_is_appended(site, db):
    site.define(tables={"t": drop_table("s_%d.csv")})
    for day in 2, 1:
        site.write(f"s_0{day}.csv", f"v\n{day}\n")
        site.publish(date=DAY.replace(day=day))
    assert values(db) == [1, 2]
