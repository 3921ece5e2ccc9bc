"""An .xlsx file: its sheets, and the strings and formats that their cells refer to."""

from collections.abc import Callable, Generator
from functools import cached_property
from xml.etree.ElementTree import Element

import pyarrow as pa

from etl_assets.sources.excel import book, cells, merges, parts
from etl_assets.sources.excel.book import Workbook
from etl_assets.sources.excel.cells import Grid, Lookups
from etl_assets.sources.excel.merges import Merges
from etl_assets.sources.excel.parts import Package, WorkbookError


class Xlsx(Workbook):
    """An .xlsx workbook, whose sheets are streamed."""

    def __init__(self, package: Package, check: Callable[[], None]) -> None:
        self._package, self._check, main = package, check, package.main
        self._outline = self._sections(main)
        if "sheets" not in self._outline:
            raise WorkbookError("is an archive, but not an Excel workbook")
        links = list(package.links(main))
        self._by_kind = {kind: to for _, kind, to in links}
        worksheets = {key: to for key, kind, to in links if kind == "worksheet"}
        self._sheets = {
            parts.unescaped(sheet.get("name", "")): worksheets[key]
            for sheet in self._outline["sheets"]
            for attribute, key in sheet.items()
            if attribute.endswith("}id") and key in worksheets
        }
        self.hidden = {
            parts.unescaped(sheet.get("name", ""))
            for sheet in self._outline["sheets"]
            if sheet.get("state", "visible") != "visible"
        }
        self.sheets = list(self._sheets)

    def grids(self, sheet: str) -> Generator[Grid, None, None]:
        with self._package.part(self._sheets[sheet]) as part:
            for grid in cells.grids(part, self._lookups):
                self._check()
                yield grid

    def merges(self, sheet: str) -> Merges:
        with self._package.part(self._sheets[sheet]) as part:
            return merges.in_xml(part)

    def _sections(self, name: str) -> dict[str, Element]:
        return {child.tag.rpartition("}")[2]: child for child in self._package.children(name)}

    @cached_property
    def _lookups(self) -> Lookups:
        styles = self._sections(self._by_kind.get("styles", ""))
        codes = {f.get("numFmtId", ""): f.get("formatCode", "") for f in styles.get("numFmts", ())}
        return book.lookups_of(
            self._strings(),
            codes,
            [style.get("numFmtId", "0") for style in styles.get("cellXfs", ())],
            from_1904=self._is_set("workbookPr", "date1904"),
            never_calculated=self._is_set("calcPr", "fullCalcOnLoad"),
        )

    def _is_set(self, section: str, flag: str) -> bool:
        return section in self._outline and self._outline[section].get(flag) in ("1", "true")

    def _strings(self) -> pa.Array:
        pieces = [book.NO_STRINGS]
        if (name := self._by_kind.get("sharedStrings", "")) in self._package:
            with self._package.part(name) as part:
                for strings in parts.stream(part):
                    self._check()
                    prefix = parts.namespace(strings[0])
                    texts = [parts.text_of(string, prefix) for string in strings]
                    pieces.append(pa.array(texts, pa.large_string()))
        return pa.concat_arrays(pieces)
