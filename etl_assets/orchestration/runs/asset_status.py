"""Makes the asset graph say what no op can: what a run left undone, and what a person decided."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import dagster as dg

from etl_assets.errors import EtlError, ignoring
from etl_assets.ledger.facts import Signature
from etl_assets.operations.period_status import note_failure, periods_of
from etl_assets.operations.review import held_loads
from etl_assets.orchestration import internals, links, names
from etl_assets.orchestration.internals import AssetEvent, Planned
from etl_assets.orchestration.internals.tables import state_of
from etl_assets.orchestration.runs import gates, partitions
from etl_assets.pipeline.hold import HeldLoad
from etl_assets.pipeline.publish import Swapped
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.project.model.steps import Table
from etl_assets.project.order.plan import Plan
from etl_assets.run import Run
from etl_assets.service.results import RunResult, StepResult

_REVIEWED_EVERY = 60.0


def after_run(instance: dg.DagsterInstance, project: ProjectSpec, report: RunResult) -> None:
    """Show in the asset graph why a run's steps did not succeed. Only the first call does."""
    left = {n: s for n, s in report.steps.items() if s.status != "success" and n in project.steps}
    state = state_of(instance, project)
    if (report.ok and not left) or report.verify or state.text(f"{report.run_id}/assets"):
        return
    state.put_text(f"{report.run_id}/assets", "told")
    if not (run := instance.get_run_by_id(report.run_id)):
        return
    planned = internals.planned_by(instance, run.run_id)
    failed = [name for name, step in left.items() if _has_failed(step) and not report.no_publish]
    for name, step in () if report.no_publish else left.items():
        if name in failed:
            _fail_period(instance, project, report, run, name)
        for event in _events_of(project, report, planned, name, step):
            internals.report(instance, run, event)
            if isinstance(event, dg.AssetCheckEvaluation):
                planned.checks[event.asset_check_key] = event
    idle = project.steps.keys() - {*failed, *report.names("success")}
    _leave_as_they_were(instance, project, run, planned, idle)
    if offers := {name: load for name in failed if (load := _offered(project, planned, name))}:
        state.amend("offers", lambda stored: stored.setdefault("loads", {}).update(offers))


def _has_failed(step: StepResult) -> bool:
    """Tell whether a step's own work failed. After a failed analyze, the table is still right."""
    only_analyzed = step.seconds.keys() == {"analyze"}
    return step.status == "failed" and not (step.published or only_analyzed)


def _events_of(
    project: ProjectSpec, report: RunResult, planned: Planned, name: str, step: StepResult
) -> Iterator[AssetEvent]:
    """Yield what is to be said of a step that did not succeed."""
    table, asset = project.tables.get(name), names.asset_key(project, name)
    if table and step.published:
        partition = partitions.key_of(table, report.date) if report.date else None
        yield partitions.materialization(asset, partition, {"rows_loaded": step.written})
        yield gates.warning(gates.key(project, name), step.error or "Published, but not analyzed.")
    elif table and _has_failed(step):
        yield gates.failed(project, name, step, _offering(project, planned, name))
    elif step.status != "failed":
        said = _why_not(step, report)
        yield dg.AssetObservation(asset, names.plain(said), {"skipped": said})
        if table and step.because:
            yield gates.warning(gates.key(project, name), said, {"skipped": said})


def _why_not(step: StepResult, report: RunResult) -> str:
    if not step.because:
        return "Not finished, because the run was stopped."
    failed = report.steps[step.because].blocking_checks if step.because in report.steps else []
    return f"Skipped, because {step.because} failed {', '.join(failed)}".rstrip() + "."


def _offering(project: ProjectSpec, planned: Planned, name: str) -> gates.Result | None:
    """Find the result of a failed check that offers the table's held load."""
    staging = names.staging_key(project, name)
    own = (result for check, result in planned.checks.items() if check.asset_key == staging)
    return next(filter(gates.offered_load, own), None)


def _offered(project: ProjectSpec, planned: Planned, name: str) -> int | None:
    return gates.offered_load(_offering(project, planned, name))


def _leave_as_they_were(
    instance: dg.DagsterInstance,
    project: ProjectSpec,
    run: dg.DagsterRun,
    planned: Planned,
    steps: Iterable[str],
) -> None:
    """Answer a run's plans for steps that it did not do, which would show as failures."""
    assets = {asset: name for name in steps for asset in names.assets_of(project, name)}
    for asset, partition in planned.assets:
        if asset in assets:
            internals.end_plan(instance, run.run_id, asset, partition)
            if partition and (table := project.tables.get(assets[asset])):
                partitions.compare_soon(state_of(instance, project), table)
    for check, result in planned.checks.items():
        if check.asset_key in assets and not result:
            last = internals.latest_result(instance, check, past_plans=True)
            answer = gates.repeated(last) if last else gates.warning(check, "Not run yet.")
            internals.report(instance, run, answer)


