"""JSON and JSON lines: records, the values at the columns' paths, typed values."""

import difflib
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import cast

import msgspec
import numpy as np

from etl_assets.errors import SourceError, quoting
from etl_assets.ledger.findings import Reject
from etl_assets.project.model.columns import ColumnSpec
from etl_assets.project.model.formats import JsonSource
from etl_assets.project.types import Column
from etl_assets.sources import api_errors, files, header, limits, partitions, split_rejects
from etl_assets.sources.cuts import CutShortCheck
from etl_assets.sources.json import records
from etl_assets.sources.json.values import OBJECT, Objects, Values
from etl_assets.sources.new_headings import MOST_NOTED, NewHeadings
from etl_assets.sources.request import Chunk, Request
from etl_assets.sources.text import Spelling
from etl_assets.sources.text.converter import Converted, MixedConverter
from etl_assets.sources.text.parser import Currencies
from etl_assets.stores import StoredFile

_SHOWN = 30
_LOOKS_LIKE_DATA = re.compile(r"(?:^|\.)\d|\w@")
"""The path of a member that is named by an id, a date or an address."""


def read(request: Request) -> Iterator[Chunk]:
    cuts, headings = CutShortCheck(request), NewHeadings(request)
    read_file = partial(_read_file, cuts=cuts, headings=headings, currencies={})
    yield from files.read_each(request, cuts.watching(read_file))
    cuts.report()
    headings.note()


def _read_file(
    request: Request,
    file: StoredFile,
    cuts: CutShortCheck,
    headings: NewHeadings,
    currencies: Currencies,
) -> Iterator[Chunk]:
    source = cast(JsonSource, request.table.source)
    reader = _Reader(request, file, currencies)
    see_end = partial(cuts.see_end, file.name)
    for batch in records.parsed(
        file, source.encoding, source.records, see_end, ignores_errors=source.ignore_errors
    ):
        request.stop.check()
        yield from reader.chunks(batch)
    reader.finish()
    headings.see(file.name, reader.paths, reader.spare_paths)


