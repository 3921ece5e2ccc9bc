"""When a job ticks, and for which date it is due."""

import datetime as dt
from collections.abc import Iterator
from itertools import takewhile

import dagster as dg

from etl_assets.orchestration import internals
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.project.order.run_dates import date_at

DAY = dt.timedelta(days=1)


def ticks(
    project: ProjectSpec, job: str, start: dt.datetime, end: dt.datetime
) -> list[dt.datetime]:
    """List the job's ticks after `start`, up to and including `end`."""
    if not (cron := project.jobs[job].schedule):
        return []
    coming = internals.ticks_after(cron, project.timezone, start)
    return list(takewhile(lambda tick: tick.timestamp() <= end.timestamp(), coming))


def leader(project: ProjectSpec, job: str) -> str:
    """Find the job whose schedule sets this one's dates: itself, or one that it follows."""
    if not project.jobs[job].schedule:
        for before in project.jobs[job].after:
            if project.jobs[found := leader(project, before)].schedule:
                return found
    return job


def deadlines(
    project: ProjectSpec, job: str, start: dt.datetime, end: dt.datetime
) -> Iterator[dt.date]:
    """Yield the run dates that fell due in this span. A day on which nothing ticked has none."""
    due, lead = project.jobs[job].due, leader(project, job)
    day = start.astimezone(project.zone).date()
    while due and day <= end.astimezone(project.zone).date():
        moment = dt.datetime.combine(day, due, project.zone)
        if start.timestamp() < moment.timestamp() <= end.timestamp():
            if not project.jobs[lead].schedule:
                yield date_at(project, moment, lead)
            elif recent := ticks(project, lead, moment - DAY, moment):
                yield date_at(project, recent[-1], lead)
        day += DAY


def freshness(project: ProjectSpec, job: str) -> dg.FreshnessPolicy | None:
    """Turn a job's `due` into a freshness policy, if a cron expression can tell its days."""
    due, cron = project.jobs[job].due, project.jobs[leader(project, job)].schedule
    if not due:
        return None
    days = cron.split(maxsplit=2)[2] if cron else "* * *"
    window = dt.timedelta(hours=23)  # The shortest day.
    if cron:
        midnight = dt.datetime(2001, 1, 1, tzinfo=dt.UTC)
        daily = " ".join([*cron.split()[:2], "* * *"])
        first = next(internals.ticks_after(daily, "UTC", midnight - dt.timedelta(seconds=1)))
        lead_time = dt.datetime.combine(midnight, due, dt.UTC) - first
        if lead_time <= dt.timedelta(0) and days != "* * *":
            return None
        window = min(window, lead_time % DAY or window)
    return dg.FreshnessPolicy.cron(f"{due.minute} {due.hour} {days}", window, project.timezone)
