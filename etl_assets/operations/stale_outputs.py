"""Whether a period was built from a task's output that is out of date.

A task may write only the rows of its run's day or hour, so each of those is judged by the last
attempt that ran for it.
"""

import datetime as dt
from collections import defaultdict
from collections.abc import Iterator, Mapping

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
        self._writers = writers_beside(run, task)
        self._attempts = defaultdict[dt.date | None, list[Attempt]](list)
        with ledger_in(project, project.connection_of(task), target.ledger) as ledger:
            done = ledger.tasks.all_done(label_of(run, task)) if ledger else []
        for attempt in done:
            self._attempts[self._group_of(attempt.run_date)].append(attempt)
        self.predates_records = bool(done) and not done[-1].record
        """Whether it has run before format 5. Its first record stands in for those attempts."""
        self._first = next((each.provenance for each in reversed(done) if each.record), None)

    def outdated_dates(self, own: Publication, *, when_built: bool) -> Iterator[dt.date]:
        """Yield the dates for which the task must run again: as of now, or when `own` was built."""
        latest = self._latest_by_date(own, when_built)
        has_hours = any(isinstance(date, Hour) for date in latest)
        for place, (date, attempt) in enumerate(latest.items()):
            if place == 0:  # The last may have read the whole period.
                is_outdated = self._is_outdated(own, attempt, None)
            else:  # An attempt for a whole day gives way to those for its hours.
                counts = isinstance(date, Hour) or not has_hours
                is_outdated = counts and self._is_outdated(own, attempt, date)
            if is_outdated:
                yield date
        if len(latest) > 1:
            yield from self._left_out(own, latest, has_hours)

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
            or any(history.has_changed(own, read, within) for history, read in inputs)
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
        if any(history.outdated_dates(own, when_built=True)):
            return True
        if name in read and read[name].identity == now[name].identity:
            now[name] = read[name]  # Its later marks may be those of other periods.
        elif name not in read and history.predates_records:
            del now[name]
    return any(restated_outputs(read, now))
