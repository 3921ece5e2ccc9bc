"""review, diff, approve, discard, verify and suggest."""

from typing import Any

import click
import yaml

from etl_assets.cli import diffs, reports
from etl_assets.cli.context import (
    Invocation,
    command,
    output_kept_clean,
    signed,
    step_names,
    table_argument,
)
from etl_assets.errors import ProjectError

_load_option = click.option("--load", type=click.IntRange(1), metavar="ID", help="This load only.")


@command
def review(call: Invocation) -> None:
    """List the loads that checks have stopped, and that wait for a decision."""
    held = call.project.review()
    call.answer(held, lambda: diffs.show_held(call, held) if held else call.say("No load is held."))


@command
@click.argument("table", required=False, shell_complete=step_names)
@_load_option
@click.option(
    "--from",
    "from_",
    type=click.IntRange(1),
    metavar="LOAD",
    help="Compare from the version after this load.",
)
@click.option(
    "--to", type=click.IntRange(1), metavar="LOAD", help="To this load's version. By default, now."
)
@click.option("--markdown", is_flag=True, help="As Markdown for a pull request, without rows.")
def diff(call: Invocation, table: str | None, markdown: bool, **loads: int | None) -> None:
    """Show what publishing the table's held load would change.

    With --from, it compares two kept states. With --env, and without --load, it compares the table
    there with production's. With no table, it compares all that the environment has built.
    """
    if markdown and call.as_json:
        raise ProjectError("--markdown and --json exclude each other. Give one of them.")
    if any(loads.values()) and not table:
        raise ProjectError("A load needs its table. See the held ones: etl-assets review")
    if not table:
        every = call.project.diff_environment()
        call.answer(every, lambda: (diffs.markdown if markdown else diffs.show_all)(call, every))
        return
    found = call.project.diff(table, **loads)
    if markdown:
        diffs.markdown(call, {table: found})
        return

    def show() -> None:
        diffs.show(call, table, vars(found))
        if not found.load:
            return
        for held in call.project.review():
            if (held.table, held.load) == (call.project.spec.table(table).name, found.load):
                lines = (held.also_accepted, f"To publish exactly this: {held.approval}")
                call.say("\n" + "\n".join(filter(None, lines)))

    call.answer(found, show)


@command
@table_argument
@click.argument("partners", nargs=-1, metavar="[PARTNER]...")
@click.option("--reason", required=True, metavar="TEXT", help="Why, for the table's history.")
@click.option("--by", metavar="NAME", help="Who approves. By default, the login.")
@_load_option
@click.option("--alter", is_flag=True, help="Allow it to drop or retype columns.")
@click.option("--workers", type=click.IntRange(1), metavar="N", help="For the steps that follow.")
def approve(call: Invocation, table: str, partners: tuple[str, ...], **options: Any) -> int:
    """Publish the table's held load as it is, then run what was skipped because of it.

    Its `together` list goes with it. Name each partner whose own checks failed too.
    """
    with output_kept_clean():
        report = call.project.approve(table, *partners, watcher=reports.live, **options)
    call.answer(report, lambda: reports.show(call, report))
    return int(not report.ok)


@command
@table_argument
@_load_option
@signed
def discard(call: Invocation, table: str, **options: Any) -> None:
    """Drop the table's held load, and those held with it."""
    dropped = call.project.discard(table, **options)
    lines = (f"{each.table}: load {each.load} is discarded." for each in dropped)
    call.answer(dropped, lambda: call.say("\n".join(lines)))


@command
@click.argument("select", nargs=-1, shell_complete=step_names)
def verify(call: Invocation, select: tuple[str, ...]) -> int:
    """Show what a rebuild from nothing would change. It publishes nothing.

    By default it compares every table. It exits with 1 if one differs.
    """
    with output_kept_clean():
        found = call.project.verify(*select)

    def show() -> None:
        for name, each in found.items():
            if each.error:
                call.say(f"{name}: not verified. {each.error}", "red")
            elif each.differs:
                diffs.show(call, name, vars(each))
                call.say(f"\nTo mend it: {each.mending(call.project.spec.tables[name])}\n", "red")
            else:
                call.say(f"{name} equals its rebuild: {each}", "green")

    call.answer(found, show)
    return int(any(each.error or each.differs for each in found.values()))


@command
@table_argument
def suggest(call: Invocation, table: str) -> None:
    """Propose checks that the table's published rows pass."""
    found = {"checks": call.project.suggest(table)}
    text = yaml.safe_dump(found, sort_keys=False, default_flow_style=None, allow_unicode=True)
    call.answer(found, lambda: call.say(f"# Keep those that must always hold.\n{text.rstrip()}"))
