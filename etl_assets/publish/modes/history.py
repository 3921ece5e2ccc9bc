"""`mode: history`: every version of each key, with the time for which it was valid.

Each key that a load touches gets its timeline written anew, from events. An event is a row of the
scratch table whose `valid_from` is its time, and whose OPERATION is one of the letters below.
"""

import datetime as dt
from typing import Any

from etl_assets.engines.conditions import among, columns_of, is_decimal_text, same
from etl_assets.engines.scope import Scope, operation
from etl_assets.errors import EtlError
from etl_assets.project.model.modes import VALID_FROM, VALID_TO
from etl_assets.project.types import ColumnType, Name
from etl_assets.publish.groups import Groups
from etl_assets.publish.mode_context import ModeContext
from etl_assets.publish.modes.merge import KeyedOutcome
from etl_assets.publish.outcome import Outcome

# Of a key's events at one time, the last in this order counts.
BURIED = "0"
"""A tombstone. It ends a version, unless a published one has outlived it."""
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
CLOSED = "n"
"""No part of it either: the current version ends at a `latest` that is no point in time."""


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
        offered, flagged = outcome.split()
        groups, (tombstones, is_buried) = self.groups(outcome), self.bury(outcome, flagged)
        events = _Events(self, outcome)
        if groups:
            # The rows of an outdated record still tell the past of the keys that are left.
            is_left = f"{outcome.match('h')} and h.{outcome.session.quote(VALID_TO)} is null"
            exempt = f"exists (select 1 from {outcome.target} h where {is_left})"
            offered = groups.unless_outdated(offered, exempt)
        events.add_loaded(offered, flagged, groups, is_buried)
        if outcome.plan.current:
            for source in self.lost(outcome, groups):
                events.add_lost(source)
            if tombstones and not self.mark:
                events.add_buried(tombstones)
            events.add_published()
        _write_versions(outcome, events.table, has_tombstones=bool(tombstones))
        if self.mark:
            _mark(outcome, events.table, self.mark)
        elif events.now is None and outcome.plan.current:
            _close(outcome, events.table)
        if outcome.plan.current:
            events.delete_superseded()


