"""dbt's tests hold a load as our own checks do, and all that follows from that works."""

import json

import pytest

from etl_assets import Project
from etl_assets.errors import EtlError
from etl_assets.features.dbt.as_published import AsPublished, StandIn
from etl_assets.features.dbt.hooks import Hooks
from etl_assets.features.dbt.notes import Notes
from etl_assets.features.dbt.session import dbt_session
from etl_assets.operations import review
from etl_assets.operations.changed import changed_tables
from etl_assets.operations.rollback import rollback
from etl_assets.operations.verify import verify
from etl_assets.pipeline.finish import analyze
from etl_assets.pipeline.publish import swap
from etl_assets.project.types import Name
from tests.dbt.scenes import build, contents, on_each_adapter, thorough

pytestmark = on_each_adapter
REFUND = "insert into raw.orders values (9, 1, 1, '2026-03-05', -3)"
AMOUNTS = "select id, amount from orders order by id"


def approve(shop, name):
    table = shop.project.tables[name]
    _, approval, _ = review.approval_of(shop.run(), [table], None, "ann", "it is right")
    run = shop.run(approval=approval)
    swap(run, [run.project.tables[name]])
    analyze(run, run.project.tables[name])


def test_a_failing_test_holds_the_load_until_it_is_approved_and_that_can_be_undone(shop):
    build(shop, "+orders")
    before = shop.db.rows(AMOUNTS)
    shop.db.execute(REFUND, "update raw.orders set net = 4 where id = 1")
    built = build(shop, "+orders", "by_product")
    assert built.held == ["orders"] and "by_product" not in built.published
    assert [row["id"] for row in built.verdicts["no_refunds"].rows] == [9]
    assert shop.db.rows(AMOUNTS) == before
    diff = review.compare(shop.run(), shop.project.tables["orders"], None)
    assert (diff.added, diff.changed, diff.removed, diff.unchanged) == (1, 1, 0, 2)
    approve(shop, "orders")
    assert shop.db.rows(AMOUNTS) == [(1, 8), (2, 0), (3, 15), (9, -6)]
    rollback(shop.run(), shop.project.tables["orders"])
    assert shop.db.rows(AMOUNTS) == before


def test_a_test_sees_the_rows_that_stay_although_only_the_new_ones_are_staged(shop):
    shop.db.execute("update raw.orders set day = '2026-02-01', product = 3 where id < 3")
    build(shop, "+orders")
    built = build(shop, "orders")
    assert built.published["orders"].row_count == 1
    assert built.verdicts["accepted_values_orders_product__False__1__2"].rows == [
        {"value_field": 3, "n_records": 2}
    ]


@pytest.mark.parametrize(
    "name",
    [
        "sales_by_day",
        "people_past",
        *(pytest.param(n, marks=thorough) for n in ("window", "cleaned")),
    ],
)
def test_a_rollback_gives_back_the_table_as_it_was(shop, name):
    build(shop, f"+{name}")
    before = contents(shop.db)[f"{shop.schema}.{name}"]
    for day in (1, 2):
        shop.pass_day(day)
    build(shop, f"+{name}")
    assert contents(shop.db)[f"{shop.schema}.{name}"] != before
    rollback(shop.run(), shop.project.tables[name])
    assert contents(shop.db)[f"{shop.schema}.{name}"] == before


def test_no_hook_reaches_the_published_table_before_the_approval(shop):
    build(shop, "+cleaned", "window")
    shop.define(tables={name: {"review": "always"} for name in ("cleaned", "window")})
    shop.pass_day(1)
    shop.db.execute("delete from audit")
    before = contents(shop.db)
    assert sorted(build(shop, "cleaned", "window").held) == ["cleaned", "window"]
    shop.db.execute("delete from audit where event = 'start'")
    assert contents(shop.db) == before
    approve(shop, "cleaned")
    assert shop.db.column("select event from audit") == ["cleaned 1"]  # A later hook deletes it.
    assert not [name for name in shop.db.work_tables() if name.endswith("keys_cleaned")]
    indexes = contents(shop.db)[f"{shop.schema}.cleaned"][3]
    assert len(indexes) == (2 if shop.db.kind == "duckdb" else 3)  # There a key counts as none.


@thorough
def test_hooks_make_nothing_twice_on_a_table_that_stays_in_place(shop):
    shop.define(tables={"cleaned": {"publish": "in_place"}})
    build(shop, "+cleaned")
    first = contents(shop.db)[f"{shop.schema}.cleaned"]
    assert build(shop, "cleaned").published["cleaned"].method == "in_place"
    assert contents(shop.db)[f"{shop.schema}.cleaned"] == first


