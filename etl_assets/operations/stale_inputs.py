"""Whether a table has changed since a period was built from it."""

import datetime as dt
from collections.abc import Iterable, Iterator
from functools import cache

from etl_assets.ledger.provenance import Input
from etl_assets.ledger.publications import Publication
from etl_assets.pipeline.inputs import Inputs, ledger_of
from etl_assets.pipeline.outdated import sharing_time
from etl_assets.pipeline.target import Target
from etl_assets.project.model.steps import Table
from etl_assets.project.periods import Hour


class InputHistory:
    """One input of a table with a period. One with no period passes on what it read of periods."""

    def __init__(self, target: Target, inputs: Inputs, name: str, now: Input) -> None:
        run = target.run
        self._target, self._name, self._now = target, name, now
        self._table = other = run.project.tables[name]
        self._times = {each.load_id: each.published_at for each in inputs.history(name, now)}
        above = [name] if other.period or other.view else run.whole.ancestors(name, of_rows=True)
        periodic = (run.project.tables.get(each) for each in above)
        self._newest = [(each, _newest(target, each)) for each in periodic if each and each.period]
        self._restatement = cache(inputs.restatement)

    def has_changed(
        self,
        own: Publication,
        read: Input | None,
        within: dt.date | None = None,
        *,
        minds_longer: bool = True,
    ) -> bool:
        """Whether it has changed since it was so `read`: in that period, or `within` a part.

        A period longer than the part is loaded again with each later part, so it may be ignored.
        """
        if read and abs(read.load) not in self._times:  # Its ledger was made anew.
            return True
        if read and read.last_purge != self._now.last_purge:
            return True
        if not self._table.period and self._restatement(self._name, read, self._now):
            return True
        since = self._times[abs(read.load)] if read else own.published_at
        return any(
            published[period] > since
            for table, published in self._newest
            if minds_longer or not within or _fits(table, within)
            for period in (None, *self._sharing_time(table, own, within))
            if period in published
        )

    def parts_of(self, own: Publication) -> Iterator[dt.date]:
        """Yield its published days or hours that share time with a period."""
        for table, published in self._newest:
            if table.period and table.period.every in ("hour", "day"):
                yield from (each for each in self._sharing_time(table, own) if each in published)

    def _sharing_time(
        self, table: Table, own: Publication, within: dt.date | None = None
    ) -> Iterable[dt.date]:
        project = self._target.run.project
        assert own.period and table.period
        if within:
            return table.period.between(within, within, project.zone)
        return sharing_time(project, table, self._target.table, own.period)


def _fits(table: Table, part: dt.date) -> bool:
    """Whether the table's periods are no longer than this day or hour."""
    lengths = ("hour",) if isinstance(part, Hour) else ("hour", "day")
    return bool(table.period and table.period.every in lengths)


def _newest(target: Target, table: Table) -> dict[dt.date | None, dt.datetime]:
    """Say when each period of a table was last written, and under None when all of it was."""
    for production in (False, True) if target.run.project.environment else (False,):
        with ledger_of(target, table, production=production) as (ledger, name):
            if history := ledger and ledger.publications.history(name):
                return {each.period: each.published_at for each in reversed(history)}
    return {}
