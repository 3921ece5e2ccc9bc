"""A worksheet's cells, as text and the kind of value that each holds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from typing import IO
from xml.etree.ElementTree import Element

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from etl_assets.sources import limits
from etl_assets.sources.excel import numbers, parts
from etl_assets.sources.excel.parts import WorkbookError

GRID_BYTES = 4 << 20
_SHORT_TEXT = 100
"""Shared strings up to this size take little more room than the XML of their cells."""
MAX_GRID_TEXT_BYTES = limits.MAX_ROW_BYTES + GRID_BYTES
"""A shared string is stored once, but takes its room in each cell that shows it."""


class Kind(IntEnum):
    """What a cell holds."""

    EMPTY = 0
    TEXT = 1
    NUMBER = 2
    MOMENT = 3
    BOOLEAN = 4
    BROKEN = 5
    """An error, such as #DIV/0!."""
    UNCALCULATED = 6
    """A formula with no stored result. The text is the formula."""
    NO_SUCH_DAY = 7
    """The text is the serial number."""
    ROUNDED = 8
    """A number so long that the workbook has not kept its last digits."""


@dataclass(frozen=True)
class Lookups:
    """What cells refer to elsewhere in the workbook."""

    strings: pa.Array
    shown: np.ndarray
    """The way in which each style shows a number."""
    padding: np.ndarray
    """The width to which each style fills a whole number with zeros."""
    from_1904: bool
    never_calculated: bool
    """Whether its writer could not calculate, and so may have stored 0 for each result."""


@dataclass(frozen=True)
class Grid:
    """Some rows, as a list of the cells that are not empty."""

    cell_lines: np.ndarray
    cell_columns: np.ndarray
    kinds: np.ndarray
    texts: pa.Array

    @property
    def lines(self) -> np.ndarray:
        """The numbers of the rows that have such a cell."""
        return np.unique(self.cell_lines)

    def only(self, kept: np.ndarray) -> "Grid":
        """Keep the cells for which `kept` is true."""
        cells = (self.cell_lines[kept], self.cell_columns[kept], self.kinds[kept])
        return Grid(*cells, self.texts.filter(kept))

    def joined(self, later: "Grid") -> "Grid":
        return Grid(
            np.concatenate([self.cell_lines, later.cell_lines]),
            np.concatenate([self.cell_columns, later.cell_columns]),
            np.concatenate([self.kinds, later.kinds]),
            pa.concat_arrays([self.texts, later.texts]),
        )

    def column(self, index: int, lines: np.ndarray | None = None) -> tuple[pa.Array, np.ndarray]:
        """Return a column's text and kind in each row. Passing `lines` spares working them out."""
        lines = self.lines if lines is None else lines
        cells = np.flatnonzero(self.cell_columns == index)
        rows = np.searchsorted(lines, self.cell_lines[cells])
        places, kinds = np.zeros(len(lines), int), np.zeros(len(lines), np.int8)
        places[rows], kinds[rows] = cells, self.kinds[cells]
        return self.texts.take(pa.array(places, mask=kinds == Kind.EMPTY)).fill_null(""), kinds

    def rows(self) -> list[list[str]]:
        """Return each row's texts, from the first column to its own last cell."""
        rows: dict[int, list[str]] = {line: [] for line in self.lines.tolist()}
        cells = self.cell_lines.tolist(), self.cell_columns.tolist(), self.texts.to_pylist()
        for line, column, text in zip(*cells, strict=True):
            row = rows[line]
            row += [""] * (column + 1 - len(row))
            row[column] = text
        return list(rows.values())


@cache
def column_number(letters: str) -> int:
    """Turn a column's letters into its number, with 0 for A."""
    if not (len(letters) <= 3 and letters.isascii() and letters.isalpha()):
        raise ValueError(f"a cell in column {letters[:20]}")
    return sum((ord(c) - 64) * 26**place for place, c in enumerate(letters.upper()[::-1])) - 1


