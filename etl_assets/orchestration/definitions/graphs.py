"""Wires the ops into assets: a task is one, a table two, and a `together` list two for each."""

import sys
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

import dagster as dg

from etl_assets.orchestration import names
from etl_assets.orchestration.definitions import asset_events, ops
from etl_assets.orchestration.definitions.specs import AssetSpecs
from etl_assets.orchestration.runs import options
from etl_assets.orchestration.runs.options import BuildOptions
from etl_assets.project.model.steps import Table
from etl_assets.project.model.tasks import Task
from etl_assets.project.order.plan import Plan

# Later ops go first, so that one table is published before the next is begun.
_PRIORITY = {"truncate": 0, "task": 0, "load": 1, "check": 2, "swap": 3, "analyze": 4}
_DESCRIPTIONS = {
    "truncate": "Clears what earlier loads left, and opens this one.",
    "load": "Fills a staging table, checking rows as they stream.",
    "check": "Runs the audits of tables that are published together.",
    "swap": "Publishes a load that passed, in one atomic step. If none waits, it loads first.",
    "analyze": "Brings the planner's statistics up to date.",
}


def assets_of(build: BuildOptions, specs: AssetSpecs) -> list[dg.AssetsDefinition]:
    project, assets = build.project, []
    for unit in build.plan.units:
        if unit[0] in project.tasks:
            assets.append(_task(build, specs, project.tasks[unit[0]]))
            continue
        tables = [project.tables[name] for name in unit]
        staging = [specs.staging(table) for table in tables]
        published = [] if build.trial else [specs.table(table) for table in tables]
        if build.partitioned and names.is_one_graph(project, unit[0]):
            assets.append(_partitioned(build, specs, tables, staging, published))
            continue
        graph = _Graph(build, "stage", unit[0], staging)
        _add_staging(graph, specs, tables)
        assets.append(graph.asset())
        if published:
            graph = _Graph(build, "publish", unit[0], published)
            _add_publishing(graph, specs, tables)
            assets.append(graph.asset())
    return assets


def _op(
    build: BuildOptions,
    role: str,
    name: str,
    body: Callable[..., ops.Events],
    subject: Any,
    ins: Iterable[str],
    outs: Mapping[str, dg.Out] | None = None,
) -> dg.OpDefinition:
    def compute(context: dg.OpExecutionContext, _: object) -> ops.Events:
        yield from body(context, build, subject)

    is_begun = role == "truncate" and bool(build.begun(name))  # Its load is under way: it is first.
    return dg.OpDefinition(
        compute,
        names.definition_name(build.project, role, name, build.variant),
        ins={each: dg.In(dg.Nothing) for each in ins},
        outs={"result": dg.Out(dg.Nothing)} if outs is None else outs,
        description=_DESCRIPTIONS.get(role),
        required_resource_keys={options.KEY},
        tags={"dagster/priority": str(_PRIORITY[role] + is_begun)},
    )


class _Graph:
    """Collects the ops of one graph-backed asset."""

    def __init__(
        self,
        build: BuildOptions,
        role: str,
        table: str,
        specs: Sequence[dg.AssetSpec],
        *,
        can_subset: bool = False,
    ) -> None:
        self.build, self._specs, self._can_subset = build, specs, can_subset
        self._name = names.graph_name(build.project, role, table, build.variant)
        self.inputs = _inputs(specs)
        self._ops: list[dg.OpDefinition] = []
        self._wiring: dict[Any, Any] = {}
        self._ins: list[dg.InputMapping] = []
        self._outs: list[dg.OutputMapping] = []
        self._keys: dict[str, dg.AssetKey] = {}
        self._checks: dict[str, dg.AssetCheckSpec] = {}

    def add(
        self,
        role: str,
        name: str,
        body: Callable[..., ops.Events],
        subject: Any,
        *,
        after: Sequence[str] = (),
        first: bool = False,
        but: Collection[dg.AssetKey] = (),
        materializes: Sequence[dg.AssetKey] = (),
        checks: Sequence[dg.AssetCheckSpec] = (),
    ) -> str:
        """Add an op and return its alias. With `first` it waits for the inputs not in `but`."""
        alias = names.op_name(self.build.project, role, name)
        waits = {f"after_{other}": dg.DependencyDefinition(other) for other in after}
        outside = [each for each, key in self.inputs.items() if key not in but] if first else []
        results = asset_events.result_names(len(materializes))
        outs = {result: dg.Out(dg.Nothing) for result in results}
        # With Nothing as its type, a check that gave no result would not hold the swap back.
        own = {f"check_{n}": check for n, check in enumerate(checks, len(self._checks))}
        outs |= {output: dg.Out(is_required=not self._can_subset) for output in own}
        self._checks |= own
        op = _op(self.build, role, name, body, subject, [*waits, *outside], outs)
        self._ops.append(op)
        self._wiring[dg.NodeInvocation(op.name, alias)] = waits
        self._ins += [
            each.mapping_to(alias, each.name) for each in op.input_defs if each.name in outside
        ]
        self._outs += [dg.OutputMapping(output, alias, output) for output in own]
        for key, result in zip(materializes, results, strict=False):
            output = f"table_{len(self._keys)}"
            self._keys[output] = key
            self._outs.append(dg.OutputMapping(output, alias, result))
        return alias

    def asset(self) -> dg.AssetsDefinition:
        graph = dg.GraphDefinition(
            self._name,
            node_defs=self._ops,
            dependencies=self._wiring,
            input_mappings=self._ins,
            output_mappings=self._outs,
        )
        return dg.AssetsDefinition(
            node_def=graph,
            keys_by_input_name=self.inputs,
            keys_by_output_name=self._keys,
            specs=self._specs,
            check_specs_by_output_name=self._checks,
            can_subset=self._can_subset,
        )


