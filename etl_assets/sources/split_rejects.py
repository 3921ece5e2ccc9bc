"""Parts converted columns into the rows that fit and a reject for each of the others."""

import csv
from collections.abc import Callable, Iterable, Sequence
from types import SimpleNamespace

import numpy as np
import pyarrow as pa

from etl_assets.engines import arrow
from etl_assets.ledger.findings import Reject
from etl_assets.project.types import Column
from etl_assets.sources.request import AmbiguousRow, Chunk
from etl_assets.sources.text import buffers
from etl_assets.sources.text.converter import Converted, RepeatedTime

NO_VALUE = "is empty, but must not be null"


def empty(columns: Sequence[Column]) -> Chunk:
    schema = arrow.schema_of(columns)
    rows = pa.record_batch([pa.nulls(0, field.type) for field in schema], schema=schema)
    return Chunk(rows, "", np.zeros(0, int))


def split(
    columns: Sequence[Column],
    converted: Sequence[Converted],
    source: str,
    lines: np.ndarray,
    originals: Callable[[list[int]], Iterable[str]],
) -> Chunk:
    """Make a chunk of converted columns. `originals` gives the source's text of some rows."""
    faults: dict[int, tuple[str, str]] = {}
    for column, (values, reasons) in zip(columns, converted, strict=True):
        for row, reason in reasons.items():
            faults.setdefault(row, (column.name, reason))
        if column.required and values.null_count:
            for row in np.flatnonzero(~buffers.valid_of(values)).tolist():
                faults.setdefault(row, (column.name, NO_VALUE))
    rows = pa.record_batch([each.values for each in converted], schema=arrow.schema_of(columns))
    if not (bad := sorted(faults)):
        return Chunk(rows, source, lines)
    good = np.ones(len(rows), bool)
    good[bad] = False
    rejects = [
        Reject(source, int(lines[row]), faults[row][0], str(faults[row][1]), text)
        for row, text in zip(bad, originals(bad), strict=True)
    ]
    undecided = [
        AmbiguousRow(row - count, rows[row : row + 1], instants, reject)
        for count, (row, reject) in enumerate(zip(bad, rejects, strict=True))
        if isinstance(faults[row][1], RepeatedTime)
        and (instants := _repeated_times(columns, converted, row))
    ]
    kept = rows.filter(buffers.mask_of(good))
    unfit = Chunk(rows.filter(buffers.mask_of(~good)), source, lines[~good])
    return Chunk(kept, source, lines[good], rejects, undecided=undecided, unfit=unfit)


def _repeated_times(
    columns: Sequence[Column], converted: Sequence[Converted], row: int
) -> dict[str, tuple[int, int]]:
    """Return both instants of each repeated time in the row, or none if it has another fault."""
    found = {}
    for column, (values, reasons) in zip(columns, converted, strict=True):
        reason = reasons.get(row)
        if isinstance(reason, RepeatedTime):
            found[column.name] = reason.instants
        elif reason or (column.required and not values[row].is_valid):
            return {}
    return found


def as_lines(rows: Iterable[Sequence[str]]) -> Iterable[str]:
    """Spell each row as CSV, for a source that has fields but no lines."""
    # writerow returns what `write` does, here the line itself.
    writer = csv.writer(SimpleNamespace(write=lambda line: line.removesuffix("\r\n")))
    return map(writer.writerow, rows)