def _fail_period(
    instance: dg.DagsterInstance,
    project: ProjectSpec,
    report: RunResult,
    stored: dg.DagsterRun,
    name: str,
) -> None:
    table = project.tables.get(name)
    if not (table and table.period and report.date):
        return
    partition = partitions.key_of(table, report.date)
    with ignoring(EtlError, during="recording a failed period"):
        if note_failure(Run(project, report.run_id, report.date), table) and partition:
            internals.plan_partition(instance, stored, names.asset_key(project, name), partition)
    if partition:
        partitions.compare_soon(state_of(instance, project), table)


def after_rollback(
    instance: dg.DagsterInstance, run: Run, whole: Plan, restored: Mapping[str, Swapped]
) -> None:
    """Show a rollback on its tables and on what follows them, as part of its form's run if any."""
    project, events = run.project, list[AssetEvent]()
    for name, undone in restored.items():
        events += _restored(run, project.tables[name], undone)
    said = f"Out of date: built before the rollback of {', '.join(restored)}."
    for name in sorted(whole.reach(restored, whole.followers) - set(restored)):
        facts = {"out_of_date": said}
        events.append(dg.AssetObservation(names.asset_key(project, name), names.plain(said), facts))
        if name in project.tables:
            events.append(gates.warning(gates.key(project, name), said, facts))
    form = instance.get_run_by_id(run.id)
    for event in events:
        internals.report(instance, form, event)
    review_offers(instance, project, at_once=True)


def _restored(run: Run, table: Table, undone: Swapped) -> Iterator[AssetEvent]:
    project, signature = run.project, Signature(run.by, run.reason)
    asset, said = names.asset_key(project, table.name), gates.standing(undone, signature)
    partition = partitions.key_of(table, undone.period) if undone.period else None
    facts: dict[str, Any] = {"run": run.id, **gates.decision(undone, signature)}
    facts["dagster/row_count" if table.is_whole else "rows_loaded"] = undone.row_count
    facts |= links.to_undo(project, table.name, undone)
    periods = (
        {str(each.period): each.status for each in periods_of(run, table)} if partition else {}
    )
    if periods.get(partition or "") == "missing":
        said = f"{gates.signed('Rolled back', signature)} Readers no longer see {partition}."
        yield partitions.materialization(asset, None, facts, names.plain(said))
        still = f"The Partitions tab still shows it as materialized. {gates.REFILL}"
        yield gates.warning(gates.key(project, table.name), f"{said}\n{still}")
    else:
        yield partitions.materialization(asset, partition, facts, names.plain(said))
        yield gates.passing(project, table.name, said)


def after_discard(instance: dg.DagsterInstance, run: Run, dropped: Sequence[HeldLoad]) -> None:
    """Say who discarded these loads. Their tables stay as that person wants them, so not red."""
    project, form = run.project, instance.get_run_by_id(run.id)
    for held in dropped:
        check, asset = gates.key(project, held.table), names.asset_key(project, held.table)
        failed = f", which failed {', '.join(held.failed)}," if held.failed else ""
        said = gates.signed(
            f"Load {held.load}{failed} was discarded", Signature(run.by, run.reason)
        )
        facts = {"discarded_by": run.by} | ({"reason": run.reason} if run.reason else {})
        internals.report(instance, form, dg.AssetObservation(asset, names.plain(said), facts))
        latest = internals.latest_result(instance, check)
        is_error = latest and not latest.passed and latest.severity == gates.Severity.ERROR
        if not is_error or gates.offered_load(latest) in (None, held.load):
            text = f"{said} Readers see the table as it was."
            internals.report(instance, form, gates.warning(check, text))
        internals.end_plan(instance, held.run_id, asset)
        _withdraw_offer(instance, project, held.table, held.load, said)


def review_offers(
    instance: dg.DagsterInstance, project: ProjectSpec, *, at_once: bool = False
) -> None:
    """Withdraw the offers of loads that are no longer held. It looks about once a minute."""
    state = state_of(instance, project)
    stored = state.get("offers")
    is_due = at_once or time.time() - stored.get("at", 0) > _REVIEWED_EVERY
    if not (stored.get("loads") and is_due):
        return
    gone: dict[str, int] = {}
    with ignoring(EtlError, during="listing the held loads"):
        held = {(each.table, each.load) for each in held_loads(Run(project, "", project.today()))}
        gone = {name: load for name, load in stored["loads"].items() if (name, load) not in held}
    for name, load in gone.items():
        if name in project.tables:
            said = f"Load {load} can no longer be approved. Materialize {name} to load it again."
            _withdraw_offer(instance, project, name, load, said)

    def forget(now: dict[str, Any]) -> None:
        now["loads"] = {name: id for name, id in now["loads"].items() if gone.get(name) != id}
        now["at"] = time.time()

    state.amend("offers", forget)


def _withdraw_offer(
    instance: dg.DagsterInstance, project: ProjectSpec, name: str, load: int, why: str
) -> None:
    table, staging = project.tables[name], names.staging_key(project, name)
    own = map(names.identifier, (*table.built_in_checks(), *table.checks))
    for check in (gates.key(project, name), *(dg.AssetCheckKey(staging, each) for each in own)):
        latest = internals.latest_result(instance, check)
        if latest and gates.offered_load(latest) == load:
            internals.report(instance, None, gates.without_offer(latest, why))
