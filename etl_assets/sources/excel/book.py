"""What the workbooks of all file formats have in common."""

import re
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from etl_assets.sources import limits
from etl_assets.sources.excel import cells, numbers
from etl_assets.sources.excel.cells import Grid, Lookups
from etl_assets.sources.excel.merges import Merges
from etl_assets.sources.excel.parts import WorkbookError

ERRORS = {
    0x00: "#NULL!", 0x07: "#DIV/0!", 0x0F: "#VALUE!", 0x17: "#REF!", 0x1D: "#NAME?",
    0x24: "#NUM!", 0x2A: "#N/A", 0x2B: "#GETTING_DATA",
}  # fmt: skip
"""The texts of error cells, by their codes in the binary formats."""
SOME_FORMULA = "=…"
"""Stands for a formula of a binary format, whose text is not stored."""
NO_STRINGS = pa.array([], pa.large_string())

_CELL_BYTES = 40
"""About what a cell takes in XML, by which grids are sized."""


class Workbook(ABC):
    """An open workbook, whose sheets are read as they are needed."""

    sheets: list[str]
    """The names of those that have cells, in the order of their tabs."""
    hidden: set[str]

    @abstractmethod
    def grids(self, sheet: str) -> Generator[Grid, None, None]: ...

    @abstractmethod
    def merges(self, sheet: str) -> Merges: ...


class Cell(NamedTuple):
    """A cell of any format, in the terms of .xlsx, so that one set of rules reads them all."""

    line: int
    column: int
    type: str
    style: int
    value: str


def lookups_of(
    strings: pa.Array,
    codes: Mapping[str, str],
    used: Sequence[str],
    from_1904: bool,
    never_calculated: bool = False,
) -> Lookups:
    """Make the lookups from a workbook's number formats by id, and the id that each style uses."""
    shown = {str(key): kind for key, kind in numbers.BUILT_IN.items()}
    shown |= {key: numbers.shown_by(code) for key, code in codes.items()}
    zeros = {key: len(code) for key, code in codes.items() if re.fullmatch("0{,99}", code)}
    return Lookups(
        strings,
        np.array([shown.get(key, numbers.Shown.NUMBER) for key in used or ["0"]]),
        np.array([zeros.get(key, 0) for key in used or ["0"]]),
        from_1904,
        never_calculated,
    )


def grids_of(stored: Iterable[Cell], lookups: Lookups) -> Iterator[Grid]:
    """Gather cells, in reading order, into grids. The first is small, to find a header in."""
    ends = np.frombuffer(lookups.strings.buffers()[1] or b"", np.int64)
    shared = np.diff(ends).data
    held: list[Cell] = []
    line = size = row_start = 0
    room = cells.GRID_BYTES // 16
    try:
        for cell in stored:
            if cell.line != line:
                if cell.line < line:
                    raise ValueError(f"row {cell.line} comes after it")
                if size >= room:
                    yield _PlacedCells(lookups, held).grid()
                    held, size, room = [], 0, cells.GRID_BYTES
                line, row_start = cell.line, size
            size += _CELL_BYTES + (shared[int(cell.value)] if cell.type == "s" else len(cell.value))
            if size - row_start > limits.MAX_ROW_BYTES:
                raise WorkbookError(
                    f"has a row of more than {limits.MAX_ROW_BYTES >> 20} MB, row {line}"
                )
            if cell.column >= limits.MAX_COLUMNS:
                raise WorkbookError(f"has more columns than the limit, {limits.MAX_COLUMNS:,}")
            held.append(cell)
        yield _PlacedCells(lookups, held).grid()
    except (ValueError, IndexError, OverflowError) as error:
        raise WorkbookError(f"is damaged near row {line}: {error}") from None


class _PlacedCells(cells.RawCells):
    """Cells that each state their own place."""

    def __init__(self, lookups: Lookups, held: Sequence[Cell]) -> None:
        super().__init__(lookups, 0)
        fields = map(list, zip(*held, strict=True)) if held else [[]] * len(Cell._fields)
        self._lines, self._at, self._types, styles, self._values = fields
        self._widths, self._styles = [1] * len(held), list(map(str, styles))

    def _columns(self) -> np.ndarray:
        return np.array(self._at, int)
