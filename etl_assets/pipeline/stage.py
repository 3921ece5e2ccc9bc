"""The op `load`: fill a staging table of this load's own, applying the rules as rows pass."""

import shlex
from collections.abc import Sequence
from dataclasses import asdict, replace

from etl_assets.checks.verdict import Verdict, verdict_of
from etl_assets.errors import EtlError, ignoring, value_free
from etl_assets.ledger.facts import PrivateFacts
from etl_assets.ledger.loads import Load
from etl_assets.ledger.provenance import Definition, Provenance
from etl_assets.ledger.state import State
from etl_assets.pipeline import new_record, rejects
from etl_assets.pipeline.cleanup import discard
from etl_assets.pipeline.derive import derive_outcome
from etl_assets.pipeline.extractor import IncrementFallsShort
from etl_assets.pipeline.inputs import Inputs
from etl_assets.pipeline.masks import require_masked
from etl_assets.pipeline.situation import definition_of, obey, redefinition_of, whole_situation
from etl_assets.pipeline.staging_writer import StagingWriter
from etl_assets.pipeline.target import Target, targets
from etl_assets.planning.decisions import Increment, Rebuild, Skip, decide
from etl_assets.project.model.steps import Table
from etl_assets.project.order.dependencies import Relation, uses_run_date
from etl_assets.run import Run
from etl_assets.sources.hidden_reads import require_awaited, require_triggers_awaited
from etl_assets.stopping import Stopped


def load(run: Run, table: Table) -> Load:
    try:
        hidden = require_awaited(run.whole, table, run.stop, run.id)
        with targets(run, [table]) as (target,), target.engine.session.provisional():
            require_triggers_awaited(run.whole, table, target.engine)
            opened = target.own_load()
            if not opened or opened.state is not State.OPEN:  # It is run again, without truncate.
                opened = target.open_load()
            try:
                return _plan_and_fill(replace(target), opened, hidden)
            except IncrementFallsShort as shortfall:
                discard(target, target.ledger.loads.get(opened.id))
                return _plan_and_fill(replace(target), target.open_load(), hidden, str(shortfall))
    except (Exception, Stopped):
        abandon(run.unstopped(), table)
        raise


def _plan_and_fill(
    target: Target, opened: Load, hidden: set[Relation], shortfall: str | None = None
) -> Load:
    """Ask the planner, and stage what it decides. `shortfall` is what an earlier try has found."""
    run, table = target.run, target.table
    target.engine.session.lock_to_end(opened.lock, ask=target.ask_to_load)
    started_from = target.latest_id  # before anything is read that a publication would change
    if target.current and target.current.may_hide_rows:
        target.engine.catalog.require_visible(target.name)
    require_masked(target)
    definition, inputs = definition_of(run, table), Inputs(target, hidden)
    recipe = None if run.trial else inputs.recipe(definition)
    situation = whole_situation(target, definition, inputs, recipe)
    if situation.cause:
        _read_all(target, rebuilds=True)
    with (
        rejects.collecting(table.max_rejects, f"{table.name}.rejects" in run.accept) as rejected,
        target.extractor.plan(opened, situation.comparable, rejected) as offer,
    ):
        offer = replace(offer, shortfall=offer.shortfall or shortfall)
        obey(decision := decide(situation, offer))
        if isinstance(decision, Skip):
            standing = _standing_failures(target, situation.comparable)
            return _conclude_unchanged(target, opened, rejected, decision, standing)
        if isinstance(decision, Rebuild) and decision.cause:
            run.log(f"{table.name} is rebuilt, because {decision.reason}.")
            _read_all(target, rebuilds=True)
        elif isinstance(decision, Increment) and decision.is_full:
            _read_all(target, rebuilds=False)
        _warn_of_stale_periods(target, definition)
        record = Provenance(
            load=opened.id,
            started_from=started_from,
            definition=definition,
            inputs=inputs.publications,
            tasks=inputs.outputs,
            recipe=recipe,
        )
        record, facts = new_record.decided(target, opened, record, situation, offer, decision)
        target.ledger.facts.store(opened.id, facts)
        return _fill(target, opened, record, inputs, rejected)


