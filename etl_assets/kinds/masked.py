"""Applies a new mask to the rows that a table has published already, ahead of its next load.

A load would not reach a history's past, other periods, or rows that the source has dropped. So the
masked rows are published as a load of their own, which keeps no earlier version.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import pairwise

import msgspec
import pyarrow as pa

from etl_assets.engines import arrow
from etl_assets.engines.catalog import StoredColumn
from etl_assets.engines.plan import PublishRequest
from etl_assets.errors import DatabaseError, EtlError, TableError, ignoring, reworded
from etl_assets.kinds.passed_on import inherited_masks
from etl_assets.kinds.versions import as_it_was
from etl_assets.ledger.facts import Facts
from etl_assets.ledger.forgetting import forget_cursors
from etl_assets.ledger.loads import Load
from etl_assets.ledger.provenance import Provenance
from etl_assets.ledger.state import State
from etl_assets.pipeline.cleanup import ask_leftovers, drop_copies, forget_samples, sweep
from etl_assets.pipeline.inputs import reads_own_tables
from etl_assets.pipeline.masks import unmasked_columns
from etl_assets.pipeline.publish import lock_all, publish, resolve
from etl_assets.pipeline.target import Target, targets
from etl_assets.project.fingerprint import fingerprint
from etl_assets.project.masking import conflict, mask_key, masks_of, noted_masks
from etl_assets.project.model.masks import Action
from etl_assets.project.types import Column, ColumnType, Name
from etl_assets.publish.tombstones import tombstone_tables
from etl_assets.sources.hashes import hashed

_TEXT = ColumnType("text")
_ROW = Column("_etl_row", ColumnType("bigint"), True)


def mask_published(target: Target) -> None:
    """Mask the published rows of the table and of its partners, in one step, if they need it."""
    run, project = target.run, target.run.project
    if run.trial:
        return
    if not _due_masks(target):
        if masks_of(project, target.table):
            _drop_clear_versions(target)
        return
    tables = [project.tables[name] for name in project.partners(target.table.name)]
    try:
        with targets(run, tables) as listed:
            lock_all(listed)
            due = [(each, masks) for each in listed if (masks := _due_masks(each))]
            resolving = _publish_masked(due) if due else None
        if resolving:
            resolving()
    except TableError as error:  # It may be a partner's, of which this op cannot tell.
        name, cause = next(iter(error.causes.items()))
        start = f"the new mask of {name} cannot reach its published rows: "
        message = reworded(cause, lambda text: start + text)
        raise EtlError(message, transient=error.transient) from None


def _due_masks(target: Target) -> dict[str, Action]:
    return inherited_masks(target) | unmasked_columns(target)


def _publish_masked(due: Sequence[tuple[Target, dict[str, Action]]]) -> Callable[[], object] | None:
    """Publish the masked rows. If that is in doubt, return what finds out in a new session."""
    unit, is_swapping = [each for each, _ in due], False
    try:
        loads = [_stage(each, masks) for each, masks in due]
        requests = [_request(each, load) for each, load in zip(unit, loads, strict=True)]
        for each, masks in due:
            _forget_values(each, masks.keys())
        dates = [each.latest.run_date if each.latest else None for each in unit]
        is_swapping = True
        publish(unit, loads, requests, "mask", dates)
    except EtlError as error:
        for each in unit:
            with ignoring(EtlError, during="dropping the masked rows"):
                each.ledger.recover(each.name)
                sweep(each, ask_leftovers(each))
        if is_swapping and isinstance(error, DatabaseError):
            return partial(resolve, unit[0].run, [each.table for each in unit], loads, error)
        raise
    with ignoring(EtlError, during="overwriting the clear values"):
        unit[0].engine.staging.overwrite_deleted()
    return None


def _stage(target: Target, actions: dict[str, Action]) -> Load:
    """Open a load whose record is the table's own, with the masks, and stage its rows."""
    run, ledger = target.run, target.ledger
    if why := conflict(target.table, actions):
        raise EtlError.value_free(why)
    run.log(f"{target.table.name}: {', '.join(actions)} is masked in the published rows too.")
    record, opened = target.record or Provenance(), target.open_load()
    definition = record.definition
    if definition and definition.rows and target.table.is_incremental:  # It is then rebuilt.
        definition = msgspec.structs.replace(definition, rows=definition.rows | {"mask": "new"})
    masked = msgspec.structs.replace(
        record,
        definition=definition,
        masks=record.masks | noted_masks(run.project, actions),
        text_types={
            n: t for n, t in record.text_types.items() if actions.get(n) in (None, "blank")
        },
        cursor=None if record.cursor and record.cursor.column in actions else record.cursor,
        last_purge=opened.id,
        kept_since=opened.id,
    )
    ledger.provenance.store(opened.id, masked)
    ledger.facts.store(opened.id, Facts(has_scratch=True))
    staging = target.work_name(opened, "new")
    with target.engine.session.lock(opened.lock):
        loading = ledger.loads.advance(opened, State.LOADING, staging=staging, period=None)
        rows = _write_masked(target, loading, staging, actions)
        return ledger.loads.advance(loading, State.RESTORING, written=rows)


