"""erase: one person's rows, removed for good."""

from typing import Any

import click

from etl_assets.cli.context import Invocation, command, output_kept_clean, signed, table_argument
from etl_assets.errors import ProjectError, counted


@command
@table_argument
@click.option("--where", multiple=True, metavar="COLUMN=VALUE", help="The rows to erase.")
@click.option("--dry-run", is_flag=True, help="Only say what would be removed.")
@click.option("--lift", metavar="COLUMN", help="Let the rows that were erased by it load again.")
@click.option("--inherit", metavar="FORMER", help="Take over the erasures of its former name.")
@click.option("--retire", metavar="FORMER", help="Let it load without the erasures of that table.")
@click.option("--confirm", metavar="COLUMN", help="State that an edit has left its values alone.")
@signed
def erase(
    call: Invocation,
    table: str,
    where: tuple[str, ...],
    dry_run: bool,
    lift: str | None,
    inherit: str | None,
    retire: str | None,
    confirm: str | None,
    **given: Any,
) -> int:
    """Remove rows from the table and all that is kept of it, and leave them out from now on.

    It needs a --reason. The tables that are built from it are rebuilt. No rollback undoes it.
    """
    given["reason"] = given["reason"] or ""
    chosen = sum(map(bool, (where or dry_run, lift, inherit, retire, confirm)))
    if chosen == 1 and (former := inherit or retire):
        count = call.project.settle_erasures(table, former, inherit=bool(inherit), **given)
        text = f"The {counted(count, 'erased value')} of {former} will {'' if inherit else 'not '}"
        text += f"be kept out of later loads of {table}."
        call.answer({"inherited" if inherit else "retired": count}, lambda: call.say(text))
        return 0
    if chosen == 1 and confirm:
        count = call.project.confirm_erasures(table, confirm, **given)
        text = f"{counted(count, 'erased value')} of {confirm} will be kept out of {table}."
        call.answer({"confirmed": count}, lambda: call.say(text))
        return 0
    if chosen == 1 and lift:
        count = call.project.lift_erasures(table, lift, **given)
        text = f"{counted(count, 'value')} of {lift} will load again. "
        text += f"The next run rebuilds {table}."
        call.answer({"lifted": count}, lambda: call.say(text))
        return 0
    if chosen != 1 or len(where) != 1 or "=" not in where[0]:
        raise ProjectError(
            "Give one --where COLUMN=VALUE, or else only --lift, --inherit, --retire or --confirm."
        )
    column, _, value = where[0].partition("=")
    with output_kept_clean():
        report = call.project.erase(table, column.strip(), value, dry_run=dry_run, **given)
    call.answer(report, lambda: _show(call, report))
    return int(bool(report.pending))


def _show(call: Invocation, report: Any) -> None:
    rows = [
        [
            each.table + (f"@{each.environment}" if each.environment else ""),
            each.place,
            "all" if each.rows is None else each.rows,
        ]
        for each in report.places
    ]
    if rows:
        call.table(["would erase from" if report.dry_run else "erased from", "place", "rows"], rows)
    if not any(each.rows for each in report.places):
        call.say(
            f"No row has that value in {report.column}. Letter case and spaces count.", "yellow"
        )
    if report.rebuilt:
        call.say(
            f"\n{'Would rebuild' if report.dry_run else 'Rebuilt'}: {', '.join(report.rebuilt)}."
        )
    call.say("\nNot reached:\n" + "\n".join(f"  {each}" for each in report.not_reached))
    for name, why in report.pending.items():
        call.say(f"\n{name} is not rebuilt, and may still hold the rows: {why}", "red")
    if report.pending:
        call.say("This command is safe to repeat once that is mended.", "red")
    elif not report.dry_run:
        call.say(f"\nLater loads of {report.table} leave these rows out.", "green")