@pytest.mark.on("postgres")
def test_no_other_user_reads_a_held_load(shop):
    build(shop, "+orders")
    shop.db.execute(REFUND)
    build(shop, "orders")
    shop.db.execute("grant usage on schema public to shop_reader")
    shop.db.execute("grant select on all tables in schema public to shop_reader")
    held = [name for name in shop.db.work_tables() if name.endswith("_orders")]
    assert any(shop.db.rows(f"select from {name}") for name in held)
    with shop.db.engine.connect() as reader:
        reader.exec_driver_sql("set role shop_reader")
        assert not any(reader.exec_driver_sql(f"select from {name}").all() for name in held)


def test_rows_that_were_built_on_a_table_are_not_published_once_that_has_changed(shop):
    build(shop, "+order_log")
    shop.pass_day(1)
    first, second = shop.run(), shop.run()
    for run in (first, second):
        shop.stage("order_log", run)
    swap(first, [first.project.tables["order_log"]])
    with pytest.raises(EtlError, match="changed since dbt built on it"):
        swap(second, [second.project.tables["order_log"]])
    shop.define(tables={"order_log": {"review": "always"}})
    shop.pass_day(2)
    build(shop, "order_log")
    shop.db.execute("insert into order_log values (4, '2026-03-03', true)")  # as dbt would
    with pytest.raises(EtlError, match="changed since dbt built on it"):
        approve(shop, "order_log")


def test_a_source_that_we_load_is_tested_before_it_is_published(shop):
    columns = {"id": "integer", "customer": "integer", "product": "integer"}
    columns |= {"day": "date", "net": "decimal(8,2)"}
    shop.define(tables={"raw.orders": {"source": {"csv": "orders.csv"}, "columns": columns}})
    shop.write("orders.csv", "id,customer,product,day,net\n,1,1,2026-03-01,3\n")
    built = build(shop, "+orders")
    assert (
        built.held == ["raw.orders"] and not built.verdicts["source_not_null_raw_orders_id"].passed
    )
    shop.write("orders.csv", "id,customer,product,day,net\n8,1,1,2026-03-01,3\n")
    build(shop, "+orders")
    assert shop.db.rows(AMOUNTS) == [(8, 6)]


def test_a_failing_test_of_another_source_holds_the_models_that_read_it(shop):
    shop.db.execute("update raw.orders set id = null")
    assert build(shop, "+orders").held == ["stg_orders"]


@thorough
def test_a_test_of_what_only_the_swap_makes_is_refused_unless_it_runs_afterwards(shop):
    tests = [{"toolbox.has_index": {"name": "indexed"}}]
    models = {"models": [{"name": "stock", "data_tests": tests}]}
    shop.write("shop/models/more.yml", json.dumps(models))
    try:
        built = build(shop, "stock")
        assert built.held == ["stock"]
        assert "add indexed to `unchecked`" in built.verdicts["indexed"].finding
        shop.define(dbt=shop.keys | {"unchecked": ["cached", "indexed"]})
        built = build(shop, "+stock_view")
        assert (list(built.published), list(built.errors)) == (["stock"], ["indexed"])
        shop.db.execute("create index by_id on stock (id)")
        assert build(shop, "indexed", "stock_view").errors == {}
    finally:
        (shop.dbt_folder / "models/more.yml").unlink()


ROUTINES = (
    "create function counted() returns bigint return (select count(*) from raw.orders)",
    "create function stocked() returns bigint as 'begin return (select count(*) from stock); end'"
    " language plpgsql",
    "create function wrapped() returns bigint return stocked()",
    "create procedure emptied() as 'begin delete from public.stock; end' language plpgsql",
    "create procedure wipe(t text) as 'begin execute ''delete from '' || t; end' language plpgsql",
    "create procedure open(t text) as 'begin execute ''analyze '' || t; end' language plpgsql",
)
STAGED = """'"public"."_etl_stock"'"""


