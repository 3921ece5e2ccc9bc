"""What no real file needs. Past these, a file is refused before it exhausts the machine."""

from itertools import pairwise

import numpy as np

from etl_assets.errors import SourceError

MB = 1 << 20

MAX_ROW_BYTES = 32 * MB
"""The size of one row, and so of any field."""
MAX_COLUMNS = 16_384
"""The number of columns, which is what a worksheet has."""
MAX_DEPTH = 100
"""The nesting of arrays and objects in a JSON document."""
MAX_VALUES = 1_000_000
"""The number of values in one JSON record."""
MAX_XLS_BYTES = 32 * MB
"""The size of an .xls file, which is read whole."""
MAX_BLANKS = 32_767
"""The spaces that a paragraph of an .ods cell may give by count. Excel allows no more."""
PART_BYTES, PART_ROWS = 4 * MB, 65_536
FREE_EXPANSION = 256 * MB
MAX_RATIO = 200
"""An archive may expand to FREE_EXPANSION, or to this many times its size if that is more."""


def parts(sizes: np.ndarray) -> list[slice]:
    """Cut rows of these sizes into at least one batch, none of which is large."""
    ends = np.cumsum(sizes + PART_BYTES // PART_ROWS) // PART_BYTES
    cuts = np.flatnonzero(np.diff(ends)) + 1
    return [slice(*pair) for pair in pairwise([0, *cuts.tolist(), len(sizes)])]


def long_row(place: str, hint: str = "") -> SourceError:
    return SourceError.value_free(
        f"{place}: this row is longer than the limit for a row or a field, "
        f"{MAX_ROW_BYTES // MB} MB.{hint}"
    )


def check_row(size: int, place: str, number: int) -> None:
    if size > MAX_ROW_BYTES:
        raise SourceError.value_free(
            f"{place}: row {number:,} has {size / MB:,.1f} MB, and the limit is "
            f"{MAX_ROW_BYTES // MB} MB. Leave it, or its largest column, out in the source."
        )


def check_columns(count: int, place: str, or_more: bool = False) -> None:
    if count > MAX_COLUMNS:
        found = f"{count:,} columns{' or more' if or_more else ''}"
        raise SourceError.value_free(
            f"{place} has {found}, and the limit is {MAX_COLUMNS:,}. "
            "Export only the columns that are needed."
        )


def check_expansion(packed: int, expanded: int, place: str) -> None:
    if expanded > max(FREE_EXPANSION, MAX_RATIO * packed):
        raise SourceError.value_free(
            f"{place} expands to more than {FREE_EXPANSION // MB} MB and more than {MAX_RATIO} "
            "times its size, which is the limit. If it is genuine, load it as plain text."
        )
