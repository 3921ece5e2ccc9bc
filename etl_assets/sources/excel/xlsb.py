"""An .xlsb file, whose parts are streams of the records that [MS-XLSB] describes.

The libraries that read it either give error cells as empty and hold a sheet whole, or know no
number formats and so no dates.
"""

import struct
from collections.abc import Callable, Generator, Iterator
from enum import IntEnum
from functools import cached_property
from itertools import islice

import pyarrow as pa

from etl_assets.sources import limits
from etl_assets.sources.excel import book, parts
from etl_assets.sources.excel.book import Cell, Workbook
from etl_assets.sources.excel.cells import Grid, Lookups
from etl_assets.sources.excel.merges import Merges
from etl_assets.sources.excel.parts import Package, WorkbookError

_LONGEST_HEAD = 6
_STRINGS_AT_ONCE = 1_000
_CALCULATION_FLAGS = 24
"""The offset of the flag that programs set which store 0 for each formula's result."""
_MERGE_HEAD = b"\xb0\x01\x10"
_WORD = struct.Struct("<I").unpack_from
_REAL = struct.Struct("<d").unpack_from


class Record(IntEnum):
    """The types of record that matter here, apart from cells."""

    ROW = 0
    NUMBER_FORMULA = 9
    SHARED_STRING = 19
    FORMAT = 44
    STYLE = 47
    END_OF_CELLS = 146
    PROPERTIES = 153
    SHEET = 156
    CALCULATION = 157
    MERGE = 176
    CELL_STYLES = 617


def _text(data: bytes, at: int) -> str:
    (length,) = _WORD(data, at)
    return str(struct.unpack_from(f"{2 * length}s", data, at + 4)[0].decode("utf-16-le"))


def _packed_number(data: bytes, at: int) -> str:
    """Read an RK number: 30 bits of an integer or of a float's top, perhaps in hundredths."""
    (bits,) = struct.unpack_from("<i", data, at)
    number = bits >> 2 if bits & 2 else _REAL(struct.pack("<4xi", bits & ~3))[0]
    return repr(number / 100 if bits & 1 else number)


_Value = tuple[str, Callable[[bytes, int], str]]
_RK: _Value = "n", _packed_number
_ERROR: _Value = "e", lambda data, at: book.ERRORS.get(data[at], "#ERROR")
_TRUTH: _Value = "b", lambda data, at: str(data[at])
_NUMBER: _Value = "n", lambda data, at: repr(_REAL(data, at)[0])
_TEXT: _Value = "inlineStr", _text
_SHARED: _Value = "s", lambda data, at: str(_WORD(data, at)[0])
_CONSTANTS = (("n", lambda data, at: ""), _RK, _ERROR, _TRUTH, _NUMBER, _TEXT, _SHARED)
_SHORT = range(12, 19)
"""The types of cell that state no column, and follow the cell before."""
_CELLS: dict[int, _Value] = {
    **dict(enumerate(_CONSTANTS, 1)),
    **dict(enumerate((_TEXT, _NUMBER, _TRUTH, _ERROR), 8)),  # formulas, with their results
    **dict(zip(_SHORT, _CONSTANTS, strict=True)),
    62: ("inlineStr", lambda data, at: _text(data, at + 1)),  # text with formats
}


