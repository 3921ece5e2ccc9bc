"""The record that a table will have once a load is published, from the planner's decision."""

import msgspec

from etl_assets.ledger.facts import Facts, Rebuilding, Signature
from etl_assets.ledger.loads import Load
from etl_assets.ledger.provenance import Provenance, Restatement
from etl_assets.pipeline.inputs import Inputs
from etl_assets.pipeline.published_fields import PublishedFields
from etl_assets.pipeline.staging_writer import StagingWriter
from etl_assets.pipeline.target import Target
from etl_assets.planning.decisions import Decision, Offer, Rebuild, Situation
from etl_assets.planning.rebuilds import EMPTIED
from etl_assets.project.masking import masks_of, noted_masks
from etl_assets.project.model.modes import VALID_TO
from etl_assets.project.order.binds import VarValues
from etl_assets.project.row_definition import source_vars, stated_vars_digest, var_digests


def decided(
    target: Target,
    load: Load,
    record: Provenance,
    situation: Situation,
    offer: Offer,
    decision: Decision,
) -> tuple[Provenance, Facts]:
    """Link the load's record to the table's, and give the facts that its later ops need."""
    run, table, standing = target.run, target.table, target.record or Provenance()
    cause, facts = situation.cause, Facts()
    adds = situation.exists and cause is not EMPTIED
    purges = any(each.purges for each in situation.restatements)
    if isinstance(decision, Rebuild) and decision.cause:
        cause, current = decision.cause, target.current
        has_past = bool(adds and current and VALID_TO in current.columns)
        adds = has_past and table.write_mode.keeps_versions
        # A source that gives one date's rows cannot give all, whoever asks for them.
        is_asked = cause.is_asked and (not situation.is_dated or offer.has_all_dates)
        rebuilt = Rebuilding(
            cause.reason,
            is_asked,
            cause.undoes,
            adds,
            offer.lacks,
            is_of_vars=cause.is_of_vars,
            purges=purges,
        )
        facts = Facts(rebuilt=rebuilt)
    elif situation.waived or (table.period and situation.forward_only):
        stated = Signature("", "forward_only: true")
        facts = Facts(forward_only=run.signature if situation.forward_only else stated)
    restated = standing.restated
    is_reshaped = not situation.waived and _is_reshaped(target, record)
    if cause or is_reshaped or not (situation.exists or table.is_whole):
        undoes, is_of_vars = bool(cause and cause.undoes), bool(cause and cause.is_of_vars)
        restated = Restatement(load.id, run.id, undoes, is_of_vars)
    record = msgspec.structs.replace(
        record,
        had_rows=adds and not table.is_whole and not target.is_empty,
        restated=restated,
        forward_only=load.id if facts.forward_only else standing.forward_only,
    )
    if purges:
        record = msgspec.structs.replace(record, last_purge=load.id, kept_since=load.id)
    return record.following(target.record, adds, run.id), facts


def _is_reshaped(target: Target, record: Provenance) -> bool:
    """Whether an edit that costs the table no rebuild may change what its readers make of it."""
    table, then, now = target.table, target.record and target.record.definition, record.definition
    if not (then and now) or target.is_forward_only:
        return False
    if table.merges_passing_files:
        return then.rows not in (None, now.rows)
    return table.is_whole and then.order not in (None, now.order)


def filled(target: Target, record: Provenance, inputs: Inputs, writer: StagingWriter) -> Provenance:
    """Add to a load's record what has come to light while its rows were read."""
    run, table, given = target.run, target.table, writer.context.vars
    masked = [*writer.request.masked]
    if target.record and record.had_rows:  # The table may keep a column that this load lacks.
        masked += target.record.masks
    names = source_vars(run.project, table)
    if table.source.sees_all_vars and isinstance(given, VarValues):
        # A function may have read a var for the earlier rows only.
        builds_on = target.record if table.is_incremental and not target.rebuilds else None
        names |= {*given.read, *(builds_on.vars if builds_on else ())}
    fields = None
    if not (table.view or table.source.defines_table):
        fields = PublishedFields(target, inputs).to_record(writer.column_names, record.had_rows)
    record = msgspec.structs.replace(
        record,
        vars=var_digests(run.var_values, names),
        stated_vars=stated_vars_digest(run.project, names),
        fields=fields,
        masks=noted_masks(run.project, masks_of(run.project, table).among(masked)),
        position=writer.request.notes,
        text_types=writer.text_types,
    )
    return target.kind.noted(target.extractor.noted(_with_hidden(target, record, writer), writer))


def _with_hidden(target: Target, record: Provenance, writer: StagingWriter) -> Provenance:
    """Add the inputs that a function has read without the project's word."""
    if not (hidden := writer.context.hidden_reads):
        return record
    found = Inputs(target, hidden)
    return msgspec.structs.replace(
        record,
        inputs={n: each for n, each in found.publications.items() if each.is_hidden}
        | record.inputs,
        tasks=found.outputs | record.tasks,
    )