def _inputs(specs: Iterable[dg.AssetSpec]) -> dict[str, dg.AssetKey]:
    own = {spec.key: spec for spec in specs}
    upstream = (dep.asset_key for spec in own.values() for dep in spec.deps)
    outside = dict.fromkeys(key for key in upstream if key not in own)
    return {f"upstream_{number}": key for number, key in enumerate(outside)}


def _add_staging(graph: _Graph, specs: AssetSpecs, tables: Sequence[Table]) -> str:
    """Add the ops that load and check the tables, and return the last one's alias."""
    build = graph.build
    checks = [check for table in tables for check in specs.checks(table)]
    alone = len(tables) == 1
    loads: dict[str, str] = {}
    by_name = {table.name: table for table in tables}
    # Dagster searches all of a graph's wires for each, so a copied table gets only its own source.
    copied = (table for table in tables if table.name in build.project.origin.copied)
    sources = {key for table in copied for key in specs.foreign(table)}
    in_order = sorted(by_name, key=build.plan.order.index) if not alone else list(by_name)
    # One op gives all of a list's assets and checks, or Dagster would retry only some of them.
    keys = [names.staging_key(build.project, name) for name in in_order]
    verdicts: dict[str, Any] = {"materializes": keys, "checks": checks}
    for name in in_order:
        partners = [loads[other] for other in specs.partners_read_by(name)]
        table = by_name[name]
        others = sources.difference(specs.foreign(table))
        opened = graph.add(
            "truncate", name, ops.truncate_op, table, after=partners, first=True, but=others
        )
        own = verdicts if alone else {}
        loads[name] = graph.add("load", name, ops.load_op, table, after=[opened], **own)
    if alone:
        return loads[tables[0].name]
    after = list(loads.values())
    return graph.add("check", tables[0].name, ops.check_op, tables, after=after, **verdicts)


def _add_publishing(
    graph: _Graph, specs: AssetSpecs, tables: Sequence[Table], after: Sequence[str] = ()
) -> None:
    swap = graph.add("swap", tables[0].name, ops.swap_op, tables, after=after, first=True)
    for table in tables:
        key = names.asset_key(graph.build.project, table.name)
        own: dict[str, Any] = {"materializes": [key], "checks": specs.gate(table)}
        graph.add("analyze", table.name, ops.analyze_op, table, after=[swap], **own)


def _partitioned(
    build: BuildOptions,
    specs: AssetSpecs,
    tables: Sequence[Table],
    staging: Sequence[dg.AssetSpec],
    published: Sequence[dg.AssetSpec],
) -> dg.AssetsDefinition:
    """Make one graph of the staging and the published assets.

    The UI says that a partition cannot be materialized while one that it follows, and that is not
    selected, is missing. So a table's two assets have no edge, and a list is only selected whole.
    """
    if alone := len(tables) == 1:
        published = [published[0].replace_attributes(deps=staging[0].deps)]
    graph = _Graph(build, "table", tables[0].name, [*published, *staging], can_subset=alone)
    _add_publishing(graph, specs, tables, after=[_add_staging(graph, specs, tables)])
    return graph.asset()


def _task(build: BuildOptions, specs: AssetSpecs, task: Task) -> dg.AssetsDefinition:
    spec = specs.task(task)
    inputs = _inputs([spec])
    return dg.AssetsDefinition(
        node_def=_op(build, "task", task.name, ops.task_op, task, inputs),
        keys_by_input_name=inputs,
        keys_by_output_name={"result": spec.key},
        specs=[spec],
    )


def allow_depth(plan: Plan) -> None:
    """Raise the recursion limit, since Dagster walks a chain of assets recursively."""
    sys.setrecursionlimit(max(sys.getrecursionlimit(), 1000 + 20 * len(plan.order)))
