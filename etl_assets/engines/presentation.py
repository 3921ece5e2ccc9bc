"""A query's rows for those who cannot reject one: exports, checks and `context.read`."""

from collections.abc import Generator
from contextlib import closing, suppress
from decimal import Decimal

import pyarrow as pa

from etl_assets.engines import arrays, arrow
from etl_assets.errors import EtlError
from etl_assets.project.intervals import Interval
from etl_assets.project.types import ColumnType

Batches = Generator[pa.RecordBatch, None, None]


def presented(extracted: Batches) -> Batches:
    """Yield the batches of `Session.extract`, spelled alike whichever database they come from.

    A column that has a value beyond its type, such as a date of infinity, stays text.
    """
    with closing(extracted):
        for batch in extracted:
            for position, field in enumerate(batch.schema):
                if type := arrow.stated_type(field):
                    batch = batch.set_column(position, *_column(field, batch[position], type))
            yield batch


def _column(field: pa.Field, values: pa.Array, type: ColumnType) -> tuple[pa.Field, pa.Array]:
    if arrow.holds_bits(field):
        values = arrow.numbers_of_bits(values)
        values = values if type.name == "boolean" else values.cast(arrow.arrow_type(type))
    if type.name == "boolean" and pa.types.is_integer(values.type):
        if not set(values.unique().to_pylist()) <= {0, 1, None}:
            raise EtlError.value_free(
                f"column {field.name} is read as a boolean, but holds other numbers than 0 "
                f"and 1. Select {field.name} + 0 instead."
            )
        values = values.cast(pa.bool_())
    elif type.name == "numeric" and pa.types.is_string(values.type):
        with suppress(ValueError, TypeError, ArithmeticError):  # NaN, or more than 76 digits
            values = pa.array([text and Decimal(text) for text in values.to_pylist()])
            return pa.field(field.name, values.type), values
    elif type.is_spelled and pa.types.is_string(values.type):
        values = pa.array([text and _usual(text, type) for text in values.to_pylist()], pa.string())
    return arrow.stating(field.name, type, values.type), values


def _usual(text: str, type: ColumnType) -> str:
    with suppress(ValueError):
        if type.name == "interval":
            return str(Interval.parse(text))
        if type.is_array and arrays.is_literal(text):
            element = type.element
            found = arrays.mapped(arrays.parse(text, element), lambda each: _usual(each, element))
            return arrays.as_json(found, element)
    return text
