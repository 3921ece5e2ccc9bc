"""The date that a run is for, if none is stated."""

import datetime as dt
import weakref
from collections.abc import Iterable

from etl_assets.project.model.spec import ProjectSpec
from etl_assets.project.order.plan import Plan
from etl_assets.project.order.selection import is_hourly, loads_hours
from etl_assets.project.periods import Hour

_hourly: dict[int, set[str]] = {}


def date_at(
    project: ProjectSpec, moment: dt.datetime, job: str | None, steps: Iterable[str] = ()
) -> dt.date:
    """Return a moment's run date: its hour for an hourly job or steps, and otherwise its day.

    For a day the lag is taken off the wall clock, so that it is a day when the clocks change. For
    an hour it is taken off the real time, so that each hour comes once.
    """
    lag = project.jobs[job].lag if job in project.jobs else dt.timedelta(0)
    if loads_hours(project, steps) or (job in project.jobs and job in _hourly_jobs(project)):
        return Hour.of(moment.astimezone(dt.UTC) - lag, project.zone)
    return (moment.astimezone(project.zone) - lag).date()


def _hourly_jobs(project: ProjectSpec) -> set[str]:
    """Name the hourly jobs. The answer is cached, since finding them reads all the SQL."""
    if id(project) not in _hourly:
        whole = Plan(project) if loads_hours(project, project.tables) else None
        _hourly[id(project)] = {job for job in project.jobs if whole and is_hourly(whole, job)}
        weakref.finalize(project, _hourly.pop, id(project), None)
    return _hourly[id(project)]
