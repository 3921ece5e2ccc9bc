"""Each kind of source yields typed Arrow batches, and the rows that did not fit."""

from collections.abc import Generator
from importlib import import_module

from etl_assets.sources.request import Chunk, Request

# Named, not imported, so that a run loads only the readers that it uses.
READERS = {
    "csv": "csv:read",
    "excel": "excel:read",
    "parquet": "parquet:read",
    "sql": "sql:read",
    "python": "python:read",
}


def read(request: Request) -> Generator[Chunk, None, None]:
    """At least one chunk. All have one schema, as `arrow.schema_of` makes it."""
    module, _, name = READERS[request.table.source.kind].partition(":")
    yield from getattr(import_module(f"{__name__}.{module}"), name)(request)
