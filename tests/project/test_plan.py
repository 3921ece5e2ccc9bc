import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from etl_assets.errors import ProjectError
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.project.order.plan import Plan
from etl_assets.project.order.selection import select
from tests.site import pair_table


def query(*tables, **keys):
    return {"source": {"sql": f"select 1 as id from {', '.join(tables or ['outside'])}"}, **keys}


def plan(connections=None, **keys):
    connections = connections or {"db": "postgresql://host/db", "erp": "${ETL_UNSET_URL}"}
    return Plan(ProjectSpec.model_validate({"name": "p", "connections": connections, **keys}))


def edges(plan):
    return {f"{edge.before}>{edge.step}" for edge in plan.edges}


def test_a_step_waits_for_whatever_writes_what_it_reads():
    whole = plan(
        tables={
            "top": query("MID", checks={"c": {"references": "s.a.id", "column": "id"}}),
            "mid": query(
                "public.log", checks={"c": {"value": "select 1", "equals": "select 1 from s.a"}}
            ),
            "s.a": query("s.a"),
        },
        tasks={
            "note": {"sql": "insert into log select 1"},
            "send": {"export": {"sql": "table top", "to": "a.csv"}},
        },
    )
    assert edges(whole) == {"mid>top", "s.a>top", "note>mid", "s.a>mid", "top>send"}
    assert whole.order[-3:] == ["mid", "top", "send"]
    assert whole.waits["top"]["s.a"].why == "a check of top reads db:s.a"


def test_an_object_belongs_to_its_connection():
    far = {"source": {"sql": "select * from a", "connection": "erp"}}
    whole = plan(
        tables={"a": query(), "copy": far, "b": query(connection="erp"), "c": query("b")},
        tasks={"fill": {"writes": "erp:a"}, "use": {"reads": "ERP:Public.B"}},
    )
    assert edges(whole) == {"fill>copy", "b>use"}


@pytest.mark.parametrize("connection, own, other", [
    ({"url": "${ETL_UNSET_URL}", "dialect": "mysql", "schema": "dw"}, "`dw`.`a`", "public.a"),
    ("mariadb://u:p%2Fw@host/dw?x=1/2", "dw.a", "erp.a"),
    ({"url": "postgresql://host/db", "schema": "dw"}, "DW.a", "public.a"),
    ("mssql://host/db", "[dbo].[a]", "dw.a"),
    ("sqlite:///w.db", "main.a", '"dw.a"'),
])  # fmt: skip
def test_a_name_without_a_schema_is_in_the_connections_own(connection, own, other):
    tables = {"a": query(), "own": query(own), "other": query(other)}
    assert edges(plan({"db": connection}, tables=tables)) == {"a>own"}


def test_sqlite_reads_a_table_with_a_schema_by_its_quoted_name():
    tables = {"dw.a": query(), "b": query('"dw.a"')}
    assert edges(plan({"db": "sqlite:///w.db"}, tables=tables)) == {"dw.a>b"}


def test_a_writer_in_the_own_group_is_preferred_while_it_is_in_the_run():
    whole = plan(tasks={
        "near": {"group": "x", "writes": "t"}, "far": {"group": "y", "writes": "t"},
        "inside": {"group": "x", "reads": "t"}, "outside": {"reads": "t"},
    })  # fmt: skip
    assert edges(whole) == {"near>inside", "near>outside", "far>outside"}
    assert edges(select(whole, ["inside", "far"])) == {"far>inside"}


def test_ignore_drops_inferred_waits_and_after_adds_control():
    whole = plan(tables={"a": query(), "b": query(), "c": query("a", ignore="A", after="b")})
    assert [(e["from"], e["kind"]) for e in whole.describe()["edges"]] == [("b", "control")]


def test_tasks_on_one_table_follow_its_load_as_they_are_listed_unless_after_says_otherwise():
    bump = {"sql": "update a set id = (select max(id) from a)", "group": "other"}
    assert edges(plan(tables={"a": query()}, tasks={"y": bump, "x": bump})) == {"a>x", "a>y", "y>x"}
    tasks = {"x": bump | {"after": "between"}, "between": {"after": "y"}, "y": bump, "z": bump}
    whole = plan(tasks=tasks)
    assert edges(whole) == {"y>between", "between>x", "x>z"}
    assert edges(select(whole, ["x", "y"])) == {"y>x"}


@pytest.mark.parametrize(
    ("other", "waits"),
    [
        ({"sql": ["insert into log values ('update')", "insert into log select 2"]}, set()),
        ({"sql": "insert into log values (1) on conflict do nothing"}, {"x>y"}),
        ({"shell": ["true"], "writes": "log"}, {"x>y"}),
        ({"shell": ["true"], "writes": "log", "ignore": "log"}, set()),
    ],
)
def test_tasks_that_only_add_rows_need_no_order(other, waits):
    assert edges(plan(tasks={"x": {"sql": "insert into log values (1)"}, "y": other})) == waits


