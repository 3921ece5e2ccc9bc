"""Where in a workbook the table is: its sheet, its header and the rows below."""

import re
import sys
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from itertools import chain
from typing import Self

from etl_assets.errors import SourceError, suggestion
from etl_assets.project.model.formats import ExcelSource
from etl_assets.sources import header
from etl_assets.sources.excel.book import Workbook
from etl_assets.sources.excel.cells import Grid, column_number
from etl_assets.sources.excel.merges import Merges


@dataclass(frozen=True)
class Window:
    """A range of cells, with both ends included. Rows count from 1, and columns from 0."""

    top: int = 1
    bottom: int = sys.maxsize
    left: int = 0
    right: int = sys.maxsize

    @classmethod
    def parse(cls, text: str | None) -> Self:
        if not text:
            return cls()
        (left, top), (right, bottom) = re.findall(r"([A-Z]+)(\d*)", text)
        rows = sorted((int(top or cls.top), int(bottom or cls.bottom)))
        return cls(*rows, *sorted((column_number(left), column_number(right))))

    def grids(
        self, book: Workbook, sheet: str, merges: Merges | None = None
    ) -> Generator[Grid, None, None]:
        with closing(book.grids(sheet)) as grids:
            for grid in grids:
                if merges:
                    merges.see(grid)
                lines, columns = grid.cell_lines, grid.cell_columns
                inside = (lines >= self.top) & (lines <= self.bottom)
                inside &= (columns >= self.left) & (columns <= self.right)
                if inside.any():
                    yield replace(grid, cell_columns=columns - self.left).only(inside)
                if len(lines) and lines[-1] > self.bottom:
                    return


@dataclass(frozen=True)
class Layout:
    """Where a workbook's rows and wanted columns are."""

    sheet: str
    window: Window
    """The cells below the header."""
    positions: list[int | None]
    """Each wanted column's position from the window's left, or None if it is absent."""
    headings: Grid
    """The header's own row."""


def find_all(
    book: Workbook, source: ExcelSource, wanted: Sequence[header.WantedColumn], name: str
) -> list[Layout]:
    """Find the header on each sheet that `sheets` matches, unless it has no cells at all."""
    if source.sheets is None:
        return [find(book, source, wanted, name)]
    pattern = source.sheets.strip().lower()
    chosen = [each for each in book.sheets if fnmatchcase(each.strip().lower(), pattern)]
    if not chosen:
        names = ", ".join(f'"{each}"' for each in book.sheets[:30])
        raise SourceError.value_free(
            f'no sheet of {name} matches "{source.sheets}". It has {names}.'
        )
    used = [each for each in chosen if any(len(grid.texts) for grid in book.grids(each))]
    return [
        find(book, source.model_copy(update={"sheet": each}), wanted, name)
        for each in used or chosen
    ]


def find(
    book: Workbook, source: ExcelSource, wanted: Sequence[header.WantedColumn], name: str
) -> Layout:
    window, found, seen = Window.parse(source.range), [], []
    top = replace(window, bottom=min(window.bottom, window.top + header.TOP_ROWS - 1))
    for sheet in _candidates(book, source.sheet, name):
        grids = list(top.grids(book, sheet))
        lines = [line for grid in grids for line in grid.lines.tolist()]
        rows = [row for grid in grids for row in grid.rows()]
        width = max(map(len, rows), default=0)  # A `position` may lie beyond the last heading.
        rows = [row + [""] * (width - len(row)) for row in rows]
        seen.append(rows)
        if match := header.locate(rows, wanted, f'{name}, sheet "{sheet}"'):
            line = lines[match.row]
            own = next(grid.only(grid.cell_lines == line) for grid in grids if line in grid.lines)
            found.append(Layout(sheet, replace(window, top=line + 1), match.positions, own))
    if len(found) > 1:
        sheets = ", ".join(f'"{each.sheet}"' for each in found)
        raise SourceError.value_free(
            f"{name} has the header on the sheets {sheets}. Name one with `sheet`, "
            "or load several with `sheets`."
        )
    if not found:
        where = ([f'sheet "{source.sheet}"'] if source.sheet else []) + [source.range]
        place = f"{name} ({shown})" if (shown := ", ".join(filter(None, where))) else name
        raise header.missing(chain.from_iterable(seen), wanted, place)
    return found[0]


def _candidates(book: Workbook, sheet: str | None, name: str) -> list[str]:
    """List the sheets that a name may mean. As in Excel, letter case does not matter."""
    if sheet is None:
        return book.sheets
    alike = [each for each in book.sheets if each.strip().lower() == sheet.strip().lower()]
    if not alike:
        raise SourceError.value_free(
            f'{name} has no sheet "{sheet}". {suggestion(sheet, book.sheets)}'
        )
    return [sheet] if sheet in alike else alike


def body(
    book: Workbook, layout: Layout, footer: int, merges: Merges | None = None
) -> Generator[Grid, None, None]:
    """Yield the grids below the header, less the last `footer` rows."""
    held = None
    with closing(layout.window.grids(book, layout.sheet, merges)) as grids:
        for grid in grids:
            if not footer:
                yield grid
                continue
            held = held.joined(grid) if held else grid
            if len(lines := held.lines) > footer:
                is_body = held.cell_lines < lines[-footer]
                yield held.only(is_body)
                held = held.only(~is_body)
