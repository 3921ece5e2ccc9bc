"""Gathers the keys that a log names, in bounded memory."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

SEPARATOR = b"\0"
"""Stands between the parts of a key, each of which is text."""
_AT_ONCE = 50_000
_MOST_BYTES = 32 << 20
"""For the keys of all tables. Fetching by keys takes several times their size."""
_ALWAYS_FETCHED = 10_000
_MOST_SHARE = 0.3
TOO_MANY = "so many of its rows have changed"


class Keys:
    """The keys of one source table, or else the reason to read all of it."""

    def __init__(self, budget: "KeyBudget", columns: Sequence[str], rows: float) -> None:
        """`rows` is an estimate of the table's rows, and not positive if there is none."""
        self.columns, self._budget = columns, budget
        self._most = max(_ALWAYS_FETCHED, rows * _MOST_SHARE) if rows > 0 else float("inf")
        self._recent: set[bytes] = set()
        self.packed = pa.array([], pa.binary())
        self.why_all: str | None = None

    def add(self, key: bytes) -> None:
        self._recent.add(key)
        if len(self._recent) >= _AT_ONCE:
            self._pack()

    def give_up(self, why: str) -> None:
        self.why_all = self.why_all or why
        self._recent, self.packed = set(), pa.array([], pa.binary())

    def _pack(self) -> None:
        recent, self._recent = pa.array(list(self._recent), pa.binary()), set()
        self.packed = pc.unique(pa.concat_arrays([self.packed, recent]))
        if self.why_all or len(self.packed) > self._most:
            self.give_up(TOO_MANY)
        self._budget.enforce()

    def table(self) -> pa.Table | None:
        """Give a column of text for each part of the key, or None if all rows are to be read."""
        self._pack()
        if self.why_all:
            return None
        parts = pc.split_pattern(self.packed.cast(pa.string()), SEPARATOR.decode())
        return pa.table({n: pc.list_element(parts, place) for place, n in enumerate(self.columns)})


class KeyBudget:
    """The memory for one reading of a log. Beyond it, the table with the most keys gives up."""

    def __init__(self) -> None:
        self._all: list[Keys] = []

    def keys(self, columns: Sequence[str], rows: float) -> Keys:
        self._all.append(made := Keys(self, columns, rows))
        return made

    def enforce(self) -> None:
        while sum(each.packed.nbytes for each in self._all) > _MOST_BYTES:
            max(self._all, key=lambda each: each.packed.nbytes).give_up(TOO_MANY)