class _Events:
    """The gatherer of a history's events. A staged row is s, and its key's current version t."""

    def __init__(self, scope: History, outcome: Outcome) -> None:
        self.scope, self.outcome, self.session = scope, outcome, outcome.session
        self.table, self.latest = outcome.open_scratch(), scope.basis.table.latest_column
        self.now = _as(scope.basis.started_at, outcome.columns[VALID_FROM].type)
        deletes = scope.basis.table.deletes
        if self.now is None and deletes and deletes.missing and not scope.mark:
            raise EtlError.value_free(
                f"a missing key's version ends when the load starts, and {self.latest} is not "
                "a date or a timestamp. Remove `missing`, or give `mark`."
            )
        self.begins, self.ends = columns_of(self.session, "t", [VALID_FROM, VALID_TO])
        self.ending = CLOSED if self.now is None else DELETED
        """The event for a key that goes at present."""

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

    def _last_known(self) -> str:
        """Write the last time of which the table tells for the staged row's key."""
        outcome = self.outcome
        known, column = self._known_until("h"), outcome.columns[VALID_FROM]
        is_uuid = column.native == "uuid"  # PostgreSQL has no max of those.
        if is_uuid:
            known = self.session.dialect.sql.exact_text.format(value=known)
        last = f"max({outcome.ordered(VALID_FROM, known)})"
        if is_uuid or is_decimal_text(column):
            last = outcome.engine.publisher.converted(last, column)
        return f"(select {last} from {outcome.target} h where {outcome.match('h')})"

    def _present(self, known: str) -> str:
        """Write the load's start or, if that is earlier or `latest` is no time, this known time."""
        if self.now is None:
            return known
        now = self.outcome.bound("now", VALID_FROM)
        return f"case when {known} > {now} then {known} else {now} end"

    def _by_age(self, offered: str, flagged: str | None) -> tuple[str, str | None]:
        """Give SQL for the newest staged row of each key, and for the older ones if there are any.

        Only the newest are held against their key's versions, which keeps the cost linear.
        `etl_deletes` tells the rows that `deletes.when` flags.
        """
        outcome, latest = self.outcome, self.latest
        rows = f"(select f.*, 0 as etl_deletes from {offered} f"
        rows += f" union all select f.*, 1 from {flagged} f)" if flagged else ")"
        if not latest or not (outcome.plan.current or self.scope.mark):
            return rows, None
        key = ", ".join(columns_of(self.session, "s", outcome.key))
        repeated = f"select 1 as one from {outcome.staged} s group by {key} having count(*) > 1"
        if not self.session.value(f"select count(*) from ({repeated}) r"):
            return rows, None
        order = outcome.ordered(latest, outcome.loaded(latest))
        aged = (
            f"select s.*, row_number() over (partition by {key} order by {order} desc) as etl_age "
            f"from {rows} s"
        )
        return (
            f"(select * from ({aged}) a where etl_age = 1)",
            f"(select * from ({aged}) a where etl_age > 1)",
        )

    def add_loaded(
        self, offered: str, flagged: str | None, groups: Groups | None, is_buried: str
    ) -> None:
        outcome, scope = self.outcome, self.scope
        newest, older = self._by_age(offered, flagged)
        if older:
            self._add_older(older, has_deletes=bool(flagged))
        source, changed = f"{newest} s", "1 = 1"
        if outcome.plan.current:
            source += f" left join {outcome.target} t on {outcome.match()} and {self.ends} is null"
            names = (name for name in outcome.columns if name not in (VALID_FROM, VALID_TO))
            changed = f"({self.begins} is null or {outcome.differs(names)})"
        written = f"{source} where etl_deletes = 0 and {changed}"
        self._add(outcome.loaded_row, self._time(groups, is_buried), written, LOADED)
        if not flagged:
            return
        self._add_deletes(f"{source} where etl_deletes = 1")
        if scope.mark and outcome.plan.current:
            own = outcome.loaded(self.latest) if self.latest else self.begins
            stays_gone = f"{written} and {self._is_gone()} and {is_buried}"
            self._add(self._marked(scope.mark), own, stays_gone, MARKED)

    def _add_older(self, older: str, *, has_deletes: bool) -> None:
        """Add the rows that are not their key's newest, each at its own time."""
        outcome, own = self.outcome, self.outcome.loaded(self.latest or "")
        source = f"{older} s where"
        if self.scope.basis.rebuilds and outcome.plan.current:  # The published past stays.
            key = ", ".join(columns_of(self.session, "s", outcome.key))
            known = (  # DISTINCT keeps a planner from asking this again for each row.
                f"select distinct {key}, {self._last_known()} as etl_known "
                f"from (select distinct {key} from {outcome.staged} s) s"
            )
            source = (
                f"{older} s join ({known}) k on {same(self.session, 'k', 's', outcome.key)} "
                f"where (etl_known is null or {self._later(own, 'etl_known')}) and"
            )
        self._add(outcome.loaded_row, own, f"{source} etl_deletes = 0", LOADED)
        if has_deletes and not self.scope.mark:
            self._add(self._named(), own, f"{source} etl_deletes = 1", DELETED)

    def _time(self, groups: Groups | None, is_buried: str) -> str:
        """Write the time of a key's newest staged row."""
        outcome, latest, scope = self.outcome, self.latest, self.scope
        if not latest:
            return self._present_of_key()
        own = outcome.loaded(latest)
        if latest not in outcome.before:
            return own
        # The source says what is true now, though its row be older than what we know.
        is_true = ["1 = 1"] if scope.source_wins else []
        if scope.missing:
            is_true.append(f"{self.begins} is null")
        if groups:
            is_true += [f"{self._is_gone()} and not ({is_buried})", groups.was_lacked()]
        cases = []
        if is_true:
            is_behind = f"({' or '.join(is_true)}) and {self._is_behind(own)}"
            cases.append(f"when {is_behind} then {self._present_of_key()}")
        cases.append(f"when {self._is_moved(own)} then {self.begins}")
        return f"case {' '.join(cases)} else {own} end"

    def _present_of_key(self) -> str:
        """Write the present time for the staged row's key, whose current version tells the most."""
        if not self.outcome.plan.current:
            return self.outcome.bound("now", VALID_FROM)
        return self._present(f"coalesce({self._observed('t')}, {self._last_known()})")

    def _is_gone(self) -> str:
        """Write that the staged row's key has no current version, or a marked one."""
        is_live = self.scope.live(self.session, "t", list(self.outcome.before))
        return f"not ({self.begins} is not null and {is_live})"

    def _is_behind(self, own: str) -> str:
        """Write that the table knows of the staged row's key at a later time than its own."""
        return self._later(f"coalesce({self._observed('t')}, {self._last_known()})", own)

    def _is_moved(self, own: str) -> str:
        """Write that the current version was moved to a load's start, past this newer row."""
        seen = self.outcome.stored(self.latest or "")
        return f"{self._later(self.begins, own)} and not {self._later(seen, own)}"

    def _named(self) -> dict[str, str]:
        outcome = self.outcome
        return outcome.only(outcome.loaded_row, [*outcome.key, *filter(None, [self.latest])])

    def _marked(self, mark: str) -> dict[str, str]:
        outcome, now = self.outcome, self.outcome.bound("started", mark)
        since = f"coalesce({outcome.stored(mark)}, {now})" if mark in outcome.before else now
        return self._named() | {mark: since}

    def _add_deletes(self, source: str) -> None:
        """Add the deletes that are their key's newest staged row."""
        outcome, latest, mark = self.outcome, self.latest, self.scope.mark
        values, kind = (self._marked(mark), MARKED) if mark else (self._named(), DELETED)
        if not latest:
            self._add(values, self._present_of_key(), source, kind)
            return
        own = outcome.loaded(latest)
        if latest in outcome.before:
            is_now = self._is_behind(own) if self.scope.source_wins else self._is_moved(own)
            is_now = f"case when {is_now} then 1 else 0 end"
            ending = MARKED if mark else self.ending
            self._add(values, self._present_of_key(), f"{source} and {is_now} = 1", ending)
            source += f" and {is_now} = 0"
        self._add(values, own, source, kind)

    def add_lost(self, source: str) -> None:
        """End or mark these published versions, if they are current."""
        outcome, mark = self.outcome, self.scope.mark
        source += f" and {self.scope.live(self.session, 't', list(outcome.before))}"
        key = outcome.only(outcome.stored_row, outcome.key)
        if mark:
            key[mark] = outcome.bound("started", mark)
            self._add(key, self._observed("t"), source, MARKED)
        else:
            self._add(key, self._present(self._observed("t")), source, self.ending)

    def add_buried(self, tombstones: str) -> None:
        outcome, session = self.outcome, self.session
        key = columns_of(session, "g", outcome.key)
        source = f"{tombstones} g where {among(session, key, self.table, outcome.key)}"
        values = dict(zip(outcome.key, key, strict=True))
        self._add(values, f"g.{session.quote(self.latest or '')}", source, BURIED)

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
        lasts = f"({self.ends} is null or {self._later(self.ends, self.begins)})"
        self._add(row, self.begins, f"{touched} and {lasts}", BEGAN)
        ended = f"{touched} and {self.ends} is not null"
        if self.now is None:  # `_close` may have left a version of no length within a later one.
            ended += f" and ({lasts} or not {self._is_spanned()})"
        self._add(outcome.only(row, outcome.key), self.ends, ended, ENDED)
        if self.latest in outcome.before:
            within = f"({self.ends} is null or {self._later(self.ends, seen)})"
            self._add(
                row, seen, f"{touched} and {self._later(seen, self.begins)} and {within}", SEEN
            )

    def _is_spanned(self) -> str:
        """Write that another published version holds from before this one's end until after it."""
        begins, ends = columns_of(self.session, "h", [VALID_FROM, VALID_TO])
        spans = [
            same(self.session, "h", "t", self.outcome.key),
            self._later(self.ends, begins),
            f"({ends} is null or {self._later(ends, self.ends)})",
        ]
        return f"exists (select 1 from {self.outcome.target} h where {' and '.join(spans)})"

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


