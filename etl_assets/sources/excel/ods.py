"""An OpenDocument spreadsheet. All its sheets are in one XML part."""

import pickle
import re
import tempfile
from collections.abc import Callable, Generator, Iterator
from itertools import takewhile
from typing import IO, Any
from xml.parsers.expat import ExpatError

import numpy as np
from lxml import etree

from etl_assets.sources import limits
from etl_assets.sources.excel import book, numbers, parts
from etl_assets.sources.excel.book import Cell, Workbook
from etl_assets.sources.excel.cells import Grid, Lookups
from etl_assets.sources.excel.merges import Bounds, Merges
from etl_assets.sources.excel.numbers import Shown
from etl_assets.sources.excel.parts import Package, WorkbookError

_OFFICE, _STYLE, _TABLE, _TEXT = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}"
    for name in ("office", "style", "table", "text")
)
_CALC = "{urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}"
_SHEET, _ROW, _LOOKS = f"{_TABLE}table", f"{_TABLE}table-row", f"{_STYLE}table-properties"
_CELLS = (f"{_TABLE}table-cell", f"{_TABLE}covered-table-cell")
_BLANKS = {f"{_TEXT}s": " ", f"{_TEXT}tab": "\t", f"{_TEXT}line-break": "\n"}
_ERROR = re.compile(r"#[A-Z/0]+[!?]|#N/A|Err:\d+")
_SPAN = re.compile(r"(-?)P(?:(\d+)D)?T?(?:(\d+)H)?(?:(\d+)M)?(?:(\d+(?:\.\d+)?)S)?")
_MOST_ZEROS = 99
_SMALLEST_CELL = 16
_ELAPSED = 1
_LOOKUPS = Lookups(
    book.NO_STRINGS,
    np.where(np.arange(_MOST_ZEROS + 1) == _ELAPSED, Shown.ELAPSED, Shown.NUMBER),
    np.arange(_MOST_ZEROS + 1),
    from_1904=False,
    never_calculated=False,
)
"""A cell states its own type, so a style is only the width that zeros fill, or else `_ELAPSED`."""


class Ods(Workbook):
    """An .ods workbook, parsed once into a temporary file from which its grids are read."""

    def __init__(self, package: Package, check: Callable[[], None]) -> None:
        manifest = package.children("meta-inf/manifest.xml")
        if any(part.tag.endswith("}encryption-data") for entry in manifest for part in entry):
            raise WorkbookError(parts.PROTECTED)
        self._package, self._check, self._expanded = package, check, 0
        self._offsets: dict[str, list[int]] = {}
        self._merges: dict[str, list[Bounds]] = {}
        self.hidden = set()
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            with package.part("content.xml") as part:
                self._parse(_events(part, check))
        except BaseException:
            self.close()
            raise
        self.sheets = list(self._offsets)
        if not self.sheets:
            raise WorkbookError("is an OpenDocument file, but not a spreadsheet")

    def close(self) -> None:
        self._spool.close()

    def grids(self, sheet: str) -> Generator[Grid, None, None]:
        for offset in self._offsets[sheet]:
            self._check()
            self._spool.seek(offset)
            yield pickle.load(self._spool)

    def merges(self, sheet: str) -> Merges:
        return Merges(self._merges[sheet])

    def _parse(self, events: Iterator[tuple[str, Any]]) -> None:
        hiding = set[str]()
        for event, element in events:
            parent = element.getparent()
            if element.tag == _LOOKS and element.get(f"{_TABLE}display") == "false":
                hiding.add(parent.get(f"{_STYLE}name"))
            elif event == "start" and element.tag == _SHEET and _is_own_sheet(element):
                name = element.get(f"{_TABLE}name", "")
                if name in self._offsets:
                    raise WorkbookError(f'is damaged: it has two sheets named "{name}"')
                if element.get(f"{_TABLE}style-name") in hiding:
                    self.hidden.add(name)
                self._offsets[name], self._merges[name] = [], []
                own = takewhile(lambda pair, sheet=element: pair[1] is not sheet, events)  # type: ignore[misc]
                rows = (row for kind, row in own if kind == "end" and row.tag == _ROW)
                for grid in book.grids_of(self._cells(rows, self._merges[name]), _LOOKUPS):
                    self._offsets[name].append(self._spool.tell())
                    pickle.dump(grid, self._spool)

    def _cells(self, rows: Iterator[Any], merges: list[Bounds]) -> Iterator[Cell]:
        """Yield the filled cells, expanding those that the file stores once with a count."""
        line = 1
        for row in rows:
            filled, column = list[tuple[int, int, tuple[str, int, str]]](), 0
            for cell in row.iterchildren(*_CELLS):
                keys = dict(cell.items())
                count = _count(keys, "columns-repeated")
                if (stored := _stored(cell, keys))[2]:
                    filled.append((column, count, stored))
                down, across = _count(keys, "rows-spanned"), _count(keys, "columns-spanned")
                if down * across > 1:
                    merges.append((line, line + down - 1, column, column + across - 1))
                column += count
            times = _count(row.attrib, "rows-repeated")
            self._expanded += times * sum(n * (_SMALLEST_CELL + len(s[2])) for _, n, s in filled)
            limits.check_expansion(self._package.size, self._expanded, self._package.shown)
            if filled:
                for each in range(line, line + times):
                    for first, count, stored in filled:
                        for at in range(first, first + count):
                            yield Cell(each, at, *stored)
            line += times