def _warn_of_stale_periods(target: Target, definition: Definition) -> None:
    run, table, record = target.run, target.table, target.record
    if not (table.period and record and target.current) or target.is_forward_only or run.trial:
        return
    if cause := redefinition_of(run, table, definition, record):
        run.warn(
            value_free(
                f"{table.name} has stale periods, because {cause.reason}. To build them: "
                f"etl-assets backfill --missing {shlex.quote(table.name)}+"
            )
        )


def _read_all(target: Target, *, rebuilds: bool) -> None:
    """Have the source ignore its cursor and, if the table `rebuilds`, what that has loaded."""
    run = target.run
    target.run = replace(
        run,
        full=run.full or target.table.is_incremental,
        rebuild=[target.table.name] if rebuilds else run.rebuild,
        known_plan=run.whole,
    )


def _fill(
    target: Target, opened: Load, record: Provenance, inputs: Inputs, rejected: rejects.Rejected
) -> Load:
    run, session, ledger = target.run, target.engine.session, target.ledger
    writer = StagingWriter(target, opened, rejected)
    loading = ledger.loads.advance(opened, State.LOADING, staging=writer.staging)
    try:
        target.kind.fill(writer, loading)
    except EtlError:
        with ignoring(EtlError, during="storing a broken load's rejects"):
            _store_findings(target, loading, writer)
        raise
    _store_findings(target, loading, writer, new_record.filled(target, record, inputs, writer))
    target.extractor.examine(writer, loading)
    derive_outcome(target, loading, full=run.full)
    target.extractor.after_outcome(writer, loading)
    verdicts = [rejected.verdict(writer.extracted)]
    verdicts += [] if rejected.hopeless else writer.verdicts()
    dated = writer.context.used_date or uses_run_date(run.project, target.table)
    with session.batch(), session.transaction():
        ledger.private_facts.store(loading.id, PrivateFacts(verdicts=list(map(asdict, verdicts))))
        return ledger.loads.advance(loading, State.LOADED, streamed=writer.streamed, dated=dated)


def _store_findings(
    target: Target, loading: Load, writer: StagingWriter, record: Provenance | None = None
) -> None:
    session, ledger = target.engine.session, target.ledger
    ledger.rejects.store(loading, writer.rejected.to_store(writer.extracted))
    with session.batch(), session.transaction():
        ledger.loads.count(loading, writer.extracted, writer.written, writer.rejected.count)
        if record:
            ledger.provenance.store(loading.id, record)


def _conclude_unchanged(
    target: Target, load: Load, rejected: rejects.Rejected, skip: Skip, standing: Sequence[Verdict]
) -> Load:
    """End a load that stages nothing. Its checks pass, but for the `standing` failures."""
    table, ledger = target.table, target.ledger
    names = (*table.built_in_checks(), *table.checks)
    found = {name: verdict_of(name, None, True, f"{skip.reason}.") for name in names}
    found |= {each.name: each for each in standing if each.name in found and each.name != "review"}
    ledger.private_facts.store(load.id, PrivateFacts(verdicts=list(map(asdict, found.values()))))
    ledger.rejects.store(load, rejected.to_store(rejected.count))
    if not rejected.has_left_out_files:  # `rejects TABLE` goes on showing those of the last read.
        return ledger.loads.advance(load, State.LOADED)
    return ledger.loads.advance(
        load, State.LOADED, extracted=rejected.count, rejected=rejected.count
    )


def _standing_failures(target: Target, record: Provenance | None) -> list[Verdict]:
    """List the checks that this record's rows were let through with. They stop nothing now."""
    if not (record and record.load):
        return []
    checked_by = target.ledger.loads.get(record.load).run_id
    return [
        Verdict(
            each.check,
            False,
            each.message,
            each.message,
            each.level,
            each.value,
            each.failing_rows,
            each.rows,
            accepted=each.level == "error",
        )
        for each in target.ledger.verdicts.of(target.name)
        if not each.passed and each.run_id == checked_by
    ]


def abandon(run: Run, table: Table) -> None:
    """Drop this run's load, in a new session since its own may be lost. Or the next run does."""
    with ignoring(EtlError, during="dropping a broken load"), targets(run, [table]) as (target,):
        if broken := target.own_load():
            discard(target, broken)
