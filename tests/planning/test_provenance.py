"""One record says what a table is made from, through rollbacks, drops and overlapping runs."""

import msgspec

from etl_assets import Project
from tests.feeds.drops import drop_table, held
from tests.site import DAY, everywhere, pair_table, pairs_csv
from tests.swap.scenes import define, publish_rows, roll_back, stage_rows, swap_staged


def record(site, name="t"):
    standing = site.ledger(lambda it, table: it.provenance.standing(table), name)
    return msgspec.structs.replace(standing, last_rollback=None)


def lineage(site):
    return site.ledger(lambda it, table: [each.row_count for each in it.provenance.lineage(table)])


@everywhere
def test_a_rollback_restores_the_earlier_record_and_a_drop_starts_a_new_one(site, db):
    define(site)
    records = []
    for count in (1, 2, 3):
        publish_rows(site, count, n=1)
        records.append(record(site))
    roll_back(site)
    assert (record(site), lineage(site)) == (records[1], [2, 1])
    roll_back(site)
    assert (record(site), lineage(site)) == (records[2], [3, 2, 1])
    db.execute("drop table t")
    publish_rows(site, count=4, n=1)
    assert lineage(site) == [4] and record(site).identity != records[0].identity


@everywhere
def test_a_load_follows_what_was_published_while_it_waited(site):
    define(site)
    first, second = stage_rows(site, count=1, n=1), stage_rows(site, count=2, n=1)
    swap_staged(first), swap_staged(second)
    assert lineage(site) == [2, 1]


def test_a_record_names_the_publication_of_each_input(site):
    site.define(tables={"t": pair_table(), "u": {"source": {"sql": "select id from t"}}})
    site.write("t.csv", pairs_csv(1))
    published = site.publish().publication
    site.publish("u")
    (read,) = record(site, "u").inputs.values()
    assert (read.load, read.identity) == (published.load_id, record(site).identity)


def test_a_table_that_was_dropped_and_replaced_holds_none_of_its_earlier_files(site, db):
    site.define(tables={"t": drop_table()})
    site.write("s_1.csv", "v\n1\n")
    site.publish()
    db.execute("drop table t")
    site.define(tables={"t": drop_table(mode="replace", source={"only_new": False})})
    site.publish()
    assert held(site) == {}


def test_periods_that_went_with_a_drop_are_missing_and_are_not_skipped(site, db):
    table = {"source": {"csv": "%d.csv"}, "columns": {"day": "date"}, "skip_unchanged": True}
    site.define(tables={"t": table | {"period": {"column": "day", "every": "day"}}})
    days = [DAY, DAY.replace(day=2)]
    for day in days:
        site.write(f"{day:%d}.csv", f"day\n{day}\n")
        site.publish(date=day)
    db.execute("drop table t")
    site.publish(date=days[0])
    assert [each.period for each in Project.load(site.folder).periods("t")] == days[:1]
    site.publish(date=days[1])
    assert db.value("select count(*) from t") == 2
