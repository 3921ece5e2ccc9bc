"""`mode: history`: every version of each key, with the time for which it was valid.

Each key that a load touches gets its timeline written anew, from events. An event is a row of the
scratch table whose `valid_from` is its time, and whose OPERATION is one of the letters below.
"""

import datetime as dt
from typing import Any

from etl_assets.engines.conditions import among, columns_of, same
from etl_assets.engines.scope import Scope, operation
from etl_assets.errors import EtlError
from etl_assets.project.model.modes import VALID_FROM, VALID_TO
from etl_assets.project.types import ColumnType, Name
from etl_assets.publish.mode_context import ModeContext
from etl_assets.publish.modes.merge import KeyedOutcome
from etl_assets.publish.outcome import Outcome

# Of a key's events at one time, the last in this order counts.
ENDED = "a"
"""A published version ends."""
SEEN = "b"
"""A published version was last updated, in columns that are not tracked."""
BEGAN = "c"
"""A published version begins."""
LOADED = "d"
DELETED = "e"
MARKED = "m"
"""No part of the timeline: the key's current version gets its mark."""


class History(KeyedOutcome):
    """The versions of the keys that the load changes."""

    def __init__(self, basis: ModeContext) -> None:
        super().__init__(basis)
        self.ended_by = [*self.ended_by, VALID_TO]

    def derive(self, outcome: Outcome) -> None:
        if outcome.plan.current and VALID_TO not in outcome.before:
            raise EtlError.value_free(
                f"the table has {VALID_FROM}, but no column {VALID_TO}. Add it."
            )
        events = _Events(self, outcome)
        events.add_loaded()
        if outcome.plan.current:
            events.add_missing()
            events.add_published()
        _write_versions(outcome, events.table)
        if self.mark:
            _mark(outcome, events.table, self.mark)
        if outcome.plan.current:
            events.delete_superseded()


