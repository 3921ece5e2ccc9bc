"""The materializations and check results that ops yield."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import dagster as dg

from etl_assets.orchestration import names
from etl_assets.orchestration.definitions import metadata
from etl_assets.orchestration.definitions.supervision import Supervisor
from etl_assets.orchestration.runs import partitions
from etl_assets.pipeline import messages
from etl_assets.pipeline.audit import CheckResults, at_fault
from etl_assets.pipeline.finish import Published
from etl_assets.project.model.steps import Table

Events = Iterator[Any]

_NO_DATA = "NULL"
"""The data version of a refused load. Dagster takes it for missing, and so for unsynced."""


def result_names(assets: int) -> list[str]:
    """Name the outputs of an op that gives so many assets."""
    return ["result", *(f"result_{number}" for number in range(1, assets))]


def staged(
    op: Supervisor,
    results: Sequence[CheckResults],
    seconds: Mapping[str, float],
    *,
    are_outputs: bool = True,
    **facts: Any,
) -> Events:
    """Yield the staging assets, then their checks, which would otherwise attach to the last load.

    It fails the op if a check stands in the way.
    """
    project, refused = op.run.project, at_fault(op.run, results)
    for each, result_name in zip(results, result_names(len(results)), strict=True):
        asset = names.staging_key(project, each.table.name)
        output = result_name if are_outputs else None
        found = metadata.of_staging(each.load, each.columns, seconds[each.table.name])
        version = _NO_DATA if refused else None
        yield from _materialized(op, each.table, asset, output, found, version)
    lines = [line for each in results for line in messages.findings(each)]
    op.record(
        "\n".join(lines),
        {each.table.name: metadata.facts(each, op.run.diff) | facts for each in results},
    )
    for each in results:
        for verdict in each.verdicts:
            result = metadata.check_result(project, each, verdict)
            is_output = are_outputs and op.expects(result)
            yield result if is_output else metadata.evaluation(result, verdict.level == "error")
    if refused:
        op.fail({each.table.name: messages.refusal(op.run, each) for each in refused})


def published(op: Supervisor, table: Table, outcome: Published) -> Events:
    asset = names.asset_key(op.run.project, table.name)
    found = metadata.of_table(op.build.whole, table, outcome)
    yield from _materialized(op, table, asset, "result", found)
    gate = metadata.gate_result(asset, outcome)
    yield gate if op.expects(gate) else metadata.evaluation(gate, blocking=False)


def _materialized(
    op: Supervisor,
    table: Table,
    asset: dg.AssetKey,
    output: str | None,
    found: Mapping[str, Any],
    version: str | None = None,
) -> Events:
    """Yield an asset's output, and an event for a partition that the job does not declare."""
    partition = None if op.run.trial else partitions.key_of(table, op.run.date)
    if output:
        context = dg.AssetExecutionContext.get()
        if asset in context.selected_asset_keys:  # An output's metadata would be stored twice.
            context.add_asset_metadata(found, asset)
        yield dg.Output(None, output, None, dg.DataVersion(version) if version else None)
    if not output or (partition and not op.build.partitioned):
        yield partitions.materialization(asset, partition, found, version=version)
