"""One column that has a type already, into the type that it is to have."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from etl_assets.engines import arrays, arrow
from etl_assets.errors import SourceError
from etl_assets.project.model.columns import COUNTED_FORMATS, ColumnSpec
from etl_assets.project.types import Column, ColumnType
from etl_assets.sources.text import Converter, Spelling
from etl_assets.sources.text.calendar import DAY, FIRST_DAY, LAST_DAY
from etl_assets.sources.text.converter import Converted
from etl_assets.sources.text.parser import quoted
from etl_assets.sources.typed import as_text

_RANGES = {
    "date": (FIRST_DAY, LAST_DAY),
    "time": (0, DAY - 1),
    "timestamp": (FIRST_DAY * DAY, (LAST_DAY + 1) * DAY - 1),
    "timestamptz": (FIRST_DAY * DAY, (LAST_DAY + 1) * DAY - 1),
}
_WHOLE_BITS = {pa.float32(): 24, pa.float64(): 53}
_SPECIAL = {
    "decimal": ("NaN",),
    **dict.fromkeys(("numeric", "double"), ("NaN", "Infinity", "-Infinity")),
    **dict.fromkeys(("date", "timestamp", "timestamptz"), ("infinity", "-infinity")),
}
"""The values that only PostgreSQL has, which are kept from it to it."""
_OF_FLOATS = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}
_DOUBLES = ColumnType("double").array


@dataclass(frozen=True)
class Origin:
    """Where typed rows come from, and what that says about their types."""

    name: str
    """The name in rejects and errors."""
    is_inferred: bool = False
    """Whether its types follow from each batch's values, so that all NaN says nothing."""
    naive_zone: str | None = None
    """The zone of its timestamps, where it has no zoned type."""
    decimals_are_floats: bool = False
    enforces_types: bool = True
    """Whether a column of JSON, say, is sure to hold nothing else."""
    has_loose_json: bool = False
    """Whether its JSON may hold what the standard does not allow, such as NaN."""
    is_like_target: bool = False
    """Whether it and the target are both PostgreSQL, and so hold the same values."""


