"""What holds for every source: the copy equals it, and only what has changed is fetched."""

import pytest

from etl_assets.errors import EtlError
from etl_assets.features.capture import keys
from etl_assets.operations.erase import erase
from etl_assets.operations.erase.lifting import lift
from tests.capture.scenes import (
    create_shop,
    from_all,
    from_both,
    from_each,
    from_either,
    open_transaction,
    slow,
)
from tests.site import everywhere
from tests.versions.scenes import KEY, hashed

CHANGES = (
    "update orders set v = 2 where id = 9",
    "update orders set id = 1000 where id = 1",
    "delete from orders where id = 2",
    "insert into orders values (301, 1, null)",
)


@from_all
def test_only_the_changed_rows_are_fetched(shop, erp):
    long = "".join(str(n * n) for n in range(5000))
    assert shop.follow(f"update orders set note = '{long}' where id = 9").extracted["orders"] == 1
    report = shop.follow(*CHANGES)
    assert (report.extracted["orders"], report.skipped, report.warnings) == (3, {"items"}, [])
    assert shop.run().skipped == {"orders", "items"}
    assert shop.follow("truncate table items").read_whole.keys() == {"items"}
    assert shop.follow("insert into items values (7, 3)").extracted == {"orders": 0, "items": 1}


@everywhere
def test_any_engine_takes_the_changes_as_a_merge_and_as_a_history(mirror, erp, db):
    erp.execute(
        "create table a (name text, n integer, v integer, primary key (name, n))",
        "insert into a values ('x', 1, 0), ('X', 1, 0), ('x', 2, 0), ('y', 1, 0)",
    )
    mirror.define_tables(a={}, past={"source": {"table": "a"}, "mode": "history"}).run()
    erp.execute("delete from a where name = 'X'", "update a set v = 1 where n = 2")
    assert mirror.run().extracted == {"a": 1, "past": 1}
    mirror.require_equal("a")
    assert sorted(db.rows("select name, n, v from past where valid_to is not null")) == [
        ("X", 1, 0),
        ("x", 2, 0),
    ]
    mirror.require_verified()


@from_both
def test_a_hold_a_discard_a_trial_and_a_rollback_lose_no_change(shop, erp, db):
    erp.execute("update orders set v = 9 where id = 5", "delete from items where id = 1")
    assert shop.run().failed == {"small"}
    shop.discard("orders")
    assert db.value("select count(*) from items") == 3
    erp.execute("update orders set v = 3 where id = 5")
    assert shop.run(trial=True).extracted["orders"] == 1
    assert shop.follow().extracted["orders"] == 1
    shop.roll_back("orders")
    assert not shop.follow().warnings
    erp.execute("update orders set v = 9 where id = 6", "delete from orders where id = 7")
    assert shop.run().failed == {"small"}
    erp.execute("update orders set v = 4 where id = 6")
    shop.approve("orders")
    assert db.rows("select id, v from orders where id in (6, 7)") == [(6, 9)]
    assert shop.follow().extracted["orders"] == 1


@from_either
def test_a_table_that_was_left_out_or_joins_later_misses_nothing(mirror, erp):
    create_shop(erp)
    mirror.define(together=False).run()
    erp.execute("update items set order_id = 9 where id = 1", *CHANGES)
    mirror.run("orders")
    erp.execute("create table late (id integer primary key)", "insert into late values (1)")
    report = mirror.define(together=False).follow("delete from orders where id = 3")
    assert (report.extracted, report.warnings) == ({"orders": 0, "items": 1, "late": 1}, [])
    assert mirror.follow("insert into late values (2)").extracted["late"] == 1


@from_both
def test_a_transaction_that_is_open_at_a_snapshot_arrives_whole_and_later(shop, erp, db):
    with open_transaction(erp, "update orders set v = 2 where id = 1", "delete from items"):
        assert shop.follow("update orders set v = 3 where id = 2").skipped == {"items"}
    assert not shop.follow().read_whole


