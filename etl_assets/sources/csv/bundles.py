"""Reads many small files as one, where that gives what each would give alone.

Finding a header and typing a column cost as much for ten rows as for thousands. A bundle is the
rows of files that have the same header line, under that line. If anything in it is rejected or in
doubt, its files are read one by one after all, so every reject and error comes from that path.
"""

import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from itertools import takewhile
from typing import IO, cast

import numpy as np
import pyarrow as pa

from etl_assets.errors import SourceError
from etl_assets.project.model.formats import CsvSource
from etl_assets.sources import archives, content, header, limits, partitions
from etl_assets.sources.csv import layout
from etl_assets.sources.csv.long_rows import line_breaks
from etl_assets.sources.cuts import CutShortCheck
from etl_assets.sources.new_headings import NewHeadings
from etl_assets.sources.request import Chunk, Request
from etl_assets.stores import StoredFile

SMALL_BYTES = limits.MB // 2
BUNDLE_BYTES = 2 * limits.MB
BUNDLE_FILES = 1000


@dataclass(frozen=True)
class _Fetched(StoredFile):
    """A file in memory, so that its store is asked for it once."""

    data: bytes
    stored_suffix: str = ""

    @property
    def suffix(self) -> str:
        return self.stored_suffix

    def open(self, *, seekable: bool = False) -> AbstractContextManager[IO[bytes]]:
        return nullcontext(io.BytesIO(self.data))


class Bundles:
    """A reader of the request's files, in their order.

    `together` reads a bundle's text, and gives None if it is in doubt.
    """

    def __init__(
        self,
        request: Request,
        alone: archives.Reader,
        together: Callable[[StoredFile], Sequence[Chunk] | None],
        cuts: CutShortCheck,
        headings: NewHeadings,
    ) -> None:
        self._request, self._alone, self._together = request, alone, together
        self._source = cast(CsvSource, request.table.source)
        self._cuts, self._headings = cuts, headings
        self._wanted = header.asked(request.table.columns)
        source, self._files = self._source, list(request.files or ())
        self._is_possible = (
            len(self._files) > 1
            and source.header
            and not (source.trailer or source.skip_footer or source.unpivot or source.members)
            and all(each.position is None for each in self._wanted)
        )
        self._place, self._delimiter = -1, ","
        self._fetched: dict[int, tuple[StoredFile, bytes]] = {}
        self._ready: dict[int, Chunk | None] = {}

    def read(self, request: Request, file: StoredFile) -> Iterator[Chunk]:
        self._place = place = self._place + 1
        if self._is_possible and place not in self._ready:
            self._bundle(place)
        file, text = self._fetched.pop(place, (file, b""))
        if not (chunk := self._ready.pop(place, None)):
            yield from self._alone(request, file)
            return
        self._cuts.see_csv_end(file.name, text, self._delimiter)
        if len(chunk.lines):
            yield chunk

    def _text(self, place: int) -> bytes:
        """Return a small file's text. It is empty for a large file, or one that fails to read."""
        if place not in self._fetched:
            self._request.stop.check()
            file, text = self._files[place], b""
            if 0 < file.size <= SMALL_BYTES and not partitions.of(file):
                with file.open() as stream:
                    data, more = stream.read(file.size), stream.read(1)
                if not more:  # It may have grown since it was listed.
                    file = _Fetched(file.name, file.size, 0, 0, "", data, file.suffix)
                    with suppress(SourceError), content.opened(file, self._source.encoding) as rest:
                        first = next(rest)
                        text = b"" if any(rest) else first
            self._fetched[place] = file, text
        return self._fetched[place][1]

    def _bundle(self, first: int) -> None:
        text, bodies, size = self._text(first), [], 0
        if not (head := text[: text.find(b"\n") + 1]):
            return
        places = range(first, min(first + BUNDLE_FILES, len(self._files)))
        for text in takewhile(lambda text: text.startswith(head), map(self._text, places)):
            bodies.append(text[len(head) :] + (b"" if text.endswith(b"\n") else b"\n"))
            if (size := size + len(text)) >= BUNDLE_BYTES:
                break
        self._ready |= dict.fromkeys(places[: len(bodies)])
        with suppress(SourceError):
            if len(bodies) > 1 and self._names_all(head, self._files[first].name):
                self._ready |= dict(enumerate(self._divided(first, head, bodies), first))

    def _names_all(self, head: bytes, name: str) -> bool:
        """Tell whether this line names every column, so that no row below sways the layout."""
        found = layout.by_header(layout.FirstRows(iter([head]), "", self._source), self._wanted)
        if None in found.positions or line_breaks(head, 0, len(head)) != 1:
            return False
        self._headings.see_header(name, found.names, found.positions)
        self._delimiter = found.dialect.delimiter
        return True

    def _divided(self, first: int, head: bytes, bodies: Sequence[bytes]) -> Iterator[Chunk]:
        """Yield a chunk for each file, or none at all."""
        text = b"".join([head, *bodies])
        chunks = self._together(_Fetched("", len(text), 0, 0, "", text))
        if not chunks or any(chunk.rejects for chunk in chunks):
            return
        lines = np.concatenate([chunk.lines for chunk in chunks])
        starts = np.cumsum([2, *(line_breaks(body, 0, len(body)) for body in bodies)])
        # A row must begin where each file does. Otherwise a quote may run from one into the next.
        if not np.isin(starts[:-1][np.diff(starts) > 0], lines).all():
            return
        rows = pa.concat_batches([chunk.rows for chunk in chunks])
        bounds = np.searchsorted(lines, starts).tolist()
        for number, file in enumerate(self._files[first : first + len(bodies)]):
            own = slice(bounds[number], bounds[number + 1])
            yield Chunk(rows[own], file.name, lines[own] - starts[number] + 2)