@pytest.mark.on("postgres")
def test_what_would_reach_the_published_table_behind_a_tests_back_is_refused(shop):
    shop.db.execute(*ROUTINES)
    stock, staged = Name("public", "stock"), Name("public", "_etl_stock")
    run = shop.run()
    with (
        run.connect(run.project.tables["stock"]) as engine,
        dbt_session(run.project, engine, "stock.sql") as dbt,
    ):
        test = AsPublished(dbt.backend, "t", {stock: StandIn(staged, False)}, is_compiling=True)
        hooks = Hooks(dbt, stock, Notes(), spare=staged, is_rehearsal=False, log=print)

        def hook(sql):
            hooks.after_build(sql, [])

        for harmless in ("select counted()", f"select {STAGED}::regclass, relname from pg_class"):
            test.rewritten(harmless)
        hook("call open('public.stock'); call wipe('other'); select stocked()")
        for act, sql in (
            (test.rewritten, "select wrapped()"),
            (test.rewritten, "select pg_relation_filenode('stock')"),
            (test.rewritten, "select * from information_schema.columns"),
            (test.rewritten, f"select 1 from pg_class where relname = trim({STAGED})"),
            (hook, "call emptied()"),
            (hooks.before_build, "call wipe('public.stock')"),
            (hook, "do $$ begin execute format('update %I set n = 0', 'stock'); end $$"),
        ):
            with pytest.raises(EtlError, match="unchecked"):
                act(sql)


@pytest.mark.on("postgres")
def test_a_sequence_that_a_hook_makes_is_named_after_the_table(shop):
    build(shop, "numbered")
    assert (
        shop.db.value("select pg_get_serial_sequence('numbered', 'n')") == "public.numbered_n_seq"
    )


def test_our_own_keys_add_to_a_model(shop):
    checks = {"small": {"range": "Order Id", "max": 2, "level": "warn"}}
    shop.define(tables={"report": {"key": "Order Id", "indexes": [["name"]], "checks": checks}})
    build(shop, "+report")
    built = build(shop, "report")
    assert built.verdicts["small"].failing_rows == 1 and len(built.verdicts) == 2
    _, _, _, indexes, constraints, *_ = contents(shop.db)["Reports.Sales Report"]
    assert any("name" in each for each in indexes)
    assert any(each.startswith("PRIMARY KEY") for each in constraints)


def test_a_column_may_go_from_under_dbts_views_but_not_from_under_anyone_elses(shop):
    build(shop, "+stock_view", "cached")
    shop.db.execute("create view mine as select size from stock_view")
    shop.db.execute("alter table raw.things drop colour")
    assert build(shop, "stock").errors == {}
    assert shop.db.column("select size from mine order by 1") == [1, 2, 3]
    shop.db.execute("alter table raw.things drop size")
    assert f"the view {shop.schema}.mine is not dbt's" in build(shop, "stock").errors["stock"]
    assert shop.db.column("select size from mine order by 1") == [1, 2, 3]


@pytest.mark.on("postgres")
def test_a_trigger_that_would_rewrite_merged_rows_stops_the_load(shop):
    build(shop, "stubborn")
    shop.db.execute(
        "create trigger quiet before update on stubborn "
        "for each row execute function suppress_redundant_updates_trigger()"
    )
    assert "its trigger quiet may change rows" in build(shop, "stubborn").errors["stubborn"]


@pytest.mark.on("postgres")
def test_columns_get_the_order_that_dbt_gives_or_the_load_says_why_not(shop):
    def move_to_the_end(name):
        shop.db.execute(f"alter table raw.things drop {name}, add {name} int")
        return build(shop, "stock").errors

    build(shop, "stock", "cached")
    assert move_to_the_end("size") == {}
    assert contents(shop.db)["public.stock"][2][-1].startswith("size")
    shop.db.execute("alter table stock replica identity full")
    assert "new order, and we cannot, since it has a replica" in move_to_the_end("id")["stock"]
    shop.define(tables={"stock": {"publish": "in_place"}})
    assert build(shop, "stock").errors == {}


def test_a_table_and_a_view_take_each_others_place(shop):
    shop.db.execute("create view stock as select 1 as id", "create table stock_view (old text)")
    assert not any(each.problems for each in Project.load(shop.folder).doctor("+stock_view"))
    assert build(shop, "+stock_view").errors == {}
    found = contents(shop.db)
    assert [found[f"{shop.schema}.{name}"][0] for name in ("stock", "stock_view")] == ["r", "v"]


@thorough
def test_a_trial_reads_its_own_staged_parents_and_leaves_nothing(shop):
    build(shop, "+by_product", "+cleaned")
    shop.pass_day(1)
    before = contents(shop.db)
    built = build(shop, "+by_product", "+cleaned", trial=True)
    assert (built.errors, built.held) == ({}, []) and contents(shop.db) == before
    (staged,) = [name for name in shop.db.work_tables() if name.endswith("new_by_product")]
    assert shop.db.rows(f"select n, product_3 from {staged}") == [(6, 10)]