@from_either
def test_a_change_between_two_loads_of_a_run_waits_for_the_next(mirror, erp, db):
    create_shop(erp)
    mirror.define(together=False).run()
    with mirror.running() as (run, report):
        for name in ("orders", "items"):
            mirror.stage(run, report, [name])
            mirror.runner.publish(run, [name])
            erp.execute("update items set order_id = order_id + 1 where id = 1")
    assert db.value("select order_id from items where id = 1") == 1
    assert mirror.follow().extracted["items"] == 1


@from_either
@slow
def test_of_two_runs_that_overlap_the_earlier_is_not_published_over_the_later(shop, erp):
    unit = ["orders", "items"]
    with shop.running() as (first, told), shop.running() as (second, also_told):
        erp.execute("update orders set v = 2 where id = 1")
        shop.stage(first, told, unit)
        erp.execute("update orders set v = 3 where id < 3", "delete from items where id = 1")
        shop.stage(second, also_told, unit)
        shop.runner.publish(second, unit)
        with pytest.raises(EtlError, match="later"):
            shop.runner.publish(first, unit)
    shop.require_equal()
    assert shop.run().skipped == set(unit)


def test_a_load_is_refused_once_its_unchanged_partner_has_been_rolled_back(shop, erp):
    shop.follow("delete from items where id = 1")
    erp.execute("update orders set v = 2 where id = 1")
    with shop.running() as (run, report):
        shop.stage(run, report, ["orders", "items"])
        shop.roll_back("items")
        with pytest.raises(EtlError, match="meanwhile"):
            shop.runner.publish(run, ["orders", "items"])
    shop.follow()


@from_both
def test_a_run_whose_snapshot_has_been_overtaken_leaves_the_later_rows(mirror, erp):
    create_shop(erp)
    mirror.define(together=False).run()
    with mirror.running() as (slow, report):
        mirror.stage(slow, report, ["orders"])
        mirror.follow("delete from items where id = 1")
        mirror.stage(slow, report, ["items"])
        mirror.runner.publish(slow, ["items"])
    assert report.skipped == {"orders", "items"}
    mirror.require_equal()


def test_a_decimal_key_is_deleted_however_sqlite_stores_its_column(mirror, erp, db):
    erp.execute(
        "create table a (k decimal(30,2) primary key)", "insert into a values (1.5), (2.5), (3.5)"
    )
    mirror.define().run()
    long = "1234567890123456789012.25"
    for gone, new in [("1.5", long), ("2.5", "4.5"), (long, f"9{long}")]:
        erp.execute(f"delete from a where k = {gone}", f"insert into a values ({new})")
        assert not mirror.run().read_whole
        assert db.value("select count(*) from a") == 3
    mirror.require_verified()


@from_either
def test_a_row_enters_and_leaves_where(mirror, erp, db):
    create_shop(erp, orders=3)
    mirror.define_tables(orders={"source": {"where": "v = 1 or note = 'kept'"}}).run()
    erp.execute("update orders set v = 2 where id = 1")
    assert mirror.run().extracted == {"orders": 0}
    assert db.column("select id from orders order by 1") == [2, 3]
    erp.execute("update orders set note = 'kept' where id = 1")
    assert mirror.run().extracted == {"orders": 1}
    assert db.column("select id from orders order by 1") == [1, 2, 3]


@pytest.mark.parametrize(
    "where",
    [
        "id in (select order_id from items)",
        "id < (select max(id) from orders)",
        "id < extract(year from now())",
        "id < extract(day from cast(:run_date as date)) + 9",
        "pg_backend_pid() > id",
    ],
)
def test_a_where_that_the_log_cannot_follow_has_all_rows_read(mirror, erp, where):
    create_shop(erp, orders=5)
    mirror.define_tables(orders={"source": {"where": where}}).run()
    erp.execute("delete from items where id = 1", "insert into orders values (6, 1, 'n')")
    assert "`where`" in mirror.run().read_whole["orders"]
    mirror.require_verified()


