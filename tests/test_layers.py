"""Imports point one way."""

import ast
import graphlib
import re
from collections import defaultdict
from functools import cache
from pathlib import Path

import pytest

import etl_assets

PACKAGE = Path(etl_assets.__file__).parent
LAYERS = [
    *("__main__", "cli", "definitions", "__init__", "plugins", "builtin", "api", "orchestration"),
    *("service", "alerts", "operations", "kinds", "features", "pipeline", "tasks"),
    *("planning", "run", "publish", "checks", "sources", "stores", "ledger"),
    *("engines", "project", "dbt", "dialects", "registry"),
    *("atomic_file", "programs", "usercode", "masked_output"),
    *("stopping", "errors", "secrets"),
]
MODULES = {file.relative_to(PACKAGE).with_suffix("").parts: file for file in PACKAGE.rglob("*.py")}


@cache
def imports():
    """Each module with each name that it imports, in functions and for type checking too."""
    found = []
    for module, file in MODULES.items():
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                assert not getattr(node, "level", 0), f"{file} has a relative import"
                start = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                found += [(module, tuple(f"{start}{each.name}".split("."))) for each in node.names]
    return found


def home_of(name):
    """The module that `etl_assets.x.y` is, or is defined in."""
    candidates = (name[1:], (*name[1:], "__init__"), name[1:-1], (*name[1:-1], "__init__"))
    return next(each for each in candidates if each in MODULES)


def own_imports():
    return [(module, home_of(name)) for module, name in imports() if name[0] == "etl_assets"]


def circle_in(pairs):
    graph = defaultdict(set)
    for importer, imported in pairs:
        graph[importer] |= {imported} - {importer}
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return error.args[1]
    return None


def test_a_layer_imports_only_those_below_it():
    assert len(pairs := own_imports()) > 100
    assert [(a, b) for a, b in pairs if LAYERS.index(b[0]) < LAYERS.index(a[0])] == []


@pytest.mark.parametrize("depth", [2, 3, None], ids=["folders", "subfolders", "modules"])
def test_no_imports_form_a_circle(depth):
    assert circle_in([("a", "b"), ("b", "a")])
    pairs = own_imports()
    if depth:  # A folder's __init__ may both define its interface and gather its parts.
        pairs = [(a[:depth], b[:depth]) for a, b in pairs if "__init__" not in (a[-1], b[-1])]
    assert circle_in(pairs) is None


def test_the_pipeline_imports_no_feature_and_the_planner_reads_nothing():
    def used_by(layer):
        return {imported for importer, imported in own_imports() if importer[0] == layer}

    assert not {module[0] for module in used_by("pipeline")} & {"features", "kinds", "stores"}
    assert not {module[-1] for module in used_by("pipeline")} & {"formats", "table_source"}
    assert ("project", "model", "sources") not in used_by("pipeline")
    assert {module[0] for module in used_by("planning")} <= {"planning", "ledger", "project"}


def test_the_command_line_reaches_databases_and_dagster_only_through_the_api():
    used = {b for a, b in own_imports() if a[0] == "cli"}
    allowed = {"cli", "__init__", "api", "project", "errors", "secrets"}
    assert {b[-1] for b in used if b[0] not in allowed} == {"report", "results"}  # for their types


def test_each_engine_has_the_same_four_parts():
    engines = {module[1] for module in MODULES if module[0] == "engines" and len(module) > 2}
    assert len(engines) == 5
    for part in ("session", "catalog", "staging", "publisher"):
        assert all(("engines", engine, part) in MODULES for engine in engines)


def test_dagster_runs_only_in_orchestration():
    importers = {module for module, name in imports() if name[0].startswith("dagster")}
    assert {m for m in importers if m[0] != "orchestration"} == {("api", "project")}  # for types


def test_all_private_use_of_dagster_is_in_internals():
    from dagster import DagsterInstance
    from dagster._annotations import is_public

    users = {
        module[:2]
        for module, name in imports()
        if re.match(r"dagster\._|dagster_shared", ".".join(name))
    }
    assert users == {("orchestration", "internals")}
    others = (f for m, f in MODULES.items() if m[0] == "orchestration" and m[1] != "internals")
    used = {name for f in others for name in re.findall(r"\b_?instance\.(\w+)", f.read_text())}
    methods = [getattr(DagsterInstance, name) for name in used if hasattr(DagsterInstance, name)]
    assert len(methods) > 3 and [each for each in methods if not is_public(each)] == []


def test_every_module_and_class_says_what_it_is():
    trees = {module: ast.parse(file.read_bytes()) for module, file in MODULES.items()}
    assert [
        f"{'/'.join(module)} {getattr(node, 'name', '')}"
        for module, tree in trees.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Module | ast.ClassDef) and not ast.get_docstring(node)
    ] == []


def test_the_released_names_are_still_there():
    assert all(callable(getattr(etl_assets, name)) for name in etl_assets.__all__)
    assert {"EtlAssetsComponent", "load_definitions", "Project"} <= set(etl_assets.__all__)
