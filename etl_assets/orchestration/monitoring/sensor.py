"""The sensor's round: dead runs, alerts, runs that waited, late jobs and missed dates."""

import datetime as dt
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import dagster as dg

from etl_assets.alerts.message import Alert
from etl_assets.engines.waiting import briefly
from etl_assets.errors import EtlError, ignoring
from etl_assets.orchestration import names
from etl_assets.orchestration.internals.tables import note_placement, state_of
from etl_assets.orchestration.monitoring import calendar, new_files
from etl_assets.orchestration.monitoring.triggers import Trigger
from etl_assets.orchestration.runs import alert_text, asset_status, partitions
from etl_assets.orchestration.runs.dead_runs import adopt_failed_runs, end_dead_runs
from etl_assets.orchestration.runs.finalize import conclude, last_good_run, outcomes
from etl_assets.orchestration.runs.history import FINISHED, runs_of
from etl_assets.orchestration.runs.retention import prune_some_runs
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.project.order.run_dates import date_at
from etl_assets.secrets import redact
from etl_assets.service import incidents, mistakes
from etl_assets.service.deadlines import side_by_side
from etl_assets.service.migration import migrate
from etl_assets.service.outbox import Outbox
from etl_assets.service.state import State

EVERY = 10

_WORKING, _SENDING = 40.0, 5.0
_READ_WITHIN = dt.timedelta(minutes=5)
_OVERLAP = dt.timedelta(minutes=5)
_FIRST_LOOK = dt.timedelta(hours=1)
_DOWN_AFTER = dt.timedelta(minutes=3)
# The command line sends its own alert. This long after, it has had its chance, on any host.
_HEAD_START = dt.timedelta(seconds=5)