def _write_versions(outcome: Outcome, events: Name, *, has_tombstones: bool) -> None:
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
    counts, spanned = "etl_rank = 1", ""
    if has_tombstones:
        step = f"case when {kind} = '{BEGAN}' then 1 when {kind} = '{ENDED}' then -1 else 0 end"
        spanned = f", sum({step}) over ({timeline}) as etl_open"
        counts += f" and not ({kind} = '{BURIED}' and etl_open > 0)"
    ranked = (
        f"select e.*, row_number() over (partition by {key}, {at} order by {order}) as etl_rank, "
        f"max(case when {kind} = '{BEGAN}' then 1 else 0 end) over (partition by {key}, {at}) "
        f"as etl_began, case when {kind} in ('{BURIED}', '{ENDED}', '{DELETED}') then 1 else 0 "
        f"end as etl_gone, {outcome.digest('e', tracked)} as etl_values{spanned} "
        f"from {session.table(events)} e where {kind} not in ('{MARKED}', '{CLOSED}')"
    )
    bounded = (
        f"select e.*, case when etl_gone = 0 and etl_began = 0 and lag(etl_gone) over ({timeline}) "
        f"= 0 and lag(etl_values) over ({timeline}) = etl_values then 0 else 1 end as etl_boundary "
        f"from ({ranked}) e where {counts}"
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


def _close(outcome: Outcome, events: Name) -> None:
    """End current versions where no later time can be had. One may be left with no length."""
    session = outcome.session
    match = [
        same(session, "t", "s", outcome.key),
        f"{operation(session, 's')} = '{CLOSED}'",
        f"t.{session.quote(VALID_TO)} is null",
    ]
    values = {VALID_TO: f"s.{session.quote(VALID_FROM)}"}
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
