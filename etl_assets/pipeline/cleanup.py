"""Drops what no run will use again: dead and stale loads, old copies, old findings."""

import datetime as dt
from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from etl_assets.checks.staged import empty_copy
from etl_assets.engines.replies import Reply
from etl_assets.engines.staging import dropping
from etl_assets.errors import EtlError, ignoring
from etl_assets.ledger.facts import Facts
from etl_assets.ledger.forgetting import forget_findings
from etl_assets.ledger.loads import Load
from etl_assets.ledger.provenance import Provenance
from etl_assets.ledger.publications import Publication
from etl_assets.ledger.state import ENDED, State
from etl_assets.pipeline.gate import voided
from etl_assets.pipeline.target import Target, targets
from etl_assets.planning.validity import SHELF_LIFE
from etl_assets.planning.versions import keeps_earlier_state
from etl_assets.publish.tombstones import withdraw_tombstones
from etl_assets.run import Run

_NOW = dt.timedelta(0)
_KEPT_WAITING = 3
"""Of whole loads. A swap or a partner that keeps failing would otherwise fill the disk."""


def clean_up(target: Target) -> None:
    """Drop what earlier loads left. If another run is publishing the table, that one does."""
    session, ledger, keep = target.engine.session, target.ledger, target.run.project.retention
    with session.batch():
        with session.lock_and_ask(target.lock, partial(ask_leftovers, target), _NOW) as leftovers:
            if leftovers:
                ledger.recover(target.name)
                sweep(target, leftovers)
        with session.transaction():
            ledger.rejects.expire(target.name, keep.rejects)
            ledger.verdicts.expire(target.name, keep.verdicts)
            ledger.private_facts.expire(target.name, SHELF_LIFE)
            target.extractor.clean_up()


class Leftovers(NamedTuple):
    """The replies from which `sweep` tells what a table's earlier loads have left."""

    staged: Reply[list[Load]]
    newest: Reply[list[Publication]]
    with_copies: Reply[list[Publication]]
    record: Reply[Provenance | None]


def ask_leftovers(target: Target) -> Leftovers:
    ledger, name = target.ledger, target.name
    versions = target.run.project.versions_of(target.table)
    count = max(versions, 1) if isinstance(versions, int) else 1
    return Leftovers(
        ledger.loads.ask_with_staging(name),
        ledger.publications.ask(table_name=str(name), limit=count),
        ledger.publications.ask_with_previous(name),
        ledger.provenance.ask_standing(name),
    )


def sweep(target: Target, leftovers: Leftovers) -> None:
    """Drop useless loads and old copies, under the table's lock. Those in use are left."""
    engine, ledger = target.engine, target.ledger
    staged, newest = leftovers.staged.value, leftovers.newest.value
    record = leftovers.record.value
    kept_since = (record and record.kept_since) or 0

    def ask_again(load: Load) -> tuple[Reply[list[Load]], Reply[Facts]]:
        return ledger.loads.ask(id=load.id), ledger.facts.ask(load.id)

    waiting: Counter[object] = Counter()
    for load in staged:
        waiting[alike := (load.period, load.state, load.trial)] += 1
        surplus = load.state in (State.LOADED, State.READY) and waiting[alike] > _KEPT_WAITING
        with (
            ignoring(EtlError, during="dropping a stale load"),
            engine.session.lock_and_ask(load.lock, partial(ask_again, load), _NOW) as replies,
        ):
            if replies:  # Nobody attends to it.
                found, facts = replies
                if _is_useless(target, found.value[0]) or surplus or load.id < kept_since:
                    discard(target, found.value[0], facts.value)
    versions = target.run.project.versions_of(target.table)
    for publication in leftovers.with_copies.value:
        if publication.load_id <= kept_since or not keeps_earlier_state(
            versions, publication, newest
        ):
            with ignoring(EtlError, during="dropping an old copy"):
                drop_copies(target, publication)


def drop_copies(target: Target, publication: Publication) -> None:
    """Drop what a publication has kept of the state before it."""
    engine, ledger, id = target.engine, target.ledger, publication.load_id
    names = [publication.previous] if publication.previous else []
    if publication.method == "in_place" and ledger.facts.of(id).whole_copy is not None:
        names.append(target.whole_copy_name(id))
    with dropping(engine.session):
        for name in names:
            engine.staging.drop(name)
        ledger.publications.forget_previous(publication)


def forget_samples(target: Target) -> None:
    """Remove the table's rejects, and the samples of the checks that read it, also from runs."""
    whole, own = target.run.whole, target.table.name
    for name in target.run.project.tables:
        checked = (whole.writers(each) for each in whole.dependencies[name].check_reads)
        if name == own or any(own in writers for writers in checked):
            stored = target.run.project.tables[name].relation
            forget_findings(target.ledger, target.engine.catalog.resolve(stored))
            target.run.forget(name)


def _is_useless(target: Target, load: Load) -> bool:
    """Whether a load is dead or void. Between two ops it holds no lock, and may yet go on."""
    if load.state is State.HELD:
        return bool(voided(target, load))
    return (
        load.state in (State.LOADING, State.RESTORING, *ENDED)
        or dt.datetime.now(dt.UTC) - load.started_at > SHELF_LIFE
        or bool(target.ledger.publications.overtaking(load))
    )


def end_trial(run: Run, names: Sequence[str]) -> None:
    """Drop what it staged for these tables. What cannot be reached now, a later load drops."""
    tables = (run.project.tables[name] for name in names)
    for table in {run.project.connection_of(table): table for table in tables}.values():
        with ignoring(EtlError, during="ending a trial"), targets(run, [table]) as (any_target,):
            for target, load in any_target.staged_among(names):
                discard(target, load)


def discard(target: Target, load: Load, facts: Facts | None = None) -> None:
    """End a load and drop its tables. The ledger goes first, so that nobody publishes them."""
    engine, loads = target.engine, target.ledger.loads
    if load.state not in ENDED:
        loads.advance(load, State.DISCARDED)
    if load.staging:
        # Its mode may have changed since, which shows in the ledger's facts alone.
        facts = facts or target.ledger.facts.of(load.id)
        is_derived = facts.basis or facts.has_scratch or target.table.within
        if load.state is not State.PUBLISHED:
            withdraw_tombstones(engine, target.name, load.id, facts)
        names = [load.staging, *(target.derived_names(load) if is_derived else ())]
        if facts.whole_copy is not None and load.state is not State.PUBLISHED:
            names.append(target.whole_copy_name(load.id))
        names += [empty_copy(engine, load.staging)] if load.state is State.LOADED else []
        with dropping(engine.session):
            for name in names:
                engine.staging.drop(name)
            target.ledger.private_facts.forget(load)
            loads.forget_staging(load)
