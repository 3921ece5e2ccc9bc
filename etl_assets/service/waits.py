"""A job that should have started, and what keeps it."""

import datetime as dt
from dataclasses import dataclass
from typing import Any, Literal

from etl_assets.secrets import redact
from etl_assets.service.state import State


@dataclass(frozen=True)
class Wait:
    """One job's ticks for one run date, as the daemon last saw them."""

    job: str
    date: dt.date
    since: dt.datetime
    waits_for: list[str]
    """Each a file's path, or `job NAME`. Empty if it is about to start."""
    until: dt.datetime
    then: Literal["starts", "gives up"]

    def describe(self, zone: dt.tzinfo) -> str:
        if not self.waits_for:
            return f"Job {self.job} for {self.date} waits for the daemon to start it."
        then = "starts all the same" if self.then == "starts" else self.then
        return (
            f"Job {self.job} for {self.date} waits for {', '.join(self.waits_for)} until "
            f"{self.until.astimezone(zone):%Y-%m-%d %H:%M %Z}, and then {then}."
        )


def note_tick(state: State, job: str, tick: dt.datetime, keep: dt.timedelta) -> None:
    """Store a tick that could not start its run, for the sensor to take up."""

    def add(stamps: list[float]) -> None:
        oldest = (tick - keep).timestamp()
        stamps[:] = sorted({*(each for each in stamps if each > oldest), tick.timestamp()})

    state.amend(f"ticks/{job}", add, "[]")


def drop_ticks(state: State, job: str) -> None:
    state.amend(f"ticks/{job}", list.clear, "[]")


def noted_ticks(state: State, job: str) -> list[dt.datetime]:
    return [dt.datetime.fromtimestamp(stamp, dt.UTC) for stamp in state.get(f"ticks/{job}")]


def note_wait(state: State, wait: Wait, keep: dt.timedelta) -> None:
    """Store what a job waits for, so that `status` can show it without asking any store."""

    def note(seen: dict[str, Any]) -> None:
        oldest = (wait.since - keep).timestamp()
        for date in [date for date, (_, until, _) in seen.items() if until < oldest]:
            del seen[date]
        waits_for = [redact(each) for each in wait.waits_for]
        seen[str(wait.date)] = [waits_for, wait.until.timestamp(), wait.then]

    state.amend(f"waits/{wait.job}", note)


def noted_wait(state: State, job: str, date: dt.date, since: dt.datetime, now: dt.datetime) -> Wait:
    noted = state.get(f"waits/{job}")
    waits_for, until, then = noted.get(str(date), ([], now.timestamp(), "starts"))
    return Wait(job, date, since, waits_for, dt.datetime.fromtimestamp(until, dt.UTC), then)
