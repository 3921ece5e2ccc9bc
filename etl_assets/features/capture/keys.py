"""Gathers the keys that a log names, in bounded memory."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

SEPARATOR = b"\0"
"""Stands between the parts of a key, each of which is text."""
_AT_ONCE = 50_000
_MOST_BYTES = 16 << 20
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
        self._parts: list[pa.Array] = []
        self.why_all: str | None = None

    @property
    def size(self) -> int:
        return sum(part.nbytes for part in self._parts)

    def add(self, key: bytes) -> None:
        self._recent.add(key)
        if len(self._recent) >= _AT_ONCE:
            self._pack()

    def give_up(self, why: str) -> None:
        self.why_all, self._recent, self._parts = self.why_all or why, set(), []

    def _pack(self) -> None:
        self._parts.append(pa.array(list(self._recent), pa.binary()).cast(pa.string()))
        self._recent = set()
        if sum(map(len, self._parts)) > self._most:
            self.drop_repeats()
        if self.why_all or sum(map(len, self._parts)) > self._most:
            self.give_up(TOO_MANY)
        self._budget.enforce()

    def drop_repeats(self) -> None:
        """Keep each key once. A hash table of them all would take ten times their size."""
        if len(self._parts) < 2:
            return
        keys = pa.concat_arrays(self._parts).sort()
        is_new = pc.not_equal(keys[1:], keys[:-1])
        self._parts = [keys.filter(pa.concat_arrays([pa.array([True]), is_new]))]

    def table(self) -> pa.Table | None:
        """Give a column of text for each part of the key, or None if all rows are to be read."""
        self._pack()
        self.drop_repeats()
        if self.why_all:
            return None
        keys, pieces = self._parts.pop(), []
        for start in range(0, len(keys) or 1, _AT_ONCE):
            split = pc.split_pattern(keys[start : start + _AT_ONCE], SEPARATOR.decode())
            columns = [pc.list_element(split, place) for place in range(len(self.columns))]
            pieces.append(pa.record_batch(columns, names=list(self.columns)))
        del keys
        pa.default_memory_pool().release_unused()
        return pa.Table.from_batches(pieces)


class KeyBudget:
    """The memory for one reading of a log. Beyond it, the table with the most keys gives up."""

    def __init__(self) -> None:
        self._all: list[Keys] = []

    def keys(self, columns: Sequence[str], rows: float) -> Keys:
        self._all.append(made := Keys(self, columns, rows))
        return made

    def enforce(self) -> None:
        while sum(each.size for each in self._all) > _MOST_BYTES:
            largest = max(self._all, key=lambda each: each.size)
            before = largest.size
            largest.drop_repeats()
            if largest.size > 0.9 * before:
                largest.give_up(TOO_MANY)