class Xlsb(Workbook):
    """An .xlsb workbook, whose sheets are streamed."""

    def __init__(self, package: Package, check: Callable[[], None]) -> None:
        self._package, self._check = package, check
        links = list(package.links(package.main))
        self._by_kind = {kind: to for _, kind, to in links}
        worksheets = {key: to for key, kind, to in links if kind == "worksheet"}
        self._parts, self.hidden, self._from_1904 = dict[str, str](), set(), False
        self._never_calculated = False
        for type, data in self._records(package.main):
            if type == Record.PROPERTIES:
                self._from_1904 = bool(_WORD(data)[0] & 1)
            elif type == Record.CALCULATION and len(data) > _CALCULATION_FLAGS:
                self._never_calculated = bool(data[_CALCULATION_FLAGS] & 1)
            elif type == Record.SHEET and _WORD(data, 8)[0] < len(data):
                key, name = _text(data, 8), _text(data, 12 + 2 * _WORD(data, 8)[0])
                if key in worksheets:
                    self._parts[name] = worksheets[key]
                if _WORD(data)[0]:
                    self.hidden.add(name)
        self.sheets = list(self._parts)

    def grids(self, sheet: str) -> Generator[Grid, None, None]:
        yield from book.grids_of(self._cells(sheet), self._lookups)

    def merges(self, sheet: str) -> Merges:
        """Read a sheet's merged ranges. A search first spares most sheets a second parsing."""
        with self._package.part(self._parts[sheet]) as part:
            text = b""
            while _MERGE_HEAD not in text:
                if not (piece := part.read(limits.MB)):
                    return Merges()
                text = text[-len(_MERGE_HEAD) :] + piece
        found = (data for type, data in self._records(self._parts[sheet]) if type == Record.MERGE)
        ranges = (struct.unpack("<4I", data) for data in found)
        return Merges((top + 1, bottom + 1, left, right) for top, bottom, left, right in ranges)

    def _cells(self, sheet: str) -> Iterator[Cell]:
        line, column, is_whole = 0, -1, False
        for type, data in self._records(self._parts[sheet]):
            if type in _CELLS:
                at = 0 if type in _SHORT else 4
                column = _WORD(data)[0] if at else column + 1
                kind, read = _CELLS[type]
                value = read(data, at + 4)
                if self._never_calculated and type == Record.NUMBER_FORMULA and value == "0.0":
                    kind, value = "formula", book.SOME_FORMULA
                if value:
                    yield Cell(line, column, kind, _WORD(data, at)[0] & 0xFFFFFF, value)
            elif type == Record.ROW:
                line, column = _WORD(data)[0] + 1, -1
            elif type == Record.END_OF_CELLS:
                is_whole = True
        if line and not is_whole:
            raise WorkbookError(f"is damaged: its cells break off in row {line}")

    def _records(self, name: str) -> Iterator[tuple[int, bytes]]:
        """Yield each record's type and data. Its type and size are written in seven bits a byte."""
        with self._package.part(name) as part:
            data, at = b"", 0
            while True:
                if len(data) - at < _LONGEST_HEAD:
                    self._check()
                    data, at = data[at:] + part.read(parts.PIECE_BYTES), 0
                    if not data:
                        return
                type, at = _varying(data, at, 2)
                size, at = _varying(data, at, 4)
                if at + size > len(data):
                    if size > limits.MAX_ROW_BYTES:
                        raise WorkbookError(
                            f"has a text of more than {limits.MAX_ROW_BYTES >> 20} MB"
                        )
                    data, at = data[at:] + part.read(size), 0
                    if size > len(data):
                        raise WorkbookError(f"is damaged: its part {name} ends within a record")
                yield type, data[at : at + size]
                at += size

    def _optional(self, kind: str) -> Iterator[tuple[int, bytes]]:
        name = self._by_kind.get(kind, "")
        return self._records(name) if name in self._package else iter(())

    @cached_property
    def _lookups(self) -> Lookups:
        codes, used, are_for_cells = dict[str, str](), list[str](), False
        for type, data in self._optional("styles"):
            are_for_cells |= type == Record.CELL_STYLES
            if type == Record.FORMAT:
                codes[str(_WORD(data)[0] & 0xFFFF)] = _text(data, 2)
            elif type == Record.STYLE and are_for_cells:
                used.append(str(_WORD(data)[0] >> 16))
        found = self._optional("sharedStrings")
        texts = (_text(data, 1) for type, data in found if type == Record.SHARED_STRING)
        pieces = [book.NO_STRINGS]
        while some := list(islice(texts, _STRINGS_AT_ONCE)):
            pieces.append(pa.array(some, pa.large_string()))
        return book.lookups_of(pa.concat_arrays(pieces), codes, used, self._from_1904)


def _varying(data: bytes, at: int, most: int) -> tuple[int, int]:
    """Read a number of at most so many bytes, and the offset behind it."""
    if at < len(data) and data[at] < 0x80:
        return data[at], at + 1
    number = 0
    for place, byte in enumerate(data[at : at + most]):
        number |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            return number, at + place + 1
    raise WorkbookError("is damaged: one of its records has no type or size")
