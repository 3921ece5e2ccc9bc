"""`deletes: within`: the groups of rows that a load gives whole, held against the published ones.

A source of files, or one with erased rows, stages a table of them (`pipeline/deliveries.py`). Any
other source's groups are those of its staged rows.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from etl_assets.engines.conditions import among, columns_of, same
from etl_assets.engines.scope import Scope, operation
from etl_assets.engines.session import Session
from etl_assets.project.types import Name
from etl_assets.publish.outcome import Outcome
from etl_assets.publish.tombstones import Tombstones

WHOLE = "G"
"""The OPERATION of a group that some file has whole."""
LACKED = "D"
"""The OPERATION of a key that one file of the load has, and that another deletes."""


@dataclass(frozen=True)
class WholeGroups(Scope):
    """The rows that share their group with the load, in a table with no key."""

    within: Sequence[str]
    groups: Name | None

    def replaced(self, session: Session, staged: Name) -> str:
        values = columns_of(session, "t", self.within)
        known = " and ".join(f"{value} is not null" for value in values)
        return f"({known} and {among(session, values, self.groups or staged, self.within)})"


class Groups:
    """Writes the SQL about a keyed load's groups. Staged rows are s, and published ones t."""

    def __init__(self, outcome: Outcome) -> None:
        basis, session, staging = outcome.basis, outcome.session, outcome.engine.staging
        self._outcome, self._session, self._within = outcome, session, basis.table.within
        self._table = basis.groups
        self._whole: str | None = None
        if self._table:
            self._whole = self._listed(self._table, WHOLE)
            if outcome.plan.current:
                compared = [*self._within, *outcome.key]
                staging.collate_like(self._table, outcome.plan.current.name, compared)
        elif not basis.has_rejects():
            self._whole = outcome.staged
        self._latest = basis.table.latest_of_groups
        self._is_timed = self._latest in outcome.before and not basis.full
        self._emptied: str | None = None
        if self._latest:
            self._remember_emptied(self._latest)

    def _listed(self, table: Name, kind: str) -> str:
        is_kind = f"{operation(self._session, 'k')} = '{kind}'"
        return f"(select * from {self._session.table(table)} k where {is_kind})"

    def _match(self, staged: str) -> str:
        """Write that the published row is of the group of the row with this alias."""
        stored, loaded = self._outcome.stored, self._outcome.loaded
        return " and ".join(f"{stored(name)} = {loaded(name, staged)}" for name in self._within)

    def _distinct(self, rows: str, more: str = "") -> str:
        names = ", ".join(columns_of(self._session, "k", self._within))
        return f"(select {names}{more} from {rows} k group by {names})"

    def _remember_emptied(self, latest: str) -> None:
        """Give a tombstone to each group that is left with no row to tell its `latest`."""
        outcome, session = self._outcome, self._session
        tombstones = Tombstones(outcome, "emptied", self._within, latest)
        self._emptied = tombstones.counting(outcome.staged)
        if self._whole:
            filled = self._distinct(outcome.split()[0])
            empty = (
                f"(select s.* from {self._whole} s left join {filled} k "
                f"on {same(session, 'k', 's', self._within)} "
                f"where k.{session.quote(self._within[0])} is null)"
            )
            tombstones.add(empty, tombstones.counting(empty))

    def lost(self) -> Iterator[str]:
        """Yield all that follows FROM for the published rows that the load deletes by lacking."""
        outcome, latest = self._outcome, self._latest
        if not self._whole:
            return
        lacks = f"not exists (select 1 from {outcome.staged} s where {outcome.match()})"
        groups = self._distinct(self._whole)
        if latest and self._is_timed:
            ours = outcome.ordered(latest, outcome.loaded(latest, "k"))
            theirs = outcome.ordered(latest, outcome.stored(latest))
            groups = self._distinct(self._whole, f", max({ours}) as etl_latest")
            lacks += f" and ({theirs} is null or {theirs} <= w.etl_latest)"
        yield f"{groups} w join {outcome.target} t on {self._match('w')} where {lacks}"
        if self._table and not set(self._within) <= set(outcome.key):
            # A key that moved to another group, and left that in the same load.
            yield (
                f"{self._listed(self._table, LACKED)} d join {outcome.target} t "
                f"on {outcome.match('t', 'd')} left join {groups} w on {self._match('w')} "
                f"where w.{self._session.quote(self._within[0])} is null and {lacks}"
            )

    def was_lacked(self) -> str:
        """Write that a file of the load has deleted the staged row's key before it returned."""
        if not self._table:
            return "1 = 0"
        session, key = self._session, self._outcome.key
        is_lacked = f"{operation(session, 'k')} = '{LACKED}'"
        return among(session, columns_of(session, "s", key), self._table, key, is_lacked)

    def unless_outdated(self, rows: str, exempt: str = "1 = 0") -> str:
        """Give SQL for these staged rows, less those of a record older than the published one."""
        outcome, session, latest = self._outcome, self._session, self._latest
        if not (latest and self._is_timed):
            return rows
        names = [f"c{number}" for number in range(len(self._within))]
        listed = [*zip(self._within, names, strict=True), (latest, "etl_latest")]
        values = ", ".join(f"{outcome.stored(name)} as {alias}" for name, alias in listed)
        groups = self._distinct(outcome.staged)
        times = f"select {values} from {groups} w join {outcome.target} t on {self._match('w')}"
        if self._emptied:
            values = ", ".join(columns_of(session, "g", [*self._within, latest]))
            equal = (f"g.{session.quote(n)} = {outcome.loaded(n, 'w')}" for n in self._within)
            times += (
                f" union all select {values} from {groups} w "
                f"join {self._emptied} g on {' and '.join(equal)}"
            )
        greatest, by = f"max({outcome.ordered(latest, 'etl_latest')})", ", ".join(names)
        newest = f"select {by}, {greatest} as etl_latest from ({times}) u group by {by}"
        match = " and ".join(f"p.{alias} = {outcome.loaded(name)}" for name, alias in listed[:-1])
        ours = outcome.ordered(latest, outcome.loaded(latest))
        return (
            f"(select s.* from {rows} s left join ({newest}) p on {match} "
            f"where p.etl_latest is null or {ours} >= p.etl_latest or {exempt})"
        )
