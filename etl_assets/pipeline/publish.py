"""The op `swap`: publish loads that passed, and record that, in one atomic step."""

import datetime as dt
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from functools import partial

from etl_assets.engines.plan import PublishRequest, Refusal
from etl_assets.errors import DatabaseError, EtlError, SwapInDoubt, TableError, ignoring, value_free
from etl_assets.ledger.facts import Facts
from etl_assets.ledger.loads import Load
from etl_assets.ledger.publications import Action, Publication
from etl_assets.ledger.state import State
from etl_assets.pipeline import erasure_notes
from etl_assets.pipeline.cleanup import ask_leftovers, forget_samples, sweep
from etl_assets.pipeline.derive import refresh_outcome
from etl_assets.pipeline.gate import publishable
from etl_assets.pipeline.outdated import relinked
from etl_assets.pipeline.recheck import recheck
from etl_assets.pipeline.target import Target, require_staged_rows, targets
from etl_assets.pipeline.whole_copy import keep_whole_copy
from etl_assets.project.model.steps import Table
from etl_assets.project.values import spell_duration
from etl_assets.publish.change_set import Counts
from etl_assets.publish.swap import LedgerSwap
from etl_assets.run import Run
from etl_assets.stopping import Stopped

_DOUBT_WAIT = dt.timedelta(seconds=10)


@dataclass(frozen=True)
class Swapped(Publication):
    """A publication that has just been made."""

    counts: dict[str, int]
    """The rows inserted, updated and deleted, unless it replaced the whole table."""


def swap(run: Run, tables: Sequence[Table]) -> list[Swapped | None]:
    """Publish the ready loads of a `together` list. A table that has nothing new gives None.

    It may be repeated: a load that this run has published is left as it is.
    """
    doubt: DatabaseError | Stopped | None = None
    with targets(run, tables) as listed:
        lock_all(listed, ask=partial(_ask_about, listed))
        news = [pair for pair in zip(listed, _ready(listed), strict=True) if _brings_news(*pair)]
        unit, loads = [target for target, _ in news], [load for _, load in news]
        if all(load.state is State.PUBLISHED for load in loads):
            done = _finalize(unit, loads) if unit else []
        else:
            requests = _requests(unit, loads)
            try:
                done = publish(unit, loads, requests, "publish")
            except (DatabaseError, Stopped) as error:
                doubt = error
    if doubt:
        done = resolve(run, [target.table for target in unit], loads, doubt)
    by_name = {target.table.name: each for target, each in zip(unit, done, strict=True)}
    return [by_name.get(table.name) for table in tables]


def _ask_about(unit: Sequence[Target]) -> None:
    for target in unit:
        target.ask()


def _brings_news(target: Target, load: Load) -> bool:
    if load.is_unchanged:
        return False
    return load.state is State.PUBLISHED or target.extractor.is_still_new(load)


def _requests(unit: Sequence[Target], loads: Sequence[Load]) -> list[PublishRequest]:
    """Bring the loads up to date with what has been published since, and give their requests."""
    run = unit[0].run
    records = [unit[0].ledger.provenance.of(load.id) for load in loads]
    for target, load, record in zip(unit, loads, records, strict=True):
        if load.run_id != run.id and load.staging:
            require_staged_rows(target, load)  # Another user may have made the load.
        if load.run_id != run.id or run.approves(target.table):
            erasure_notes.require_known_since(target)
        if record and (linked := relinked(target, load, record)) != record:
            target.ledger.provenance.store(load.id, linked)
        refresh_outcome(target, load)
        _sign(target, load)
        if record and record.kept_since == load.id and not _follows_purged_period(target):
            forget_samples(target)  # They may quote the rows that it replaces.
    recheck(unit, loads, records)
    requests = [target.request(load) for target, load in zip(unit, loads, strict=True)]
    for target, load, request in zip(unit, loads, requests, strict=True):
        keep_whole_copy(target, load, request)
        if not (request.scope.is_whole or target.current):
            counts = Counts(inserted=target.engine.session.count(request.staged))
            target.ledger.facts.store(load.id, Facts(changes={"counts": asdict(counts)}))
    return requests


def _follows_purged_period(target: Target) -> bool:
    standing = target.record
    return bool(target.table.period and standing and standing.kept_since == standing.load)


def _sign(target: Target, load: Load) -> None:
    """Put on record who has let the load past a safeguard, if anyone has."""
    run, is_approved = target.run, target.run.approves(target.table)
    given = {
        "--accept": load.accepted and not is_approved,
        "--alter": target.table.name in run.alter,
        "--rewind": run.rewind,
    }
    overrides = [option for option, is_given in given.items() if is_given]
    if is_approved:
        target.ledger.facts.store(load.id, Facts(approval=run.signature, overrides=overrides))
    elif overrides:
        target.ledger.facts.store(load.id, Facts(signature=run.signature, overrides=overrides))


