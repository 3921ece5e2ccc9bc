"""Fixed-width text: each column is the same characters of every line."""

from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from etl_assets.errors import SourceError
from etl_assets.ledger.findings import Reject
from etl_assets.project.model.formats import FixedSource
from etl_assets.sources import content, files, footers, limits, split_rejects, trailer
from etl_assets.sources.cuts import CutShortCheck
from etl_assets.sources.request import Chunk, Request
from etl_assets.sources.text import Converter, Spelling, buffers, converters
from etl_assets.sources.text.parser import Currencies, matching
from etl_assets.sources.trailer import Trailer
from etl_assets.stores import StoredFile

_BLANK = " \t\f\x1a"
"""Printers' page breaks and the end-of-file mark of DOS stand on lines of their own."""
_LINE_ENDS = (b"\n", b"\f", b"\x1a")


@dataclass(frozen=True)
class Rows:
    """Lines that are not blank, and their numbers."""

    texts: pa.Array
    lines: np.ndarray
    in_bytes: bool = False
    """Whether places and lengths count bytes, and not characters."""

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, which: slice) -> "Rows":
        return Rows(self.texts[which], self.lines[which], self.in_bytes)

    def only(self, kept: np.ndarray) -> "Rows":
        return Rows(self.texts.filter(buffers.mask_of(kept)), self.lines[kept], self.in_bytes)

    def field(self, first: int, last: int) -> pa.Array:
        """Cut a field from each row, without its padding. Where it can, it counts in bytes."""
        if self.in_bytes or buffers.bytes_of(self.texts).max(initial=0) < 128:
            cut = pc.binary_slice(self.texts.view(pa.binary()), first - 1, last).view(pa.string())
        else:
            cut = pc.utf8_slice_codeunits(self.texts, first - 1, last)
        return pc.ascii_trim(cut, " ")

    @property
    def sizes(self) -> np.ndarray:
        return np.diff(buffers.offsets_of(self.texts))

    @property
    def lengths(self) -> np.ndarray:
        if self.in_bytes:
            return self.sizes
        return buffers.numbers_of(pc.utf8_length(self.texts), np.int32)


def read(request: Request) -> Iterator[Chunk]:
    cuts, trailers = CutShortCheck(request), list[Trailer]()
    read_file = partial(_read_file, cuts=cuts, trailers=trailers, currencies={})
    yield from files.read_each(request, cuts.watching(read_file))
    if cast(FixedSource, request.table.source).trailer:
        request.reports["trailer"] = trailer.report(trailers)
    else:
        cuts.report()


def rows_of(
    file: StoredFile,
    source: FixedSource,
    last_line: Trailer | None = None,
    see_end: Callable[[bool], None] = lambda has_line_break: None,
) -> Generator[Rows, None, None]:
    """Yield the rows between the header and the footer. `see_end` is told how each block ends."""

    def filled(block: content.Lines) -> Rows:
        see_end(block.data.endswith(_LINE_ENDS))
        texts = pc.split_pattern(buffers.texts_of([block.data.decode()]), "\n").flatten()
        numbers = block.first + np.arange(len(texts))
        is_filled = np.diff(buffers.offsets_of(pc.ascii_trim(texts, _BLANK))) > 0
        rows = Rows(texts, numbers, in_bytes=source.unit == "bytes")
        return rows.only(is_filled & (numbers > source.skip_header))

    with content.opened(file, source.encoding, noun="fixed-width text") as pieces:
        blocks = content.line_blocks(content.checked(pieces, file.name), file.name)
        found: Iterator[Rows] = filter(len, map(filled, blocks))
        if last_line:
            found = footers.without_trailer(found, partial(_see_trailer, last_line))
        for rows in footers.without_footer(found, source.skip_footer):
            for part in limits.parts(np.zeros(len(rows), int)):
                yield rows[part]


def _see_trailer(last_line: Trailer, row: Rows) -> bool:
    text = row.texts[0].as_py()
    return last_line.see_last(text, int(row.lines[0]), [text.strip(_BLANK)])