def _is_own_sheet(table: Any) -> bool:
    """Tell a sheet from a text document's table, and from a linked file's copy."""
    is_copy = table.get(f"{_TABLE}name", "").startswith("'file:")
    return table.getparent().tag == f"{_OFFICE}spreadsheet" and not is_copy


def _events(part: IO[bytes], check: Callable[[], None]) -> Iterator[tuple[str, Any]]:
    """Yield the parser's events, dropping each row from the tree once it has been seen."""
    parser = etree.XMLPullParser(
        ("start", "end"), tag=(_SHEET, _ROW, _LOOKS), resolve_entities=False, remove_comments=True
    )
    prolog, waiting = parts.Prolog(), 0
    try:
        while piece := part.read(parts.PIECE_BYTES):
            check()
            prolog.check(piece)
            parser.feed(piece)
            for event, element in parser.read_events():
                yield event, element
                if event == "end" and element.tag == _ROW:
                    element.clear()
                    del element.getparent()[: element.getparent().index(element)]
                    waiting = 0
            if (waiting := waiting + len(piece)) > limits.MAX_ROW_BYTES:
                raise WorkbookError(
                    f"has a row or a text of more than {limits.MAX_ROW_BYTES >> 20} MB"
                )
        parser.close()
    except (etree.XMLSyntaxError, ExpatError) as error:
        raise WorkbookError(f"is damaged: {error}") from None


def _count(keys: Any, what: str) -> int:
    if (count := int(keys.get(f"{_TABLE}number-{what}", 1))) < 1:
        raise ValueError(f"{what} is {count}")
    return count


def _stored(cell: Any, keys: dict[str, str]) -> tuple[str, int, str]:
    """Return a cell's type, style and value. An error may be marked only by its text."""
    type, formula = keys.get(f"{_OFFICE}value-type"), keys.get(f"{_TABLE}formula")
    paragraphs = [child for child in cell if child.tag == f"{_TEXT}p"]
    shown = "\n".join(map(_text, paragraphs))
    stated = keys.get(f"{_OFFICE}string-value")
    is_error = "error" in (type, keys.get(f"{_CALC}value-type"))
    if is_error or (formula and not stated and _ERROR.fullmatch(shown)):
        return "e", 0, shown or "#ERROR"
    match type:
        case "float" if formula and shown in ("TRUE", "FALSE"):  # LibreOffice, with no format set
            return "b", 0, shown
        case "float" | "percentage" | "currency":
            is_padded = shown.startswith("0") and shown.isdecimal() and 1 < len(shown) < _MOST_ZEROS
            return "n", len(shown) if is_padded else 0, keys.get(f"{_OFFICE}value") or shown
        case "date":
            return "d", 0, keys.get(f"{_OFFICE}date-value") or shown
        case "time":
            return "n", _ELAPSED, _days(keys.get(f"{_OFFICE}time-value") or shown)
        case "boolean":
            return "b", 0, keys.get(f"{_OFFICE}boolean-value") or shown
        case None if formula and not paragraphs:
            return "formula", 0, formula.removeprefix("of:")
    return "inlineStr", 0, stated or shown


def _days(span: str) -> str:
    if not (match := _SPAN.fullmatch(span)):
        return span
    days, hours, minutes, seconds = (float(each or 0) for each in match.groups()[1:])
    milliseconds = ((days * 24 + hours) * 60 + minutes) * 60_000 + seconds * 1000
    return f"{match[1]}{milliseconds / numbers.DAY!r}"


def _text(element: Any) -> str:
    found = [element.text or ""]
    size = 0
    for child in element:
        if child.tag in _BLANKS:
            count = int(child.get(f"{_TEXT}c", 1))
            if (size := size + count) > limits.MAX_BLANKS:
                raise WorkbookError(
                    f"has a text with more than {limits.MAX_BLANKS:,} repeated spaces"
                )
            found.append(_BLANKS[child.tag] * count)
        elif child.tag != f"{_OFFICE}annotation":
            found.append(_text(child))
        found.append(child.tail or "")
    return "".join(found)