class Conversion:
    """Casts a column where that changes no value, or else holds its text to a file's rules."""

    def __init__(
        self,
        column: Column,
        origin: Origin,
        spec: ColumnSpec | None,
        keeps_nan: bool,
        trim: bool = False,
    ) -> None:
        format, round = (spec.format, spec.round) if spec else (None, False)
        self._column, self._origin, self._round = column, origin, round
        self._type, self._keeps_nan = arrow.arrow_type(column.type), keeps_nan
        self._is_counted = format in COUNTED_FORMATS
        empty_is_null = not column.type.is_text
        written = Spelling((), ".", origin.naive_zone, empty_is_null=empty_is_null, trim=trim)
        self._machine = Converter(column, written, None, round)
        self._formatted = Converter(column, written, format, round) if format else self._machine

    def convert(self, field: pa.Field, values: pa.Array) -> Converted:
        if values.null_count == len(values):
            return Converted(pa.nulls(len(values), self._type), {})
        values, stated, type = as_text.plain(values), arrow.stated_type(field), self._column.type
        if arrow.holds_bits(field) and type.name != "bytes":
            values = arrow.numbers_of_bits(values)
        if type.name == "timestamptz" and arrow.zone_of(field) and not self._is_counted:
            values = _instants(field, values)
        is_text = pa.types.is_string(values.type)
        if is_text and stated == type and self._is_trusted():
            return Converted(values, {})
        if is_text and stated and stated.is_array and type.name == "json":
            values, faults = _array_as_json(values, stated.element)
            if stated.element.name == "json" and self._origin.has_loose_json:
                values, further = self._machine.convert(values)
                faults = dict(sorted((faults | further).items()))
            return Converted(values, faults)
        if (cast := self._cast(values)) is not None:
            return Converted(cast, {})
        converted = self._through_text(values, stated)
        if converted.faults and self._origin.is_like_target and stated and _has_specials(stated):
            return _with_specials(converted, values, stated, type)
        if converted.faults and self._keeps_nan and is_text and stated == type == _DOUBLES:
            return _with_nan_elements(converted, values)
        return converted

    def _is_trusted(self) -> bool:
        """Tell whether text needs no check. An interval's signs depend on IntervalStyle."""
        type = self._column.type
        if type.name == "json":
            return self._origin.enforces_types and not self._origin.has_loose_json
        return self._origin.is_like_target and type.is_spelled and type.element.name != "interval"

    def _through_text(self, values: pa.Array, stated: ColumnType | None) -> Converted:
        values, objections = self._screened(values, is_checked=bool(stated))
        may_mix = (
            not self._origin.enforces_types and stated and stated.is_number and not self._round
        )
        if may_mix and self._column.type.name == "double" and pa.types.is_string(values.type):
            values, lost = _without(values, _inexact(values), "has too many digits for a double")
            objections |= lost
        texts, is_text = self._text(values), pa.types.is_string(values.type)
        is_written = is_text and not (stated and stated.is_temporal)
        is_written |= self._is_counted and pa.types.is_floating(values.type)
        converter = self._formatted if is_written or _is_exact(values.type) else self._machine
        converted, faults = converter.convert(texts)
        if faults and is_text and converter is not self._formatted:
            # SQLite's DATE may hold 31/01/2024 beside dates.
            formatted = self._formatted.convert(texts)
            converted = pc.coalesce(converted, formatted.values)
            faults = {at: reason for at, reason in formatted.faults.items() if at in faults}
        return Converted(converted, dict(sorted((faults | objections).items())))

    def _cast(self, values: pa.Array) -> pa.Array | None:
        source = values.type
        if source == self._type and not pa.types.is_string(source):
            return values if self._in_range(values) else None
        if not self._is_comparable(source) or self._beyond_whole(values).any():
            return None
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            if pa.types.is_integer(source) and pa.types.is_decimal(self._type):
                values = values.cast(pa.decimal128(20, 0))  # Arrow wants room for any integer.
            cast = values.cast(self._type)
            if (
                self._in_range(cast)
                and not pc.any(pc.not_equal(cast.cast(values.type), values)).as_py()
            ):
                return cast
        return None

    def _is_comparable(self, source: pa.DataType) -> bool:
        type = self._column.type
        if type.is_spelled:
            return False
        if type.is_number:
            is_float = pa.types.is_floating(source) and type.name != "decimal"
            is_decimal = pa.types.is_decimal(source) and type.name != "double"
            return is_float or is_decimal or pa.types.is_integer(source)
        if pa.types.is_timestamp(source) and source.tz:
            # MariaDB's TIMESTAMP comes as an instant, though its users know it as a timestamp.
            is_utc = type.name == "timestamp" and self._origin.naive_zone == "UTC"
            return is_utc or type.name == "timestamptz"
        if pa.types.is_timestamp(source) or pa.types.is_date(source):
            is_utc = type.name == "timestamptz" and self._origin.naive_zone == "UTC"
            return is_utc or type.name in ("date", "timestamp")
        return type.name == "time" and pa.types.is_time(source)

    def _in_range(self, values: pa.Array) -> bool:
        if pa.types.is_floating(values.type):
            return self._keeps_nan or pc.all(pc.is_finite(values)).as_py() is not False
        if not (limits := _RANGES.get(self._column.type.name)):
            return True
        low, high = pc.min_max(values.view(f"int{values.type.bit_width}")).values()
        return bool(limits[0] <= (low.as_py() or 0) and (high.as_py() or 0) <= limits[1])

    def _beyond_whole(self, values: pa.Array) -> np.ndarray:
        """Mark floats too large to be exact integers, as pandas makes beside a NaN."""
        if values.type not in _WHOLE_BITS or not self._column.type.is_integer or self._round:
            return np.zeros(len(values), bool)
        return np.abs(values.to_numpy(zero_copy_only=False)) >= 2 ** _WHOLE_BITS[values.type]

    def _screened(self, values: pa.Array, is_checked: bool) -> tuple[pa.Array, dict[int, str]]:
        """Take out, each with its reason, the values whose text would not show their fault."""
        source, type = values.type, self._column.type
        if pa.types.is_boolean(source) and type.is_number:
            return values.cast(pa.int8()), {}
        if pa.types.is_duration(source) and type.name == "interval":
            return arrow.interval_texts(values), {}
        if arrow.is_list(source) and type.is_array:
            return as_text.arrays_of(values, type.element), {}
        if pa.types.is_binary(source) and type.name == "uuid":
            is_odd = _flags(pc.not_equal(pc.binary_length(values), 16))
            values, faults = _without(values, is_odd, "is not the 16 bytes of a uuid")
            return as_text.plain(values.cast(pa.binary(16)).view(pa.uuid())), faults
        if pa.types.is_binary(source) or (pa.types.is_string(source) and not is_checked):
            values, faults = _decoded(values)
            if faults:
                values, further = self._screened(values, is_checked=True)
                return values, faults | further
        if pa.types.is_string(values.type) and type.is_number:
            has_comma = _flags(pc.match_substring(values, ","))
            return _without(values, has_comma, "has a comma, which may mark decimals or thousands")
        if pa.types.is_nested(source):
            return _as_json(values)
        if pa.types.is_integer(source) and type.name == "double" and not self._round:
            whole = values.fill_null(0).to_numpy()
            with np.errstate(invalid="ignore"):
                is_lost = whole.astype(float).astype(whole.dtype) != whole
            return _without(values, is_lost, "has too many digits for a double")
        is_naive = pa.types.is_timestamp(source) and not (source.tz or self._origin.naive_zone)
        if is_naive and type.name == "timestamptz":
            reason = "has no time zone. Give it one in the source, or declare a timestamp"
            return _without(values, _flags(values.is_valid()), reason)
        return _without(values, self._beyond_whole(values), "is a float too large to be exact")

    def _text(self, values: pa.Array) -> pa.Array:
        try:
            texts = as_text.text_of(values)
        except pa.ArrowNotImplementedError:
            raise SourceError(
                f'{self._origin.name}: column "{self._column.name}" is of type {values.type}, '
                f"which cannot be read as {self._column.type}."
            ) from None
        are_decimals = self._origin.decimals_are_floats and self._column.type.name == "decimal"
        if are_decimals and pa.types.is_floating(values.type):
            return pc.coalesce(as_text.shortened(texts), texts)  # An infinity is to be rejected.
        return texts


