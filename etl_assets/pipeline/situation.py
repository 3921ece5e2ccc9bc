"""Gathers what the planner needs to know about a table."""

import datetime as dt
import hashlib
from dataclasses import replace

from etl_assets.errors import EtlError, ignoring
from etl_assets.ledger.provenance import Definition
from etl_assets.pipeline.target import Target
from etl_assets.planning.decisions import Decision, Situation, Stop, comparable
from etl_assets.project.fingerprint import fingerprint
from etl_assets.project.model.steps import Table
from etl_assets.project.named_files import check_files, named_files_digest
from etl_assets.project.order.dependencies import uses_run_date
from etl_assets.run import Run


def definition_of(run: Run, table: Table) -> Definition:
    """Hash the table as the project and this run's vars define it now."""
    project, values = run.project, run.var_values
    used = values.named_by(table)
    if table.source.sees_all_vars:
        for name in values:
            with ignoring(EtlError, during="reading a var that the function may not use"):
                used[name] = values[name]
    of_vars = None
    if (queries := check_files(project, table)) or used:
        of_vars = hashlib.sha256(repr([sorted(used.items()), queries]).encode()).hexdigest()
    return Definition(fingerprint(project, table), named_files_digest(project, table), of_vars)


def situation_of(target: Target, date: dt.date, *, is_dated: bool = False) -> Situation:
    """Gather what can stop a load for this date. `is_dated` is for Python that has read it."""
    run, table = target.run, target.table
    situation = Situation(table, date, full=run.full, rewind=run.rewind or run.trial)
    if (is_dated or uses_run_date(run.project, table)) and target.latest:
        return replace(situation, is_dated=True, published_for=target.latest.run_date)
    return situation


def whole_situation(target: Target, recipe: str | None) -> Situation:
    """Gather all for this run's load, which has this recipe."""
    run, ledger, own = target.run, target.ledger, None
    if recipe and target.current and not (run.force or run.full):
        latest = ledger.publications.latest_of(target.name, target.period_of(run.date))
        if latest and latest.action == "publish":  # After a rollback the source is read again.
            own = ledger.provenance.of(latest.load_id)
    return replace(
        situation_of(target, run.date),
        exists=bool(target.current),
        comparable=comparable(recipe, target.record, own),
    )


def obey(decision: Decision | None) -> None:
    """Raise if the decision is to stop."""
    if isinstance(decision, Stop):
        raise EtlError.value_free(f"{decision.reason}.")
