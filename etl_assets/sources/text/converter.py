"""One column of one file, from text to its declared type."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from etl_assets.errors import with_article
from etl_assets.project.model.columns import ColumnSpec
from etl_assets.project.types import Column
from etl_assets.sources.text import buffers, datetimes, numbers, spelled, words
from etl_assets.sources.text.parser import Parser, Spelling, quoted

if TYPE_CHECKING:
    from etl_assets.sources.request import Request

PARSERS: dict[str, type[Parser]] = {
    "text": words.Text,
    "varchar": words.Text,
    "smallint": numbers.Integers,
    "integer": numbers.Integers,
    "bigint": numbers.Integers,
    "decimal": numbers.Decimals,
    "numeric": spelled.UnsizedDecimals,
    "interval": spelled.Intervals,
    "double": numbers.Doubles,
    "boolean": words.Booleans,
    "date": datetimes.Dates,
    "time": datetimes.Times,
    "timestamp": datetimes.Timestamps,
    "timestamptz": datetimes.Instants,
    "json": words.Json,
    "uuid": words.Uuids,
    "bytes": words.Bytes,
}


class Converted(NamedTuple):
    """A column in its type, and why some of its values are missing."""

    values: pa.Array
    """NULL where there is a fault."""
    faults: dict[int, str]
    """The reason for each position whose text does not fit, in ascending order."""


class RepeatedTime(str):
    """The reason for a local time that occurs twice, which the order of the rows may yet settle."""

    instants: tuple[int, int]
    """The earlier and the later, in microseconds since 1970."""


class Converter:
    """Converts batch after batch. What it learns of the spelling holds for one file."""

    def __init__(
        self, column: Column, spelling: Spelling, format: str | None = None, round: bool = False
    ) -> None:
        self.column, self._spelling = column, spelling
        self._parser = (
            spelled.Arrays(column, spelling, lambda *element: Converter(*element).convert)
            if column.type.is_array
            else PARSERS[column.type.name](column, spelling, format, round)
        )
        self._nulls = buffers.texts_of(spelling.nulls) if spelling.nulls else None

    def convert(self, texts: pa.Array, place: Callable[[int], str] | None = None) -> Converted:
        """Convert a batch, leaving NULL to the caller. `place` names a row in errors."""
        if self._spelling.trim and self.column.type.is_text:
            texts = pc.utf8_trim_whitespace(texts)
        values, misfits = self._parse(texts)
        self._parser.review(lambda text: place(_position(texts, text)) if place else "")
        return Converted(values, self._reasons(texts, misfits) if misfits.any() else {})

    def fitting(self, texts: pa.Array) -> pa.Array:
        """Convert the texts that fit, and give NULL for the others, without any reasons."""
        return self._parse(texts)[0]

    def misfits(self, texts: pa.Array) -> np.ndarray:
        """Mark the texts that do not fit, without working out the reasons."""
        return self._parse(texts)[1]

    def finish(self) -> None:
        """Raise if the column, taken whole, can be read in two ways."""
        self._parser.finish()

    def _parse(self, texts: pa.Array) -> tuple[pa.Array, np.ndarray]:
        if texts.null_count == len(texts):
            return pa.nulls(len(texts), self._parser.type), np.zeros(len(texts), bool)
        texts = self._without_nulls(texts)
        values = self._parser.quick(texts)
        if values.null_count == texts.null_count:
            return values, np.zeros(len(texts), bool)
        left = buffers.valid_of(texts) & ~buffers.valid_of(values)
        if not self.column.type.is_text:
            rest = self._without_nulls(pc.utf8_trim_whitespace(texts.filter(buffers.mask_of(left))))
            left[left.copy()] = buffers.valid_of(rest)
            if left.any():
                distinct = rest.drop_null().dictionary_encode()
                found = self._parser.careful(distinct.dictionary).take(distinct.indices)
                if found.null_count < len(found):
                    values = pc.replace_with_mask(values, buffers.mask_of(left), found)
                    left &= ~buffers.valid_of(values)
        return values, left

    def _without_nulls(self, texts: pa.Array) -> pa.Array:
        if self._spelling.empty_is_null:
            offsets = buffers.offsets_of(texts)
            texts = buffers.only(texts, offsets[1:] != offsets[:-1])
        if self._nulls is not None:
            texts = buffers.only(texts, ~buffers.flags_of(pc.is_in(texts, self._nulls)))
        return texts

    def _reasons(self, texts: pa.Array, misfits: np.ndarray) -> dict[int, str]:
        type, bad = self.column.type, texts.filter(buffers.mask_of(misfits))
        trimmed = bad if type.is_text else pc.utf8_trim_whitespace(bad)
        hints = self._parser.hints(trimmed)
        noun = "bytes" if type.name == "bytes" else with_article(str(type))
        reasons = []
        for text, hint in zip(bad.to_pylist(), hints, strict=True):
            fault = f"is not {noun}: {hint}" if hint else f"is not {noun}"
            if "\0" in text:
                fault = "holds a NUL character"
            reasons.append(f"{quoted(text)} {fault}")
        for at, instants in self._parser.repeated(trimmed).items():
            reasons[at] = reason = RepeatedTime(reasons[at])
            reason.instants = instants
        return dict(zip(np.flatnonzero(misfits).tolist(), reasons, strict=True))


class MixedConverter:
    """Converts text as CSV fields, and typed values whatever `decimal` and `format` say."""

    def __init__(self, column: Column, spec: ColumnSpec, spelling: Spelling) -> None:
        self._written = Converter(column, spelling, spec.format, spec.round)
        self._typed = Converter(column, replace(spelling, decimal="."), None, spec.round)

    def convert(
        self, texts: pa.Array, is_typed: np.ndarray, place: Callable[[int], str]
    ) -> Converted:
        written = self._written.convert(buffers.only(texts, ~is_typed), place)
        if not is_typed.any():
            return written
        typed = self._typed.convert(buffers.only(texts, is_typed))
        return Converted(pc.coalesce(written.values, typed.values), written.faults | typed.faults)

    def finish(self) -> None:
        self._written.finish()


def _position(texts: pa.Array, text: str) -> int:
    holds = pc.match_substring(texts, text)
    same_length = pc.binary_length(pc.utf8_trim_whitespace(texts))
    fits = buffers.numbers_of(same_length, np.int32) == len(text.encode())
    return int(np.argmax(buffers.flags_of(holds) & fits))


def converters(request: "Request", spelling: Spelling) -> list[Converter]:
    """Make a converter for each declared column. Each file needs its own."""
    specs = request.table.columns.values()
    return [
        Converter(column, spelling, spec.format, spec.round)
        for column, spec in zip(request.columns, specs, strict=True)
    ]
