"""What a column holds, in words that can be stored and compared."""

import hashlib
from typing import NamedTuple, Self

EVERY_COLUMN = "*"
"""In place of a column's name, it asks for a term that changes with any of a table's columns."""


class Term(NamedTuple):
    """A value's origin, such as `id in customers`. No alias or layout of a query changes it."""

    text: str
    aliases: frozenset[tuple[str, str]] = frozenset()
    """What each table that passes it on unchanged calls it, with that table's `source_digest`."""

    @classmethod
    def computed(cls, expression: str) -> Self:
        return cls(f"={hashlib.sha256(expression.encode()).hexdigest()[:24]}")
