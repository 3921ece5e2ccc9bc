"""Whether a period was built from a task's output that is out of date."""

import datetime as dt
from collections import defaultdict
from collections.abc import Callable, Mapping

from etl_assets.ledger.other_ledgers import ledger_in
from etl_assets.ledger.provenance import Input, Provenance
from etl_assets.ledger.publications import Publication
from etl_assets.ledger.tasks import Attempt
from etl_assets.pipeline.target import Target
from etl_assets.project.model.tasks import SqlTask, Task
from etl_assets.project.order.dependencies import DATE_BINDS
from etl_assets.project.periods import day_of
from etl_assets.project.row_definition import task_marks
from etl_assets.tasks.records import label_of, restated_outputs, vars_differ

IsOutdated = Callable[[Publication, Input | None], bool]
"""Whether an input has changed since a period's publication has read it so."""


class TaskOutputs:
    """The tasks above a table with a period. Each may write only the rows of its run's date."""

    def __init__(
        self, target: Target, outputs: Mapping[str, Input], tests: Mapping[str, IsOutdated]
    ) -> None:
        self._target, self._outputs, self._tests = target, outputs, tests
        self._attempts = {} if target.run.project.environment else self._attempts_by_period()

    def are_outdated(self, own: Publication, read: Mapping[str, Input]) -> bool:
        """Judge a period, whose load has `read` these outputs."""
        now = dict(self._outputs)
        for name, attempts in self._attempts.items():
            task = self._target.run.project.tasks[name]
            earlier = attempts.get(self._start(own) if self._is_dated(task) else None, [])
            attempt = next((a for a in earlier if a.started_at < own.published_at), None)
            if attempt and self._is_outdated(task, own, attempt.provenance):
                return True
            if name in read and read[name].identity == now[name].identity:
                now[name] = read[name]  # Its later marks may be those of other periods.
        return any(restated_outputs(read, now))

    def _is_outdated(self, task: Task, own: Publication, then: Provenance | None) -> bool:
        now = self._outputs[task.name]
        if not then:  # It is from before format 5.
            return any(restated_outputs({}, {task.name: now}))
        return (
            then.identity != now.identity
            or vars_differ(self._target.run, task, then)
            or any(self._tests[n](own, each) for n, each in then.inputs.items() if n in self._tests)
        )

    def _is_dated(self, task: Task) -> bool:
        """Whether a task may use the run's date. Only SQL shows that it does not."""
        if not isinstance(task, SqlTask):
            return True
        return not task_marks(self._target.run.project, task).isdisjoint(DATE_BINDS)

    def _start(self, of: Publication | Attempt) -> dt.date:
        """Give the first day of a period. An attempt has no hour, so hours count by their day."""
        date = of.run_date if isinstance(of, Attempt) else of.period
        assert date and self._target.table.period
        return self._target.table.period.bounds(day_of(date))[0]

    def _attempts_by_period(self) -> dict[str, dict[dt.date | None, list[Attempt]]]:
        """Group each task's attempts, newest first. Those of a task with no date are under None."""
        run, found = self._target.run, dict[str, dict[dt.date | None, list[Attempt]]]()
        for name in self._outputs:
            task, found[name] = run.project.tasks[name], defaultdict(list)
            is_dated, connection = self._is_dated(task), run.project.connection_of(task)
            with ledger_in(run.project, connection, self._target.ledger) as ledger:
                for attempt in ledger.tasks.all_done(label_of(run, task)) if ledger else ():
                    found[name][self._start(attempt) if is_dated else None].append(attempt)
        return found
