"""`copies` in the project file, `discover` and `etl.lock`."""

import pytest
import sqlalchemy as sa

from etl_assets.api.project import Project
from etl_assets.errors import EtlError, ProjectError
from tests.copies.scenes import create_orders, define_copy, from_each, kept, warnings_of


@from_each("sqlite", "duckdb", "postgres", "mariadb", "mysql", "generic-postgres")
def test_it_finds_tables_with_their_keys_and_cursors_and_views_only_by_name(site, erp):
    create_orders(erp)
    erp.execute(
        "create table log (line text)",
        "create table load_tmp (id integer)",
        "create view named as select id from orders",
        "create view unnamed as select id from orders",
    )
    found = define_copy(site, erp, include=["*", "NAMED", "gone"], exclude="*_tmp")
    assert [(t.source, t.name, t.key, t.cursors) for t in found.tables] == [
        ("log", "raw_log", [], []),
        ("named", "raw_named", [], []),
        ("orders", "raw_orders", ["id"], ["version"]),
    ]
    assert found.warnings == ["nothing matches gone."]
    assert site.publish("raw_named").load.written == 3


@from_each("postgres", "generic-postgres")
def test_a_partitioned_table_is_one_table_and_odd_names_stay_text(site, erp):
    erp.execute(
        'create schema "A b"',
        'create table "A b".p (id integer primary key) partition by range (id)',
        'create table "A b".p1 partition of "A b".p for values from (0) to (9)',
        'insert into "A b".p values (1)',
        """create table "x.""y':run_date%" ("select" integer)""",
    )
    odd = {"""x."y':run_date%""": {"into": "odd"}}
    found = define_copy(site, erp, include="*.*", into="{schema}_{table}", tables=odd)
    assert [table.name for table in found.tables] == ["A b_p", "odd"]
    assert site.publish("A b_p").load.written == 1
    assert site.publish("odd").publication


def test_new_and_vanished_tables_are_told_by_a_run_and_by_discover(site, erp):
    erp.execute("create table a (n integer)", "create table b (n integer)")
    define_copy(site, erp)
    erp.execute("create table c (n integer)", "drop table b")
    assert "the table c is new in erp" in warnings_of(site, "raw_a")
    with pytest.raises(EtlError, match=r"erp has no table b.*etl-assets discover"):
        site.publish("raw_b")
    found = define_copy(site, erp)
    assert (found.added, found.removed) == (["c"], ["b"])
    assert list(site.project.tables) == ["raw_a", "raw_c"]


def test_a_copy_into_its_own_database_does_not_copy_its_copies(site):
    create_orders(site.db)
    site.define(copies={"own": {"from": "warehouse", "into": "raw_{table}"}})
    for _ in range(2):
        assert len(Project.load(site.folder, use_lock=False).discover()["own"].tables) == 1
        assert warnings_of(site, "raw_orders") == ""


@from_each("postgres")
def test_names_that_the_target_cannot_take_are_all_named_and_nothing_is_written(site, erp):
    long = "n" * 62
    erp.execute(
        "create schema s",
        *(f"create table {name} (n integer)" for name in ("a", "s.a", long, '"b:c"', "mine")),
        'create table d (n integer, "N" integer)',
    )
    site.connection = {"url": "${UNSET}", "dialect": "mysql"}
    with pytest.raises(EtlError) as refusal:
        define_copy(site, erp, {"tasks": {"raw_mine": {}}}, include="*.*")
    for words in (
        'erp:a and erp:s.a would both be the table "raw_a"',
        "tasks.raw_mine and erp:mine",
        f'erp:{long} would be "raw_{long}", which is longer than the 64 characters',
        'erp:b:c would be "raw_b:c"',
        'erp:d has "n" and "N"',
    ):
        assert words in str(refusal.value)
    assert not (site.folder / "etl.lock").exists()


def test_there_is_no_plan_until_the_lock_answers_the_copy(site, erp):
    create_orders(erp)
    keys = {"connections": {"w": "sqlite:///w.db", "erp": erp.url}, "name": "p"}
    keys |= {"folder": site.folder, "tasks": {"done": {"after": "orders"}}}
    project = Project(copies={"erp": {"from": "erp"}}, **keys)
    with pytest.raises(ProjectError, match="etl-assets discover"):
        project.validate()
    project.discover()
    assert project.plan().order == ["orders", "done"]
    with pytest.raises(ProjectError, match="etl-assets discover"):
        Project(copies={"erp": {"from": "erp", "exclude": "x"}}, **keys).validate()
    site.write("etl.lock", "<<<<<<< HEAD")
    with pytest.raises(ProjectError, match=r"etl\.lock is damaged"):
        Project(copies={"erp": {"from": "erp"}}, **keys)


@pytest.mark.parametrize(
    ("line", "error"),
    [
        ("into: raw", r"into holds \{table\}"),
        ("each: {mode: marge}", "expected 'replace'"),
        ("each: {source: {table: x}}", "the copy gives each source its table"),
        ("tables: {order: {}}", 'no table "order". Did you mean "orders"'),
        ("tables: {orders: {cursor: version}}", "cursor needs mode"),
        ("tables: {orders: {key: id, source: {without: id}}}", "`without` leaves it out"),
    ],
)
def test_a_mistake_in_a_copy_is_named_by_its_line(site, erp, line, error):
    create_orders(erp)
    define_copy(site, erp)
    text = f"name: p\nconnections: {{w: x, erp: y}}\ncopies:\n  erp:\n    from: erp\n    {line}\n"
    site.write("etl.yaml", text)
    with pytest.raises(ProjectError, match=f"etl.yaml:6: .*{error}"):
        Project.load(site.folder).validate()


def test_a_tables_own_keys_win_over_each_but_checks_add_up(site, erp):
    create_orders(erp)
    each = {"optional": True, "lock_wait": "1s", "checks": {"a": {"min_rows": 1}}}
    own = {"optional": False, "checks": {"b": {"max_rows": 9}}}
    define_copy(site, erp, each=each, tables={"orders": own}, drift="stop")
    table = site.project.tables["raw_orders"]
    assert (table.optional, table.lock_wait.seconds, list(table.checks)) == (False, 1, ["a", "b"])
    assert (table.group, table.drift) == ("erp", "stop")


def test_the_statements_of_a_copy_grow_no_faster_than_its_tables(site, erp):
    def statements(count):
        erp.execute(*(f"create table t{count}_{n} (id integer primary key)" for n in range(count)))
        sent = []

        def note(*_):
            sent.append(1)

        sa.event.listen(sa.Engine, "before_cursor_execute", note)
        try:
            define_copy(site, erp, include=f"t{count}_*", together=True)
            with kept(site) as snapshots:
                assert site.publish(f"raw_t{count}_0", snapshots=snapshots).publication
        finally:
            sa.event.remove(sa.Engine, "before_cursor_execute", note)
        return len(sent)

    statements(2)  # which makes the ledger
    assert statements(12) <= 3 * statements(4)
