"""CSV in UTF-8, quoted only where it must be. Arrow's own writer quotes all text or none."""

import codecs
from collections.abc import Iterator
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc

from etl_assets.errors import EtlError, counted
from etl_assets.project.model.tasks import ExportTask
from etl_assets.tasks.execution import Execution

_FORMULA = r"^\s*[=+\-@]"
# A signed number or time, or dashes that stand for nothing.
_HARMLESS = r"^\s*([+\-]?[\d.,]*|-+|-[Ii]nfinity|-\d+:[\d:.]+)\s*$"


def write(
    batches: Iterator[pa.RecordBatch], file: IO[bytes], execution: Execution[ExportTask]
) -> int:
    export, rows, escaped = execution.task.export, 0, 0
    file.write(codecs.BOM_UTF8 if export.bom else b"")
    for number, batch in enumerate(batches):
        header = [[pa.array([name]) for name in batch.schema.names]] if number == 0 else []
        for columns in (*header, batch.columns):
            fields = []
            for values in columns:
                if export.escape_formulas is not False and pa.types.is_string(values.type):
                    values, count = _defused(values)
                    escaped += count
                fields.append(_quoted(_text(values), alone=len(columns) == 1))
            if escaped and not (export.escape_formulas or export.bom):
                raise EtlError.value_free(
                    "it has text that a spreadsheet would run as a formula. Say escape_formulas: "
                    "true to put an apostrophe before that, or false if only programs read it."
                )
            lines = pc.binary_join_element_wise(*fields, ",").to_pylist()
            file.write("".join(f"{line}\n" for line in lines).encode())
        rows += batch.num_rows
    if escaped:
        execution.run.log(f"Put an apostrophe before {counted(escaped, 'formula')}.")
    return rows


def _defused(values: pa.Array) -> tuple[pa.Array, int]:
    """Put an apostrophe before each formula. Quotes do not help: "=1+1" runs as well."""
    risky = pc.match_substring_regex(values, _FORMULA)
    if not risky.true_count:
        return values, 0
    risky = pc.and_not(risky, pc.match_substring_regex(values, _HARMLESS))
    return pc.if_else(risky, pc.binary_join_element_wise("'", values, ""), values), risky.true_count


def _text(values: pa.Array) -> pa.Array:
    type = values.type
    if pa.types.is_binary(type):
        spelled = [None if value is None else f"\\x{value.hex()}" for value in values.to_pylist()]
        return pa.array(spelled, pa.string())
    text = values.cast(pa.string())
    if pa.types.is_decimal(type) and pc.match_substring(text, "E").true_count:
        return pa.array([None if value is None else f"{value:f}" for value in values.to_pylist()])
    if pa.types.is_timestamp(type) or pa.types.is_time(type):
        return pc.replace_substring(text, ".000000", "")
    return text


def _quoted(text: pa.Array, alone: bool) -> pa.Array:
    """Quote where needed: also empty text, to tell it from NULL, and a lone NULL.

    Semicolons and tabs are quoted too, since some spreadsheets split at them.
    """
    text = text.fill_null("") if alone else text
    needs = pc.match_substring_regex(text, r'^$|[",;\t\r\n]')
    if needs.true_count:
        inner = pc.replace_substring(text, '"', '""')
        text = pc.if_else(needs, pc.binary_join_element_wise('"', inner, '"', ""), text)
    return text.fill_null("")
