"""What counts as a change to a dbt model, and which table a test holds back. No dbt is started."""

from types import SimpleNamespace

import pytest

from etl_assets.project.dbt.definitions import Definitions
from etl_assets.project.dbt.gates import Gates

MODEL = "{{ config(tags='a') }} select {{ gross('net') }} from {{ ref('orders') }}"
PARTS = {
    "model": MODEL,
    "gross": "{% macro gross(c) %}{{ adapter.dispatch('taxed')(c) }}{% endmacro %}",
    "default__taxed": "{% macro default__taxed(c) %}{{ c }} * {{ var('tax') }}{% endmacro %}",
    "unused": "{% macro unused() %}{{ var('other') }}{% endmacro %}",
    "tax": "{{ env_var('TAX') }}",
    "other": 1,
    "TAX": "2",
    "HOME": "/home/ann",
}


def digests(**changes):
    parts = PARTS | changes
    macros = [(name, parts[name]) for name in ("gross", "default__taxed", "unused")]
    vars = {"shop": {name: parts[name] for name in ("tax", "other")}}
    variables = {name: parts[name] for name in ("TAX", "HOME")}
    return Definitions(macros, vars, variables).digests("shop", [parts["model"]])


@pytest.mark.parametrize(
    ("changes", "changed"),
    [
        ({"model": MODEL.replace("select", "-- why\nSELECT\n  {# how #}")}, []),
        ({"model": MODEL.replace("{{ ref('orders') }}", '{{ref( "orders" )}}')}, []),
        ({"model": MODEL.replace("tags='a'", "tags='b'")}, []),
        ({"unused": "{% macro unused() %}{% endmacro %}", "other": 2, "HOME": "/"}, []),
        ({"model": f"{MODEL} where net > 0"}, ["SQL"]),
        ({"model": MODEL.replace("'net'", "'Net'")}, ["SQL"]),
        ({"default__taxed": PARTS["default__taxed"].replace("*", "+")}, ["macro code"]),
        ({"tax": "1 + {{ env_var('TAX') }}"}, ["var tax"]),
        ({"TAX": "3"}, ["variable TAX"]),
    ],
)
def test_only_what_a_model_reaches_defines_it_and_layout_does_not(changes, changed):
    before, after = digests(), digests(**changes)
    assert [part for part in before if before[part] != after[part]] == changed


def node(name, *parents, attached_to=None, materialized="table"):
    places = {parent: ("public", parent) for parent in parents}
    keys = {"named": list(parents), "attached_to": attached_to, "ephemerals": []}
    return SimpleNamespace(name=name, parents=places, materialized=materialized, **keys)


@pytest.fixture
def gates():
    models = [node("a", "raw"), node("b", "raw", "ours"), node("c", "a"), node("task", "b")]
    models.append(node("view", materialized="view"))
    return Gates({each.name: each for each in models}, ["task"], {("public", "ours"): "ours"})


@pytest.mark.parametrize(
    ("test", "gated"),
    [
        (node("", "a", "c", attached_to="a"), ["c"]),
        (node("", "a", "b", attached_to="a"), ["a"]),
        (node("", "a", "view"), ["a"]),
        (node("", "view"), ["view"]),
        (node("", "ours"), ["ours"]),
        (node("", "raw"), ["a", "b"]),
        (node("", "b", "task"), []),
        (node(""), []),
    ],
)
def test_a_test_gates_the_last_table_that_it_reads_or_else_the_readers(gates, test, gated):
    assert gates.of(test) == gated


def test_tests_of_tables_that_point_at_each_other_make_no_cycle(gates):
    tests = [node("", "a", "b", attached_to=name) for name in "ab"]
    assert [gates.of(test) for test in tests] == [["a"], ["a"]]
