"""`on_files`: when a job starts because files have come."""

import datetime as dt
import hashlib
from collections.abc import Callable
from typing import Any

import dagster as dg

from etl_assets.errors import EtlError
from etl_assets.orchestration import names
from etl_assets.orchestration.internals.tables import state_of
from etl_assets.orchestration.monitoring.triggers import Trigger
from etl_assets.orchestration.runs.history import UNFINISHED, runs_of
from etl_assets.project.model.sources import FileSource
from etl_assets.project.model.steps import Table
from etl_assets.project.order.run_dates import date_at
from etl_assets.secrets import redact

_LONGEST_WAIT = dt.timedelta(minutes=5)
"""How long a settled file waits for others that are still arriving."""


def requests(
    trigger: Trigger, instance: dg.DagsterInstance, now: dt.datetime, log: Callable[[str], None]
) -> list[dg.RunRequest]:
    """Request a run if new files have come. Each version of a file, even a bad one, starts one.

    The request is written down first, and repeated until its run exists.
    """
    project, job = trigger.project, trigger.name
    if not project.jobs[job].on_files:
        return []
    state = state_of(instance, project)
    noted = state.get(f"files/{job}")
    if runs_of(instance, project, 1, {names.JOB: job}, statuses=UNFINISHED):
        return []
    asked, seen = noted.get("asked"), noted.get("seen", {})
    if asked and any(runs_of(instance, project, 1, {names.JOB: job, names.TICK: asked})):
        asked = None
    date = date_at(project, now, job)
    if not asked and not trigger.lacks(instance, date):
        seen = dict(seen)
        for table in (project.tables[n] for n in trigger.plan.order if n in project.tables):
            try:
                has_news, seen[table.name] = _look(trigger, table, date, seen.get(table.name, []))
            except EtlError as error:
                log(redact(f"The files of {table.name} cannot be looked at now: {error}"))
            else:
                asked = now.astimezone(dt.UTC).isoformat() if has_news else asked
    if (latest := {"asked": asked, "seen": seen}) != noted:
        state.put(f"files/{job}", latest)
    if not asked:
        return []
    moment = dt.datetime.fromisoformat(asked)
    return [trigger.request(date_at(project, moment, job), moment)]


def _look(trigger: Trigger, table: Table, date: dt.date, seen: list[str]) -> tuple[bool, list[str]]:
    """Tell whether to start, and return the marks of the files that need no second look."""
    from etl_assets.features.feeds.arrivals import is_settled, looking, unloaded

    if not isinstance(source := table.source, FileSource):
        return False, []
    with looking(trigger.project, source, date) as place:
        listed = {_mark(file): file for file in place.listed()}
        unseen = [listed[mark] for mark in listed.keys() - set(seen)]
        settled = [file for file in unseen if is_settled(file, source)]
        patience = (dt.datetime.now(dt.UTC) - source.settle - _LONGEST_WAIT).timestamp()
        is_due = len(settled) == len(unseen) or any(file.arrived < patience for file in settled)
        if not is_due or len(listed) < source.fewest_files:
            return False, seen
        arriving = {file.name for file in unseen} - {file.name for file in settled}
        marks = sorted(mark for mark, file in listed.items() if file.name not in arriving)
        return bool(unloaded(trigger.project, table, settled)), marks


def _mark(file: Any) -> str:
    version = f"{file.name} {file.size} {file.arrived} {file.version}"
    return hashlib.sha256(version.encode()).hexdigest()[:16]
