"""Holds a project against its databases before a run. It connects, and changes nothing."""

import datetime as dt
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from etl_assets.engines import Engine, connect
from etl_assets.engines.plan import Method, PublishPlan
from etl_assets.errors import DatabaseError, EtlError, ignoring
from etl_assets.features.capture.followers import followers_of
from etl_assets.features.capture.orphans import orphaned_slots
from etl_assets.features.capture.preflight import log_warnings
from etl_assets.features.copies.source_preflight import source_warnings
from etl_assets.features.dbt.session import dbt_session
from etl_assets.kinds.versions import kept_bytes, kept_versions
from etl_assets.ledger import Ledger, migrations
from etl_assets.ledger.provenance import Provenance
from etl_assets.operations.preflight import (
    unordered_references,
    unreadable,
    unwritable,
    unwritable_file,
)
from etl_assets.pipeline.dry_run import plan_declared, preview
from etl_assets.pipeline.target import Target
from etl_assets.planning.decisions import Offer, Situation, decide
from etl_assets.project.model.sources import FileSource, SqlSource
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.project.model.steps import Step, Table
from etl_assets.project.model.tasks import ExportTask, Task
from etl_assets.project.order.plan import Plan
from etl_assets.project.periods import Hour
from etl_assets.publish.planning import objections
from etl_assets.run import Run
from etl_assets.sources.hidden_reads import HiddenReads, connections_to_ask
from etl_assets.stores.locations import located
from etl_assets.stores.remote import Remote

_OUTDATED = (
    "its ledger has an older format, which the next run migrates. Until then, how it would be "
    "published cannot be told."
)


@dataclass
class Finding:
    """What `doctor` found for one step."""

    step: str
    method: Method | None = None
    """None for a task, and for a table that could not be examined."""
    reason: str = ""
    differences: list[str] = field(default_factory=list)
    """Between the table as it is and its `columns`."""
    missing_rights: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """What would stop the step."""
    decision: str | None = None
    """What the planner would have a load do now: skip, increment, rebuild or stop."""
    because: str = ""
    versions: int = 0
    """How many earlier states of the table are kept."""
    versions_bytes: int | None = None
    """What those take in the database, if that tells."""


def examine(project: ProjectSpec, plan: Plan) -> list[Finding]:
    """Give one finding for each step of the plan, in its order."""
    findings = {name: Finding(name) for name in plan.order}
    for task in (project.tasks[name] for name in plan.order if name in project.tasks):
        with _noting(findings[task.name]):
            if not _reaches_store(project, task):
                findings[task.name].problems += unwritable_file(project, task)
    for table in (project.tables[name] for name in plan.order if name in project.tables):
        with _noting(findings[table.name]):
            findings[table.name].warnings += _missing_files(project, table)
    records: dict[str, Provenance | None] = {}
    for connection in project.connections:
        steps = [project.steps[name] for name in plan.order]
        users = [step for step in steps if connection in _connections(plan, step)]
        if users:
            with (
                _noting(*(findings[step.name] for step in users)),
                connect(project, connection, read_only=True) as engine,
            ):
                records |= _examine_tables(plan, engine, findings)
                _examine_reads(plan, engine, users, findings)
                _examine_writers(project, engine, users, findings)
                _examine_dbt(project, engine, users, findings)
    for table in (project.tables[name] for name in plan.order if name in project.tables):
        with _noting(findings[table.name]):
            findings[table.name].warnings += source_warnings(plan, table, records.get(table.name))
    for follower in () if project.environment else followers_of(project):
        if names := [table.name for table in follower.tables if table.name in findings]:
            with _noting(findings[names[0]]):
                findings[names[0]].warnings += log_warnings(plan, follower, records)
    if findings:
        findings[plan.order[0]].warnings += map(str, orphaned_slots(project, drop=False))
    return list(findings.values())


def _reaches_store(project: ProjectSpec, task: Task) -> bool:
    """Try the store that a task writes to, and return whether it has one."""
    if not isinstance(task, ExportTask):
        return False
    to = project.dated(task.export.to, project.today())
    with located(project, task.export.store, to) as (store, path):
        if isinstance(store, Remote):
            store.is_folder(path)
        return isinstance(store, Remote)


def _missing_files(project: ProjectSpec, table: Table) -> Iterator[str]:
    """Warn if files are missing. Listing a store also tries its address and credentials."""
    source = table.source
    if isinstance(source, FileSource) and (source.store or source.archive or "://" in source.path):
        from etl_assets.sources.files import place_of

        with place_of(project, source, project.today()) as place:
            if (count := len(place.listed())) < source.fewest_files:
                yield place.shortage(count)


def _connections(plan: Plan, step: Step) -> set[str]:
    access = plan.dependencies[step.name]
    used = {read.connection for read in access.reads | access.check_reads}
    if getattr(step, "kind", "") != "virtual":
        used.add(plan.project.connection_of(step))
    if isinstance(step, Table) and isinstance(step.source, SqlSource) and step.source.connection:
        used.add(step.source.connection)
    return used