@pytest.mark.parametrize("where", ["orders.sold", "id @> 0", "initcap(id)"])
def test_a_where_that_calls_a_function_unseen_has_all_rows_read(mirror, erp, db, where):
    create_shop(erp, orders=5)
    sold = "returns boolean stable return exists (select from items where order_id = {})"
    erp.execute(
        f"create function sold(orders) {sold.format('$1.id')}",
        f"create function initcap(integer) {sold.format('$1')}",
        f"create function has_items(integer, integer) {sold.format('$1')}",
        "create operator @> (function = has_items, leftarg = integer, rightarg = integer)",
    )
    mirror.define_tables(orders={"source": {"where": where}}).run()
    erp.execute("delete from items where id = 1")
    mirror.run()
    assert db.column("select id from orders order by 1") == [2, 3]


@from_either
def test_a_table_with_no_key_and_a_view_are_read_whole_and_may_gain_a_key(mirror, erp):
    erp.execute(
        "create table jottings (v integer not null)",
        "insert into jottings values (1), (1)",
        "create view doubled as select v * 2 as v from jottings",
    )
    mirror.define(include=["*", "doubled"]).run()
    assert mirror.follow("update jottings set v = 2").extracted == {"jottings": 2, "doubled": 2}
    mirror.follow("delete from jottings")
    mirror.follow("insert into jottings values (3), (3)")
    rows = "delete from jottings", "insert into jottings values (1), (2)"
    mirror.follow(*rows, "alter table jottings add primary key (v)")
    assert mirror.follow("update jottings set v = 5 where v = 1").extracted["jottings"] == 1


def test_a_history_of_a_table_with_no_key_stops(mirror, erp):
    erp.execute("create table jottings (v integer)")
    with pytest.raises(EtlError, match="history needs a key"):
        mirror.define(each={"mode": "history"}).run()


@from_either
def test_a_new_column_and_a_rewrite_reach_every_row(shop, erp):
    assert shop.follow("alter table orders add w integer default 7").extracted["orders"] == 50
    again = "alter table orders drop w", "alter table orders add w integer default 8"
    assert shop.follow(*again).skipped == {"items"}
    assert shop.follow("update orders set w = 1 where id = 1").extracted["orders"] == 1


@from_either
def test_a_rejected_row_is_kept_and_read_again(mirror, erp, db):
    create_shop(erp, orders=3)
    mirror.define_tables(orders={"types": {"v": "smallint"}}).run()
    erp.execute("update orders set v = 99999 where id = 1", "delete from orders where id = 2")
    assert not mirror.run(accept=["orders.rejects"]).failed
    assert db.value("select v from orders where id = 1") == 1
    assert mirror.run().failed == {"rejects"}
    mirror.follow("update orders set v = 2 where id = 1")


@from_either
def test_a_hashed_key_is_followed_and_an_erased_row_stays_out(mirror, erp, db):
    erp.execute(
        "create table people (email varchar(20) primary key, v integer)",
        "insert into people values ('a@x', 1), ('b@x', 2), ('c@x', 3)",
    )
    mirror.define({"mask_key": KEY}, mask={"email": "hash"}).run()
    erp.execute("delete from people where v = 1", "update people set v = 4 where v = 2")
    assert mirror.run().extracted == {"people": 1}
    assert db.rows("select * from people order by v") == [(hashed("c@x"), 3), (hashed("b@x"), 4)]
    erase(
        mirror.runner.run(), mirror.runner.project.tables["people"], "email", "c@x", dry_run=False
    )
    mirror.run()
    erp.execute("update people set v = v + 1")
    assert not mirror.run().read_whole
    assert db.rows("select * from people") == [(hashed("b@x"), 5)]
    lift(mirror.runner.run(), mirror.runner.project.tables["people"], "email")
    mirror.run()
    assert db.column("select v from people order by v") == [4, 5]
    erp.execute("update people set v = 6 where v = 5")
    mirror.define({"mask_key": "another"}, mask={"email": "hash"}, each={"forward_only": True})
    if mirror.run().failed:
        mirror.approve("people")
    assert db.column("select email from people order by v") == [
        hashed(email, "another") for email in ("c@x", "b@x")
    ]


