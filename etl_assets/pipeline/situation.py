"""Gathers what the planner needs to know about a table."""

import datetime as dt
from dataclasses import replace

from etl_assets.errors import EtlError
from etl_assets.ledger.provenance import Definition, Provenance
from etl_assets.pipeline.inputs import Inputs
from etl_assets.pipeline.masks import MASK_CHANGED, mask_change, unmasked_columns
from etl_assets.pipeline.target import Target
from etl_assets.planning.decisions import Decision, Situation, Stop, comparable
from etl_assets.planning.rebuilds import LIFTED, Cause, redefinition
from etl_assets.project.fingerprint import fingerprint, vars_digest
from etl_assets.project.model.steps import Table
from etl_assets.project.named_files import named_files_digest
from etl_assets.project.order.dependencies import uses_run_date
from etl_assets.project.row_definition import (
    key_types_digest,
    order_digest,
    row_digests,
    var_digests,
)
from etl_assets.run import Run


def definition_of(run: Run, table: Table) -> Definition:
    """Hash the table as the project and this run's vars define it now."""
    project = run.project
    return Definition(
        fingerprint(project, table),
        named_files_digest(project, table),
        vars_digest(project, table, run.var_values),
        row_digests(project, table),
        order_digest(table),
        key_types_digest(table),
    )


def redefinition_of(
    run: Run, table: Table, definition: Definition, record: Provenance
) -> Cause | None:
    """Say how this definition, with the vars and masks, differs from a record's."""
    cause = redefinition(record, definition, var_digests(run.var_values, record.vars))
    if cause and cause.is_of_types and _meets_same_rows(table, record.definition, definition):
        cause = None  # A rebuild would read only what this load does, and lose the other keys.
    masked = mask_change(run.project, table, record)
    return masked if masked and masked.is_of_key else cause or masked


def _meets_same_rows(table: Table, then: Definition | None, now: Definition) -> bool:
    """Whether a merge of passing files, with other columns or types, matches rows as before."""
    if not table.merges_passing_files or getattr(table.source, "unpivot", None):
        return False  # Under `unpivot`, the columns decide which rows there are.
    return not then or then.key_types in (None, now.key_types)


def situation_of(target: Target, date: dt.date, *, is_dated: bool = False) -> Situation:
    """Gather what can stop a load for this date. `is_dated` is for Python that has read it."""
    run, table = target.run, target.table
    situation = Situation(table, date, full=run.full, rewind=run.rewind or run.trial)
    if (is_dated or uses_run_date(run.project, table)) and target.latest:
        return replace(situation, is_dated=True, published_for=target.latest.run_date)
    return situation


def whole_situation(
    target: Target, definition: Definition, inputs: Inputs, recipe: str | None
) -> Situation:
    """Gather all for this run's load, which has this recipe."""
    run, table, ledger = target.run, target.table, target.ledger
    own, latest = target.record, target.latest
    if table.period and own:
        latest = ledger.publications.latest_of(target.name, target.period_of(run.date))
        own = ledger.provenance.of(latest.load_id) if latest and latest.period else None
        own = own if own and target.record and own.identity == target.record.identity else None
    redefined = redefinition_of(run, table, definition, own) if own else None
    is_forced = run.force or run.full or table.name in run.rebuild
    # After a rollback the source is read again.
    may_skip = target.current and latest and latest.action == "publish" and not is_forced
    if may_skip and recipe and latest and latest.row_count and table.is_whole:
        may_skip = not target.is_empty
    return replace(
        situation_of(target, run.date),
        exists=bool(target.current),
        comparable=comparable(recipe, inputs.publications, target.record, own)
        if may_skip
        else None,
        rebuild=table.name in run.rebuild and _may_rebuild(run, table),
        verify=run.verify,
        forward_only=table.name in run.forward_only,
        was_published=bool(target.record),
        was_emptied=was_emptied(target),
        redefinition=redefined or (MASK_CHANGED if unmasked_columns(target) else None),
        restatements=_restatements(target, inputs, own) if own else _purges(target, inputs),
    )


def _may_rebuild(run: Run, table: Table) -> bool:
    """Tell whether the source lets itself be rebuilt on demand. A trial's rebuild loses nothing."""
    return not table.source.keeps_past and (run.trial or not table.source.ignores_rebuilds)


def _restatements(target: Target, inputs: Inputs, own: Provenance) -> list[Cause]:
    """Find why a record's rows are outdated, although the table's definition is the same."""
    last_lift = target.record.last_lift if target.record else None
    is_lifted = last_lift and last_lift > (own.load or 0)
    return [*inputs.restatements(own), *([LIFTED] if is_lifted else [])]


def _purges(target: Target, inputs: Inputs) -> list[Cause]:
    """Find the masks and erasures above a table, which concern a period with no record too."""
    causes = inputs.restatements(target.record) if target.record else []
    return [each for each in causes if each.purges]


def was_emptied(target: Target) -> bool:
    """Whether someone has taken all the rows out of a table that is loaded in part."""
    record, ledger = target.record, target.ledger
    if target.table.is_whole or not (record and record.load and target.is_empty):
        return False
    if ledger.facts.of(record.load).left_empty:
        return False
    return any(each.row_count for each in ledger.provenance.lineage(target.name))


def obey(decision: Decision | None) -> None:
    """Raise if the decision is to stop."""
    if isinstance(decision, Stop):
        raise EtlError.value_free(f"{decision.reason}.")
