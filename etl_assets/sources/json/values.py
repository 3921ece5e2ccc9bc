"""The values at one path of many records, as a column of text."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import repeat
from typing import Any, Self

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from etl_assets.sources.text import buffers
from etl_assets.sources.text.parser import quoted

ANY = msgspec.json.Decoder(msgspec.Raw)
OBJECT = msgspec.json.Decoder(dict[str, msgspec.Raw])
"""Values stay text, so no number passes through a float."""

_ARRAY = msgspec.json.Decoder(list[msgspec.Raw])
_STRINGS = msgspec.json.Decoder(list[str])
_NO_MEMBERS: dict[str, Any] = {}


@dataclass(frozen=True)
class Values:
    """The JSON text of a value for each record. It is empty where the record lacks one."""

    raw: pa.Array
    faults: dict[int, str] = field(default_factory=dict)
    """The fault of each record in which the path leads through what is no object."""

    @classmethod
    def of(cls, texts: Sequence[Any]) -> Self:
        """Make the array by one join and one split, as valid JSON holds no NUL."""
        joined = b"\0".join(texts)
        ends = np.append(np.flatnonzero(np.frombuffer(joined, np.uint8) == 0), len(joined))
        offsets = np.append(0, ends - np.arange(len(ends))).astype(np.int32)
        parts = [None, pa.py_buffer(offsets), pa.py_buffer(joined.replace(b"\0", b""))]
        return cls(pa.Array.from_buffers(pa.string(), len(texts), parts))

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.diff(buffers.offsets_of(self.raw))

    @cached_property
    def _initials(self) -> np.ndarray:
        offsets = buffers.offsets_of(self.raw)
        content = np.append(buffers.bytes_of(self.raw), np.uint8(0))
        return np.where(self.sizes > 0, content[offsets[:-1] - offsets[0]], 0)

    def begin_with(self, signs: bytes) -> np.ndarray:
        """Mark the values that begin with one of these signs, which tells their kind."""
        table = np.zeros(256, bool)
        table[list(signs)] = True
        return table[self._initials]

    @property
    def is_null(self) -> np.ndarray:
        return self.begin_with(b"\0n")

    @property
    def is_number(self) -> np.ndarray:
        return self.begin_with(b"-0123456789")

    def take(self, rows: np.ndarray) -> "Values":
        faulty = np.flatnonzero(np.isin(rows, list(self.faults))).tolist()
        return Values(self.raw.take(rows), {at: self.faults[rows[at]] for at in faulty})

    def otherwise(self, other: "Values") -> "Values":
        """Take the other's value wherever this has none."""
        is_own = self.sizes > 0
        faults = {row: why for row, why in (other.faults | self.faults).items() if not is_own[row]}
        return Values(pc.if_else(buffers.mask_of(is_own), self.raw, other.raw), faults)

    def documents(self) -> pa.Array:
        """Return each value as JSON, without the spaces and line breaks of the file."""
        texts, is_nested = self.raw, self.begin_with(b"[{")
        if is_nested.any():
            compact = [msgspec.json.format(text, indent=-1) for text in self._chosen(is_nested)]
            texts = pc.replace_with_mask(texts, buffers.mask_of(is_nested), Values.of(compact).raw)
        return buffers.only(texts, ~self.is_null)

    def texts(self) -> pa.Array:
        """Return each value as JSON, but a string as the text that it stands for."""
        texts, is_string = self.documents(), self.begin_with(b'"')
        if not is_string.any():
            return texts
        inner = pc.binary_slice(texts.view(pa.binary()), 1, -1).view(pa.string())
        texts = inner if is_string.all() else pc.if_else(buffers.mask_of(is_string), inner, texts)
        if not (buffers.bytes_of(self.raw) == ord("\\")).any():
            return texts
        is_escaped = is_string & buffers.flags_of(pc.match_substring(self.raw, "\\"))
        if not is_escaped.any():
            return texts
        plain = _STRINGS.decode(b"[%b]" % b",".join(self._chosen(is_escaped)))
        return pc.replace_with_mask(texts, buffers.mask_of(is_escaped), buffers.texts_of(plain))

    def _chosen(self, which: np.ndarray) -> list[bytes]:
        return list(self.raw.view(pa.binary()).filter(buffers.mask_of(which)).to_pylist())

    def _misfits(self, sign: bytes, path: str, noun: str) -> dict[int, str]:
        """Word the fault of each value of another kind. PHP's [] passes for an object."""
        is_odd = ~(self.begin_with(sign) | self.is_null)
        odd = zip(np.flatnonzero(is_odd).tolist(), self._chosen(is_odd), strict=True)
        return self.faults | {
            row: f"{path} is {quoted(text.decode())}, not {noun}"
            for row, text in odd
            if text.strip(b"[] \t\n")
        }

    def objects(self, path: str) -> "Objects":
        """Parse these values, which stand at `path`, one level deeper."""
        is_object = self.begin_with(b"{")
        found = map(OBJECT.decode, self._chosen(is_object))
        members = [next(found) if is_one else _NO_MEMBERS for is_one in is_object.tolist()]
        return Objects(members, f"{path}.", self._misfits(b"{", path, "an object"))

    def elements(self, path: str) -> tuple["Values", np.ndarray, dict[int, str]]:
        """Return the arrays' elements, the record of each, and the faults of other values."""
        is_array = self.begin_with(b"[")
        arrays = list(map(_ARRAY.decode, self._chosen(is_array)))
        owners = np.repeat(np.flatnonzero(is_array), np.array(list(map(len, arrays)), int))
        values = Values.of([element for array in arrays for element in array])
        return values, owners, self._misfits(b"[", path, "an array")


class Objects:
    """Some objects, and the objects within them as far as paths have led there."""

    def __init__(
        self, members: list[dict[str, Any]], prefix: str = "", faults: dict[int, str] | None = None
    ) -> None:
        self._members, self._prefix, self._faults = members, prefix, faults or {}
        self._inner: dict[str, Objects] = {}

    def keys(self) -> list[str]:
        """List the members' names in the order in which they first come."""
        count, found = len(set[str]().union(*self._members)), dict[str, Any]()
        for members in self._members:  # The first few have them all, as a rule.
            found |= members
            if len(found) == count:
                break
        return list(found)

    def paths(self) -> list[str]:
        """List the names that have been within reach, to suggest one."""
        own = [self._prefix + key for key in self.keys()]
        return own + [path for inner in self._inner.values() for path in inner.paths()]

    def has(self, key: str) -> bool:
        return any(key in each for each in self._members)

    def member(self, key: str) -> Values:
        found = Values.of(list(map(dict.get, self._members, repeat(key), repeat(b""))))
        return Values(found.raw, self._faults)

    def inner(self, key: str) -> "Objects":
        if key not in self._inner:
            self._inner[key] = self.member(key).objects(self._prefix + key)
        return self._inner[key]

    def at(self, path: str) -> Values:
        """Return the values at a path, whose names may hold dots of their own."""
        found = self.member(path)
        for dot in (at for at, letter in enumerate(path) if letter == "."):
            key = path[:dot]
            if key in self._inner or self.has(key):
                found = found.otherwise(self.inner(key).at(path[dot + 1 :]))
        return found
