"""Gives every check its verdict, and marks the loads ready if none stands in the way."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, field, replace
from typing import NamedTuple

from etl_assets.checks import audits
from etl_assets.checks.verdict import Verdict, verdict_of
from etl_assets.engines.catalog import StoredColumn, StoredTable
from etl_assets.engines.replies import Reply
from etl_assets.errors import LEFT_OUT, EtlError, counted, ignoring, quoting, value_free
from etl_assets.ledger.facts import PrivateFacts
from etl_assets.ledger.loads import Load
from etl_assets.ledger.publications import Publication
from etl_assets.ledger.state import State
from etl_assets.pipeline.cleanup import clean_up, discard
from etl_assets.pipeline.dry_run import swap_objections
from etl_assets.pipeline.gate import staleness
from etl_assets.pipeline.hold import HeldLoad, described, diff_of, hold
from etl_assets.pipeline.recheck import guards, staged_for_audit
from etl_assets.pipeline.rejects import is_hopeless
from etl_assets.pipeline.stage import abandon
from etl_assets.pipeline.target import Target, staging_of, targets
from etl_assets.project.model.steps import Table
from etl_assets.project.order.plan import Plan
from etl_assets.publish.diff import Diff
from etl_assets.registry import imported, registry
from etl_assets.run import Run
from etl_assets.stopping import Stopped

UNACCEPTABLE = ("key", "period")
"""Rows that fail these cannot be put in place at all."""


@dataclass(frozen=True)
class CheckResults:
    """The verdicts on one load."""

    table: Table
    load: Load
    verdicts: list[Verdict]
    columns: list[StoredColumn]
    set_aside: dict[str, str] = field(default_factory=dict)
    is_complete: bool = True
    """False if so many rows were rejected that the load ended early."""
    held: HeldLoad | None = None
    diff: Diff | None = None
    rebuilt: str | None = None
    """Why it builds an incremental table from nothing, if it does."""

    @property
    def refused(self) -> bool:
        return any(verdict.blocks for verdict in self.verdicts)


def evaluate_checks(run: Run, tables: Sequence[Table]) -> list[CheckResults]:
    """Check this run's loads of a `together` list at once, since each may read the others."""
    try:
        return _evaluate(run, tables)
    except Stopped:
        for table in tables:
            abandon(run.unstopped(), table)
        raise


def at_fault(run: Run, results: Sequence[CheckResults]) -> list[CheckResults]:
    """List the refused tables, less those that may fail only for reading a refused partner."""
    refused = {each.table.name: each for each in results if each.refused}
    if len(refused) < 2:
        return list(refused.values())
    plan = Plan(run.project, [each.table.name for each in results])
    above = {name: plan.ancestors(name) for name in refused}

    def is_excused(name: str, result: CheckResults) -> bool:
        causes = {other for other in above[name] & refused.keys() if name not in above[other]}
        if causes & plan.ancestors(name, of_rows=True):
            return True
        checks = [result.table.checks.get(v.name) for v in result.verdicts if v.blocks]
        return bool(causes) and all(
            check and (check.tables() or check.queries()) for check in checks
        )

    return [each for name, each in refused.items() if not is_excused(name, each)]


def _evaluate(run: Run, tables: Sequence[Table]) -> list[CheckResults]:
    with targets(run, tables) as unit:
        for target in unit:
            target.extractor.require_agreement(unit)
        results = [_examine(target) for target in unit]
        passed = not any(result.refused for result in results)
        is_held = not (passed or run.trial) and all(map(_can_be_held, unit, results))
        ids = {result.table.name: result.load.id for result in results}
        failing = {
            result.table.name: [verdict.name for verdict in result.verdicts if verdict.blocks]
            for result in results
            if result.refused
        }
        if is_held:
            for target, result in zip(unit, results, strict=True):
                hold(target, result.load, result.verdicts, ids, failing)
        # The lock makes overlapping runs take turns at replacing the same verdicts.
        session = unit[0].engine.session
        with (
            session.lock_and_ask(
                "verdicts", lambda: list(map(_ask_earlier, unit, results))
            ) as asked,
            session.batch(),
            session.transaction(),
        ):
            tables_asked = zip(unit, results, asked or (), strict=True)
            loads = [_record(*each, passed, is_held) for each in tables_asked]
        for place, (target, load) in enumerate(zip(unit, loads, strict=True)):
            if is_held:
                results[place] = replace(results[place], held=described(target, load))
            if load.staging and (is_held or run.diff) and _can_be_published(results[place]):
                results[place] = replace(results[place], diff=_compared(target, load))
            with ignoring(EtlError, during="dropping a refused load"):
                if is_held:
                    clean_up(target)  # The load that was held before it is void now.
                elif not passed:
                    discard(target, load)
        return results


def _can_be_published(result: CheckResults) -> bool:
    return result.is_complete and all(v.passed for v in result.verdicts if v.name in UNACCEPTABLE)


def _can_be_held(target: Target, result: CheckResults) -> bool:
    return _can_be_published(result) and bool(target.run.project.hold_of(target.table))


def _compared(target: Target, load: Load) -> Diff | None:
    try:
        return diff_of(target, load)
    except EtlError as error:
        target.run.attend(target.table.name)
        target.run.warn(f"{target.table.name} could not be compared with its table: {error}")
        return None


