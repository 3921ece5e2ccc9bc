"""rejects, checks, files, periods, history and rollback: what the ledger says about one table."""

import datetime as dt
from collections import Counter
from collections.abc import Sequence
from itertools import dropwhile, groupby
from typing import Any

import click

from etl_assets.cli.context import Invocation, RunDate, command, signed, table_argument
from etl_assets.errors import counted, legible

_BARS = "▁▂▃▄▅▆▇█"
_TREND_DATES = 20
_COLOURS = {"published": "green", "stale": "yellow", "failed": "red", "missing": "yellow"}


@command
@table_argument
@click.option("--limit", type=click.IntRange(1), help="Only the first so many.")
def rejects(call: Invocation, table: str, limit: int | None) -> None:
    """Show the rows that the table's last load rejected."""
    found = call.project.rejects(table, limit)

    def show() -> None:
        for each in found:
            call.say(f"{each.source}:{each.line}  {each.column or '(row)'}  {each.reason}", "red")
            call.say(f"  {each.text}")
        call.say(f"{counted(len(found), 'reject')} from the last load of {table}.")

    call.answer([each._asdict() for each in found], show)


@command
@table_argument
@click.option("--date", type=RunDate(), help="Only this run date's, or its period's.")
def checks(call: Invocation, table: str, date: dt.date | None) -> None:
    """Show the table's verdicts, trends and failing rows."""
    chosen = call.project.checks(table, date)

    def show() -> None:
        if not chosen:
            call.say(f"No verdicts of {table} are stored{f' for {date}' if date else ''}.")
            return
        shown = [each for each in chosen if each.date == chosen[0].date]
        before = list(dropwhile(lambda v: v.date != shown[0].date, call.project.checks(table)))
        rows = [
            [
                each.check,
                ("passed", "green") if each.passed else (f"failed ({each.level})", "red"),
                f"{each.value:.4g}" if isinstance(each.value, float) else each.value,
                _trend([other.value for other in before if other.check == each.check]),
                each.executions,
                each.message,
            ]
            for each in shown
        ]
        call.say(f"{table} for {shown[0].date}\n")
        call.table(["check", "verdict", "value", "trend", "runs", "message"], rows)
        for each in shown:
            if each.rows and not each.passed:
                sample = [list(map(legible, row.values())) for row in each.rows]
                total = "its" if each.failing_rows is None else f"{each.failing_rows:,}"
                call.say(f"\n{each.check}: {len(sample)} of {total} failing rows")
                call.table(list(each.rows[0]), sample)

    call.answer(chosen, show)


def _trend(newest_first: Sequence[Any]) -> str:
    values = [v for v in newest_first[:_TREND_DATES] if isinstance(v, int | float)][::-1]
    if len(values) < 2:
        return ""
    span = (max(values) - min(values)) or 1
    return "".join(_BARS[round((v - min(values)) / span * (len(_BARS) - 1))] for v in values)


@command
@table_argument
def files(call: Invocation, table: str) -> None:
    """List the files that the table holds."""
    found = call.project.files(table)
    rows = [[f.path, f.rows, f.run_id[:8], call.clock(f.at), f.archived_to] for f in found]
    header = ["file", "rows", "run", "at", "archived to"]
    none = f"{table} holds no file on record. only_new and archive keep such a record."
    document = [each._asdict() for each in found]
    call.answer(document, lambda: call.table(header, rows) if rows else call.say(none))


@command
@table_argument
def periods(call: Invocation, table: str) -> None:
    """List the table's periods: published, stale, failed or missing."""
    found = call.project.periods(table)

    def show() -> None:
        rows: list[list[Any]] = []
        for status, group in groupby(found, key=lambda each: each.status):
            alike, cell = list(group), (status, _COLOURS[status])
            if status == "missing" and len(alike) > 1:
                span = f"{alike[0].period} to {alike[-1].period}"
                rows.append([span, (f"{len(alike):,} missing", cell[1]), None, None])
            else:
                rows += [[p.period, cell, p.rows, p.run_id and p.run_id[:8]] for p in alike]
        call.table(["period", "status", "rows", "run"], rows)
        counts = Counter[str](each.status for each in found)
        told = (status for status in _COLOURS if counts[status] or status != "stale")
        call.say("\n" + ", ".join(f"{counts[status]:,} {status}" for status in told) + ".")

    call.answer(found, show if found else lambda: call.say(f"No period of {table} is known yet."))


@command
@table_argument
def history(call: Invocation, table: str) -> None:
    """List the table's publications, and who has decided what, newest first."""
    found = call.project.history(table)
    rows = [
        [
            str(each.load),
            "kept" if each.kept else "",
            call.clock(each.at),
            each.action,
            each.run_id[:8],
            each.date,
            each.rows,
            _decision(each),
            _how(each),
        ]
        for each in found
    ]
    header = ["load", "state", "at", "action", "run", "date", "rows", "decided", "how"]
    never = f"{table} has never been published."
    call.answer(found, lambda: call.table(header, rows) if rows else call.say(never))


def _decision(entry: Any) -> str:
    """Word what was let through, by whom and why."""
    what = [*entry.accepted, *entry.overrides, *["forward only"] * entry.forward_only]
    text = ", ".join(what)
    if entry.by:
        text += f" by {entry.by}" + (
            f" as {entry.login}" if entry.login not in (None, entry.by) else ""
        )
    if entry.reason != entry.method_reason:
        text += f": {entry.reason}"
    return text.strip()


def _how(entry: Any) -> str:
    parts = [f"{entry.method}: {entry.method_reason}"] if entry.method else []
    parts += [f"rebuilt, as {entry.rebuilt}"] if entry.rebuilt else []
    parts += [f"the rows of load {entry.restores}"] if entry.restores else []
    parts += [f"by the column {entry.column}"] if entry.column else []
    return "; ".join(parts)


@command
@table_argument
@click.option("--to", type=click.IntRange(1), metavar="LOAD", help="The state after this load.")
@click.option("--alter", is_flag=True, help="Allow it to drop or retype others' columns.")
@signed
def rollback(call: Invocation, table: str, **options: Any) -> None:
    """Undo a table's last publication, or go back to a kept state. Its partners go back too."""
    result = call.project.rollback(table, **options)
    downstream = result.downstream

    def show() -> None:
        for name, restored in result.tables.items():
            if restored.inserted is None:
                which = "earlier" if options["to"] else "previous"
                call.say(f"{name}: readers see the {which} {counted(restored.rows, 'row')}.")
            else:
                kinds = ("inserted", "updated", "deleted")
                counts = ", ".join(f"{getattr(restored, kind):,} {kind}" for kind in kinds)
                call.say(f"{name}: its last publication is undone. Rows: {counts}.")
        if downstream:
            call.say(f"Not rebuilt: {', '.join(downstream)}.", "yellow")
            call.say(f"To rebuild them: {' && '.join(result.mend)}")

    call.answer(result, show)
