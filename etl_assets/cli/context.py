"""What all commands share: -p, --json, the way errors end them, and their output."""

import datetime as dt
import json
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import is_dataclass
from functools import cached_property, wraps
from typing import TYPE_CHECKING, Any

import click

from etl_assets.errors import EtlError, ProjectError
from etl_assets.project.environment import ENVIRONMENT, PROJECT
from etl_assets.secrets import redact

if TYPE_CHECKING:
    from rich.console import Console

    from etl_assets.api.project import Project

ENV_HELP = "Work in this environment, and only read production."

_ADVICE = re.compile(
    r"etl-assets (?=(run|backfill|approve|discard|diff|review|rollback|rejects|checks|history"
    r"|files|periods|status|logs|cancel|doctor|prune|export|verify)\b)"
)
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class Invocation:
    """One use of a command."""

    def __init__(self, path: str, as_json: bool, env: str | None = None) -> None:
        self.path, self.as_json, self.env = path, as_json, env

    @cached_property
    def project(self) -> "Project":
        from etl_assets.api.project import Project

        return Project.load(self.path, env=self.env)

    @property
    def service(self) -> "Project":
        """The project to serve, which a mistake in its files does not keep from starting."""
        from etl_assets.api.project import Project

        return self.project if self.env else Project.last_valid(self.path)

    @cached_property
    def console(self) -> "Console":
        from rich.console import Console

        wide = None if sys.stdout.isatty() else 10_000
        return Console(markup=False, highlight=False, emoji=False, width=wide)

    def answer(self, document: Any, show: Callable[[], object]) -> None:
        """Print the document with --json, or else call `show`."""
        if self.as_json:
            click.echo(self.scoped(json.dumps(document, indent=2, default=_for_json)))
        else:
            show()

    def say(self, text: str = "", colour: str | None = None) -> None:
        """Print a line, to standard error if --json is given."""
        click.secho(printable(self.scoped(text)), fg=colour, err=self.as_json)

    def scoped(self, text: str) -> str:
        """Add --env to each advised command, so that pasting it does not touch production."""
        return _ADVICE.sub(lambda _: f"etl-assets --env {self.env} ", text) if self.env else text

    def table(self, header: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
        self.console.print(grid(header, rows))

    def clock(self, moment: dt.datetime | None) -> str:
        """Format a moment in the project's time zone."""
        return f"{moment.astimezone(self.project.spec.zone):%Y-%m-%d %H:%M:%S}" if moment else ""


class RunDate(click.ParamType):
    """A date, as 2026-03-01, or an hour, as 2026-03-01T14."""

    name = "date"

    def convert(self, value: Any, param: Any, ctx: Any) -> dt.date:
        from etl_assets.project.periods import parse_date

        try:
            return parse_date(value)
        except ValueError as error:
            self.fail(str(error), param, ctx)


def _for_json(value: Any) -> Any:
    if is_dataclass(value):
        # A report names failed alerts only if there are some.
        return {key: each for key, each in vars(value).items() if each or key != "alert_failures"}
    if isinstance(value, dt.datetime):
        return value.isoformat(timespec="microseconds")
    return str(value)


def printable(text: str) -> str:
    """Mask secrets, and escape what a terminal would obey."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], redact(text))


def grid(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> Any:
    """Build a table from cells, each a value or a pair of a value and its style."""
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False, header_style="dim")
    for index, title in enumerate(header):
        is_count = any(type(row[index]) is int for row in rows)
        table.add_column(title, justify="right" if is_count else "left", overflow="fold")
    for row in rows:
        cells = (cell if isinstance(cell, tuple) else (cell, "") for cell in row)
        table.add_row(*(Text(_spelled(value), style) for value, style in cells))
    return table


def _spelled(value: Any) -> str:
    if value is None:
        return ""
    return f"{value:,}" if type(value) is int else printable(str(value))


def command(function: Callable[..., int | None]) -> click.Command:
    """Make a command of a function that takes an Invocation and returns an exit code."""

    @wraps(function)
    def invoke(project: str | None, as_json: bool, env: str | None, **arguments: Any) -> None:
        context = click.get_current_context()
        stated = project or context.find_root().params["project"]
        named = (env, context.find_root().params["env"], os.environ.get(ENVIRONMENT) or None)
        env = next((name for name in named if name is not None), None)
        call = Invocation(stated or os.environ.get(PROJECT) or ".", as_json, env)
        try:
            code = function(call, **arguments)
        except (EtlError, OSError) as error:
            if isinstance(error, BrokenPipeError):
                raise
            click.secho(printable(call.scoped(str(error))), fg="red", err=True)
            call.answer({"error": redact(str(error))}, lambda: None)
            code = 2 if isinstance(error, ProjectError) else 1
        context.exit(code or 0)

    made = click.command(function.__name__.strip("_").replace("_", "-"))(invoke)
    made.params += [
        click.Option(["-p", "--project"], metavar="PATH", help="The project's folder or file."),
        click.Option(["--env"], metavar="NAME", help=ENV_HELP),
        click.Option(["--json", "as_json"], is_flag=True, help="Print one JSON document."),
    ]
    return made


@contextmanager
def output_kept_clean() -> Iterator[None]:
    """Send what users' code and its programs print to standard error."""
    sys.stdout.flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(kept, 1)
        os.close(kept)


def fields_of(result: Any) -> dict[str, Any]:
    return dict(_for_json(result))


def step_names(context: click.Context, _: object, start: str) -> list[str]:
    """List the steps that begin with `start`, for shell completion."""
    try:
        stated = context.params.get("project") or context.find_root().params.get("project")
        steps = Invocation(stated or ".", False).project.spec.steps
        return [name for name in steps if name.startswith(start)]
    except EtlError:
        return []


def signed(function: Callable[..., Any]) -> Callable[..., Any]:
    """Give a command the options that put a decision on record."""
    by = click.option("--by", metavar="NAME", help="Who decides. By default, the login.")
    reason = click.option("--reason", metavar="TEXT", help="Why, for the record.")
    return by(reason(function))


table_argument = click.argument("table", shell_complete=step_names)