def _write_masked(target: Target, load: Load, staging: Name, actions: Mapping[str, Action]) -> int:
    """Fill the staging table inside the database. Only the columns to be hashed leave it."""
    engine, session, current = target.engine, target.engine.session, target.current
    assert current
    shaped = [  # A text's type may depend on the rest of the key.
        Column(c.name, c.type if c.type and actions.get(c.name) != "hash" else _TEXT, c.required)
        for c in current.loadable
    ]
    as_text = {column.name: column for column in engine.staging.columns(shaped, current.key)}
    columns: list[StoredColumn] = []
    values, source = [], f"{session.table(target.name)} t"
    for column in current.loadable:
        action, name = actions.get(column.name), session.quote(column.name)
        if action == "hash":
            columns.append(as_text[column.name])
            values.append(f"h.{name}")
        elif action != "drop":
            columns.append(engine.catalog.nullable(column) if action else column)
            values.append("null" if action else f"t.{name}")
    if names := [name for name, action in actions.items() if action == "hash"]:
        hashes, numbered, _ = target.derived_names(load)
        row = session.quote(_ROW.name)
        _create(target, numbered, [*current.loadable, engine.catalog.stored(_ROW)])
        loaded = session.quote(*(column.name for column in current.loadable))
        session.execute(
            f"insert into {session.table(numbered)} ({loaded}, {row}) "
            f"select {loaded}, row_number() over (order by (select 1)) from {source}"
        )
        shape = [_ROW, *(Column(name, _TEXT) for name in names)]
        with closing(_hashes(target, numbered, shape)) as batches:  # type: ignore[type-var]
            engine.staging.write(hashes, shape, [_ROW.name], batches)
        source = f"{session.table(numbered)} t join {session.table(hashes)} h on h.{row} = t.{row}"
    _create(target, staging, columns)
    return session.execute(
        f"insert into {session.table(staging)} ({session.quote(*(c.name for c in columns))}) "
        f"select {', '.join(values)} from {source}"
    ).count


def _create(target: Target, name: Name, columns: Sequence[StoredColumn]) -> None:
    target.engine.session.ensure_schema(name.schema)
    with target.engine.session.transaction():
        target.engine.staging.create(name, columns)


def _hashes(target: Target, numbered: Name, shape: Sequence[Column]) -> Iterator[pa.RecordBatch]:
    """Read each row's number and its hashes, in a session of their own."""
    run, record, key = target.run, target.record, mask_key(target.run.project)
    earlier = target.ledger.provenance.of_published(target.name).values()
    was_hashed = any(column.name in each.masks for each in earlier for column in shape)
    may_be_hashed = (
        not record or was_hashed or bool(record.forward_only) or reads_own_tables(target)
    )
    with run.connect(target.table, read_only=True) as reader:
        names = reader.session.quote(*(column.name for column in shape))
        for batch in reader.session.read(f"select {names} from {reader.session.table(numbered)}"):
            numbers, *others = batch.columns
            hashes = [hashed(values, key, keeps_hashes=may_be_hashed) for values in others]
            yield pa.record_batch(
                [numbers.cast(pa.int64()), *hashes], schema=arrow.schema_of(shape)
            )


def _request(target: Target, load: Load) -> PublishRequest:
    request = as_it_was(target, load, target.owned)
    staged = target.engine.catalog.describe(request.staged)
    names = set(staged.columns if staged else ())
    return replace(
        request,
        key=request.key if names.issuperset(request.key) else (),
        indexes=[index for index in request.indexes if names.issuperset(index)],
        restores=None,
    )


def _forget_values(target: Target, names: Set[str]) -> None:
    """Remove the clear values that are kept outside the table and its versions."""
    forget_samples(target)
    forget_cursors(target.ledger, target.name, names)
    for name, kept in tombstone_tables(target.engine, target.ledger, target.name).items():
        if names & kept.natives.keys():
            target.engine.staging.drop(name)


def _drop_clear_versions(target: Target) -> None:
    """Drop the versions that show a masked column which the table itself no longer has."""
    run, ledger, record, latest = target.run, target.ledger, target.record, target.latest
    if not (record and latest):
        return
    is_unchanged = record.definition and record.definition.keys == fingerprint(
        run.project, target.table
    )
    if is_unchanged and latest.action == "publish" and target.current:
        return
    masks = masks_of(run.project, target.table)
    not_loaded = {*target.table.added_columns, *target.table.keep}
    with target.engine.session.lock(target.lock):
        for later, own in pairwise([*ledger.publications.history(target.name), None]):
            if not (later and later.previous):
                continue
            copy = target.engine.catalog.describe(later.previous)
            records = (ledger.provenance.of(each.load_id) for each in (later, own) if each)
            masked = {name for each in records if each for name in each.masks}
            if copy and masks.among(copy.columns).keys() - masked - not_loaded:
                drop_copies(target, later)
