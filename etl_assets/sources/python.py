"""A function that returns or yields DataFrames, Arrow batches or dicts."""

from collections.abc import Iterator
from typing import cast

import pyarrow as pa

from etl_assets import usercode
from etl_assets.engines import arrow
from etl_assets.project.sources import PythonSource
from etl_assets.project.types import Column
from etl_assets.sources.request import Chunk, Request


def read(request: Request) -> Iterator[Chunk]:
    reference, folder = cast(PythonSource, request.table.source).python, request.project.folder
    function = usercode.function_named(reference, folder)
    with usercode.blaming(reference, folder):
        for frame in function(request.context):
            batch = pa.RecordBatch.from_pandas(frame, preserve_index=False)
            columns = request.columns or [
                Column(f.name, arrow.type_of(f), f.name in request.required) for f in batch.schema
            ]
            yield Chunk(batch.select([c.name for c in columns]).cast(arrow.schema_of(columns)))
