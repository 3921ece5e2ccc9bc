"""Stages all the keys of a source table, by which a load of some rows learns what was deleted."""

from collections.abc import Generator
from contextlib import closing
from itertools import chain

import pyarrow as pa

from etl_assets.engines import arrow
from etl_assets.errors import EtlError
from etl_assets.ledger.facts import Facts
from etl_assets.ledger.loads import Load
from etl_assets.pipeline.target import Target, staging_of
from etl_assets.project.model.columns import ColumnSpec
from etl_assets.project.types import Name
from etl_assets.sources import sql
from etl_assets.sources.context import Context
from etl_assets.sources.request import Request
from etl_assets.sources.table_reading import TableReading
from etl_assets.stopping import ahead


def table_of(target: Target, load: Load) -> Name:
    return target.work_name(load, "keys")


def stage(target: Target, reading: TableReading, load: Load) -> None:
    """Stage the keys during the load. Its outcome may later be derived again, from the same."""
    engine, name, key = target.engine, table_of(target, load), target.table.key
    with ahead(_keys(target, reading, load), target.run.stop) as batches:
        first = next(batches)
        engine.staging.write(name, arrow.columns_of(first.schema), key, chain([first], batches))
    engine.staging.collate_like(name, target.name, key)
    if not engine.capabilities.joins_by_hash:
        engine.staging.index_key(name, key)
    engine.staging.analyze(name)
    target.ledger.facts.store(load.id, Facts(source_keys={"count": engine.session.count(name)}))


def require_staged(target: Target, load: Load) -> None:
    """Stop if a crash of the server has emptied the keys, which would all seem to be deleted."""
    staged = target.ledger.facts.of(load.id).source_keys
    name, engine = table_of(target, load), target.engine
    if not (
        staged and engine.catalog.describe(name) and engine.session.count(name) == staged["count"]
    ):
        raise EtlError.value_free("the keys of its source are not staged any more. Load it again.")


def _keys(
    target: Target, reading: TableReading, load: Load
) -> Generator[pa.RecordBatch, None, None]:
    """Read the source's keys, in the types of the staged rows."""
    run, table = target.run, target.table
    staged = target.engine.catalog.describe(staging_of(load))
    declared, columns = table.columns or table.types, {}
    for name in table.key:
        type = str((staged and staged.columns[name].type) or "text")
        spec = declared.get(name) or ColumnSpec.model_validate({"type": type})
        columns[name] = spec.model_copy(update={"from_": reading.columns[name].name})
    only_keys = table.model_copy(update={"columns": columns, "types": {}})
    context = Context(run.project, table, reading.binds, run.stop, run_id=run.id)
    request = Request(run.project, only_keys, context, run.stop, table.key)
    with closing(sql.chunks(request, reading.engine, *reading.keys())) as chunks:
        for chunk in chunks:
            if chunk.rejects:
                raise EtlError(
                    f"a key of its source cannot be read, and would count as missing: "
                    f"{chunk.rejects[0].column} {chunk.rejects[0].reason}"
                )
            yield chunk.rows