def test_a_task_that_reads_and_writes_another_object_waits_for_those_that_only_write_it():
    double = {"sql": "insert into log select * from log"}
    tasks = {"x": double, "y": double, "fill": {"writes": "log"}}
    tasks["last"] = {"writes": "log", "after": ["x", "y"]}
    assert edges(plan(tasks=tasks)) == {"fill>x", "fill>y", "x>y", "x>last", "y>last"}
    loaded = plan(tasks=tasks, tables={"log": query()})
    assert edges(select(loaded, ["x", "fill"])) == set()


def test_a_function_that_is_called_for_its_effect_draws_a_warning():
    (warning,) = plan(tasks={"t": {"sql": "select close_day(:run_date)"}}).warnings()
    assert "t calls close_day()" in warning
    assert not list(plan(tasks={"t": {"sql": "select close_day()", "writes": []}}).warnings())


def test_a_check_that_cannot_be_parsed_draws_a_warning():
    checks = {"odd": {"bad_rows": "select from where ("}}
    (warning,) = plan(tables={"t": query(checks=checks)}).warnings()
    assert "t may not wait for what its check odd reads" in warning
    assert not list(plan(tables={"t": query(checks=checks, reads=[])}).warnings())


def test_a_loop_is_printed_step_by_step():
    with pytest.raises(ProjectError) as raised:
        plan(
            tables={"a": query("b"), "b": query(after="t"), "c": query("a")},
            tasks={"t": {"reads": "a"}},
        )
    assert sorted(str(raised.value).splitlines()[1:-1]) == [
        "  a waits for b: a reads db:b",
        "  b waits for t: b says after: t",
        "  t waits for a: t reads db:a",
    ]


def test_a_path_that_leaves_a_together_list_and_returns_is_a_loop():
    tables = {"a": query(), "middle": query("a"), "b": query("middle")}
    with pytest.raises(ProjectError, match=r"[ab] is published together with [ab]"):
        plan(tables=tables, together=[["a", "b"]])


def test_partners_may_check_each_other_but_not_be_built_from_each_other():
    def checking(other):
        return {"c": {"references": f"{other}.id", "column": "id"}}

    tables = {"a": query("b", checks=checking("b")), "b": query(checks=checking("a"))}
    assert plan(tables=tables, together=[["a", "b"]]).order == ["b", "a"]
    with pytest.raises(ProjectError, match="wait for each other"):
        plan(tables={"a": query("b"), "b": query("a")}, together=[["a", "b"]])


@pytest.mark.parametrize("terms, chosen", [
    ("b", "b p"), ("+b", "a b p q"), ("b+", "b p c r"), ("+c", "a b c p q"), ("+a+", "a b c p r"),
    ("group:g", "a r"), ("a r", "a r"), ("", "a b c p q r"),
])  # fmt: skip
def test_a_selection_brings_partners_and_what_they_lead_to(terms, chosen):
    tables = {"a": query(group="g"), "b": query("a"), "c": query("b")}
    tables |= {"q": query(), "p": query("q"), "r": query("p", group="g")}
    whole = plan(tables=tables, together=[["b", "p"]])
    assert set(select(whole, terms.split()).order) == set(chosen.split())


def test_an_unknown_selection_suggests_the_nearest():
    whole = plan(tables={"orders": query(group="sales")})
    for term, meant in ("ordes+", "orders"), ("group:sale", "sales"):
        with pytest.raises(ProjectError, match=f'Did you mean "{meant}"'):
            select(whole, [term])


def test_a_skipped_step_still_passes_on_its_waits():
    whole = plan(tables={"a": query(), "b": query("a"), "c": query("b")})
    assert edges(Plan(whole.project, done=["b"])) == {"a>c"}


def test_a_chain_deeper_than_the_stack_is_ordered():
    tasks = {f"t{n}": {"after": [f"t{n + 1}"] * (n < 1500), "writes": "log"} for n in range(1501)}
    whole = plan(tasks=tasks)
    assert select(whole, ["+t0"]).order == list(tasks)[::-1]
    assert not list(whole.warnings())


@given(st.dictionaries(st.integers(0, 7), st.sets(st.integers(0, 7), max_size=2), min_size=1))
def test_a_plan_exists_exactly_when_nothing_waits_for_itself(reads):
    tasks = {
        f"t{n}": {"writes": f"o{n}", "reads": [f"o{r}" for r in rs]} for n, rs in reads.items()
    }
    waits = {(r, n) for n, rs in reads.items() for r in rs if r in reads and r != n}
    closure = set(waits)
    for _ in reads:
        closure |= {(a, d) for a, b in closure for c, d in waits if b == c}
    if any(a == b for a, b in closure):
        with pytest.raises(ProjectError, match="wait for each other"):
            plan(tasks=tasks)
    else:
        order = plan(tasks=tasks).order
        assert sorted(order) == sorted(tasks)
        assert all(order.index(f"t{a}") < order.index(f"t{b}") for a, b in waits)


def test_a_project_without_sql_is_planned_without_the_heavy_libraries(site):
    site.define(tables={"t": pair_table(checks={"c": {"range": "n", "min": 0}})})
    code = (
        "import sys; from etl_assets.project.order import plan; "
        "from etl_assets.project.reading import reader; "
        "plan.Plan(reader.read_project(sys.argv[1])); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code, site.folder], text=True).split()
    assert not {"dagster", "pandas", "pyarrow", "sqlalchemy", "sqlglot"} & set(loaded)