class _Lengths:
    """How long the rows of one file are, which tells of a cut and of padding by bytes."""

    def __init__(self, needed: int) -> None:
        self._needed = needed
        """Where the last column ends."""
        self._others, self._sizes = set[int](), set[int]()
        self._last = self.count = 0
        self.has_line_break = True

    def see(self, rows: Rows) -> None:
        own = rows.lengths
        self._others.update(np.unique(own[:-1]).tolist(), [self._last] if self._last else [])
        self._last, self.count = int(own[-1]), self.count + len(own)
        if len(self._sizes) < 2:
            self._sizes.update((int(rows.sizes.min()), int(rows.sizes.max())))

    def see_end(self, has_line_break: bool) -> None:
        self.has_line_break = has_line_break

    @property
    def are_padded_by_bytes(self) -> bool:
        """Whether all rows fill the same bytes, with more characters in some than in others."""
        is_even = len(self._sizes) == 1 and min(self._sizes) >= self._needed
        return is_even and len(self._others | {self._last}) > 1

    def judge_last(self, cuts: CutShortCheck, name: str, width: int | None) -> None:
        """Tell `cuts` of a last row that has no line break and is shorter than it should be."""
        shortest = width or min(self._others, default=self._needed)
        if self.has_line_break or not 0 < self._last < shortest:
            return
        are_padded = len(self._others) == 1 and self.count > 2
        lacks_more = bool(self._others) and self._last < self._needed <= shortest
        if width or are_padded or lacks_more:
            cuts.see_short_line(name, is_sure=True)
        elif self._last < self._needed:
            cuts.see_short_line(name, is_sure=False)


def _read_file(
    request: Request,
    file: StoredFile,
    cuts: CutShortCheck,
    trailers: list[Trailer],
    currencies: Currencies,
) -> Iterator[Chunk]:
    source = cast(FixedSource, request.table.source)
    spans = [cast(tuple[int, int], spec.at) for spec in request.table.columns.values()]
    readers = converters(request, Spelling.of(source, currencies=currencies))
    lengths = _Lengths(max(end for _, end in spans))
    last_line = Trailer(source.trailer, file.name) if source.trailer else None
    for rows in rows_of(file, source, last_line, lengths.see_end):
        request.stop.check()
        lengths.see(rows)
        yield _typed(rows, readers, spans, source.width, file.name)
    if lengths.are_padded_by_bytes and not (source.unit or source.width):
        raise SourceError.value_free(
            f"the lines of {file.name} have one length in bytes, but not in characters, so "
            "a letter such as é shifts the fields after it. State `unit: bytes` in the "
            "source, or `unit: characters` if that is chance."
        )
    files.finish_all(readers)
    cuts.see_end(file.name, lengths.has_line_break)
    if not source.skip_footer:  # Otherwise the file's last line is not among the rows.
        lengths.judge_last(cuts, file.name, source.width)
    if last_line:
        last_line.rows = lengths.count
        trailers.append(last_line)


def _misshapen(rows: Rows, spans: Sequence[tuple[int, int]], width: int | None) -> dict[int, str]:
    """Return the reason for each row whose fields are not where `spans` says."""
    reasons: dict[int, str] = {}
    data, needed = buffers.bytes_of(rows.texts), max(end for _, end in spans)
    if width:
        lengths, unit = rows.lengths, "bytes" if rows.in_bytes else "characters"
        for row in np.flatnonzero(lengths != width).tolist():
            reasons[row] = f"has {lengths[row]:,} {unit}, and width is {width:,}"
    elif (data == ord("\t")).any():
        is_shifted = matching(rows.texts, r".*\t.*\S.*") & (rows.lengths < needed)
        reason = "is short and holds a tab, which may stand for spaces and shift its fields"
        reasons |= dict.fromkeys(np.flatnonzero(is_shifted).tolist(), reason)
    if rows.in_bytes:
        starts = buffers.offsets_of(rows.texts)[:-1] - buffers.offsets_of(rows.texts)[0]
        for edge in {edge for first, last in spans for edge in (first - 1, last)}:
            is_within = data.take(starts + edge, mode="clip") & 0xC0 == 0x80
            for row in np.flatnonzero(is_within & (edge < rows.sizes)).tolist():
                reasons.setdefault(row, f"has a character that goes on past byte {edge:,}")
    return reasons


def _typed(
    rows: Rows,
    readers: Sequence[Converter],
    spans: Sequence[tuple[int, int]],
    width: int | None,
    name: str,
) -> Chunk:
    reasons = _misshapen(rows, spans, width)
    misshapen = [
        Reject(name, int(rows.lines[row]), None, reason, rows.texts[row].as_py())
        for row, reason in reasons.items()
    ]
    if reasons:
        rows = rows.only(~np.isin(np.arange(len(rows.lines)), list(reasons)))
    converted = [
        reader.convert(rows.field(*span), lambda row: f"{name}:{rows.lines[row]}")
        for reader, span in zip(readers, spans, strict=True)
    ]
    columns = [reader.column for reader in readers]
    chunk = split_rejects.split(
        columns, converted, name, rows.lines, lambda bad: rows.texts.take(bad).to_pylist()
    )
    rejects = sorted([*chunk.rejects, *misshapen], key=lambda each: each.line)
    return footers.hinted(replace(chunk, rejects=rejects))