def test_a_load_that_breaks_leaves_no_keys_behind(mirror, erp, db):
    create_shop(erp, orders=3)
    mirror.define_tables(orders={"source": {"where": "1 / v = 1"}}).run()
    erp.execute("update orders set v = 0 where id = 1")
    with pytest.raises(EtlError, match="zero"):
        mirror.run()
    assert not db.work_tables()


def test_a_key_that_is_trimmed_is_not_sought(mirror, erp, db):
    erp.execute("create table a (k text primary key)", "insert into a values ('x')")
    mirror.define_tables(a={"source": {"trim": True}}).run()
    erp.execute("insert into a values ('x ')", "delete from a where k = 'x '")
    assert "not kept as it is" in mirror.run().read_whole["a"]
    assert db.column("select k from a") == ["x"]


def test_a_deleted_row_can_be_marked(mirror, erp, db):
    create_shop(erp, orders=3)
    mirror.define_tables(orders={"deletes": {"mark": "gone_at"}}).run()
    erp.execute("delete from orders where id = 2")
    assert not mirror.run().read_whole
    assert db.column("select id from orders where gone_at is not null") == [2]


def test_an_unchanged_table_is_still_checked_against_its_partner(mirror, erp):
    create_shop(erp)
    known = {"known": {"bad_rows": "select 1 as n where 1 not in (select id from orders)"}}
    mirror.define(tables={"items": {"checks": known}}).run()
    erp.execute("delete from orders where id = 1")
    assert mirror.run().failed == {"known"}


def test_a_new_check_runs_and_a_dropped_table_comes_back_though_nothing_has_changed(shop, db):
    db.execute("drop table items")
    assert shop.follow().extracted["items"] == 3
    shop.define(tables={"orders": {"checks": {"many": {"min_rows": 100}}}})
    assert shop.run().failed == {"many"}


@from_either
@slow
def test_verify_finds_what_was_edited_by_hand_and_a_rebuild_mends_it(shop, db):
    db.execute("update orders set v = 4 where id = 1")
    with pytest.raises(AssertionError, match="orders"):
        shop.require_verified()
    shop.follow(rebuild=["orders"])
    assert shop.follow(*CHANGES).extracted["orders"] == 3


@from_either
@slow
def test_more_keys_than_memory_takes_have_all_rows_read(shop, monkeypatch):
    monkeypatch.setattr(keys, "_AT_ONCE", 5)
    monkeypatch.setattr(keys, "_MOST_BYTES", 100)
    report = shop.follow("update orders set v = 2", "delete from items where id = 1")
    assert report.read_whole.keys() == {"orders"}
    assert shop.follow("update orders set v = 3 where id < 13").extracted["orders"] == 12


@from_each("postgres", thorough=["logging_mariadb"])
@slow
def test_the_commands_follow_the_log_with_workers_and_alert_at_max_lag(mirror, erp, site, webhook):
    create_shop(erp)
    mirror.define({"alerts": [webhook.url]}, max_lag="1kB").run()
    erp.execute(*CHANGES, "update orders set note = repeat('x', 1500) where id = 9")
    assert "max_lag is 1kB" in mirror.doctor()
    steps = site.ask("run", "--workers", 2)["steps"]
    assert (steps["orders"]["extracted"], steps["items"]["status"]) == (3, "success")
    assert ["max_lag" in alert["title"] for alert in webhook] == [True]
    mirror.require_equal()
    assert not mirror.follow("delete from items where id = 1").read_whole