def test_an_environment_builds_beside_production_and_reads_what_it_has_not_built(shop):
    shop.define(environments={"dev": {"schema": "dev"}})
    build(shop, "+report", "+cleaned", "+offers", "people_past")
    shop.pass_day(1)
    before, shop.environment = contents(shop.db), "dev"
    for _ in range(2):
        built = build(shop, "orders", "report", "cleaned", "offers", "people_past", "regions")
        assert (built.errors, built.held) == ({}, [])
    after = contents(shop.db)
    assert {name: after[name] for name in before} == before
    assert shop.db.value('select count(*) from dev."Reports__Sales Report"') == 6
    assert shop.db.column("select net from dev.cleaned where id < 3") == [21]
    diff = Project.load(shop.folder, env="dev").diff("report")
    assert (diff.added, diff.removed) == (3, 0)


def test_verify_finds_what_an_incremental_model_has_missed(shop):
    build(shop, "+orders", "people_past")
    run = shop.run()
    assert not verify(run, run.project.tables["people_past"]).differs
    shop.db.execute(
        "update raw.orders set net = 4 where id = 1", "delete from raw.orders where id = 2"
    )
    found = verify(run, run.project.tables["orders"])
    assert (found.changed, found.columns, found.kept) == (1, {"amount": 1}, 1)


def test_full_reads_all_rows_again_and_never_doubles_one(shop):
    shop.db.execute("update raw.orders set day = '2026-02-01' where id = 1")
    build(shop, "+orders", "order_log")
    shop.db.execute(
        "update raw.orders set net = 4 where id = 1", "delete from raw.orders where id = 2"
    )
    built = build(shop, "orders", "order_log", full=True)
    assert shop.db.rows(AMOUNTS) == [(1, 8), (2, 0), (3, 15)]
    assert "--rebuild" in built.errors["order_log"]


def test_unit_tests_run_by_their_models_name(shop):
    build(shop, "stg_orders")
    (result,) = Project.load(shop.folder).test("pairs")
    assert (result.name, result.passed, result.error) == ("pairs_are_counted", True, None)


def test_a_seed_with_a_masked_column_stops(shop):
    shop.define(mask={"note": "blank"})
    assert "the project masks note" in build(shop, "products").errors["products"]
    shop.define(mask={"note": "blank"}, tables={"products": {"mask": {"note": "keep"}}})
    assert build(shop, "products").errors == {}


def test_a_profile_that_leads_to_another_database_stops_every_model(shop):
    shop.define(connections={"warehouse": shop.theirs.url})
    assert "another database" in build(shop, "products").errors["on-run-start"]
    (finding, *_) = Project.load(shop.folder).doctor("products")
    assert "another database" in finding.problems[0]
    respelled = shop.db.url.replace("127.0.0.1", "localhost").replace("/ours.", "/shop/../ours.")
    shop.define(connections={"warehouse": respelled})
    assert build(shop, "products").errors == {}


@thorough
def test_a_changed_var_rebuilds_what_uses_it_and_a_loss_of_rows_is_held(shop):
    build(shop, "+orders", "archive", "order_log", "+sales_by_day")
    assert not changed_tables(shop.run()) & {"orders", "archive", "order_log"}
    shop.db.execute("delete from raw.orders where id = 2")
    shop.define(dbt=shop.keys | {"vars": shop.keys["vars"] | {"tax": 3}})
    assert changed_tables(shop.run()) & {"orders", "archive", "order_log"} == {"orders", "archive"}
    built = build(shop, "orders", "archive", "order_log")
    assert built.held == ["orders"]
    assert "orders is rebuilt, because its var tax has changed." in built.said
    assert shop.db.column("select amount from archive order by id") == [6, 0, 15]
    approve(shop, "orders")
    assert shop.db.rows(AMOUNTS) == [(1, 9), (3, 22.5)]


@thorough
def test_with_no_key_a_var_that_picks_as_many_other_rows_holds_the_rebuild(shop):
    build(shop, "+pick_log")
    shop.define(dbt=shop.keys | {"vars": shop.keys["vars"] | {"tax": 3}})
    built = build(shop, "+pick_log")
    assert built.held == ["pick_log"] and shop.db.column("select id from pick_log") == [2]
