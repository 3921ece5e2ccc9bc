"""Finds the formulas of an .xls sheet that were never calculated, which xlrd gives as 0 or empty.

The format stores a result for each formula, so a program that cannot calculate stores one of those
two. Its files lack the record in which Excel names its calculation engine, or say that they wait to
be calculated. Where it has edited a file of Excel's, only its own formulas ask to be calculated on
loading.
"""

import re
import struct
from collections.abc import Iterator

_END, _FORMULA, _UNCALCULATED, _ENGINE = 0x000A, 0x0006, 0x005E, 0x01C1
"""The records that [MS-XLS] calls EOF, Formula, Uncalced and RecalcId."""
_FLAGS, _ON_LOAD = 14, 0x02
_ZERO_OR_EMPTY = rb"\x00{8}|\x03.{5}\xff\xff"
_PLACEHOLDER = re.compile(_ZERO_OR_EMPTY, re.DOTALL)
_MAY_HAVE_ONE = re.compile(rb"\x06\x00.{8}(?:%b)" % _ZERO_OR_EMPTY, re.DOTALL)


def uncalculated(records: bytes, start: int) -> set[tuple[int, int]]:
    """Return the row and column, from 0, of each in the sheet whose records begin at `start`."""
    if not _MAY_HAVE_ONE.search(records, start):
        return set()
    was_calculated = any(type == _ENGINE for type, _ in _walk(records, 0))
    cells: dict[bool, set[tuple[int, int]]] = {True: set(), False: set()}
    has_result = set[bool]()  # Both are by whether a formula asks to be calculated.
    for type, at in _walk(records, start):
        if type == _UNCALCULATED:
            was_calculated = False
        elif type == _FORMULA:
            asks = bool(int.from_bytes(records[at + _FLAGS : at + _FLAGS + 1]) & _ON_LOAD)
            if _PLACEHOLDER.match(records, at + 6):
                cells[asks].add(struct.unpack_from("<HH", records, at))
            else:
                has_result.add(asks)  # One real result shows that its like are real too.
    if not (was_calculated or has_result):
        return cells[True] | cells[False]
    is_edited = True not in has_result and (has_result or cells[False])
    return cells[True] if is_edited else set()


def _walk(records: bytes, at: int) -> Iterator[tuple[int, int]]:
    """Yield the type of each record and where its data begins, up to the end of its sheet."""
    while at + 4 <= len(records):
        type, size = struct.unpack_from("<HH", records, at)
        if type == _END:
            return
        yield type, at + 4
        at += 4 + size
