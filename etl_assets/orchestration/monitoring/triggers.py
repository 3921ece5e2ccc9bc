"""Which runs the daemon starts: at a tick, when files or other jobs are ready, after a death."""

import datetime as dt
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import dagster as dg

from etl_assets.orchestration import internals, names
from etl_assets.orchestration.internals.tables import state_of, tag_values
from etl_assets.orchestration.runs import options
from etl_assets.orchestration.runs.finalize import last_good_run
from etl_assets.orchestration.runs.history import runs_of, undone
from etl_assets.orchestration.runs.report import report_of
from etl_assets.project.model.sources import FileSource
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.project.order.plan import Plan
from etl_assets.project.order.run_dates import date_at
from etl_assets.project.periods import in_order, read_date
from etl_assets.service import waits
from etl_assets.service.deadlines import side_by_side
from etl_assets.service.waits import Wait
from etl_assets.tasks.runner import may_be_repeated

MAX_WAIT = dt.timedelta(days=1)
"""How long a tick waits for the jobs that it follows, and how late a follower still starts."""
LOOKING = 30.0
"""Seconds for one job's files. Dagster ends a schedule's or a sensor's tick after 60."""


@dataclass(frozen=True)
class Trigger:
    """The conditions under which the daemon starts one job."""

    name: str
    plan: Plan

    @property
    def project(self) -> ProjectSpec:
        return self.plan.project

    @property
    def _awaited(self) -> dict[str, FileSource]:
        loaded = () if self.project.verifies(self.name) else self.plan.order
        tables = (self.project.tables.get(name) for name in loaded)
        sources = ((table.name, table.source) for table in tables if table)
        return {name: s for name, s in sources if isinstance(s, FileSource) and s.wait}

    @property
    def _longest_wait(self) -> dt.timedelta:
        return max((s.wait for s in self._awaited.values() if s.wait), default=dt.timedelta(0))

    @property
    def horizon(self) -> dt.timedelta:
        """How far back it looks at ticks and runs."""
        return MAX_WAIT + self._longest_wait

    def at_tick(
        self, instance: dg.DagsterInstance, tick: dt.datetime
    ) -> dg.RunRequest | dg.SkipReason:
        """Start the job, or leave the tick to the sensor, so that waiting holds no worker.

        A preview gets the same answer, and leaves nothing.
        """
        date = date_at(self.project, tick, self.name)
        if not (self._awaited or self.project.jobs[self.name].after):
            return self.request(date, tick)
        earlier = self.waiting(instance, tick - self.horizon).get(date, [])
        wait = self._look(instance, date, [*earlier, tick])
        if not (wait.waits_for or earlier):
            return self.request(date, tick)
        if internals.is_real_tick(instance, self._sensor_name, self.schedule_name, tick):
            self.note_tick(instance, tick)
            waits.note_wait(state_of(instance, self.project), wait, 2 * self.horizon)
        return dg.SkipReason(wait.describe(self.project.zone))

    def note_tick(self, instance: dg.DagsterInstance, tick: dt.datetime) -> None:
        waits.note_tick(state_of(instance, self.project), self.name, tick, 2 * self.horizon)

    def ready(self, instance: dg.DagsterInstance, now: dt.datetime) -> Iterator[dg.RunRequest]:
        """Request one run for each date whose waiting ticks may now start."""
        state = state_of(instance, self.project)
        if waits.noted_ticks(state, self.name) and self.is_off(instance):
            waits.drop_ticks(state, self.name)
        for date, moments in self.waiting(instance, now - self.horizon).items():
            # Files that are no longer waited for are not looked for: their store may be stalling.
            served = [moment for moment in moments if moment + self._longest_wait <= now]
            if served != moments or self._awaited_jobs(instance, date):
                wait = self._look(instance, date, moments)
                waits.note_wait(state, wait, 2 * self.horizon)
                patience = wait.until - wait.since
                is_free = wait.then == "starts"
                served = [moment for moment in moments if is_free and moment + patience <= now]
            if served:
                request = self.request(date, max(served))
                # So that the schedule's page lists the run.
                if self.project.jobs[self.name].schedule:
                    tags = {**request.tags, "dagster/schedule_name": self.schedule_name}
                    request = request.with_replaced_attrs(tags=tags)
                yield request

    @property
    def schedule_name(self) -> str:
        return f"{names.job_name(self.project, self.name)}_schedule"

    @property
    def _sensor_name(self) -> str:
        return names.own_name(self.project, "watch")

    def schedule(self, instance: dg.DagsterInstance) -> internals.Schedule | None:
        """Describe the job's schedule, once the daemon or a person has touched it."""
        return internals.schedules(instance, self._sensor_name).get(self.schedule_name)

    def is_off(self, instance: dg.DagsterInstance) -> bool:
        schedule = self.schedule(instance)
        return bool(schedule and not schedule.is_on)

    def prerequisites(self) -> list[str]:
        """List the jobs and files for which any of its runs may have to wait."""
        jobs = [f"job {job}" for job in self.project.jobs[self.name].after]
        return [*jobs, *dict.fromkeys(source.shown_path for source in self._awaited.values())]

    def _look(
        self, instance: dg.DagsterInstance, date: dt.date, moments: list[dt.datetime]
    ) -> Wait:
        since = min(moments)
        if jobs := self._awaited_jobs(instance, date):
            return Wait(self.name, date, since, jobs, max(moments) + self.horizon, "gives up")
        late = self._late(date)
        patience = max((source.wait for source in late if source.wait), default=dt.timedelta(0))
        return Wait(self.name, date, since, _paths(late, date), since + patience, "starts")

    def waits(self, instance: dg.DagsterInstance, now: dt.datetime) -> Iterator[Wait]:
        """Yield the job's waits as they were last seen, without asking any store."""
        for date, moments in self.waiting(instance, now - self.horizon).items():
            state = state_of(instance, self.project)
            yield waits.noted_wait(state, self.name, date, min(moments), now)

    def waiting(
        self, instance: dg.DagsterInstance, since: dt.datetime
    ) -> dict[dt.date, list[dt.datetime]]:
        """Find, by run date, the moments at which the job should have started and has not."""
        found: dict[dt.date, list[dt.datetime]] = {}
        for date, moment in self._calls(instance, since):
            found.setdefault(date, []).append(moment)
        unanswered = {}
        for date in sorted(found, key=in_order):
            answered = self._answered(instance, date)
            if left := [moment for moment in found[date] if moment > answered]:
                unanswered[date] = left
        return unanswered

    def given_up(
        self, instance: dg.DagsterInstance, start: dt.datetime, end: dt.datetime
    ) -> list[dt.date]:
        """List the dates whose last tick stopped waiting in this span."""
        waiting = self.waiting(instance, start - self.horizon).items()
        return [date for date, moments in waiting if max(moments) <= end - self.horizon]

    def _calls(
        self, instance: dg.DagsterInstance, since: dt.datetime
    ) -> Iterator[tuple[dt.date, dt.datetime]]:
        job, project = self.project.jobs[self.name], self.project
        if job.schedule:
            for tick in self._noted_ticks(instance, since):
                yield date_at(project, tick, self.name), tick
            return
        dates: set[str] = set()
        for before in job.after:
            tags = {**names.project_tag(project), names.JOB: before}
            recent_runs = dg.RunsFilter(tags=tags, updated_after=since)
            dates |= tag_values(instance, recent_runs, names.DATE)
        for date in map(read_date, dates):
            if (ended := self._predecessors(instance, date)) and ended > since:
                yield date, ended

    def _noted_ticks(self, instance: dg.DagsterInstance, since: dt.datetime) -> list[dt.datetime]:
        """List the ticks that had to wait, but for those from before the schedule was last off."""
        noted = waits.noted_ticks(state_of(instance, self.project), self.name)
        schedule = self.schedule(instance) if noted else None
        if schedule and not schedule.is_on:
            return []
        if schedule and schedule.is_switched and schedule.since:
            since = max(since, schedule.since)
        return [tick for tick in noted if tick > since]

    def _predecessors(self, instance: dg.DagsterInstance, date: dt.date) -> dt.datetime | None:
        """Return when all the jobs that this one follows had ended well for the date."""
        ends = [0.0]
        for before in self.project.jobs[self.name].after:
            if not (good := last_good_run(instance, self.project, before, date.isoformat())):
                return None
            ends.append(int(good.end_time or 0) + 1)
        return dt.datetime.fromtimestamp(max(ends), dt.UTC)

    def _answered(self, instance: dg.DagsterInstance, date: dt.date) -> dt.datetime:
        """Return the latest tick that has a run. A run started by hand counts for all before it."""
        tags = {names.JOB: self.name, names.DATE: date.isoformat()}
        moments = [dt.datetime.fromtimestamp(0, dt.UTC)]
        for record in runs_of(instance, self.project, 20, tags):
            run = record.dagster_run
            if tick := run.tags.get(names.TICK):
                moments.append(dt.datetime.fromisoformat(tick))
            elif names.TRIAL not in run.tags:
                moments.append(record.create_timestamp + dt.timedelta(seconds=1))
        return max(moments)

    def lacks(self, instance: dg.DagsterInstance, date: dt.date) -> list[str]:
        """List the jobs and files for which a run of this date has to wait."""
        return [*self._awaited_jobs(instance, date), *_paths(self._late(date), date)]

    def _awaited_jobs(self, instance: dg.DagsterInstance, date: dt.date) -> list[str]:
        project, jobs = self.project, self.project.jobs[self.name].after
        return [f"job {j}" for j in jobs if not last_good_run(instance, project, j, str(date))]

    def _late(self, date: dt.date) -> list[FileSource]:
        """List the awaited sources that have not arrived, or could not be looked at in time."""
        from etl_assets.features.feeds.arrivals import has_arrived

        project, awaited = self.project, self._awaited
        arrived = set()
        deadline = time.monotonic() + LOOKING

        def look() -> None:
            for name in awaited:
                if time.monotonic() < deadline and has_arrived(project, project.tables[name], date):
                    arrived.add(name)

        side_by_side({"": look} if awaited else {}, LOOKING)
        return [source for name, source in awaited.items() if name not in arrived]

    def resumption(self, instance: dg.DagsterInstance, run: dg.DagsterRun) -> dg.RunRequest | None:
        """Request a run for what a dead one left: once, and only if the daemon had started it."""
        if names.TICK not in run.tags or names.RESUMES in run.tags or names.VERIFY in run.tags:
            return None
        project, report = self.project, report_of(instance, self.project, run.run_id)
        left = undone(project, report)
        steps = left.steps if report.steps else self.plan.order
        begun = (name for name in steps if name in report.steps and report.steps[name].started_at)
        tasks = (project.tasks[name] for name in begun if name in project.tasks)
        unsafe = [task.name for task in tasks if not may_be_repeated(task)]
        chosen = {each for name in steps for each in project.partners(name)} & set(self.plan.order)
        if not chosen:
            return None
        return self.request(
            report.date or project.today(),
            dt.datetime.fromisoformat(run.tags[names.TICK]),
            resumes=run.run_id,
            withhold=unsafe,
            asset_selection=[key for name in chosen for key in names.assets_of(project, name)],
        )

    def request(
        self,
        date: dt.date,
        moment: dt.datetime,
        resumes: str = "",
        withhold: list[str] | None = None,
        **more: Any,
    ) -> dg.RunRequest:
        tick = moment.astimezone(dt.UTC).isoformat()
        tags = {names.DATE: date.isoformat(), names.TICK: tick}
        return dg.RunRequest(
            run_key=f"{self.name} {date} {tick} {resumes}".strip(),
            job_name=names.job_name(self.project, self.name),
            run_config=options.run_config(date=date.isoformat(), withhold=withhold or []),
            tags=tags | ({names.RESUMES: resumes} if resumes else {}),
            **more,
        )


def _paths(sources: list[FileSource], date: dt.date) -> list[str]:
    return list(dict.fromkeys(date.strftime(source.shown_path) for source in sources))
