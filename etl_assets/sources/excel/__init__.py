"""Excel workbooks: a file format's cells, grids of cells, typed values."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from etl_assets.errors import SourceError
from etl_assets.project.model.columns import ColumnSpec
from etl_assets.project.model.formats import ExcelSource
from etl_assets.project.types import Column
from etl_assets.sources import (
    files,
    footers,
    header,
    partitions,
    repeated_header,
    split_rejects,
    unpivot,
)
from etl_assets.sources.cuts import CutShortCheck
from etl_assets.sources.excel import layout, merges, workbook
from etl_assets.sources.excel.book import Workbook
from etl_assets.sources.excel.cells import Grid, Kind
from etl_assets.sources.new_headings import NewHeadings
from etl_assets.sources.request import Chunk, Request
from etl_assets.sources.text import Spelling, buffers
from etl_assets.sources.text.converter import Converted, MixedConverter
from etl_assets.sources.text.parser import Currencies, matching, quoted
from etl_assets.stores import StoredFile

REASONS = {
    Kind.BROKEN: "is an error cell",
    Kind.NO_SUCH_DAY: "is formatted as a date, but is no day of the calendar",
    Kind.UNCALCULATED: "is a formula with no stored result. Recalculate the workbook and save it",
}
ROUNDED_REASON = (
    "has more digits than a workbook keeps of a number, so its last ones may be wrong. Have the "
    "cells formatted as text before it is entered, or declare a double"
)


def read(request: Request) -> Iterator[Chunk]:
    merged: dict[tuple[str, str, str], None] = {}
    cuts, headings = CutShortCheck(request), NewHeadings(request)
    read_file = partial(_read_file, merged=merged, headings=headings, currencies={})
    yield from files.read_each(request, cuts.watching(read_file))
    cuts.report()
    headings.note()
    request.reports["merged_cells"] = merges.report(list(merged))


def _read_file(
    request: Request,
    file: StoredFile,
    merged: dict[tuple[str, str, str], None],
    headings: NewHeadings,
    currencies: Currencies,
) -> Iterator[Chunk]:
    """Read one workbook. `merged` gains the file, sheet and name of each merged range."""
    source, columns = cast(ExcelSource, request.table.source), request.columns
    wanted = partitions.offered(header.asked(unpivot.kept(request.table, source.unpivot)), file)
    spelling = Spelling.of(source, currencies=currencies)
    with workbook.opened(file, request.stop.check) as book:
        for found in layout.find_all(book, source, wanted, file.name):
            place = file.name if source.sheets is None else f"{file.name}[{found.sheet}]"
            names, again = found.headings.rows()[0], repeated_header.Headings()
            if not source.unpivot:
                headings.see_header(place, names, found.positions)
                again = repeated_header.headings_of(columns, names, found.positions)
            readers = [
                _ColumnReader(column, spec, spelling, place)
                for column, spec in zip(columns, request.table.columns.values(), strict=True)
            ]
            cells = Cells(book, found, source.merged)
            for grid, lines, own in _parts(request, cells, found, wanted, place):
                converted = [
                    reader.convert(*each, lines) for reader, each in zip(readers, own, strict=True)
                ]
                repeated_header.reject(converted, [texts for texts, _ in own], again)
                originals = partial(_originals, grid, lines)
                chunk = split_rejects.split(columns, converted, place, lines, originals)
                yield replace(footers.hinted(chunk), origin=file.name, sheet=found.sheet)
            merged |= {(file.name, found.sheet, name): None for name in cells.merged}
            files.finish_all(reader.converter for reader in readers)


def _parts(
    request: Request,
    cells: "Cells",
    found: layout.Layout,
    wanted: Sequence[header.WantedColumn],
    place: str,
) -> Iterator[tuple[Grid, np.ndarray, list[tuple[pa.Array, np.ndarray]]]]:
    """Yield rows' numbers, and each declared column's texts and kinds. Unpivoting repeats a row."""
    source, headings = cast(ExcelSource, request.table.source), found.headings
    spare = unpivot.spare(headings.rows()[0], found.positions, place) if source.unpivot else []
    headings = headings.only(np.isin(headings.cell_columns, spare))
    headings = replace(headings, texts=pc.utf8_trim_whitespace(headings.texts))
    with closing(cells.grids(source.skip_footer)) as grids:
        for grid in grids:
            lines = grid.lines
            kept = [
                cells.column(grid, lines, position, each.default)
                for position, each in zip(found.positions, wanted, strict=True)
            ]
            if not source.unpivot:
                yield grid, lines, kept
                continue
            _require_headings(grid, found, place)
            spread = [cells.column(grid, lines, at) for at in headings.cell_columns.tolist()]
            kinds = np.array([each for _, each in spread])
            kept_texts = [texts for texts, _ in kept]
            spread_texts = [texts for texts, _ in spread]
            for rows, at, values in unpivot.cells(kept_texts, spread_texts, source.nulls):
                own = [(each.take(rows), kind[rows]) for each, kind in kept]
                names = headings.texts.take(at), headings.kinds[at]
                filled = values, kinds[at, rows]
                arranged = unpivot.arranged(request.table, source.unpivot, own, names, filled)
                yield grid, lines[rows], arranged


def _require_headings(grid: Grid, found: layout.Layout, place: str) -> None:
    """Stop for a cell that cannot be unpivoted, since its column has no heading."""
    width = int(grid.cell_columns.max(initial=0)) + 1
    names = found.headings.rows()[0]
    unheaded = unpivot.unheaded([*names, *[""] * (width - len(names))], found.positions)
    own = grid.only(np.isin(grid.cell_columns, unheaded))
    own = own.only(~matching(own.texts, r"\s*"))
    if len(own.texts):
        column = int(own.cell_columns[0])
        cell = f"{merges.letters(found.window.left + column)}{own.cell_lines[0]}"
        raise SourceError.value_free(
            f"{place}: cell {cell} has a value, but no heading to unpivot it by. Leave it out "
            f"with `range`, or declare its column with `position: {column + 1}`."
        )


def _originals(grid: Grid, lines: np.ndarray, bad: list[int]) -> Iterable[str]:
    own = grid.only(np.isin(grid.cell_lines, lines[bad]))
    texts = dict(zip(own.lines.tolist(), split_rejects.as_lines(own.rows()), strict=True))
    return [texts[line] for line in lines[bad].tolist()]


class Cells:
    """The cells below one sheet's header, with merged ones as the source's `merged` says."""

    def __init__(self, book: Workbook, found: layout.Layout, rule: str | None) -> None:
        self._book, self._layout, self._fills = book, found, rule == "fill"
        self._merges = merges.Merges() if rule == "first" else book.merges(found.sheet)
        self.merged: dict[str, None] = {}
        """The merged ranges that `column` has met."""

    def grids(self, footer: int) -> Generator[Grid, None, None]:
        return layout.body(self._book, self._layout, footer, self._merges if self._fills else None)

    def column(
        self, grid: Grid, lines: np.ndarray, position: int | None, default: str | None = None
    ) -> tuple[pa.Array, np.ndarray]:
        """Return the text and kind in each row, or `default` for a column that the sheet lacks."""
        if position is None:
            return buffers.repeated(default or "", len(lines)), np.full(len(lines), Kind.TEXT)
        window, own = self._layout.window, grid.column(position, lines)
        ranges = self._merges.covering(window.left + position, lines)
        self.merged |= dict.fromkeys(self._merges.names(ranges))
        return self._merges.filled(*own, ranges, window.top) if self._fills else own


class _ColumnReader:
    """Reads the cells of one column of one sheet, and rejects those that hold no value."""

    def __init__(self, column: Column, spec: ColumnSpec, spelling: Spelling, name: str) -> None:
        self._name, self._nulls = name, pa.array(spelling.nulls, pa.string())
        self.converter = MixedConverter(column, spec, spelling)
        # A number in a column of dates is one only under its format, as 20240131 may be.
        self._typed_kinds = [Kind.MOMENT, Kind.BOOLEAN]
        if column.type.is_number:
            self._typed_kinds += [Kind.NUMBER, Kind.ROUNDED]
        self._reasons = dict(REASONS)
        if column.type.name != "double":
            self._reasons[Kind.ROUNDED] = ROUNDED_REASON

    def convert(self, texts: pa.Array, kinds: np.ndarray, lines: np.ndarray) -> Converted:
        is_bad, is_typed = np.isin(kinds, list(self._reasons)), np.isin(kinds, self._typed_kinds)
        values, faults = self.converter.convert(
            buffers.only(texts, ~is_bad), is_typed, lambda row: f"{self._name}:{lines[row]}"
        )
        for row in np.flatnonzero(is_bad & ~np.asarray(pc.is_in(texts, self._nulls))).tolist():
            faults[row] = f"{quoted(texts[row].as_py())} {self._reasons[Kind(kinds[row])]}"
        return Converted(values, faults)