def lock_all(
    unit: Sequence[Target],
    wait: dt.timedelta | None = None,
    ask: Callable[[], object] = lambda: None,
) -> None:
    """Take each table's publish lock, and hold it until the session closes.

    They are taken in the order of their names, so that no two runs wait for each other. The queries
    of `ask` travel with the last.
    """
    in_order = sorted(unit, key=lambda target: target.lock)
    for target in in_order:
        timeout = wait or target.table.lock_wait
        asking = ask if target is in_order[-1] else lambda: None
        if not target.engine.session.lock_to_end(target.lock, timeout, asking):
            cause = value_free(
                f"another run held its lock for {spell_duration(timeout)}, publishing it."
            )
            raise TableError({target.table.name: cause}, transient=True)
        target.ledger.recover(target.name)


def _ready(unit: Sequence[Target]) -> list[Load]:
    loads = []
    for target in unit:
        try:
            loads.append(publishable(target))
        except DatabaseError:
            raise
        except EtlError as error:
            with ignoring(EtlError, during="cleanup"):
                sweep(target, ask_leftovers(target))
            raise TableError({target.table.name: str(error)}) from None
    if len({load.run_id for load in loads}) > 1:
        raise EtlError.value_free(
            "the tables of its list were checked in different runs. Load them together."
        )
    return loads


def publish(
    unit: Sequence[Target],
    loads: Sequence[Load],
    requests: Sequence[PublishRequest],
    action: Action,
    dates: Sequence[dt.date | None] = (),
) -> list[Swapped]:
    """Carry out the requests in one step. `dates` are the rows', if they are not the loads'."""
    engine, ledger, run = unit[0].engine, unit[0].ledger, unit[0].run
    dates = dates or [load.run_date for load in loads]
    together = LedgerSwap(engine, ledger, requests, loads, dates, run.id, action)
    try:
        with ExitStack() as stack:
            for target, request in zip(unit, requests, strict=True):
                stack.enter_context(target.kind.making_way(request))
            together.carry_out()
    except Refusal as refusal:
        at_fault = next((target for target in unit if target.name == refusal.table), unit[0])
        raise TableError({at_fault.table.name: str(refusal)}, transient=refusal.transient) from None
    for target in unit:
        run.attend(target.table.name)
        for warning in together.warnings[target.name]:
            run.warn(warning)
    return _finalize(unit, loads)


def _finalize(unit: Sequence[Target], loads: Sequence[Load]) -> list[Swapped]:
    session, ledger = unit[0].engine.session, unit[0].ledger
    with session.batch():
        facts = [ledger.facts.ask(load.id) for load in loads]
        made = [ledger.publications.ask(load_id=load.id) for load in loads]
        leftovers = [ask_leftovers(target) for target in unit]
    publications = [
        Swapped(**vars(found.value[0]), counts=(its_facts.value.changes or {}).get("counts", {}))
        for found, its_facts in zip(made, facts, strict=True)
    ]
    for target, publication in zip(unit, publications, strict=True):
        has_written = publication.counts.get("inserted") or publication.counts.get("updated")
        if not (target.table.is_whole or has_written or session.has_rows(target.name)):
            ledger.facts.store(publication.load_id, Facts(left_empty=True))
    for target, its_leftovers in zip(unit, leftovers, strict=True):
        with ignoring(EtlError, during="cleanup"), session.provisional(), session.batch():
            sweep(target, its_leftovers)
    return publications


def resolve(
    run: Run, tables: Sequence[Table], loads: Sequence[Load], error: DatabaseError | Stopped
) -> list[Swapped]:
    """Find out whether a swap that raised this error has committed, and raise it if not.

    A commit may succeed though its reply is lost. The lock is free once that session is gone. On
    MariaDB and MySQL any error may also have come after the rename, as from a full disk.
    """
    is_transient = isinstance(error, DatabaseError) and error.transient
    try:
        with targets(run.unstopped(), tables) as unit:
            lock_all(unit, _DOUBT_WAIT)
            if all(unit[0].ledger.loads.get(load.id).state is State.PUBLISHED for load in loads):
                return _finalize(unit, loads)
    except EtlError as failure:
        if isinstance(error, Stopped):
            raise SwapInDoubt(failure.args[0]) from None
        # Another run may hold the lock, after the database has plainly refused our swap.
        if is_transient or not isinstance(failure, TableError):
            cause, code, kind = error.args[0], error.code, error.kind
            raise SwapInDoubt(cause, code=code, kind=kind, transient=is_transient) from None
    raise error


def is_in_doubt(error: BaseException, *, was_in_doubt: bool) -> bool:
    """Tell whether an op that has raised this error may have published all the same.

    If an earlier attempt `was_in_doubt`, one that has not got through to the ledger still is.
    """
    is_cut_off = isinstance(error, DatabaseError) or getattr(error, "transient", False)
    return isinstance(error, SwapInDoubt) or (was_in_doubt and is_cut_off)
