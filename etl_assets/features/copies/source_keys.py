"""Stages keys of a source table, by which a load learns what is gone or lacking."""

from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import chain

import pyarrow as pa

from etl_assets.engines import arrow
from etl_assets.engines.conditions import among, columns_of, same
from etl_assets.errors import EtlError
from etl_assets.ledger.facts import Facts
from etl_assets.ledger.loads import Load
from etl_assets.pipeline.extractor import IncrementFallsShort
from etl_assets.pipeline.target import Target, staging_of
from etl_assets.project.masking import masks_of
from etl_assets.project.model.columns import ColumnSpec
from etl_assets.project.types import Name
from etl_assets.sources import sql
from etl_assets.sources.context import Context
from etl_assets.sources.request import Request
from etl_assets.sources.screening import Screen, without_values
from etl_assets.sources.table_reading import IS_PASSED, Query, TableReading
from etl_assets.stopping import ahead

_MOST_FETCHED = 100_000


def table_of(target: Target, load: Load) -> Name:
    return target.work_name(load, "keys")


def stage(target: Target, reading: TableReading, load: Load, asked: Request) -> None:
    """Stage all the keys, each with whether the cursor has passed its row."""
    key, is_passed = target.table.key, ColumnSpec.model_validate({"type": "smallint"})
    columns = specs_of(target, reading, key) | {IS_PASSED: is_passed}
    rows = read(target, reading, asked, reading.keys(asked.context.cursor), columns)
    write(target, load, key, rows)


def write(
    target: Target, load: Load, key: Sequence[str], rows: Generator[pa.RecordBatch, None, None]
) -> None:
    """Stage keys during the load. Its outcome may later be derived again, from the same."""
    engine, name = target.engine, table_of(target, load)
    target.ledger.facts.store(load.id, Facts(has_scratch=True))  # A broken load drops them too.
    with ahead(rows, target.run.stop) as batches:
        first = next(batches)
        engine.staging.write(name, arrow.columns_of(first.schema), key, chain([first], batches))
    engine.staging.store_like(name, target.name, keeps_rows=True)
    engine.staging.collate_like(name, target.name, key)
    if not engine.capabilities.joins_by_hash:
        engine.staging.index_key(name, key)
    engine.staging.analyze(name)
    target.ledger.facts.store(load.id, Facts(source_keys={"count": engine.session.count(name)}))


def lacking(target: Target, load: Load) -> list[tuple[object, ...]]:
    """List the source's keys that the table lacks, and that the cursor would not bring."""
    session, keys = target.engine.session, list[tuple[object, ...]]()
    names = ", ".join(columns_of(session, "k", target.table.key))
    with closing(session.read(f"select {names} from {_lacking(target, load)}")) as batches:
        for batch in batches:
            keys += zip(*batch.to_pydict().values(), strict=True)
    if len(keys) > _MOST_FETCHED:
        raise IncrementFallsShort("it lacks many of its source's keys")
    if keys and masks_of(target.run.project, target.table).among(target.table.key):
        raise IncrementFallsShort("it lacks some of its source's keys, and has only their hashes")
    return keys


def require_fetched(target: Target, load: Load, suppressed: int) -> None:
    """Have all rows read if a key did not find its row, as one that is respelled here may not.

    So many rows were found and `suppressed`.
    """
    session, staged = target.engine.session, staging_of(load)
    values = columns_of(session, "k", target.table.key)
    target.engine.staging.collate_like(staged, target.name, target.table.key)
    is_fetched = among(session, values, staged, target.table.key)
    if (
        session.value(f"select count(*) from {_lacking(target, load)} and not {is_fetched}")
        > suppressed
    ):
        raise IncrementFallsShort("it lacks some of its source's keys")


def _lacking(target: Target, load: Load) -> str:
    """Give a FROM clause for the keys, called k, below the cursor that no live row has."""
    session, table, current = target.engine.session, target.table, target.current
    assert current
    live = target.scope(load).live(session, "t", list(current.columns))
    return (
        f"{session.table(table_of(target, load))} k left join {session.table(target.name)} t "
        f"on {same(session, 't', 'k', table.key)} and {live} "
        f"where t.{session.quote(table.key[0])} is null and k.{session.quote(IS_PASSED)} = 1"
    )


def require_staged(target: Target, load: Load) -> None:
    """Stop if a crash of the server has emptied the keys, which would all seem to be deleted."""
    staged = target.ledger.facts.of(load.id).source_keys
    name, engine = table_of(target, load), target.engine
    if not (
        staged and engine.catalog.describe(name) and engine.session.count(name) == staged["count"]
    ):
        raise EtlError.value_free("the keys of its source are not staged any more. Load it again.")


def specs_of(target: Target, reading: TableReading, names: Sequence[str]) -> dict[str, ColumnSpec]:
    """Declare these columns so that their values are read as those of the table's rows are."""
    table, current = target.table, target.current
    declared, columns = table.columns or table.types, {}
    for name in names:
        ours = current.columns.get(name) if current else None
        type = reading.columns[name].type or (ours and ours.type) or "text"
        spec = declared.get(name) or ColumnSpec.model_validate({"type": str(type)})
        columns[name] = spec.model_copy(update={"from_": reading.columns[name].name})
    return columns


class UnreadableKey(EtlError):
    """The error that a key does not fit its column's type."""


def read(
    target: Target,
    reading: TableReading,
    asked: Request,
    query: Query,
    columns: Mapping[str, ColumnSpec],
) -> Generator[pa.RecordBatch, None, None]:
    """Read keys from the source, typed and masked as the table's rows are."""
    run, table = target.run, target.table
    only_keys = table.model_copy(update={"columns": columns, "types": {}})
    context = Context(run.project, table, reading.binds, run.stop, run_id=run.id)
    request = replace(asked, table=only_keys, context=context, required=list(columns), masked={})
    screen = Screen(request)
    with without_values(request), closing(sql.chunks(request, reading.engine, query)) as chunks:
        for chunk in chunks:
            if chunk.rejects:
                raise UnreadableKey(
                    f"a key of its source cannot be read, and would count as missing: "
                    f"{chunk.rejects[0].column} {chunk.rejects[0].reason}"
                )
            yield screen.applied_to(chunk).rows
