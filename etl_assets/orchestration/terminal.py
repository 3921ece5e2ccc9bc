"""Keeps what is ordinary out of the terminal of `ui`. The run's log has all of it."""

import logging

import dagster as dg

from etl_assets.orchestration import internals

Kind = dg.DagsterEventType


class _Logger(logging.Logger):
    """A logger class that filters the console logger, which Dagster makes anew for each run."""

    def __init__(self, name: str, level: int = logging.NOTSET) -> None:
        super().__init__(name, level)
        if name == "dagster":
            self.addFilter(_is_news)


def quieten() -> None:
    """Filter Dagster's console log, in a process that has loaded one project and nothing else."""
    if logging.getLoggerClass() is logging.Logger:
        logging.setLoggerClass(_Logger)
    # After a reload, the old code server ends this way.
    logging.getLogger("dagster.code_server").addFilter(
        lambda record: not str(record.msg).startswith("No heartbeat received")
    )


def _is_news(record: logging.LogRecord) -> bool:
    """Shorten a failure that a step has explained to one line, and drop what follows from it."""
    if not (event := getattr(record, "dagster_event", None)):
        return " - Dependencies for step " not in str(record.msg)
    if event.event_type == Kind.RUN_FAILURE:
        return not event.job_failure_data or not event.job_failure_data.first_step_failure_event
    if event.event_type == Kind.RUN_CANCELED:
        record.msg, record.args = f"{event.job_name} - The run was stopped.", ()
    if event.event_type == Kind.STEP_FAILURE and event.step_failure_data.user_failure_data:
        said = event.step_failure_data.user_failure_data.description or internals.failure_of(event)
        record.msg, record.args = f"{event.job_name} - {said.splitlines()[0]}", ()
    return True
