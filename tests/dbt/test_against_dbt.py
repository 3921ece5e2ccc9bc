"""The same project is built both ways, day after day, and dbt's result is the right one."""

from tests.dbt.scenes import DAYS, build, contents, on_each_adapter, statuses, thorough
from tests.site import THOROUGH

pytestmark = on_each_adapter


def assert_alike(shop, ours, theirs):
    assert (ours.errors, ours.held) == ({}, [])
    assert [node for node in theirs.values() if node[1] in ("error", "fail", "skipped")] == []
    tests = {name: node[1:3] for name, node in theirs.items() if node[0] == "test"}
    assert tests.pop("the_world_is_sane") == ["pass", 0]  # It names no table, and so is a task.
    assert statuses(ours.verdicts) == tests
    mine, expected = contents(shop.db), contents(shop.theirs)
    assert len(expected) > 30 and sorted(mine) == sorted(expected)
    assert {n: (mine[n], expected[n]) for n in expected if mine[n] != expected[n]} == {}


def test_each_day_gives_the_tables_and_the_verdicts_that_dbt_gives(shop, oracle):
    warned = set()
    for day in range(len(DAYS) if THOROUGH else 2):
        if day:
            shop.pass_day(day)
        ours = build(shop)
        assert_alike(shop, ours, shop.dbt_build(oracle))
        warned |= {name for name, verdict in ours.verdicts.items() if not verdict.passed}
    assert "not_null_orders_customer" in warned
    assert not THOROUGH or {"all_orders_are_there", "unique_order_log_id"} <= warned


@thorough
def test_either_carries_on_from_what_the_other_has_built(shop, oracle):
    for day in range(len(DAYS)):
        if day:
            shop.pass_day(day)
        theirs = shop.dbt_build(oracle)
        if day % 2:
            assert_alike(shop, build(shop), theirs)
        else:
            shop.dbt_build(oracle, target="ours")


@thorough
def test_a_rebuild_is_a_full_refresh(shop, oracle):
    build(shop)
    shop.dbt_build(oracle)
    for day in (1, 2):
        shop.pass_day(day)
    # Or dbt's hook would find the name taken by the old table's index, and leave the new one bare.
    shop.theirs.execute("drop index window_day")
    ours = build(shop, rebuild=list(shop.project.steps))
    assert_alike(shop, ours, shop.dbt_build(oracle, "--full-refresh"))
    assert shop.db.value("select amount from archive where id = 1") == 6
