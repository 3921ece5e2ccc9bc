"""Makes the asset graph say what became of the steps that did not succeed, and of a rollback."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

import dagster as dg

from etl_assets.errors import EtlError, ignoring
from etl_assets.operations.period_status import note_failure, periods_of
from etl_assets.orchestration import internals, names
from etl_assets.orchestration.run_storage import state_of
from etl_assets.orchestration.runs import partitions
from etl_assets.pipeline.publish import Swapped
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.project.model.steps import Table
from etl_assets.project.order.plan import Plan
from etl_assets.run import Run
from etl_assets.service.results import RunResult, StepResult

Severity = dg.AssetCheckSeverity


def check_url(table: str, check: str) -> str:
    asset = quote(table, safe="")
    return f"/assets/staging/{asset}?view=checks&checkDetail={names.identifier(check)}"


def after_run(instance: dg.DagsterInstance, project: ProjectSpec, report: RunResult) -> None:
    """Show in the asset graph why a run's steps did not succeed. Only the first call does."""
    left = {n: s for n, s in report.steps.items() if s.status != "success" and n in project.steps}
    state = state_of(instance, project)
    if not left or report.verify or state.text(f"{report.run_id}/assets"):
        return
    state.put_text(f"{report.run_id}/assets", "told")
    if not (run := instance.get_run_by_id(report.run_id)):
        return
    idle = [name for name, step in left.items() if report.no_publish or step.status != "failed"]
    assets = [asset for name in idle for asset in names.assets_of(project, name)]
    internals.withdraw_plans(instance, run.run_id, assets)
    if report.no_publish:
        return
    for name, step in left.items():
        table, asset = project.tables.get(name), names.asset_key(name)
        if step.status == "failed":
            if table and table.period and report.date:
                _fail_period(instance, Run(project, run.run_id, report.date), run, table)
            gate = _failed_gate(name, step)
        else:
            said = _why_not(step, report)
            observation = dg.AssetObservation(asset, names.plain(said), {"skipped": said})
            internals.report(instance, run, observation)
            gate = _gate(name, said, Severity.WARN, {"skipped": said})
        if table and not step.published and (step.status == "failed" or step.because):
            internals.report(instance, run, gate)


def _why_not(step: StepResult, report: RunResult) -> str:
    if not step.because:
        return "Not finished, because the run was stopped."
    failed = report.steps[step.because].blocking_checks if step.because in report.steps else []
    return f"Skipped, because {step.because} failed {', '.join(failed)}".rstrip() + "."


def _failed_gate(name: str, step: StepResult) -> dg.AssetCheckEvaluation:
    """Build a failed `gate`. The error may quote rows, so it is metadata, and not Markdown."""
    failed = step.blocking_checks
    links = {f"check {each}": dg.MetadataValue.url(check_url(name, each)) for each in failed}
    said = f"Not published: it failed {', '.join(failed)}." if failed else "Not published."
    return _gate(name, said, Severity.ERROR, {"error": step.error, **links})


def _gate(
    name: str, said: str, severity: Severity, metadata: Mapping[str, Any]
) -> dg.AssetCheckEvaluation:
    asset = names.asset_key(name)
    return dg.AssetCheckEvaluation(
        asset, names.GATE, False, metadata, severity=severity, description=names.plain(said)
    )


def _fail_period(
    instance: dg.DagsterInstance, run: Run, stored: dg.DagsterRun, table: Table
) -> None:
    partition, asset = partitions.key_of(table, run.date), names.asset_key(table.name)
    with ignoring(EtlError, during="recording a failed period"):
        if note_failure(run, table) and partition:
            internals.plan_partition(instance, stored, asset, partition)
    if partition:
        partitions.compare_soon(state_of(instance, run.project), table)


def after_rollback(
    instance: dg.DagsterInstance, run: Run, whole: Plan, restored: Mapping[str, Swapped]
) -> None:
    project = run.project
    for name, undone in restored.items():
        table, asset = project.tables[name], names.asset_key(name)
        partition = partitions.key_of(table, undone.period) if undone.period else None
        said = "Rolled back: readers see the rows from before its last publication."
        rows = "dagster/row_count" if table.is_whole else "rows_loaded"
        event = partitions.materialization(
            asset, partition, {rows: undone.row_count, "rolled_back": said}, said
        )
        instance.report_runless_asset_event(event)
        if partition:
            statuses = {str(each.period): each.status for each in periods_of(run, table)}
            if statuses.get(partition) == "missing":
                partitions.wipe(instance, table, partition)
    said = f"Out of date: built before the rollback of {', '.join(restored)}."
    for name in sorted(whole.reach(restored, whole.followers) - set(restored)):
        facts = {"out_of_date": said}
        instance.report_runless_asset_event(
            dg.AssetObservation(names.asset_key(name), names.plain(said), facts)
        )
        if name in project.tables:
            instance.report_runless_asset_event(_gate(name, said, Severity.WARN, facts))