class _Events:
    """The gatherer of a history's events. A staged row is s, and its key's current version t."""

    def __init__(self, scope: History, outcome: Outcome) -> None:
        self.scope, self.outcome, self.session = scope, outcome, outcome.session
        self.table, self.latest = outcome.open_scratch(), scope.basis.table.latest_column
        self.now = _as(scope.basis.started_at, outcome.columns[VALID_FROM].type)
        if self.now is None and (scope.missing and not scope.mark):
            raise EtlError.value_free(
                f"a missing key's version ends when the load starts, and {self.latest} is not "
                "a date or a timestamp. Remove `missing`, or give `mark`."
            )
        self.begins, self.ends = columns_of(self.session, "t", [VALID_FROM, VALID_TO])

    def _add(self, values: dict[str, str], at: str, source: str, kind: str) -> None:
        values = {n: value for n, value in values.items() if n != VALID_TO} | {VALID_FROM: at}
        binds = {"now": self.now, "started": self.scope.basis.started_at}
        self.outcome.add(values, source, kind, self.table, **binds)

    def _later(self, a: str, b: str) -> str:
        """Write that one time is later than another, which is false if either is NULL."""
        return f"{self.outcome.ordered(VALID_FROM, a)} > {self.outcome.ordered(VALID_FROM, b)}"

    def _observed(self, alias: str) -> str:
        """Write the time up to which a published version is known to hold."""
        begins = f"{alias}.{self.session.quote(VALID_FROM)}"
        if self.latest not in self.outcome.before:
            return begins
        seen = self.outcome.stored(self.latest or "", alias)
        return f"case when {self._later(seen, begins)} then {seen} else {begins} end"

    def _known_until(self, alias: str) -> str:
        """Write the last time of which a published version tells."""
        return f"coalesce({alias}.{self.session.quote(VALID_TO)}, {self._observed(alias)})"

    def _present(self, match: str) -> str:
        """Write the load's start, or a later time that its key's rows (h, by `match`) have."""
        now = self.outcome.bound("now", VALID_FROM)
        if not self.outcome.plan.current:
            return now
        known = self._known_until("h")
        ahead = (
            f"select max({known}) from {self.outcome.target} h where {match} and {known} > {now}"
        )
        return f"coalesce(({ahead}), {now})"

    def _is_newest(self) -> str:
        outcome, latest = self.outcome, self.latest
        if not latest:
            return "1 = 1"
        newer = self._later(*(outcome.loaded(latest, alias) for alias in "ns"))
        match = same(self.session, "n", "s", outcome.key)
        return f"not exists (select 1 from {outcome.staged} n where {match} and {newer})"

    def _time(self) -> str:
        """Write the time of a staged row."""
        outcome, latest, scope = self.outcome, self.latest, self.scope
        if not latest:
            return self._present(outcome.match("h"))
        own = outcome.loaded(latest)
        if latest not in outcome.before:
            return own
        cases = []
        # A version that was moved to a load's start takes the rows from before that start.
        seen = outcome.stored(latest)
        cases.append(
            f"when {self._later(self.begins, own)} and not {self._later(seen, own)} "
            f"then {self.begins}"
        )
        if self.now is not None and (scope.missing or scope.basis.full):
            # The source says what is true now, though its row is older than what we know.
            known = self._known_until("h")
            behind = (
                f"select 1 from {outcome.target} h where {outcome.match('h')} and {known} > {own}"
            )
            returns = "1 = 1" if scope.basis.full else f"{self.begins} is null"
            cases.append(
                f"when {returns} and {self._is_newest()} and exists ({behind}) "
                f"then {self._present(outcome.match('h'))}"
            )
        return f"case {' '.join(cases)} else {own} end"

    def add_loaded(self) -> None:
        outcome, mark = self.outcome, self.scope.mark
        offered, flagged = outcome.split()
        current = changed = ""
        if outcome.plan.current:
            current = f"left join {outcome.target} t on {outcome.match()} and {self.ends} is null"
            names = (name for name in outcome.columns if name not in (VALID_FROM, VALID_TO))
            changed = f"where {self.begins} is null or {outcome.differs(names)}"
        self._add(outcome.loaded_row, self._time(), f"{offered} s {current} {changed}", LOADED)
        if not flagged:
            return
        named = outcome.only(outcome.loaded_row, [*outcome.key, *filter(None, [self.latest])])
        if not mark:
            time = outcome.loaded(self.latest) if self.latest else self._time()
            self._add(named, time, f"{flagged} s {current}", DELETED)
            return
        now = outcome.bound("started", mark)
        named[mark] = f"coalesce({outcome.stored(mark)}, {now})" if mark in outcome.before else now
        self._add(named, self._time(), f"{flagged} s {current} where {self._is_newest()}", MARKED)

    def add_missing(self) -> None:
        outcome, mark = self.outcome, self.scope.mark
        if not self.scope.missing:
            return
        source = (
            f"{outcome.target} t where {self.scope.live(self.session, 't', list(outcome.before))} "
            f"and {self.scope.is_missing(outcome)}"
        )
        key = outcome.only(outcome.stored_row, outcome.key)
        if mark:
            key[mark] = outcome.bound("started", mark)
            self._add(key, self._observed("t"), source, MARKED)
        else:
            time = self._present(same(self.session, "h", "t", outcome.key))
            self._add(key, time, source, DELETED)

    def _touched(self) -> str:
        """Give SQL for the versions that the load touches. With no `latest`, no older ones."""
        outcome = self.outcome
        key = [outcome.stored(name) for name in outcome.key]
        touched = f"{outcome.target} t where {among(self.session, key, self.table, outcome.key)}"
        if self.latest or self.now is None:
            return touched
        is_past = self._later(outcome.bound("now", VALID_FROM), self.ends)
        return f"{touched} and ({self.ends} is null or not ({is_past}))"

    def add_published(self) -> None:
        outcome, touched = self.outcome, self._touched()
        outcome.engine.staging.analyze(self.table, columns=outcome.key)
        row, seen = outcome.stored_row, self._observed("t")
        self._add(row, self.begins, touched, BEGAN)
        self._add(
            outcome.only(row, outcome.key),
            self.ends,
            f"{touched} and {self.ends} is not null",
            ENDED,
        )
        if self.latest in outcome.before:
            within = f"({self.ends} is null or {self._later(self.ends, seen)})"
            self._add(
                row, seen, f"{touched} and {self._later(seen, self.begins)} and {within}", SEEN
            )

    def delete_superseded(self) -> None:
        """Delete a version that a delete at its very beginning leaves no time."""
        outcome, session = self.outcome, self.session
        key = [*outcome.key, VALID_FROM]
        table, kind = session.table(self.table), operation(session, "e")
        outcome.add(
            {name: f"e.{session.quote(name)}" for name in key},
            f"(select {', '.join(columns_of(session, 'e', key))} from {table} e "
            f"group by {', '.join(columns_of(session, 'e', key))} "
            f"having max(case when {kind} = '{BEGAN}' then 1 else 0 end) = 1 "
            f"and max(case when {kind} = '{DELETED}' then 1 else 0 end) = 1) e",
            "D",
        )