def _has_specials(type: ColumnType) -> bool:
    return type.is_number or type.is_temporal or type.element.name == "interval"


def _inexact(texts: pa.Array) -> np.ndarray:
    """Mark the integers that a double would round. SQLite may keep them among floats."""
    whole = pc.if_else(pc.match_substring_regex(texts, r"^-?\d{16,19}$"), texts, None)
    return np.array([bool(text) and float(text) != int(text) for text in whole.to_pylist()])


def _array_as_json(values: pa.Array, element: ColumnType) -> Converted:
    texts, faults = list[str | None](), {}
    for position, text in enumerate(values.to_pylist()):
        try:
            elements = None if text is None else arrays.parse(text, element)
            texts.append(None if elements is None else arrays.as_json(elements, element))
        except ValueError as error:
            texts.append(None)
            faults[position] = f"{quoted(text)} cannot be written as JSON: {error}"
    return Converted(pa.array(texts, pa.string()), faults)


def _is_exact(type: pa.DataType) -> bool:
    """Tell whether this is a type of number that may be a date, as 20240131 is."""
    return bool(pa.types.is_integer(type) or pa.types.is_decimal(type))


def _flags(truths: pa.Array) -> np.ndarray:
    return np.asarray(truths.fill_null(False))


def _without(values: pa.Array, bad: np.ndarray, reason: str) -> tuple[pa.Array, dict[int, str]]:
    if not bad.any():
        return values, {}
    reasons = (f"{quoted(text)} {reason}" for text in as_text.shown(values.filter(bad)))
    faults = dict(zip(np.flatnonzero(bad).tolist(), reasons, strict=True))
    return pc.if_else(bad, None, values), faults


def _decoded(values: pa.Array) -> tuple[pa.Array, dict[int, str]]:
    """Decode UTF-8, which Parquet's reader does not check, with a fault for other bytes."""
    raw = values.view(pa.binary())
    with suppress(pa.ArrowInvalid):
        return raw.cast(pa.string()), {}
    bad = [v is not None and v.decode(errors="ignore").encode() != v for v in raw.to_pylist()]
    raw, faults = _without(raw, np.array(bad), "is not UTF-8 text")
    return raw.cast(pa.string()), faults


def _as_json(values: pa.Array) -> tuple[pa.Array, dict[int, str]]:
    with suppress(ValueError, TypeError, KeyError):
        return as_text.text_of(values), {}
    texts, faults = [], {}
    for position in range(len(values)):
        try:
            texts.append(as_text.text_of(values.slice(position, 1))[0])
        except (ValueError, TypeError, KeyError) as error:
            texts.append(None)
            faults[position] = f"cannot be written as JSON: {error}"
    return pa.array(texts, pa.string()), faults


def _instants(field: pa.Field, values: pa.Array) -> pa.Array:
    """Give the instants of the local times that a query has worked out."""
    try:
        local = values.cast(pa.timestamp("us"))
        return pc.assume_timezone(local, arrow.zone_of(field)).cast(pa.timestamp("us", "UTC"))
    except pa.ArrowException:
        raise SourceError.value_free(
            f"column {field.name} is worked out in local time, and has a value that is not "
            "one instant, as in the hour that occurs twice. Declare it a timestamp."
        ) from None


def _with_nan_elements(converted: Converted, own: pa.Array) -> Converted:
    """Take back the faults of arrays of doubles that have only NaN or an infinity against them."""

    def spelled(text: str) -> str:
        number = str(float(text))
        return _OF_FLOATS.get(number, number)

    texts, faults, element = converted.values.to_pylist(), dict(converted.faults), _DOUBLES.element
    for position in converted.faults:
        with suppress(ValueError):
            elements = arrays.parse(own[position].as_py(), element)
            texts[position] = arrays.as_json(arrays.mapped(elements, spelled), element)
            del faults[position]
    return Converted(pa.array(texts, pa.string()), faults)


def _with_specials(
    converted: Converted, own: pa.Array, stated: ColumnType, type: ColumnType
) -> Converted:
    """Take back the faults of values that PostgreSQL holds, and give the column as text.

    Those are any of the source's own type, and NaN and the infinities of another.
    """
    texts = as_text.shown(own, list(converted.faults))
    kept = {
        position: spelled
        for position, text in zip(converted.faults, texts, strict=True)
        if (spelled := _OF_FLOATS.get(text, text)) in _SPECIAL.get(type.name, ()) or stated == type
    }
    if not kept:
        return converted
    special = pa.array(map(kept.get, range(len(own))), pa.string())
    faults = {position: why for position, why in converted.faults.items() if position not in kept}
    return Converted(pc.coalesce(special, as_text.text_of(converted.values)), faults)