@dataclass(frozen=True)
class SensorTick:
    """One evaluation of the sensor, for the time from `last`, the one before it, to `now`."""

    instance: dg.DagsterInstance
    project: ProjectSpec
    triggers: Mapping[str, Trigger]
    last: dt.datetime | None
    now: dt.datetime
    log: Callable[[str], None]

    @property
    def state(self) -> State:
        return state_of(self.instance, self.project)

    def result(self) -> dg.SensorResult:
        """Run the tick. If no run starts, the result says what is being waited for."""
        requests = self.go()
        return dg.SensorResult(requests, None if requests else self.news(), self.now.isoformat())

    def news(self) -> str:
        """Say what is wrong and what is waiting. It changes nothing."""
        mistake, zone, triggers = self.project.origin.mistake, self.project.zone, self.triggers
        lines = [redact(f"The last valid project runs. {mistake}")] if mistake else []
        for trigger in triggers.values():
            lines += [wait.describe(zone) for wait in trigger.waits(self.instance, self.now)]
        return " ".join([*lines, *Outbox(self.state).undelivered()]) or "Nothing is waiting."

    def go(self) -> list[dg.RunRequest]:
        """Do the tick's parts side by side, and return the runs to start.

        Dagster drops a tick that takes 60 seconds. What a slow part leaves is found next time.
        """
        note_placement(self.instance, self.project)
        mistakes.tell(self.state)
        self._make_up_ticks()
        requests: list[dg.RunRequest] = []
        parts: dict[str, Callable[[], object]] = {}
        for name, trigger in self.triggers.items():
            parts[f"start {name}"] = partial(_gather, self._starts(trigger), requests)
            parts[f"watch {name}"] = partial(self._watch, name)
        parts["ended"] = partial(_gather, self._ended_runs(), requests)
        parts["retention"] = partial(prune_some_runs, self.instance, self.project)
        parts["periods"] = partial(partitions.reconcile_due, self.instance, self.project, self.log)
        parts["offers"] = partial(asset_status.review_offers, self.instance, self.project)
        side_by_side({name: briefly()(part) for name, part in parts.items()}, _WORKING)
        for failure in Outbox(self.state).flush(_SENDING, is_daemon=True):
            self.log(failure)
        return sorted(requests, key=lambda request: request.run_key or "")

    def _starts(self, trigger: Trigger) -> Iterator[dg.RunRequest]:
        is_due = False
        for request in trigger.ready(self.instance, self.now):
            is_due = True
            yield request
        if not is_due:
            yield from new_files.requests(trigger, self.instance, self.now, self.log)

    def _watch(self, job: str) -> None:
        if self.last:
            self._tell_missed(job, self.last)
            self._tell_overdue(job, self.last)

    def _make_up_ticks(self) -> None:
        """Note a new schedule's tick that fell before the daemon had reread the project."""
        times = {job: _last_written(self.project, job) for job in self.triggers}
        recent = {job: at for job, at in times.items() if at and at > self.now - 2 * _READ_WITHIN}
        for job, written in recent.items():
            schedule = (trigger := self.triggers[job]).schedule(self.instance)
            if schedule and not schedule.is_switched and (start := schedule.since):
                ticks = calendar.ticks(self.project, job, max(written, start - _READ_WITHIN), start)
                for tick in [tick for tick in ticks if tick < start][-1:]:
                    trigger.note_tick(self.instance, tick)

    def _ended_runs(self) -> Iterator[dg.RunRequest]:
        instance, project = self.instance, self.project
        end_dead_runs(instance, project, then=conclude)
        since = self.last - _OVERLAP if self.last else self.now - _FIRST_LOOK
        adopt_failed_runs(instance, project, since)
        records = runs_of(instance, project, statuses=FINISHED, updated_after=since)
        known = outcomes(instance, project, (record.dagster_run.run_id for record in records))
        for record in reversed(records):
            run = record.dagster_run
            had_its_chance = (record.end_time or 0) <= (self.now - _HEAD_START).timestamp()
            if run.run_id not in known and had_its_chance:
                known[run.run_id] = {"died": conclude(instance, project, run.run_id).died}
            has_died = known.get(run.run_id, {}).get("died")
            if has_died and (trigger := self.triggers.get(run.tags.get(names.JOB, ""))):
                try:
                    request = trigger.resumption(instance, run)
                except EtlError as error:
                    self.log(f"Run {run.run_id} cannot be resumed now. {error}")
                else:
                    if request:
                        yield request

    def _tell_overdue(self, job: str, last: dt.datetime) -> None:
        """Alert if the job has missed its deadline. After downtime, only the latest counts."""
        due = self.project.jobs[job].due
        for date in list(calendar.deadlines(self.project, job, last, self.now))[-1:]:
            if due and not last_good_run(self.instance, self.project, job, date.isoformat()):
                lacks = ", ".join(self.triggers[job].lacks(self.instance, date))
                state = "it has not started" + (f", and waits for {lacks}" if lacks else "")
                if self.triggers[job].is_off(self.instance):
                    state = "it has not started, since its schedule is switched off"
                for record in self._runs(job, date):
                    is_over = record.dagster_run.is_finished
                    state = "its last run did not end well" if is_over else "it is still running"
                self._post(job, f"late/{date}", alert_text.overdue(job, date, due, state))

    def _tell_missed(self, job: str, last: dt.datetime) -> None:
        if dates := self.triggers[job].given_up(self.instance, last, self.now):
            why = "what it waits for was not ready within a day"
            self._post(job, f"given up/{dates[-1]}", alert_text.missed(job, dates, why))
        if self.now - last < _DOWN_AFTER or self.triggers[job].is_off(self.instance):
            return
        ticks = calendar.ticks(self.project, job, last, self.now)
        # Dagster's scheduler makes up for the latest tick alone.
        due = dict.fromkeys(date_at(self.project, tick, job) for tick in ticks)
        passed = list(due)[:-1]
        if dates := [date for date in passed if not self._runs(job, date)]:
            why = "the daemon was down"
            self._post(job, f"missed/{dates[-1]}", alert_text.missed(job, dates, why))

    def _runs(self, job: str, date: dt.date) -> list[dg.RunRecord]:
        tags = {names.JOB: job, names.DATE: date.isoformat()}
        return list(runs_of(self.instance, self.project, 1, tags))

    def _post(self, job: str, event: str, news: Alert) -> None:
        """Post an alert about a job, once, even if Dagster drops the tick and repeats it."""
        topic, steps = f"{job}/{event}", list(self.triggers[job].plan.order)
        migrate(self.state)
        change = incidents.after_delay(self.state, job, steps, topic)
        words = partial(alert_text.about_job, job, news, change)
        Outbox(self.state).post(words, topic=topic)
        self.log(news.paragraphs[0][0].text)


def _gather(found: Iterator[dg.RunRequest], requests: list[dg.RunRequest]) -> None:
    """Append the requests one by one, so that those found before the deadline count."""
    for request in found:
        requests.append(request)


def _last_written(project: ProjectSpec, job: str) -> dt.datetime | None:
    """Return when the file that holds the job was last changed."""
    with ignoring(OSError, during="dating a job's file"):
        if file := project.origin.document.line_of(("jobs", job)).file:
            return dt.datetime.fromtimestamp(file.stat().st_mtime, dt.UTC)
    return None