class _Reader:
    """Makes rows of one file's records, and notes which of the wanted paths they have."""

    def __init__(self, request: Request, file: StoredFile, currencies: Currencies) -> None:
        source, specs = cast(JsonSource, request.table.source), request.table.columns
        self._name, self._explode, self._columns = file.name, source.explode, request.columns
        self._wanted = partitions.offered(header.asked(specs), file)
        spelling = Spelling.of(source, comma_delimited=True, currencies=currencies)
        self._readers = [
            _ColumnReader(column, spec, spelling, file.name)
            for column, spec in zip(self._columns, specs.values(), strict=True)
        ]
        is_column = any(each.name.partition(".")[0] == "errors" for each in self._wanted)
        self._minds_errors = not (source.records or source.ignore_errors or is_column)
        table = request.table
        is_told = table.within and all(map(table.is_outside_array, table.within))
        self._of_group = {*table.within, table.latest_of_groups} if is_told else set()
        """The columns that are read of a record with an empty array, whose group has no rows."""
        self._has: dict[str, bool] = {}
        """Whether some record has it, for each path that has been looked for."""
        self._seen: dict[str, None] = {}

    def chunks(self, batch: records.ParsedRecords) -> Iterator[Chunk]:
        objects, rejects, emptied = batch.objects, batch.rejects, None
        if self._explode:
            arrays = self._noted(self._explode, objects.at(self._explode))
            if self._minds_errors:
                self._require_no_errors(batch, arrays)
            elements, owners, faults = arrays.elements(self._explode)
            rejects = rejects + [
                Reject(self._name, int(batch.lines[row]), None, why, batch.texts[row].decode())
                for row, why in faults.items()
            ]
            if emptied := self._emptied(batch, np.concatenate([owners, [*faults]]).astype(int)):
                rejects = [*rejects, *emptied.rejects]
            parts = self._exploded(objects, self._explode, elements, owners)
        else:
            found = [self._noted(each.name, objects.at(each.name)) for each in self._wanted]
            parts = iter([(np.arange(len(batch.lines)), found)])
        for rows, values in parts:
            chunk = self._typed(batch, rows, values, self._columns)
            in_order = sorted([*chunk.rejects, *rejects], key=lambda reject: reject.line)
            yield replace(chunk, rejects=in_order, emptied=emptied)
            rejects, emptied = [], None
        self._see(objects)

    def _emptied(self, batch: records.ParsedRecords, others: np.ndarray) -> Chunk | None:
        """Read the groups of the records with no member to explode, which are all but `others`."""
        if not self._of_group:
            return None
        rows = np.setdiff1d(np.arange(len(batch.lines)), others)
        if not len(rows):
            return None
        nothing = Values.of([b"null"]).take(np.zeros(len(rows), int))
        values = [
            batch.objects.at(each.name).take(rows) if column.name in self._of_group else nothing
            for column, each in zip(self._columns, self._wanted, strict=True)
        ]
        return self._typed(batch, rows, values, [Column(c.name, c.type) for c in self._columns])

    def _require_no_errors(self, batch: records.ParsedRecords, arrays: Values) -> None:
        """Stop at a document that has `errors` in place of the array to explode."""
        lacking = ~arrays.begin_with(b"[")
        if not lacking.any():
            return
        errors = batch.objects.at("errors")
        for row in np.flatnonzero(lacking & errors.begin_with(b"[{")).tolist():
            if said := api_errors.reported(OBJECT.decode(batch.texts[row])):
                raise api_errors.failure(f"{self._name}:{batch.lines[row]}", said)

    def _exploded(
        self, objects: Objects, explode: str, elements: Values, owners: np.ndarray
    ) -> Iterator[tuple[np.ndarray, list[Values]]]:
        """Yield, for some elements at a time, the record of each and each column's values."""
        paths = [each.name for each in self._wanted]
        outer = {
            path: self._noted(path, objects.at(path))
            for path in paths
            if not f"{path}.".startswith(f"{explode}.")
        }
        repeated = sum((each.sizes[owners] for each in outer.values()), np.zeros(len(owners), int))
        for part in limits.parts(repeated):
            own = Values(elements.raw[part])
            inner = own.objects(explode)
            found = {path: values.take(owners[part]) for path, values in outer.items()}
            for path in set(paths) - outer.keys():
                values = own if path == explode else inner.at(path.removeprefix(f"{explode}."))
                found[path] = self._noted(path, values)
            self._see(inner)
            yield owners[part], [found[path] for path in paths]

    def _noted(self, path: str, values: Values) -> Values:
        if len(values.raw):
            self._has[path] = self._has.get(path, False) or bool(values.sizes.any())
        return values

    def _see(self, objects: Objects) -> None:
        if len(self._seen) < (limits.MAX_COLUMNS if self._absent() else MOST_NOTED):
            self._seen |= dict.fromkeys(objects.paths())

    @property
    def paths(self) -> list[str]:
        """The records' members, and those of each inner object from which a column reads."""
        return [path for path in self._seen if not _LOOKS_LIKE_DATA.search(path)]

    @property
    def spare_paths(self) -> list[str]:
        """The paths that no column takes, whole or in part."""
        wanted = [f"{each.name}." for each in self._wanted]
        ways = [*wanted, f"{self._explode}."]
        return [
            path
            for path in self.paths
            if not path.startswith(tuple(wanted))
            and not any(way.startswith(f"{path}.") for way in ways)
        ]

    def _typed(
        self,
        batch: records.ParsedRecords,
        rows: np.ndarray,
        values: Sequence[Values],
        columns: Sequence[Column],
    ) -> Chunk:
        lines = batch.lines[rows]
        converted = [
            reader.convert(own, each.default, lines)
            for reader, own, each in zip(self._readers, values, self._wanted, strict=True)
        ]

        def originals(bad: list[int]) -> list[str]:
            own = rows[bad].tolist()
            texts = {row: batch.texts[row].decode().rstrip() for row in set(own)}
            return [texts[row] for row in own]

        return split_rejects.split(columns, converted, self._name, lines, originals)

    def _absent(self) -> list[str]:
        needed = [self._explode, *(each.name for each in self._wanted if not each.may_lack)]
        return [path for path in dict.fromkeys(needed) if path and self._has.get(path) is False]

    def finish(self) -> None:
        if absent := self._absent():
            in_alert = f"{self._name}: no record has {', '.join(absent)}."
            lack = f"{self._name}: {_lack(absent, list(self._seen))}"
            raise SourceError(quoting(lack, in_alert=in_alert))
        files.finish_all(reader.converter for reader in self._readers)


def _lack(absent: Sequence[str], seen: Sequence[str]) -> str:
    spare = {header.loose(path[:80]): path for path in seen}
    advice = [
        f'If "{spare[close]}" is meant, write that for "{path}", as a column\'s `from`.'
        for path in absent[:_SHOWN]
        for close in difflib.get_close_matches(header.loose(path), spare, 1)
        if not path.startswith(spare[close] + ".")
    ] or ["A column's `from` gives its path, and `records` the path to the array of records."]
    names, known = (
        ", ".join(f'"{path[:80]}"' for path in each) for each in (absent, seen[:_SHOWN])
    )
    return (
        f"no record has {names}. They have {known or 'no members'}. {' '.join(advice)} "
        "A column that only some files have needs `missing_ok`."
    )


class _ColumnReader:
    """Reads one column's values as CSV fields, except that empty text stays empty."""

    def __init__(self, column: Column, spec: ColumnSpec, spelling: Spelling, name: str) -> None:
        self._type, self._name = column.type, name
        spelling = replace(spelling, empty_is_null=not column.type.is_text)
        self.converter = MixedConverter(column, spec, spelling)

    def convert(self, values: Values, default: str | None, lines: np.ndarray) -> Converted:
        if default is not None:
            folder = Values.of([msgspec.json.encode(default)]).take(np.zeros(len(lines), int))
            values = values.otherwise(folder)
        is_json = self._type.name == "json" and not self._type.is_array
        texts = values.documents() if is_json else values.texts()
        is_typed = values.is_number & self._type.is_number
        found = self.converter.convert(texts, is_typed, lambda row: f"{self._name}:{lines[row]}")
        return Converted(found.values, found.faults | values.faults)