def _write_versions(outcome: Outcome, events: Name) -> None:
    """Write a version between each two boundaries, with the values of its last event."""
    session, table = outcome.session, outcome.basis.table
    kind, at = operation(session, "e"), f"e.{session.quote(VALID_FROM)}"
    key = ", ".join(columns_of(session, "e", outcome.key))
    timeline = f"partition by {key} order by {outcome.ordered(VALID_FROM, at)}"
    tracked = table.track or [
        name for name in outcome.columns if name not in (*table.added_columns, *table.stamps)
    ]
    order = f"{kind} desc"
    if latest := table.latest_column:
        order += f", {outcome.ordered(latest, f'e.{session.quote(latest)}')} desc"
    ranked = (
        f"select e.*, row_number() over (partition by {key}, {at} order by {order}) as etl_rank, "
        f"max(case when {kind} = '{BEGAN}' then 1 else 0 end) over (partition by {key}, {at}) "
        f"as etl_began, case when {kind} in ('{ENDED}', '{DELETED}') then 1 else 0 end "
        f"as etl_gone, {outcome.digest('e', tracked)} as etl_values "
        f"from {session.table(events)} e where {kind} <> '{MARKED}'"
    )
    bounded = (
        f"select e.*, case when etl_gone = 0 and etl_began = 0 and lag(etl_gone) over ({timeline}) "
        f"= 0 and lag(etl_values) over ({timeline}) = etl_values then 0 else 1 end as etl_boundary "
        f"from ({ranked}) e where etl_rank = 1"
    )
    numbered = (
        f"select e.*, sum(etl_boundary) over ({timeline} rows unbounded preceding) as etl_version, "
        f"lead({at}) over ({timeline}) as etl_to, lead(etl_boundary) over ({timeline}) as etl_last "
        f"from ({bounded}) e"
    )
    version = f"partition by {key}, etl_version order by {outcome.ordered(VALID_FROM, at)}"
    dated = f"select e.*, first_value({at}) over ({version}) as etl_from from ({numbered}) e"
    values = {name: f"e.{session.quote(name)}" for name in outcome.columns}
    outcome.add(
        values | {VALID_FROM: "etl_from", VALID_TO: "etl_to"},
        f"({dated}) e where etl_gone = 0 and coalesce(etl_last, 1) = 1",
    )


def _mark(outcome: Outcome, events: Name, mark: str) -> None:
    """Mark a key as deleted, unless it has a newer row than the delete."""
    session = outcome.session
    time = outcome.ordered(VALID_FROM, f"s.{session.quote(VALID_FROM)}")
    match = [
        same(session, "t", "s", outcome.key),
        f"{operation(session, 's')} = '{MARKED}'",
        f"t.{session.quote(VALID_TO)} is null",
    ]
    if latest := outcome.basis.table.latest_column:
        match.append(f"{outcome.ordered(latest, f't.{session.quote(latest)}')} <= {time}")
    values = {mark: f"s.{session.quote(mark)}"}
    session.execute(
        outcome.engine.publisher.update_from(
            outcome.basis.outcome, events, values, " and ".join(match)
        )
    )


def _as(moment: dt.datetime, type: ColumnType | None) -> Any:
    """Give a moment as a value of this type, or None if the type holds no point in time."""
    values = {
        "timestamptz": moment,
        "timestamp": moment.replace(tzinfo=None),
        "date": moment.date(),
    }
    return values.get(type.name if type else "")


def scope(basis: ModeContext) -> Scope:
    return History(basis)
