"""The planner: whether a table is skipped, added to, built from nothing or stopped, and why."""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from etl_assets.ledger.provenance import Input, Provenance
from etl_assets.planning.rebuilds import ASKED, DROPPED, EMPTIED, Cause
from etl_assets.project.model.steps import Table
from etl_assets.project.periods import Hour, day_of


@dataclass(frozen=True)
class Decision:
    """What a load does. The reason completes "because …"."""

    word: ClassVar[str]
    reason: str


@dataclass(frozen=True)
class Skip(Decision):
    """Nothing is read, since the table is right as it is."""

    word = "skip"


@dataclass(frozen=True)
class Increment(Decision):
    """Some of the published rows stay."""

    word = "increment"
    is_full: bool = False
    """Whether the source gives all its rows, which then win over the published ones."""


@dataclass(frozen=True)
class Rebuild(Decision):
    """The load's rows are all that the table will have."""

    word = "rebuild"
    cause: Cause | None = None
    """None if that is so in each load, or in the first."""


@dataclass(frozen=True)
class Stop(Decision):
    """No load can give the right rows."""

    word = "stop"


@dataclass(frozen=True)
class Offer:
    """What a source has, held against a record of what the table has read from it."""

    has_nothing_new: bool = False
    """Whether it leaves out what was published, and so has no row to give."""
    nothing_new: str = "there is no new file"
    """How to say that."""
    is_as_recorded: bool = True
    """False if it has files, and they are not those of the record."""
    has_all_dates: bool = False
    """Whether a rebuild also gets the rows of earlier runs' dates."""
    lacks: str | None = None
    """A file that the table holds and that is gone, if all are to be read."""
    shortfall: str | None = None
    """Why a load of only its changes would not bring all that it has gained."""


@dataclass(frozen=True)
class Situation:
    """All that the planner knows about one table in one run."""

    table: Table
    date: dt.date
    exists: bool = False
    published_for: dt.date | None = None
    """The date of its last publication."""
    is_dated: bool = False
    """Whether its rows depend on the date."""
    comparable: Provenance | None = None
    """The record of its last load, where that had the same recipe. See `comparable`."""
    full: bool = False
    rewind: bool = False
    rebuild: bool = False
    verify: bool = False
    forward_only: bool = False
    """Whether the run has --forward-only for the table."""
    was_published: bool = False
    was_emptied: bool = False
    redefinition: Cause | None = None
    """How its definition differs from that which gave the published rows, or the period's."""
    restatements: Sequence[Cause] = ()
    """How its inputs have taken back rows since then."""

    @property
    def cause(self) -> Cause | None:
        """Why the published rows cannot be built upon, and what was built upon them neither."""
        if self.was_published and not self.table.is_whole:
            if not self.exists:
                return DROPPED
            if self.was_emptied:
                return EMPTIED
        causes = [each for each in self._changes if each not in self.waived]
        if causes and not (self.rebuild and self.table.is_incremental):
            return next((each for each in causes if not each.undoes), causes[0])
        return ASKED if self.rebuild and self.table.is_incremental else None

    @property
    def waived(self) -> list[Cause]:
        """The changes that are to reach new rows only."""
        if self.redefinition and self.redefinition.is_of_key:
            return []
        if self.forward_only and not self.table.is_whole:
            return self._changes
        if (source := self.table.source).ignores_rebuilds and not self.table.is_whole:
            return [c for c in self._changes if source.keeps_past or not (c.undoes or c.purges)]
        if not (self.redefinition and (self.forward_only or self.table.forward_only)):
            return []
        return [self.redefinition, *(each for each in self.restatements if each.is_of_reads)]

    @property
    def _changes(self) -> list[Cause]:
        return [*filter(None, [self.redefinition]), *self.restatements]


def decide(situation: Situation, offer: Offer) -> Decision:
    table = situation.table
    if stop := stop_for(situation):
        return stop
    cause = situation.cause
    if offer.has_nothing_new and not (situation.exists and (cause or situation.waived)):
        return Skip(offer.nothing_new)
    if situation.comparable and offer.is_as_recorded and not cause:
        return Skip("nothing has changed")
    if cause and table.is_incremental and (situation.exists or situation.was_published):
        return _rebuild(situation, cause)
    if not situation.exists:
        return Rebuild("the table does not exist yet")
    if table.is_whole:
        return Rebuild("each load replaces the table")
    if offer.shortfall and table.write_mode.needs_new_rows:
        return Rebuild(offer.shortfall, Cause(offer.shortfall))
    if situation.full:
        return Increment("--full reads all rows again", is_full=True)
    if offer.shortfall and table.is_incremental:
        return Increment(offer.shortfall, is_full=True)
    if table.period:
        return Increment(f"it replaces the period of {situation.date}")
    return Increment(f"mode: {table.write_mode.name} keeps the published rows")


def _rebuild(situation: Situation, cause: Cause) -> Decision:
    """Rebuild an incremental table. For `verify`, a merge's deletes tell what it keeps."""
    table = situation.table
    keeps_by_rule = (table.deletes or table.within) and not table.write_mode.keeps_versions
    if situation.verify and situation.exists and keeps_by_rule:
        return Increment("verify reads all rows again", is_full=True)
    return Rebuild(cause.reason, cause)


def stop_for(situation: Situation) -> Stop | None:
    """Give the part of the decision that does not depend on what the source has."""
    table, date, published = situation.table, situation.date, situation.published_for
    if table.period and table.period.every == "hour" and not isinstance(date, Hour):
        return Stop(f"it is loaded by the hour, and this run is for the day {date}")
    adds_files = table.source.yields_only_new and table.write_mode.needs_new_rows
    if table.period or situation.rewind or adds_files or not (situation.is_dated and published):
        return None
    has_hours = isinstance(date, Hour) and isinstance(published, Hour)
    if date < published if has_hours else day_of(date) < day_of(published):
        return Stop(
            f"it holds the data of {published}, and this run is for {date}. "
            "To go back on purpose, give --rewind"
        )
    return None


def comparable(
    recipe: str | None,
    inputs: Mapping[str, Input],
    standing: Provenance | None,
    own: Provenance | None,
) -> Provenance | None:
    """Return `own`, the record of the period's last publication, if a load could only repeat it.

    `standing` is the table's. Another identity there means that the period went with a drop.
    An input's tells a database that was made anew, whose loads have the same numbers again.
    """
    if not (recipe and standing and own) or (own.recipe, own.identity) != (
        recipe,
        standing.identity,
    ):
        return None
    is_alike = (own.inputs.get(name, now).identity == now.identity for name, now in inputs.items())
    return own if all(is_alike) else None
