"""An .xls file, by xlrd, which keeps error cells and number formats."""

import io
from collections.abc import Callable, Container, Generator, Iterator
from contextlib import contextmanager
from typing import IO, Any

import olefile
import xlrd

from etl_assets.sources import limits
from etl_assets.sources.excel import book, xls_formulas
from etl_assets.sources.excel.book import Cell, Workbook
from etl_assets.sources.excel.cells import Grid
from etl_assets.sources.excel.merges import Merges
from etl_assets.sources.excel.parts import PROTECTED, WorkbookError

_STORED: dict[int, tuple[str, Callable[[Any], str]]] = {
    xlrd.XL_CELL_TEXT: ("inlineStr", str),
    xlrd.XL_CELL_NUMBER: ("n", repr),
    xlrd.XL_CELL_DATE: ("n", repr),
    xlrd.XL_CELL_BOOLEAN: ("b", str),
    xlrd.XL_CELL_ERROR: ("e", lambda code: book.ERRORS.get(code, "#ERROR")),
}


@contextmanager
def _naming_faults() -> Iterator[None]:
    """Report as damage whatever xlrd raises, since it raises errors of any kind."""
    try:
        yield
    except Exception as error:
        if "encrypted" in str(error):
            raise WorkbookError(PROTECTED) from None
        finding = (str(error) or type(error).__name__).splitlines()[0][:200].rstrip(".")
        raise WorkbookError(f"is damaged, cut short or not a workbook: {finding}") from None


def _records(content: bytes) -> bytes:
    """Take the records from their container, where damage could make xlrd loop for ever."""
    if not content.startswith(olefile.MAGIC):
        return content
    with olefile.OleFileIO(io.BytesIO(content)) as container:
        name = next(filter(container.exists, ("Workbook", "Book")), None)
        if not name or not 0 < container.get_size(name) <= len(content):
            raise ValueError("it has no whole stream of cells")
        if len(records := container.openstream(name).read()) < container.get_size(name):
            raise ValueError("its stream of cells breaks off")
    return bytes(records)


class Xls(Workbook):
    """An .xls workbook, held in memory with one sheet at a time."""

    def __init__(self, stream: IO[bytes], size: int, check: Callable[[], None]) -> None:
        if size > limits.MAX_XLS_BYTES:
            most = limits.MAX_XLS_BYTES // limits.MB
            raise WorkbookError(f"is larger than the limit for .xls, {most} MB. Save it as .xlsx")
        stream.seek(0)
        content, self._check = stream.read(), check
        try:
            with _naming_faults():
                self._records = _records(content)
                self._book = xlrd.open_workbook(
                    file_contents=self._records,
                    logfile=io.StringIO(),
                    formatting_info=True,
                    on_demand=True,
                    ragged_rows=True,
                )
        except WorkbookError:
            if "EncryptedPackage".encode("utf-16-le") in content:  # an .xlsx with a password
                raise WorkbookError(PROTECTED) from None
            raise
        self.sheets = self._book.sheet_names()
        states = zip(self.sheets, self._book._sheet_visibility, strict=False)
        self.hidden = {name for name, state in states if state}
        formats = self._book.format_map.items()
        codes = {str(key): each.format_str for key, each in formats if each.format_str}
        used = [str(style.format_key) for style in self._book.xf_list]
        self._lookups = book.lookups_of(book.NO_STRINGS, codes, used, bool(self._book.datemode))

    def grids(self, sheet: str) -> Generator[Grid, None, None]:
        own, start = self._sheet(sheet), self._book._sh_abs_posn[self.sheets.index(sheet)]
        stored = _cells(own, xls_formulas.uncalculated(self._records, start))
        for grid in book.grids_of(stored, self._lookups):
            self._check()
            yield grid

    def merges(self, sheet: str) -> Merges:
        ranges = self._sheet(sheet).merged_cells
        return Merges((top + 1, bottom, left, right - 1) for top, bottom, left, right in ranges)

    def _sheet(self, name: str) -> Any:
        with _naming_faults():
            for other in self.sheets:
                if self._book.on_demand and other != name:
                    self._book.unload_sheet(other)
            return self._book.sheet_by_name(name)


def _cells(sheet: Any, uncalculated: Container[tuple[int, int]]) -> Iterator[Cell]:
    for row in range(sheet.nrows):
        own = zip(sheet.row_types(row), sheet.row_values(row), strict=True)
        for column, (kind, value) in enumerate(own):
            if not value and (row, column) in uncalculated:
                yield Cell(row + 1, column, "formula", 0, book.SOME_FORMULA)
            elif kind in _STORED:
                type, spell = _STORED[kind]
                yield Cell(row + 1, column, type, sheet.cell_xf_index(row, column), spell(value))
