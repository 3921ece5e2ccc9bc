"""The types whose values stay text, in one spelling: unsized decimals, intervals and arrays."""

import datetime as dt
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from etl_assets.engines import arrays
from etl_assets.project.intervals import Interval
from etl_assets.project.types import Column
from etl_assets.sources.text import buffers
from etl_assets.sources.text.number_shapes import ScaledDigits
from etl_assets.sources.text.numbers import Numbers
from etl_assets.sources.text.parser import Parser, Spelling, matching, quoted

T = TypeVar("T")
Convert = Callable[[pa.Array], tuple[pa.Array, Mapping[int, str]]]
# PostgreSQL's limits.
_WHOLE_DIGITS = 131_072
_DECIMALS = 16_383


class UnsizedDecimals(Numbers):
    """Plain digits, with as many decimals as were written."""

    def _cast(self, texts: pa.Array) -> pa.Array:
        is_plain = matching(texts, r"-?[1-9]\d*(?:\.\d+)?|0(?:\.\d+)?|-0\.0*[1-9]\d*")
        return buffers.only(texts, is_plain & (np.diff(buffers.offsets_of(texts)) <= _DECIMALS))

    def _scaled(self, figures: ScaledDigits) -> pa.Array:
        """Give only NULLs, since figures do not tell how many decimals were written."""
        return pa.nulls(len(figures.sure), self.type)

    def _exact(self, plain: pa.Array) -> pa.Array:
        return texts_or_nulls([text and _in_digits(text) for text in plain.to_pylist()])


def _in_digits(text: str) -> str | None:
    try:
        number = Decimal(text)
    except ArithmeticError:
        return None
    if number.adjusted() >= _WHOLE_DIGITS or -int(number.as_tuple().exponent) > _DECIMALS:
        return None
    return f"{number if number else number.copy_abs():f}"


class NormalizingParser(Parser):
    """A type that Python reads, one distinct value at a time."""

    @abstractmethod
    def respelled(self, texts: list[str]) -> Sequence[str | ValueError]:
        """Return each text in the type's own spelling, or why it has none."""

    def careful(self, texts: pa.Array) -> pa.Array:
        found = self.respelled(texts.to_pylist())
        return texts_or_nulls([each if isinstance(each, str) else None for each in found])

    def hints(self, texts: pa.Array) -> list[str]:
        found = self.respelled(texts.to_pylist())
        return ["" if isinstance(each, str) else str(each) for each in found]


class Intervals(NormalizingParser):
    """Intervals, spelled in ISO 8601."""

    def respelled(self, texts: list[str]) -> list[str | ValueError]:
        return [attempt(lambda each: str(Interval.parse(each)), text) for text in texts]


class Arrays(NormalizingParser):
    """Arrays in JSON or in PostgreSQL's braces, whose elements obey the rules of their type."""

    def __init__(
        self, column: Column, spelling: Spelling, convert: Callable[[Column, Spelling], Convert]
    ) -> None:
        super().__init__(column, spelling, None, False)
        self._element = column.type.element
        # Both notations fix the decimal mark and the word for NULL, whatever the file's are.
        inner = replace(spelling, nulls=(), decimal=".", empty_is_null=False)
        self._convert = convert(Column(column.name, self._element), inner)

    def respelled(self, texts: list[str]) -> list[str | ValueError]:
        """Spell each array as JSON. The elements of all are converted as one column."""
        parsed = [attempt(lambda each: arrays.parse(each, self._element), text) for text in texts]
        lists = (each for each in parsed if isinstance(each, list))
        distinct = list(dict.fromkeys(leaf for each in lists for leaf in arrays.leaves(each)))
        values, faults = self._convert(buffers.texts_of(distinct))
        found = dict(zip(distinct, values.to_pylist(), strict=True))
        reasons = {distinct[position]: reason for position, reason in faults.items()}

        def element(text: str) -> str:
            if self._element.is_number and "," in text:
                raise ValueError(f"{quoted(text)} has a comma")
            if found[text] is None:
                raise ValueError(reasons.get(text, "it has an empty element"))
            return _spelled(found[text])

        def whole(elements: arrays.Elements) -> str:
            return arrays.as_json(arrays.mapped(elements, element), self._element)

        return [attempt(whole, each) if isinstance(each, list) else each for each in parsed]


def _spelled(value: Any) -> str:
    match value:
        case bool():
            return "true" if value else "false"
        case bytes():
            return f"\\x{value.hex()}"
        case Decimal():
            return f"{value:f}"
        case dt.date() | dt.time():
            return value.isoformat()
    return str(value)


def attempt(read: Callable[[Any], T], given: object) -> T | ValueError:
    """Return what `read` makes of a value, or else the error that it raises."""
    try:
        return read(given)
    except ValueError as error:
        return error


def texts_or_nulls(texts: Sequence[str | None]) -> pa.Array:
    is_text = np.array([text is not None for text in texts], bool)
    return buffers.only(buffers.texts_of([text or "" for text in texts]), is_text)
