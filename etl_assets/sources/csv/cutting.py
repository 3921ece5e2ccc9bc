"""Cuts CSV text into blocks of whole rows, and stops at faults after which no row can be trusted.

Arrow's reader does neither reliably: it counts rows, not lines, and lets an unclosed quote
swallow the rest of the file.
"""

import codecs
import re
from collections import Counter, deque
from collections.abc import Container, Iterable, Iterator, Sequence

import numpy as np
import pyarrow.compute as pc

from etl_assets.errors import SourceError
from etl_assets.sources import content, limits
from etl_assets.sources.csv import blocks, long_rows
from etl_assets.sources.csv.blocks import Block
from etl_assets.sources.csv.dialect import Dialect, in_hex
from etl_assets.sources.csv.long_rows import line_breaks
from etl_assets.sources.csv.quotes import Quotes
from etl_assets.sources.text import buffers

LONG_ROW_BYTES = limits.MB // 2
_FIGURE = re.compile(r" *[-+]?\d[-+\d.,:/ TZ]*")


class QuoteError(SourceError):
    """A quote that makes it unsure where rows end."""


def cut(pieces: Iterable[bytes], dialect: Dialect, name: str) -> Iterator[Block]:
    """Cut text into blocks of whole rows, leaving out the empty rows."""
    cutter = _RowCutter(iter(pieces), dialect, name)
    while not cutter.is_done:
        parts = deque(cutter.next_block().filled().parts())
        while parts:  # No name holds a block meanwhile, since it may be one long row.
            yield parts.popleft()


def require_no_swallowed_rows(block: Block, widths: Container[int], name: str) -> None:
    """Raise for a row of which two lines would be whole rows if quotes meant nothing."""
    if not (is_tall := block.heights > 1).any():
        return
    data, mark = block.data, block.dialect.delimiter.encode()
    for row in np.flatnonzero(is_tall & block.holding(block.quotes.edges)).tolist():
        start, end = int(block.starts[row]), int(block.ends[row])
        lines = re.compile(rb"[^\r\n]+").finditer(data, start, end)
        found = Counter(data.count(mark, *line.span()) + 1 for line in lines)
        if any(count > 1 and width > 1 and width in widths for width, count in found.items()):
            raise _swallowed(block, row, name)


def require_no_swallowed_figures(
    block: Block, widths: range, figures: Sequence[int], name: str
) -> None:
    """Raise for a row of which every line would be a whole row, with digits at `figures`.

    Where quoting is the custom, counting delimiters proves nothing: an address has commas too.
    With no `figures`, every row of several lines must look so, and unlike prose.
    """
    if not (is_tall := block.heights > 1).any() or widths.start < 2:
        return
    mark = block.dialect.delimiter
    tall = block[is_tall]
    wide_line = rf"(?:[^{in_hex(mark)}\r\n]*{in_hex(mark)}){{{min(widths.start - 1, 50)}}}"
    is_wide = pc.match_substring_regex(tall.rows(), rf"^{wide_line}[^\r\n]*[\r\n]+{wide_line}")
    if not figures and is_wide.false_count:
        return
    for row in np.flatnonzero(buffers.flags_of(is_wide)).tolist():
        text = tall.text(row)
        lines = [line.split(mark) for line in re.split(r"[\r\n]+", text)]
        is_whole = all(len(fields) in widths for fields in lines)
        if figures:
            if is_whole and all(_has_figures(fields, figures) for fields in lines):
                raise _swallowed(tall, row, name)
        elif not is_whole or (f"{mark} " in text and not block.dialect.is_spaced):
            return
    if not figures:
        raise _swallowed(tall, 0, name)


def _has_figures(fields: Sequence[str], figures: Sequence[int]) -> bool:
    filled = [fields[at] for at in figures if at < len(fields) and fields[at].strip()]
    return bool(filled) and all(map(_FIGURE.fullmatch, filled))


def _swallowed(block: Block, row: int, name: str) -> QuoteError:
    first = int(block.lines[row])
    return QuoteError.value_free(
        f"{name}:{first}: a quoted field runs from this line to line "
        f"{first + block.heights[row] - 1}, over what look like whole rows. If quotes are "
        "ordinary characters in this file, state `quote: none` in the source. If the "
        "field is meant, state `quote: '\"'`."
    )


