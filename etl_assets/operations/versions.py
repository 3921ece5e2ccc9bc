"""What people do with a table's kept states: publish one, compare two, or write one to a file."""

import datetime as dt
import shlex
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from etl_assets.engines.catalog import StoredTable
from etl_assets.engines.plan import PublishRequest
from etl_assets.errors import EtlError, ignoring
from etl_assets.kinds.restored import restored_version
from etl_assets.kinds.versions import Version, kept_versions, stage_version
from etl_assets.ledger.provenance import Provenance
from etl_assets.ledger.publications import Publication
from etl_assets.ledger.state import State
from etl_assets.operations.rollback import restore
from etl_assets.pipeline.cleanup import discard
from etl_assets.pipeline.publish import Swapped, lock_all
from etl_assets.pipeline.target import Target, targets
from etl_assets.project.model.steps import Table
from etl_assets.project.model.tasks import Export, ExportTask
from etl_assets.publish.diff import Diff, diff, plan_between
from etl_assets.publish.modes.replace import WholeTable
from etl_assets.run import Run
from etl_assets.tasks import export as export_task
from etl_assets.tasks.execution import Execution

AsOf = int | dt.datetime | None
"""A load, the moment at which a state stood, or None for the published one."""


def rollback_to(run: Run, table: Table, load: int) -> dict[str, Swapped]:
    """Publish the state after this load, with the states that its partners had then."""
    listed = [run.project.tables[name] for name in run.project.partners(table.name)]
    with targets(run, listed) as unit:
        lock_all(unit)
        own = next(each for each in unit if each.table.name == table.name)
        together = own.ledger.publications.together_with(_publication(own, load))
        moment = max(each.published_at for each in together)
        restored = []
        for target in unit:
            then = _publication(target, load if target is own else moment)
            if then.load_id != target.latest_id or not target.relation:
                restored.append(restored_version(target, then, _version(target, then)))
        if not restored:
            raise EtlError(f"the state after load {load} is the published one.")
        finish = restore(restored)
    return finish()


def compare(run: Run, table: Table, old: AsOf, new: AsOf) -> Diff:
    """Compare two kept states."""
    with _staged(run, table, old, new) as (target, states):
        (_, before), (publication, after) = states
        engine = target.engine
        key = publication.owned.key or target.owned.existing_primary_key(target.relation)
        has_key = key and all(set(key) <= each.columns.keys() for each in (before, after))
        if not (has_key and all(engine.staging.index_key(t.name, key) for t in (before, after))):
            key = ()
        for each in (before, after):
            engine.staging.analyze(each.name, columns=key or None)
        request = PublishRequest(
            after.name, before.name, before.name, WholeTable(), key, stamps=table.stamps
        )
        found = diff(engine, plan_between(request, after, before))
    schema = [each.replace(" would be ", " was ") for each in found.schema]
    return replace(found, schema=[each.replace(" would change ", " changed ") for each in schema])


def export(run: Run, table: Table, as_of: AsOf, options: Export) -> tuple[int, int]:
    """Write a kept state as the export task would. Returns its load, and the number of rows."""
    with _staged(run, table, as_of) as (target, [(publication, state)]):
        rows = f"select * from {target.engine.session.table(state.name)}"
        task = ExportTask(
            connection=run.project.connection_of(table),
            export=options.model_copy(update={"table": None, "sql": rows}),
        )
        task._name = table.name
        written = export_task.perform(Execution(run, task, target.engine, target.ledger.tasks, 0))
        return publication.load_id, written


@contextmanager
def _staged(
    run: Run, table: Table, *wanted: AsOf
) -> Iterator[tuple[Target, list[tuple[Publication, StoredTable]]]]:
    """Stage each state as a trial's load. Publications wait only until they are staged."""
    with targets(replace(run, trial=True), [table]) as (target,), ExitStack() as stack:
        session, ledger, states = target.engine.session, target.ledger, []
        with session.lock(target.lock, table.lock_wait) as is_held:
            if not is_held:
                raise EtlError(f"another run is publishing {table.name}. Try again after it.")
            ledger.recover(target.name)
            for publication in [_publication(target, each) for each in wanted]:
                if not (version := _version(target, publication)).base:
                    raise EtlError(
                        f"{table.name} is a view, which keeps no rows. Name a table that it reads."
                    )
                load = target.open_load()
                stack.enter_context(session.lock(load.lock))
                record = ledger.provenance.of(publication.load_id) or Provenance()
                ledger.provenance.store(load.id, record)  # It tells some columns' types.
                staging = target.work_name(load, "new")
                loading = ledger.loads.advance(load, State.LOADING, staging=staging)
                tidying = ignoring(EtlError, during="dropping a staged version")
                stack.callback(tidying(discard), target, loading)
                stage_version(target, version, staging)
                staged = target.engine.catalog.describe(staging)
                assert staged, "it has just been made"
                states.append((publication, staged.with_types(record.text_types)))
        yield target, states


def _publication(target: Target, as_of: AsOf) -> Publication:
    for each in target.ledger.publications.history(target.name):
        if isinstance(as_of, dt.datetime):
            if each.published_at <= as_of:
                return each
        elif as_of in (None, each.load_id):
            return each
    name = target.table.name
    if isinstance(as_of, dt.datetime):
        local = as_of.astimezone(target.run.project.zone)
        raise EtlError(f"{name} had not been published by {local:%Y-%m-%d %H:%M:%S %Z}.")
    if as_of is None:
        raise EtlError(f"{name} has never been published.")
    raise EtlError(f"load {as_of} has not published {name}. {_see_history(name)}")


def _version(target: Target, publication: Publication) -> Version:
    if version := kept_versions(target).get(publication.load_id):
        return version
    name = target.table.name
    raise EtlError(
        f"the state of {name} after load {publication.load_id} is not kept; `versions` says how "
        f"many are. {_see_history(name)}"
    )


def _see_history(name: str) -> str:
    return f"See its loads: etl-assets history {shlex.quote(name)}"