def grids(part: IO[bytes], lookups: Lookups) -> Iterator[Grid]:
    """Read a sheet's XML as grids. The first is small, to find a header in."""
    longest = pc.max(pc.binary_length(lookups.strings)).as_py() or 0
    weighs = longest > _SHORT_TEXT
    gathered, end = RawCells(lookups, 0), 0
    try:
        for rows in parts.stream(part, "sheetData"):
            step = max(1, GRID_BYTES // max(1, longest * max(map(len, rows))))
            for start in range(0, len(rows), step):
                gathered.add(rows[start : start + step], weighs)
                if part.tell() >= end or gathered.shared_bytes >= GRID_BYTES:
                    yield gathered.grid()
                    gathered, end = RawCells(lookups, gathered.line), part.tell() + GRID_BYTES
        yield gathered.grid()
    except (ValueError, IndexError, OverflowError) as error:  # Arrow raises these too.
        raise WorkbookError(f"is damaged near row {gathered.line}: {error}") from None


class RawCells:
    """Cells as they are stored. Python only collects them; Arrow interprets them, all at once."""

    def __init__(self, lookups: Lookups, line: int) -> None:
        self._lookups, self.line = lookups, line
        self.shared_bytes = 0
        self._lines: list[int] = []
        self._widths: list[int] = []
        self._places: list[str | None] = []
        self._types: list[str] = []
        self._styles: list[str] = []
        self._values: list[str] = []

    def add(self, rows: Sequence[Element], weighs: bool) -> None:
        """Collect the rows' cells. With `weighs`, shared strings count towards `shared_bytes`."""
        prefix = parts.namespace(rows[0])
        c, v, f = (prefix + tag for tag in "cvf")
        cells: list[Element] = []
        for row in rows:
            line = int(row.get("r") or self.line + 1)
            if line < self.line:
                raise ValueError(f"row {line} comes after it")
            own = row.findall(c)
            cells += own
            self.line = line
            self._lines.append(line)
            self._widths.append(len(own))
        types = [cell.get("t", "n") for cell in cells]
        values = [cell.findtext(v) or "" for cell in cells]
        missing = ("", "0") if self._lookups.never_calculated else ("",)
        for place in [place for place, value in enumerate(values) if value in missing]:
            cell = cells[place]
            if (inline := cell.find(prefix + "is")) is not None:
                types[place], values[place] = "inlineStr", parts.text_of(inline, prefix)
            elif (formula := cell.findtext(f)) is not None and (
                types[place] != "str" or cell.find(v) is None  # ="" has an empty result
            ):
                types[place], values[place] = "formula", f"={formula}"
            elif types[place] == "e":
                values[place] = "#ERROR"
        if weighs:
            pairs = zip(types, values, strict=True)
            shared = [int(value) for type, value in pairs if type == "s" and value]
            self.shared_bytes += self._size(np.array(shared, int))
        self._places += [cell.get("r") for cell in cells]
        self._styles += [cell.get("s") or "0" for cell in cells]
        self._types += types
        self._values += values

    def grid(self) -> Grid:
        texts, types = pa.array(self._values, pa.string()), pa.array(self._types, pa.string())
        stored, kinds = texts, np.zeros(len(texts), np.int8)
        is_filled = np.asarray(pc.not_equal(stored, ""))
        for type in pc.unique(types).to_pylist():
            chosen = np.asarray(pc.equal(types, type)) & is_filled
            kinds[chosen], read = self._read(type, stored.filter(chosen), chosen)
            texts = pc.replace_with_mask(texts, pa.array(chosen), read)
        is_unread = np.asarray(texts.is_null())
        kinds[is_unread] = np.where(kinds[is_unread] == Kind.MOMENT, Kind.NO_SUCH_DAY, Kind.BROKEN)
        texts = pc.coalesce(texts, stored)
        lines = np.repeat(np.array(self._lines, int), self._widths)
        return Grid(lines, self._columns(), kinds, texts).only(np.asarray(pc.not_equal(texts, "")))

    def _read(
        self, type: str, stored: pa.Array, chosen: np.ndarray
    ) -> tuple[Kind | np.ndarray, pa.Array]:
        match type:
            case "n":
                return self._numbers(stored, chosen)
            case "s":
                return Kind.TEXT, self._shared(pc.utf8_trim_whitespace(stored).cast(pa.int64()))
            case "inlineStr":
                return Kind.TEXT, stored
            case "str":
                return Kind.TEXT, pa.array(map(parts.unescaped, stored.to_pylist()), pa.string())
            case "b":
                return Kind.BOOLEAN, pc.if_else(stored.cast(pa.bool_()), "TRUE", "FALSE")
            case "d":
                read = map(numbers.iso_moment, stored.to_pylist())
                return Kind.MOMENT, pa.array(read, pa.string())
            case "formula":
                return Kind.UNCALCULATED, stored
        return Kind.BROKEN, stored

    def _size(self, at: np.ndarray) -> int:
        ends = np.frombuffer(self._lookups.strings.buffers()[1] or b"", np.int64)
        return int((ends[at + 1] - ends[at]).sum())

    def _shared(self, indexes: pa.Array) -> pa.Array:
        if self._size(indexes.to_numpy()) > MAX_GRID_TEXT_BYTES:
            raise WorkbookError(
                f"has more than {MAX_GRID_TEXT_BYTES >> 20} MB of text in a few rows"
            )
        return self._lookups.strings.take(indexes).cast(pa.string())

    def _numbers(self, stored: pa.Array, chosen: np.ndarray) -> tuple[np.ndarray, pa.Array]:
        lookups = self._lookups
        styles = pa.array(self._styles, pa.string()).filter(chosen).cast(pa.uint32()).to_numpy()
        styles = np.where(styles < len(lookups.shown), styles, 0)
        shown, padding = lookups.shown[styles], lookups.padding[styles]
        is_moment = shown != numbers.Shown.NUMBER
        moments = numbers.moments(stored.filter(is_moment), shown[is_moment], lookups.from_1904)
        texts = pc.replace_with_mask(stored, pa.array(is_moment), moments)
        plain, is_rounded = numbers.in_digits(stored.filter(~is_moment))
        texts = pc.replace_with_mask(texts, pa.array(~is_moment), plain)
        for width in np.unique(padding[padding > 1]).tolist():
            is_padded = pc.and_(padding == width, pc.ascii_is_decimal(texts))
            texts = pc.if_else(is_padded, pc.ascii_lpad(texts, width, "0"), texts)
        kinds = np.full(len(texts), Kind.MOMENT)
        kinds[~is_moment] = np.where(is_rounded, Kind.ROUNDED, Kind.NUMBER)
        return kinds, texts

    def _columns(self) -> np.ndarray:
        letters = pc.ascii_rtrim(pa.array(self._places, pa.string()), "0123456789")
        if not letters.null_count:
            coded = letters.dictionary_encode()
            known = np.array([column_number(each) for each in coded.dictionary.to_pylist()], int)
            return known[coded.indices.to_numpy()]
        # A cell that does not state its place follows the one before.
        columns, stated = [], iter(letters.to_pylist())
        for width in self._widths:
            column = -1
            for _, each in zip(range(width), stated, strict=False):
                column = column_number(each) if each else column + 1
                columns.append(column)
        return np.array(columns, int)
