"""Finds the stored functions and procedures behind a statement, which no name can be led out of."""

import re
from collections.abc import Iterator
from functools import cached_property

from etl_assets.engines.session import Session
from etl_assets.sources.hidden_reads import called_in, routines_of

_PLAIN = {
    *("all", "and", "as", "by", "exists", "from", "in", "join", "not", "on", "or", "over"),
    *("select", "using", "values", "where", "cast", "coalesce", "count", "max", "min", "sum"),
}
"""Words before a bracket for which the catalog is not asked, so that most tests never ask it."""
BUILDS_SQL = re.compile(r"\bexecute\b|\bquery(_table)?\"?\s*\(", re.IGNORECASE)


class Routines:
    """The routines of one database, read when they are first needed."""

    def __init__(self, session: Session) -> None:
        self._session = session

    @cached_property
    def _bodies(self) -> dict[str, str]:
        return routines_of(self._session)

    def behind(self, statement: str) -> Iterator[tuple[str, str]]:
        """Yield the name and the text of each routine that it calls, however indirectly."""
        pending, seen = [statement], set(_PLAIN)
        while pending:
            called = called_in(pending.pop()) - seen
            seen |= called
            for name in sorted(name for name in called if name in self._bodies):
                pending.append(self._bodies[name])
                yield name, self._bodies[name]


def texts_in(sql: str) -> str:
    """Join the string constants of some SQL."""
    return " ".join(re.findall(r"'[^']*'", sql))
