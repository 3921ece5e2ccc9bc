"""A workbook of one sheet. A value that a cell cannot hold exactly is written as text."""

import datetime as dt
import math
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import IO, Any

import pyarrow as pa
from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.styles import Font
from openpyxl.utils import get_column_letter

from etl_assets.errors import EtlError, ignoring
from etl_assets.project.model.tasks import ExportTask
from etl_assets.tasks import cell_text
from etl_assets.tasks.execution import Execution

MAX_ROWS = 1_048_576
DIGITS = 15

_FIRST_DAY = dt.date(1900, 3, 1)  # Before it, programs disagree on what a serial number means.
_ADVICE = "Export to .csv or .parquet instead."


def write(
    batches: Iterator[pa.RecordBatch], file: IO[bytes], execution: Execution[ExportTask]
) -> int:
    book, rows = Workbook(write_only=True), 0
    title = (execution.task.export.table or execution.task.name).rpartition(":")[2]
    sheet = book.create_sheet(re.sub(r"[^\w .-]", "_", title)[:31])
    try:
        for number, batch in enumerate(batches):
            if number == 0:
                _head(sheet, batch.schema)
            if rows + batch.num_rows >= MAX_ROWS:
                raise EtlError.value_free(
                    f"a sheet holds {MAX_ROWS - 1:,} rows under its header. {_ADVICE}"
                )
            names = batch.schema.names
            for row in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                execution.run.stop.check()
                rows += 1
                sheet.append([_cell(sheet, *pair, rows) for pair in zip(row, names, strict=True)])
        book.save(file)
    except BaseException:
        with ignoring(Exception, during="removing openpyxl's draft"):
            # openpyxl keeps the rows in a file of its own until it saves.
            sheet.close()
            sheet._writer.cleanup()
        raise
    return rows


def _head(sheet: Any, schema: pa.Schema) -> None:
    """Write the header, and set the widths, since a date in a narrow column shows as ####."""
    sheet.freeze_panes = "A2"
    cells = [_stored(sheet, cell_text.encoded(name), "s") for name in schema.names]
    for number, (field, cell) in enumerate(zip(schema, cells, strict=True), 1):
        least = 24 if pa.types.is_timestamp(field.type) else 14
        sheet.column_dimensions[get_column_letter(number)].width = max(least, len(field.name) + 2)
        cell.font = Font(name="Calibri", size=11, bold=True)
    sheet.append(cells)


def _cell(sheet: Any, value: Any, column: str, row: int) -> Any:
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, float) and math.isfinite(value):
        return _stored(sheet, repr(value), "n")
    if isinstance(value, int | Decimal):
        text = f"{Decimal(value):f}"
        if len(re.sub(r"\D", "", text).strip("0")) > DIGITS or abs(value) >= 10**DIGITS:
            return _stored(sheet, text, "s")
        cell = _stored(sheet, text, "n")
        if decimals := len(text.partition(".")[2]):
            cell.number_format = f"0.{'0' * min(decimals, DIGITS)}"
        return cell
    if isinstance(value, dt.date | dt.time):
        return _moment(sheet, value)
    text = f"\\x{value.hex()}" if isinstance(value, bytes) else str(value)
    if (length := cell_text.length(text)) > cell_text.MAX_CHARACTERS:
        raise EtlError.value_free(
            f"{column} has {length:,} characters in row {row:,}, and a cell holds "
            f"{cell_text.MAX_CHARACTERS:,}. {_ADVICE}"
        )
    return _stored(sheet, cell_text.encoded(text), "s")


def _moment(sheet: Any, value: dt.date | dt.time) -> Any:
    """Make a cell of a date or a time. A cell has no time zone, and counts in milliseconds."""
    day = value.date() if isinstance(value, dt.datetime) else value
    fraction = getattr(value, "microsecond", 0)
    if fraction % 1000 or (isinstance(day, dt.date) and day < _FIRST_DAY):
        return _stored(sheet, str(value), "s")
    if not isinstance(value, dt.datetime):
        return value
    cell = WriteOnlyCell(
        sheet, (value.astimezone(dt.UTC) if value.tzinfo else value).replace(tzinfo=None)
    )
    cell.number_format = (
        "yyyy-mm-dd hh:mm:ss" + (".000" if fraction else "") + (' "UTC"' if value.tzinfo else "")
    )
    return cell


def _stored(sheet: Any, text: str, type: str) -> Any:
    """Make a cell as given. openpyxl would take =1+1 for a formula, cut text and round floats."""
    cell = WriteOnlyCell(sheet)
    cell._value, cell.data_type = text, type
    return cell
