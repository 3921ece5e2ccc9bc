"""Each kind of source yields typed Arrow batches, and the rows that did not fit."""

from collections.abc import Generator, Iterator
from contextlib import ExitStack
from dataclasses import replace

from etl_assets.project.model.formats import JsonSource
from etl_assets.project.model.sources import FileSource
from etl_assets.registry import registry
from etl_assets.sources import files, meta, repeated_hour, screening
from etl_assets.sources.request import Chunk, Request


def read(request: Request) -> Generator[Chunk, None, None]:
    """Read a table's source as at least one chunk. All have one schema, from `arrow.schema_of`."""
    source = request.table.source
    with screening.without_values(request), ExitStack() as stack:
        if isinstance(source, FileSource) and request.files is None:
            date = request.context.binds.get("run_hour") or request.context.binds["run_date"]
            place = stack.enter_context(files.place_of(request.project, source, date, request.stop))
            request = replace(request, files=place.fit_files())
        asked = meta.without_meta(request) if request.table.meta_columns else request
        chunks: Iterator[Chunk] = iter(registry().sources[source.kind].work(asked))
        stack.callback(getattr(chunks, "close", lambda: None))
        if request.files and request.files[0].headers and not isinstance(source, JsonSource):
            chunks = files.held_to_total(request.files[0], chunks)  # A URL names one file.
        has_instants = any(column.type.name == "timestamptz" for column in asked.columns)
        if has_instants and getattr(source, "timezone", None):
            chunks = repeated_hour.settled(chunks)
        # Mapped, since a loop's variable would hold a long row while the next is read.
        if named := {file.name: file for file in request.files or ()}:
            chunks = map(lambda c: replace(c, file=c.file or named.get(c.origin)), chunks)  # noqa: C417
        if request.table.meta_columns:
            chunks = map(meta.MetaColumns(request).added_to, chunks)
        if screening.is_screened(request):
            screen = screening.Screen(request)
            chunks = map(screen.applied_to, map(screen.require_erasable, chunks))
        yield from chunks