@contextmanager
def _noting(*findings: Finding) -> Iterator[None]:
    try:
        yield
    except EtlError as error:
        for finding in findings:
            finding.problems.append(str(error))


def _examine_reads(
    plan: Plan, engine: Engine, steps: Sequence[Step], findings: dict[str, Finding]
) -> None:
    whole = Plan(plan.project, dependencies=plan.dependencies)
    hidden = HiddenReads(whole, engine)
    for step in steps:
        findings[step.name].missing_rights += unreadable(plan, engine, step)
        findings[step.name].problems += hidden.trigger_problems(step)
        if engine.session.settings.name in connections_to_ask(whole, step):
            findings[step.name].problems += hidden.problems(step)


def _examine_writers(
    project: ProjectSpec, engine: Engine, steps: Sequence[Step], findings: dict[str, Finding]
) -> None:
    own = [s for s in steps if project.connection_of(s) == engine.session.settings.name]
    if own and (notice := migrations.notice(engine, Ledger(engine).tables)):
        findings[own[0].name].problems.append(str(migrations.SubscribersUnprepared(notice)))
    for step in own:
        if isinstance(step, Task):
            findings[step.name].missing_rights += dict.fromkeys(unwritable(project, engine, step))
            findings[step.name].problems += engine.session.obstacles_to_writing()


def _examine_dbt(
    project: ProjectSpec, engine: Engine, steps: Sequence[Step], findings: dict[str, Finding]
) -> None:
    """Try whether dbt starts, and whether its profile leads to this database."""
    own = [step for step in steps if project.is_of_dbt(step)]
    if own and project.connection_of(own[0]) == engine.session.settings.name:
        with (
            _noting(*(findings[step.name] for step in own)),
            dbt_session(project, engine, "its profile") as dbt,
        ):
            dbt.open("")


def _examine_tables(
    plan: Plan, engine: Engine, findings: dict[str, Finding]
) -> dict[str, Provenance | None]:
    """Examine the tables of this connection, and return the record of each that exists."""
    project, home = plan.project, engine.session.settings.name
    own = {table.name for table in project.homes.get(home, ())} & findings.keys()
    is_outdated = bool(own) and migrations.is_outdated(engine, Ledger(engine).tables)
    ledger = Ledger.find(engine, project) if own and not is_outdated else None
    run, records = Run(project, "", project.today()), {}
    for unit in plan.units:
        assessed = {}
        for table in (project.tables[name] for name in unit if name in own):
            with _noting(finding := findings[table.name]):
                name = engine.catalog.resolve(table.relation)
                finding.missing_rights += engine.publisher.missing_rights(name)
                if is_outdated:
                    finding.warnings.append(_OUTDATED)
                    continue
                # A copy's key may be known only from its last load.
                completed = Target(run, table, engine, ledger).table if ledger else table
                assessed[table.name] = plan_declared(project, engine, ledger, completed)
                for child, warning in unordered_references(plan, engine, table):
                    findings[child].warnings.append(warning)
                exists = bool(assessed[table.name].current)
                if ledger and exists:
                    records[table.name] = ledger.provenance.standing(name)
                _decide(run, table, ledger, exists, finding)
        engine.publisher.share_obstacles([p for p in assessed.values() if not p.request.view])
        for label, planned in assessed.items():
            with _noting(findings[label]):
                _report(engine, planned, findings[label])
    return records


def _decide(run: Run, table: Table, ledger: Ledger | None, exists: bool, finding: Finding) -> None:
    if table.period and table.period.every == "hour":
        run = replace(run, date=Hour.of(dt.datetime.now(dt.UTC), run.project.zone))
    if ledger:
        target = Target(run, table, ledger.engine, ledger)
        decision = preview(target)
        with ignoring(DatabaseError, during="measuring the kept versions"):
            finding.versions = len(kept_versions(target).keys() - {target.latest_id})
            finding.versions_bytes = kept_bytes(target)
    else:
        decision = decide(Situation(table, run.date, exists), Offer())
    finding.decision, finding.because = decision.word, decision.reason


def _report(engine: Engine, planned: PublishPlan, finding: Finding) -> None:
    finding.method, finding.reason = planned.method, planned.reason
    finding.problems += [*engine.session.obstacles_to_writing(), *objections(engine, planned)]
    if planned.request.view:
        return
    for stops, text in engine.publisher.diagnose(planned):
        (finding.problems if stops else finding.warnings).append(text)
    if current := planned.current:
        changes = planned.changes
        finding.differences = [
            *(f"{column.name} would be added, as {column.native}" for column in changes.added),
            *changes.losses(current).values(),
            *(f"{column.name} keeps its type, {column.native}" for column in changes.converted),
        ]
        if planned.request.key and changes.key != tuple(planned.request.key):
            finding.differences.append(f"it keeps its own key, ({', '.join(changes.key)})")
        engine.catalog.require_visible(current.name)
