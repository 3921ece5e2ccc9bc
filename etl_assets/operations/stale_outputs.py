"""Whether a period was built from a task's output that is out of date.

A task may write only the rows of its run's day or hour, so each of those is judged by the last
attempt that ran for it.
"""

import datetime as dt
import re
from collections import defaultdict
from collections.abc import Mapping

from etl_assets.ledger.other_ledgers import ledger_in
from etl_assets.ledger.provenance import Input
from etl_assets.ledger.publications import Publication
from etl_assets.ledger.tasks import Attempt
from etl_assets.operations.stale_inputs import InputHistory
from etl_assets.pipeline.target import Target
from etl_assets.project.model.tasks import SqlTask
from etl_assets.project.order.dependencies import DATE_BINDS
from etl_assets.project.periods import Hour, day_of, read_date
from etl_assets.project.row_definition import task_marks
from etl_assets.tasks.records import label_of, restated_outputs, vars_differ, writers_beside

_DAY = dt.timedelta(days=1)
_PICKS_ONE_DATE = re.compile(r"(?<![<>!])=\s*:run_(date|hour)\b|:period_(start|end)")


class TaskHistory:
    """The attempts of one task above a table with a period."""

    def __init__(
        self, target: Target, name: str, now: Input, inputs: Mapping[str, InputHistory]
    ) -> None:
        run, project = target.run, target.run.project
        self._target, self._task, self._now, self._inputs = target, project.tasks[name], now, inputs
        task = self._task  # Only SQL shows that it does not use the date.
        binds = task_marks(project, task) if isinstance(task, SqlTask) else set(DATE_BINDS)
        self.is_dated, self._is_hourly = not binds.isdisjoint(DATE_BINDS), ":run_hour" in binds
        texts = map(project.sql_text, task.sql) if isinstance(task, SqlTask) else ()
        self._picks_one_date = any(map(_PICKS_ONE_DATE.search, texts))
        self._writers = writers_beside(run, task)
        self._attempts = defaultdict[dt.date | None, list[Attempt]](list)
        with ledger_in(project, project.connection_of(task), target.ledger) as ledger:
            done = ledger.tasks.done(label_of(run, task)) if ledger else []
        for attempt in done:
            self._attempts[self._group_of(attempt.run_date)].append(attempt)
        # Two days in each period may be a repetition, and a first day may stand for its period.
        days = {each.run_date for each in done}
        picks_days = self._picks_one_date and not days <= self._attempts.keys()
        self._is_daily = picks_days or len(days) > 2 * len(self._attempts)
        self.predates_records = bool(done) and not done[-1].record
        """Whether it has run before format 5. Its first record stands in for those attempts."""
        self._first = next((each.provenance for each in reversed(done) if each.record), None)

    def outdated_dates(self, own: Publication, *, when_built: bool) -> set[dt.date]:
        """Find the dates for which the task must run again: as of now, or when `own` was built."""
        if not (latest := self._latest_by_date(own, when_built)):
            return set()
        has_hours, found = any(isinstance(date, Hour) for date in latest), set[dt.date]()
        for date, attempt in latest.items() if len(latest) > 1 else ():
            gives_way = has_hours and not isinstance(date, Hour)  # to the attempts for its hours
            if not gives_way and self._is_outdated(own, attempt, date):
                found.add(date)
        is_regular = has_hours or self._is_daily or any(date + _DAY in latest for date in latest)
        if is_regular and self.is_dated and not isinstance(own.period, Hour):
            found |= self._left_out(own, latest, has_hours)
        date, last = next(iter(latest.items()))  # It may have read the whole period.
        return found or ({date} if self._is_outdated(own, last, None) else set())

    def _latest_by_date(self, own: Publication, when_built: bool) -> dict[dt.date, Attempt]:
        """Find the last attempt for each day or hour of a period, newest first."""
        period, latest = own.period, dict[dt.date, Attempt]()
        assert period
        for attempt in self._attempts[self._group_of(period)]:
            if not when_built or attempt.started_at < own.published_at:
                date = self._date_of(attempt) if self.is_dated else period
                if not isinstance(period, Hour):
                    latest.setdefault(date, attempt)
                elif date in (period, day_of(period)):
                    return {period: attempt}
        return latest

    def _left_out(
        self, own: Publication, latest: Mapping[dt.date, Attempt], has_hours: bool
    ) -> set[dt.date]:
        """Find the days or hours of its inputs for which a task that runs for each has not run."""
        record = next(iter(latest.values())).provenance
        inputs = (each for name, each in self._inputs.items() if record and name in record.inputs)
        parts = {p if has_hours else day_of(p) for each in inputs for p in each.parts_of(own)}
        whole_days = {day_of(date) for date in latest}
        return {
            part
            for part in parts - latest.keys()
            if day_of(part) not in (latest if isinstance(part, Hour) else whole_days)
        }

    def _is_outdated(self, own: Publication, attempt: Attempt, within: dt.date | None) -> bool:
        if not (then := attempt.provenance):
            is_edited = self._first and self._first.identity != self._now.identity
            return bool(is_edited or self._now.last_purge)
        inputs = [(self._inputs[n], each) for n, each in then.inputs.items() if n in self._inputs]
        return (
            then.identity != self._now.identity
            or then.position["writers"] > self._writers
            or vars_differ(self._target.run, self._task, then)
            or any(
                history.has_changed(own, read, within, minds_longer=self._picks_one_date)
                for history, read in inputs
            )
        )

    def _date_of(self, attempt: Attempt) -> dt.date:
        record = attempt.provenance if self._is_hourly else None
        return read_date(record.position["date"]) if record else attempt.run_date

    def _group_of(self, date: dt.date) -> dt.date | None:
        """Give the first day of the date's period, or None if all attempts serve all periods."""
        assert self._target.table.period
        return self._target.table.period.bounds(day_of(date))[0] if self.is_dated else None


def has_outdated_output(
    own: Publication,
    read: Mapping[str, Input],
    outputs: Mapping[str, Input],
    histories: Mapping[str, TaskHistory],
) -> bool:
    """Judge a period, whose load has `read` what are now these `outputs`."""
    now = dict(outputs)
    for name, history in histories.items():
        if history.outdated_dates(own, when_built=True):
            return True
        if name in read and read[name].identity == now[name].identity:
            now[name] = read[name]  # Its later marks may be those of other periods.
        elif name not in read and history.predates_records:
            del now[name]
    return any(restated_outputs(read, now))
