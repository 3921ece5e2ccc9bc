"""`verify` says what a rebuild would change, and leaves the table as it is."""

import pytest

from etl_assets.operations.verify import verify
from tests.rebuilds.scenes import NEW, define, model, pairs, run_both, verified
from tests.site import DAY, pair_table


@pytest.mark.on("sqlite", "duckdb", "postgres", "mariadb")
@pytest.mark.parametrize(
    ("keys", "found"),
    [
        ({}, (1, 0, 1, 1)),
        ({"mode": "append"}, (1, 0, 1, 1)),
        ({"mode": "append", "key": []}, (2, 0, 0, 2)),
        ({"mode": "history"}, (1, 0, 1, 1)),
        ({"deletes": {"when": "n = 7"}}, (1, 1, 0, 1)),
    ],
)
def test_drift_is_counted_apart_from_what_the_mode_keeps(site, db, keys, found):
    define(site, model(**keys)), run_both(site, "2,2", "3,3", "4,4")
    assert verified(site) == (0, 0, 0, 0)
    run_both(site, "1,1", "2,7", "4,4")
    before, copies = pairs(db), db.work_tables()
    assert verified(site) == found and (pairs(db), db.work_tables()) == (before, copies)
    site.publish("b", rebuild=["b"])
    assert verified(site)[:3] == (0, 0, 0)


def test_rows_that_a_new_definition_would_remove_are_not_kept_by_design(site):
    define(site), run_both(site, "1,1", "2,2")
    define(site, model(f"select id, n from t where n > 1 and {NEW}"))
    assert verified(site) == (0, 1, 0, 0)


def test_marked_rows_and_earlier_versions_are_kept(site):
    deletes = {"missing": True, "mark": "gone"}
    site.define(tables={"t": pair_table(mode="history", deletes=deletes)})
    for text in ("1,1\n2,2\n", "1,5\n"):
        site.write("t.csv", f"id,n\n{text}"), site.publish()
    assert verified(site, "t") == (0, 0, 0, 2)


def test_the_past_that_a_rebuild_leaves_to_a_history_is_no_difference(site):
    columns = {"id": "integer", "n": "integer", "at": "integer"}
    site.define(tables={"t": pair_table(mode="history", latest="at", columns=columns)})
    site.write("t.csv", "id,n,at\n1,1,1\n1,2,2\n"), site.publish()
    site.write("t.csv", "id,n,at\n1,9,1\n1,2,2\n")
    assert verified(site, "t") == (0, 0, 0, 1)


def test_each_period_is_compared_and_one_whose_file_is_gone_is_kept(site):
    period = {"column": "day", "every": "day"}
    table = {"source": {"csv": "%d.csv"}, "columns": {"day": "date", "n": "integer"}}
    site.define(tables={"t": table | {"period": period, "key": "day"}})
    for day in (DAY.replace(day=number) for number in (1, 2, 3)):
        site.write(f"{day:%d}.csv", f"day,n\n{day},1\n"), site.publish(date=day)
    site.write("01.csv", f"day,n\n{DAY},2\n"), (site.folder / "02.csv").unlink()
    assert verified(site, "t") == (0, 0, 1, 1)


def test_a_table_that_is_replaced_is_compared_with_its_last_delivery_in_the_archive(site, db):
    source = {"csv": "t.csv", "archive": "done", "settle": "0s"}
    site.define(tables={"t": pair_table(source=source)})
    for n in (1, 2):
        site.write("t.csv", f"id,n\n1,{n}\n"), site.publish()
    assert verified(site, "t") == (0, 0, 0, 0)
    db.execute("update t set n = 9")
    assert verified(site, "t") == (0, 0, 1, 0)


def test_the_form_in_which_sqlite_stores_a_decimal_is_no_difference(site):
    columns = {"id": "integer", "n": "decimal(20,2)"}
    site.define(tables={"t": pair_table(columns=columns, mode="merge", deletes={"missing": True})})
    for rows in ("1,1.50\n2,12345678901234567.89\n", "1,1.50\n"):
        site.write("t.csv", f"id,n\n{rows}"), site.publish()
    assert not verify(site.run(), site.project.tables["t"]).differs
