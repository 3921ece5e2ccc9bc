"""Jobs, as the project file states them."""

import datetime as dt
import re
from typing import Annotated

from pydantic import AfterValidator, Field, PlainSerializer

from etl_assets.project import cron
from etl_assets.project.model.alert_routes import WebAddress
from etl_assets.project.values import Duration, Names, Spec, parsed


def _clock(text: str) -> dt.time:
    if not (match := re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)", text)):
        raise ValueError(f'"{text}" is not a time of day such as "06:00".')
    return dt.time(int(match[1]), int(match[2]))


class Job(Spec):
    """A selection of steps, and when it runs."""

    description: str | None = None
    """Shown in Dagster's UI."""
    select: Names = Field(default_factory=list)
    """NAME, NAME+, +NAME, group:NAME or tag:NAME. By default, every step."""
    schedule: Annotated[str, AfterValidator(cron.checked)] | None = None
    """Five cron fields, in the project's time zone."""
    lag: Duration = dt.timedelta(0)
    """The run date is the tick less this."""
    after: Names = Field(default_factory=list)
    """Jobs that must have ended success or partial for the same date."""
    on_files: bool = False
    """Start when one of its tables has a new, settled file."""
    verify: bool = False
    """Load nothing, but compare each table with its rebuild, and fail if one differs."""
    due: Annotated[dt.time, parsed(_clock), PlainSerializer(str)] | None = None
    """The time of day by which it must have ended well."""
    ping: WebAddress | None = None
    """Gets a GET after each run that ends well, for a monitor outside."""
    fail_fast: bool | None = None
    """The first failure cancels the run. By default, as the project says."""
