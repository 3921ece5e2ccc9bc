"""The commands that run steps, or the services that do: run, backfill, ui, worker, test-alert."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click

from etl_assets.cli import reports
from etl_assets.cli.context import Invocation, RunDate, command, output_kept_clean, step_names


def _assignments(context: click.Context, option: Any, stated: Sequence[str]) -> dict[str, str]:
    if not all("=" in each for each in stated):
        raise click.BadParameter("expected NAME=VALUE.")
    return dict(each.split("=", 1) for each in stated)


_MANY: dict[str, Any] = {"multiple": True, "shell_complete": step_names}
_RUN_OPTIONS = [
    click.option("--skip", metavar="NAME", help="Count this step as done.", **_MANY),
    click.option("--fail-fast", is_flag=True, help="The first failure cancels the run."),
    click.option("--no-publish", is_flag=True, help="Load and check, but publish nothing."),
    click.option(
        "--accept", metavar="TABLE.CHECK", help="Publish even if this check fails.", **_MANY
    ),
    click.option("--alter", metavar="TABLE", help="Let its columns change.", **_MANY),
    click.option("--rewind", is_flag=True, help="Let tables go back to an earlier date."),
    click.option("--full", is_flag=True, help="Incremental tables ignore their cursor."),
    click.option("--rebuild", is_flag=True, help="Fully refresh incremental tables."),
    click.option("--forward-only", is_flag=True, help="Let changes reach new rows only."),
    click.option("--by", metavar="NAME", help="Who decides. By default, the login."),
    click.option("--reason", metavar="TEXT", help="Why, for the tables' history."),
    click.option("--diff", is_flag=True, help="Show what each load would change."),
    click.option("--force", is_flag=True, help="Load tables despite skip_unchanged."),
    click.option(
        "--var",
        "vars",
        metavar="NAME=VALUE",
        multiple=True,
        callback=_assignments,
        help="Another value for one of the project's vars.",
    ),
    click.option(
        "--workers",
        type=click.IntRange(1),
        metavar="N",
        help="Run independent steps side by side, in N processes.",
    ),
]


def _run_options(function: Any) -> Any:
    for option in reversed(_RUN_OPTIONS):
        function = option(function)
    return function


@command
@click.argument("select", nargs=-1, shell_complete=step_names)
@click.option("--job", metavar="NAME", help="Run this job's steps, as that job.")
@click.option("--date", type=RunDate(), help="The run date, or its hour. By default, now.")
@click.option("--failed", is_flag=True, help="Run what the last run left undone, for its date.")
@click.option("--changed", is_flag=True, help="Only edited tables, and all downstream.")
@_run_options
def run(call: Invocation, select: Sequence[str], **options: Any) -> int:
    """Load, check and publish.

    SELECT is NAME, NAME+ (and what follows it), +NAME (and what it waits for), group:NAME
    or tag:NAME.
    By default, every step runs.
    """
    with output_kept_clean():
        report = call.project.run(*select, watcher=reports.live, **options)
    call.answer(report, lambda: reports.show(call, report))
    return int(not report.ok)


@command
@click.argument("words", metavar="FROM TO [SELECT]...", nargs=-1, shell_complete=step_names)
@click.option("--missing", is_flag=True, help="Only periods that are missing, failed or stale.")
@_run_options
def backfill(call: Invocation, words: Sequence[str], **options: Any) -> int:
    """Make one run for each period from FROM to TO, both included.

    By default it selects the tables that have a period. After a run that fails it goes on with
    the next, unless --fail-fast is given. With --missing the dates may be left out, for all
    periods that are over.
    """
    first = last = None
    select = words
    if not options["missing"] or (words and re.match(r"\d+-\d", words[0])):
        if len(words) < 2:
            raise click.UsageError("Give FROM and TO, such as 2026-03-01 2026-03-31.")
        first, last = (RunDate().convert(word, None, None) for word in words[:2])
        select = words[2:]

    @contextmanager
    def watcher(tracker: Any) -> Iterator[None]:
        with output_kept_clean(), reports.live(tracker):
            yield

    def show(report: Any) -> None:
        call.say(reports.summary(report), reports.COLOURS[report.status])
        for error in filter(None, (step.error for step in report.steps.values())):
            call.say(f"{error}\n", "red")

    ended = call.project.backfill(first, last, *select, on_result=show, watcher=watcher, **options)
    call.answer(ended, lambda: None if ended else call.say("There is no period to load."))
    return int(not all(report.ok for report in ended))


@command
@click.option("--port", type=click.IntRange(1, 65535), default=3000, help="By default, 3000.")
@click.option("--host", default="127.0.0.1", help="By default 127.0.0.1. The UI has no login.")
@click.option("--workers", type=click.IntRange(1), metavar="N", help="Processes for each run.")
@click.option("--only", type=click.Choice(["webserver", "daemon"]), help="Start just this part.")
def ui(call: Invocation, **options: Any) -> None:
    """Start Dagster's UI and daemon. Schedules and alerts of late or dead runs need the daemon."""
    call.service.ui(announce=call.say, **options)


@command
@click.option("--concurrency", type=click.IntRange(1), default=1, help="Ops at a time.")
def worker(call: Invocation, concurrency: int) -> None:
    """Run ops for the Celery broker in ETL_ASSETS_BROKER_URL."""
    call.service.worker(concurrency)


@command
def test_alert(call: Invocation) -> int:
    """Send a test message to each of the project's alerts."""
    result = call.project.test_alert()
    total = f"Delivered to {result.delivered} of {len(call.project.spec.alerts)}."
    call.answer(result, lambda: call.say("\n".join([*result.failures, total])))
    return int(bool(result.failures))
