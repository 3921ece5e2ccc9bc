"""Typed values as text that says them in full: the way between two types, and into a reject."""

import json
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from decimal import Decimal
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from etl_assets.engines import arrow
from etl_assets.project.types import ColumnType

FLOAT_DIGITS = 15

_PLAIN = r"^(0|-?[1-9]\d*|-?(0|[1-9]\d*)\.\d*[1-9])$"


def plain(values: pa.Array) -> pa.Array:
    """Return the same values, without the encodings that Arrow offers for them."""
    type = values.type
    if pa.types.is_dictionary(type):
        return plain(plain(values.dictionary).take(values.indices))
    if pa.types.is_run_end_encoded(type):
        return plain(pc.run_end_decode(values))
    if type == pa.uuid():
        return _each(str, values)
    if isinstance(type, pa.JsonType):
        return plain(values.storage)
    if pa.types.is_large_string(type) or pa.types.is_string_view(type):
        return values.cast(pa.string())
    if arrow.is_bytes(type):
        return values.cast(pa.binary())
    if pa.types.is_float16(type):
        return values.cast(pa.float32())
    return values


def text_of(values: pa.Array) -> pa.Array:
    """Spell values in full. Raise ValueError or TypeError for what JSON cannot hold."""
    type = values.type
    if pa.types.is_nested(type):
        rows = values.to_pylist(maps_as_pydicts="strict")
        return pa.array((v if v is None else arrow.json_of(v) for v in rows), pa.string())
    if pa.types.is_binary(type):
        return _each(lambda value: f"\\x{value.hex()}", values)
    if pa.types.is_duration(type):
        return _each(str, values)
    if pa.types.is_interval(type):
        return arrow.interval_texts(values)
    if pa.types.is_timestamp(type) and type.tz:
        naive = text_of(values.cast(pa.timestamp(type.unit)))
        return pc.binary_join_element_wise(naive, "Z", "")
    if pa.types.is_timestamp(type) or pa.types.is_time(type):
        return pc.replace_substring_regex(values.cast(pa.string()), r"\.0+$|(\.\d*[1-9])0+$", r"\1")
    if pa.types.is_floating(type) or pa.types.is_decimal(type):
        texts = values.cast(pa.string())  # of a float, the fewest digits that give it again
        odd = pc.match_substring(texts, "e", ignore_case=True).fill_null(False)
        return pc.replace_with_mask(texts, odd, _each(_without_exponent, texts.filter(odd)))
    return values.cast(pa.string())


def arrays_of(lists: pa.Array, element: ColumnType) -> pa.Array:
    """Spell lists as JSON arrays of their elements' text, which is yet to be held to `element`."""
    inner = plain(lists.flatten())
    if arrow.is_list(inner.type) and element.name != "json":
        texts = arrays_of(inner, element).to_pylist()
    elif pa.types.is_nested(inner.type):
        # What JSON cannot hold is shown instead, and so fails when it is read.
        texts = [shown(inner[at : at + 1])[0] or None for at in range(len(inner))]
    else:
        spelled = arrow.interval_texts(inner) if pa.types.is_duration(inner.type) else inner
        is_scalar = pa.types.is_string(inner.type) or _is_number_or_truth(inner.type)
        spell = str if element.name == "json" and is_scalar else json.dumps
        pairs = zip(shown(spelled), inner.is_null().to_pylist(), strict=True)
        texts = [None if is_null else spell(text) for text, is_null in pairs]
    rest = (text or "null" for text in texts)
    lengths = pc.list_value_length(lists).to_pylist()
    return pa.array(
        [n if n is None else f"[{','.join(islice(rest, n))}]" for n in lengths], pa.string()
    )


def shortened(floats: pa.Array) -> pa.Array:
    """Spell floats that stand for decimals in their sure digits, or NULL if not finite."""
    short = pc.less_equal(pc.binary_length(floats), FLOAT_DIGITS)
    odd = pc.invert(pc.and_(short, pc.match_substring_regex(floats, _PLAIN))).fill_null(False)
    return pc.replace_with_mask(floats, odd, _each(_shortened, floats.filter(odd)))


def _shortened(stored: str) -> str | None:
    try:
        number = float(stored) + 0.0  # The sum has no negative zero.
    except ValueError:
        return None
    text = f"{number:.{FLOAT_DIGITS}g}"
    if not math.isfinite(number):
        return None
    return _without_exponent(text) if "e" in text else text


def shown(values: pa.Array, positions: Sequence[int] | None = None) -> list[str]:
    """Spell any values for a person to read."""
    values = plain(values) if positions is None else plain(values).take(positions)
    with suppress(ValueError, TypeError, KeyError, pa.ArrowException):
        texts = text_of(values).view(pa.binary()).fill_null(b"").to_pylist()
        return [text.decode(errors="backslashreplace") for text in texts]
    return [str(value) if value.is_valid else "" for value in values]


def _is_number_or_truth(type: pa.DataType) -> bool:
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
    return any(test(type) for test in tests)


def _without_exponent(text: str) -> str:
    return f"{Decimal(text):f}"


def _each(spell: Callable[[Any], str | None], values: pa.Array) -> pa.Array:
    return pa.array((v if v is None else spell(v) for v in values.to_pylist()), pa.string())