class _RowCutter:
    """A position in one file's text, which is always the start of a row."""

    def __init__(self, pieces: Iterator[bytes], dialect: Dialect, name: str) -> None:
        self._pieces, self._dialect, self._name = filter(None, pieces), dialect, name
        self._ahead, self._rest, self._line = deque[bytes](), b"", 1

    @property
    def _is_read(self) -> bool:
        if not self._ahead and (piece := next(self._pieces, None)):
            self._ahead.append(piece)
        return not self._ahead

    @property
    def is_done(self) -> bool:
        return self._is_read and not self._rest

    def next_block(self) -> Block:
        if len(self._rest) > LONG_ROW_BYTES:
            return self._long_row()
        data = self._rest if self._is_read else self._rest + self._ahead.popleft()
        block, next_line = blocks.scan(data, self._dialect, self._line, self._is_read)
        end = int(block.ends[-1]) if len(block) else 0
        self._require_text(data, end)
        self._require_closed(data, block.quotes, self._is_read)
        self._rest, self._line = data[end:], next_line
        return block

    def _long_row(self) -> Block:
        data, place, end = bytearray(self._rest), self._place(b"", 0), None
        while end is None:
            # Walking the row again for every piece would take quadratic time.
            enough = min(2 * len(data), limits.MAX_ROW_BYTES + 2)
            while len(data) < enough and not self._is_read:
                data += self._ahead.popleft()
            end, found = long_rows.walk(data, self._dialect, self._is_read, place)
            if (end or len(data) - 1) > limits.MAX_ROW_BYTES:
                hint = " Is a quote left unclosed?" if len(found.edges) & 1 else ""
                raise limits.long_row(place, hint)
            self._require_closed(data, found, self._is_read)
        view, size = memoryview(data), content.PIECE_BYTES
        starts = range(end, len(data), size)
        self._ahead.extendleft(bytes(view[at : at + size]) for at in reversed(starts))
        row, line = bytes(view[:end]), self._line
        self._require_text(row, end)
        self._rest, self._line = b"", line + line_breaks(row, 0, end)
        height = self._line - line + (row[-1:] not in b"\r\n")
        return Block(row, self._dialect, found, *np.array([[0], [end], [line], [height]]))

    def _require_text(self, data: bytes, end: int) -> None:
        """Raise unless the data is UTF-8. Decoding it in pieces bounds the memory needed."""
        at = end if data.isascii() or buffers.is_utf8(memoryview(data)[:end]) else 0
        while at < end:
            upto = min(end, at + 4 * limits.MB)
            try:
                at += codecs.utf_8_decode(memoryview(data)[at:upto], "strict", upto == end)[1]
            except UnicodeDecodeError as error:
                place = self._place(data, at + error.start)
                raise content.Undecodable(place, "utf-8", error) from None

    def _require_closed(self, data: bytes | bytearray, found: Quotes, is_last: bool) -> None:
        """Raise for an unclosed quote, which may seem to end at the next quoted field."""
        spoiled = found.spoiled[~found.outside(found.spoiled)]
        opened = found.edges[np.searchsorted(found.edges, spoiled) - 1]
        for start, end in zip(opened.tolist(), spoiled.tolist(), strict=True):
            if line_breaks(data, start, end):
                line = self._line + line_breaks(data, 0, end)
                raise self._unclosed(data, start, f"runs into a field on line {line}")
        if is_last and len(found.edges) & 1:
            raise self._unclosed(data, found.last_opening, "is never closed")

    def _unclosed(self, data: bytes | bytearray, position: int, fate: str) -> QuoteError:
        return QuoteError.value_free(
            f"{self._place(data, position)}: an unclosed quote opens on this line and {fate}. "
            'Close it; a quote inside a quoted field is written twice, as in "5"" nails". '
            "If the file has other rules, state `quote: none` or its `escape` in the source."
        )

    def _place(self, data: bytes | bytearray, position: int) -> str:
        return f"{self._name}:{self._line + line_breaks(data, 0, position)}"
