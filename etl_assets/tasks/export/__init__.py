"""A table or a query, streamed into a file that is replaced all or nothing."""

import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib import import_module
from pathlib import PurePosixPath
from typing import IO

import pyarrow as pa

from etl_assets.atomic_file import replacing
from etl_assets.engines.presentation import presented
from etl_assets.errors import EtlError
from etl_assets.ledger.recorded_types import connect
from etl_assets.project.model.tasks import ExportTask
from etl_assets.project.sql import statements
from etl_assets.stores.locations import located
from etl_assets.stores.remote import Remote
from etl_assets.tasks.execution import Execution

# Each module's `write` takes at least one batch, the file and the Execution, and returns the rows.
WRITERS = {".csv": "csv", ".xlsx": "xlsx", ".parquet": "parquet"}


def perform(execution: Execution[ExportTask]) -> int:
    run, project = execution.run, execution.run.project
    to = project.dated(execution.task.export.to, run.date)
    path = PurePosixPath(to)
    if path.suffix.lower() not in WRITERS:
        raise EtlError.value_free(f"{path.name} must end in one of {', '.join(WRITERS)}.")
    write = import_module(f"{__name__}.{WRITERS[path.suffix.lower()]}").write
    with located(project, execution.task.export.store, to, run.stop) as (store, inner):
        if isinstance(store, Remote):
            draft = _uploading(store, inner)
        else:
            draft = replacing(project.folder / inner, run.stop)
        with draft as file, closing(_batches(execution)) as batches:  # type: ignore[type-var]
            return int(write(batches, file, execution))


@contextmanager
def _uploading(store: Remote, path: str) -> Iterator[IO[bytes]]:
    """Yield a temporary file, and upload it once it is whole."""
    with tempfile.TemporaryFile() as file:
        yield file
        file.seek(0)
        store.upload(path, file)


def _batches(execution: Execution[ExportTask]) -> Iterator[pa.RecordBatch]:
    run, project, export = execution.run, execution.run.project, execution.task.export
    connection, name = project.connection_of(execution.task), None
    if export.table:
        connection, name = project.find_table(export.table, execution.task)
    with connect(project, connection, run.stop, read_only=True, run_id=run.id) as engine:
        if name:
            sql = f"select * from {engine.session.table(engine.catalog.resolve(name))}"
        else:
            sql = statements.one(project.sql_text(export.sql or ""), engine.session.dialect)
        with closing(presented(engine.session.extract(sql, run.binds(execution.task)))) as batches:
            for batch in batches:
                run.stop.check()
                _require_writable(batch.schema)
                yield batch


def _require_writable(schema: pa.Schema) -> None:
    for name, count in Counter(schema.names).items():
        if count > 1:
            raise EtlError.value_free(
                f'its query has {count} columns called "{name}". Name them apart.'
            )
    for field in schema:
        if pa.types.is_nested(field.type) or pa.types.is_duration(field.type):
            raise EtlError.value_free(
                f"column {field.name} has no exact form in a file. Cast it to text."
            )