def _examine(target: Target) -> CheckResults:
    run, table, load = target.run, target.table, target.own_load()
    run.attend(table.name)
    if not load or load.state is not State.LOADED:
        why = load and staleness(target, load)
        raise EtlError.value_free(f"{why or f'this run has not loaded {table.name}'}.")
    private_facts, catalog = target.ledger.private_facts, target.engine.catalog
    if load.is_unchanged:
        facts = private_facts.of(load.id)
        return CheckResults(table, load, list(_verdicts(facts).values()), [], _set_aside(facts))
    with target.engine.session.lock_and_ask(
        load.lock, lambda: (private_facts.ask(load.id), catalog.ask_relation(staging_of(load)))
    ) as replies:
        assert replies, "it has waited without a limit"
        facts, stored = replies[0].value, replies[1].value
        found, set_aside = _verdicts(facts), _set_aside(facts)
        refused = _accepted(run, table, found["rejects"]).blocks
        ended_early = refused and is_hopeless(table.max_rejects, load.rejected)
        judges = {name: registry().checks[check.kind].judge for name, check in table.checks.items()}
        if ended_early:  # The figures that a judge would get are of only some rows.
            found = {name: verdict for name, verdict in found.items() if not judges.get(name)}
        else:
            for judge in filter(None, set(judges.values())):
                found |= imported(judge)(target, load, found)
            found |= {verdict.name: verdict for verdict in _audit(target, load, stored)}
        if run.trial and stored:
            for objection in swap_objections(target, load, stored):
                run.warn(objection)
    names = [*table.built_in_checks(), *table.checks]
    if not ended_early and (missing := [name for name in names if name not in found]):
        raise EtlError.value_free(
            f"its check {missing[0]} gave no verdict on this load. Load it again."
        )
    verdicts = [_accepted(run, table, found[name]) for name in names if name in found]
    columns, rebuilt = stored.loadable if stored else [], why_rebuilt(target, load)
    return CheckResults(table, load, verdicts, columns, set_aside, not ended_early, rebuilt=rebuilt)


def why_rebuilt(target: Target, load: Load) -> str | None:
    cause = target.ledger.facts.of(load.id).rebuilt if target.table.is_incremental else None
    return cause.reason if cause else None


def _verdicts(facts: PrivateFacts) -> dict[str, Verdict]:
    """Return the verdicts that the load gave while its rows passed."""
    if facts.verdicts is None:
        raise EtlError.value_free("its verdicts are gone. Load it again.")
    return {verdict["name"]: Verdict(**verdict) for verdict in facts.verdicts}


def _set_aside(facts: PrivateFacts) -> dict[str, str]:
    """Return each file that the load left out, with the reason."""
    wordings = facts.set_aside_in_alert or {}
    return {
        path: quoting(reason, in_alert=wordings.get(path, LEFT_OUT))
        for path, reason in (facts.set_aside or {}).items()
    }


def _audit(target: Target, load: Load, columns: StoredTable | None) -> list[Verdict]:
    table = target.table
    staged = staged_for_audit(target, load)
    has_key = columns and all(name in columns.columns for name in target.row_key)
    rows = f"it has {counted(load.written, 'row')}."
    is_full_enough, trial = (
        load.written > 0 or target.extractor.is_rightly_empty(load),
        target.run.trial,
    )
    advice = "" if is_full_enough else " If that is right, say allow_empty: true."
    waits = "a trial needs no review." if trial else "every load of it waits for approval."
    with closing(staged):
        return [
            verdict_of("not_empty", None, is_full_enough, value_free(rows + advice), load.written),
            *(
                [verdict_of("review", None, trial, value_free(waits))]
                if table.review == "always"
                else ()
            ),
            audits.key(staged, target.row_key if has_key else ()),
            *guards(target, load, staged),
            *(
                audits.audit(name, check, staged)
                for name, check in table.checks.items()
                if not registry().checks[check.kind].streams
            ),
        ]


def _accepted(run: Run, table: Table, verdict: Verdict) -> Verdict:
    named = f"{table.name}.{verdict.name}" in run.accept and verdict.name not in UNACCEPTABLE
    return replace(verdict, accepted=True) if named and not verdict.passed else verdict


class _Earlier(NamedTuple):
    """What other loads of the table have done meanwhile."""

    newer: Reply[Publication | None]
    executions: Reply[dict[str, int]]


def _ask_earlier(target: Target, result: CheckResults) -> _Earlier:
    ledger, load = target.ledger, result.load
    return _Earlier(ledger.publications.ask_overtaking(load), ledger.verdicts.ask_executions(load))


def _record(
    target: Target, result: CheckResults, earlier: _Earlier, passed: bool, is_held: bool
) -> Load:
    load, verdicts, newer = result.load, result.verdicts, earlier.newer.value
    is_outdated = newer and (load.period or newer.run_date == load.run_date)
    if not (load.trial or is_outdated or load.is_unchanged):
        target.ledger.verdicts.store(load, map(asdict, verdicts), earlier.executions.value)
    # A trial stays LOADED, which later steps can read and no swap takes.
    good = State.LOADED if load.trial else State.READY
    state = good if passed else State.REFUSED if result.refused else State.DISCARDED
    state = State.HELD if is_held else state
    accepted = [verdict.name for verdict in verdicts if verdict.accepted]
    return target.ledger.loads.advance(load, state, accepted=accepted)
