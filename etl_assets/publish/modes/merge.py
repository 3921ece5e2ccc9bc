"""`mode: merge`: a load inserts, updates and deletes by key."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from etl_assets.engines.conditions import among, columns_of, same
from etl_assets.engines.scope import Scope
from etl_assets.engines.session import Session
from etl_assets.project.types import Name
from etl_assets.publish.groups import Groups, WholeGroups
from etl_assets.publish.mode_context import ModeContext
from etl_assets.publish.outcome import Derived, Outcome, flagged_rows
from etl_assets.publish.tombstones import Tombstones


@dataclass
class KeyedRows(Scope):
    """The rows that have the key of a row of `source`."""

    merge_key: Sequence[str] = ()
    source: Name | None = None
    removal: str | None = None
    updates: Sequence[str] | None = None

    def replaced(self, session: Session, staged: Name) -> str:
        key = columns_of(session, "t", self.merge_key)
        return among(session, key, self.source or staged, self.merge_key)

    def staying(self, session: Session, staged: Name) -> str:
        match = same(session, "k", "t", self.merge_key)
        return f"not exists (select 1 from {session.table(self.source or staged)} k where {match})"


class KeyedOutcome(KeyedRows, Derived):
    """The part of a scope that merge and history have in common."""

    def __init__(self, basis: ModeContext) -> None:
        super().__init__(basis.table.primary_key, basis.outcome, None if basis.is_first else "D")
        deletes = basis.table.deletes
        self.basis, self.when = basis, deletes and deletes.when
        self.missing = bool(deletes and deletes.missing) or (basis.rebuilds and not basis.verifies)
        self.mark = deletes and deletes.mark
        self.ended_by = [self.mark] if self.mark else []
        self.source_wins = basis.full or basis.table.gives_current_state
        """Whether a key's newest staged row counts, though the table has a greater `latest`."""

    def groups(self, outcome: Outcome) -> Groups | None:
        return Groups(outcome) if self.basis.table.within else None

    def lost(self, outcome: Outcome, groups: Groups | None) -> Iterator[str]:
        """Yield all that follows FROM for the published rows whose keys the source has dropped."""
        basis = self.basis
        if basis.keys and basis.keys_sought_by:
            if not basis.has_rejects():
                yield _sought_in_vain(outcome, basis.keys, basis.keys_sought_by)
        elif self.missing:
            if basis.keys or not basis.has_rejects():  # Or a reject may be any of those keys.
                keys = outcome.session.table(basis.keys) if basis.keys else outcome.staged
                lacks = f"not exists (select 1 from {keys} s where {outcome.match()})"
                yield f"{outcome.target} t where {lacks}"
        elif groups:
            yield from groups.lost()

    def bury(self, outcome: Outcome, flagged: str | None) -> tuple[str | None, str]:
        """Give the load's deletes their tombstones, and return the earlier ones that concern it.

        That is SQL for them, if there are any, and the condition that one is later than the staged
        row. A source that says what is true now needs none.
        """
        table = self.basis.table
        is_complete = table.gives_current_state or bool(table.deletes and table.deletes.missing)
        if is_complete or not (flagged and table.latest_column):
            return None, "1 = 0"
        tombstones = Tombstones(outcome, "deleted", outcome.key, table.latest_column)
        counting = tombstones.counting(outcome.staged)
        tombstones.add(flagged, counting)
        if self.source_wins or not counting:
            return None, "1 = 0"
        return counting, tombstones.is_later(counting)

    def offered(self, session: Session, staged: Name) -> str:
        table = session.table(staged)
        return flagged_rows(session, table, self.when, 0) if self.when else table


def _sought_in_vain(outcome: Outcome, keys: Name, columns: Sequence[str]) -> str:
    """Give all that follows FROM for the published rows that the load has sought and not found."""
    session, values = outcome.session, [outcome.stored(name) for name in columns]
    lacks = f"not exists (select 1 from {outcome.staged} s where"
    if set(columns) == set(outcome.key):  # Then only the keys that are gone are looked up.
        is_gone = f"{lacks} {same(session, 's', 'k', columns)})"
        return f"{outcome.target} t where {among(session, values, keys, columns, is_gone)}"
    is_gone = f"{lacks} {outcome.match()})"
    return f"{outcome.target} t where {among(session, values, keys, columns)} and {is_gone}"


class Merge(KeyedOutcome):
    """A merge in which a staged row may lose to the published one, or delete it."""

    def derive(self, outcome: Outcome) -> None:
        offered, flagged = outcome.split()
        groups, (_, is_buried) = self.groups(outcome), self.bury(outcome, flagged)
        if not outcome.plan.current:
            outcome.add(outcome.loaded_row, f"{offered} s")
            return
        if groups:
            offered = groups.unless_outdated(offered)
        target, wins = f"{outcome.target} t", self._wins(outcome, groups)
        key = f"t.{outcome.session.quote(outcome.key[0])}"
        is_live = f"{key} is not null and {self.live(outcome.session, 't', list(outcome.before))}"
        outcome.add(
            outcome.loaded_row,
            f"{offered} s left join {target} on {outcome.match()} "
            f"where ({key} is null or ({wins} and {outcome.differs(outcome.columns)})) "
            f"and (({is_live}) or not ({is_buried}))",
        )
        if flagged:
            # A marked row takes the delete's place in time, so that no older row revives it.
            latest = self.basis.table.latest_column
            self._remove(
                outcome,
                f"{flagged} s join {target} on {outcome.match()} where {wins}",
                {latest: outcome.loaded(latest)} if latest and latest not in outcome.key else {},
            )
        for source in self.lost(outcome, groups):
            self._remove(outcome, source, {})

    def _wins(self, outcome: Outcome, groups: Groups | None) -> str:
        latest = self.basis.table.latest_column
        if self.source_wins or not latest or latest not in outcome.before:
            return "1 = 1"
        theirs, ours = (
            outcome.ordered(latest, v(latest)) for v in (outcome.stored, outcome.loaded)
        )
        wins = [f"{theirs} is null", f"{ours} >= {theirs}"]
        if groups:
            wins.append(groups.was_lacked())
            if self.mark and self.mark in outcome.before:
                wins.append(f"{outcome.stored(self.mark)} is not null")  # As if it were gone.
        return f"({' or '.join(wins)})"

    def _remove(self, outcome: Outcome, source: str, values: dict[str, str]) -> None:
        if not self.mark:
            outcome.add(outcome.only(outcome.stored_row, outcome.key), source, "D")
            return
        live = self.live(outcome.session, "t", list(outcome.before))
        marked = outcome.stored_row | values | {self.mark: outcome.bound("now", self.mark)}
        outcome.add(marked, f"{source} and {live}", now=self.basis.started_at)


def scope(basis: ModeContext) -> Scope:
    table = basis.table
    if table.within and not table.key:
        return WholeGroups(table.within, basis.groups)
    if basis.is_first:
        is_plain = not ((table.deletes and table.deletes.when) or table.latest_of_groups)
    else:
        may_lose = table.latest_column and not (basis.full or table.gives_current_state)
        # An unchanged row keeps its stamps, so a partner must not read the staged ones.
        shows_stamps = table.stamps and basis.has_partners
        is_plain = not (table.deletes or table.within or may_lose or shows_stamps)
    return KeyedRows(table.key) if is_plain else Merge(basis)
