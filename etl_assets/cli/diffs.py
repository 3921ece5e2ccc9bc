"""Shows held loads and their diffs."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from etl_assets.cli.context import Invocation
from etl_assets.errors import counted, legible

_WIDEST = 60


def show_held(call: Invocation, held: Sequence[Any]) -> None:
    rows = [
        [
            each.table,
            str(each.load),
            each.date,
            each.rows,
            "" if each.bytes is None else f"{each.bytes / 1e6:,.1f} MB",
            ", ".join(each.failed) or "(a partner's)",
            call.clock(each.expires_at),
        ]
        for each in held
    ]
    call.table(["held", "load", "date", "rows", "space", "failed", "expires"], rows)
    for each in held:
        if each.failed and each.failed_partners and each.table < min(each.failed_partners):
            call.say(f"\n{each.table}: {each.also_accepted}\nTo publish all: {each.approval}")


def show(call: Invocation, table: str, diff: Mapping[str, Any]) -> None:
    kinds = ["added", "removed", "changed", "unchanged", *["kept"] * bool(diff.get("kept"))]
    call.say(f"{table}: {', '.join(f'{diff[kind]:,} {kind}' for kind in kinds)}")
    for change in diff["schema"]:
        call.say(f"Column {change}.", "yellow")
    if diff["columns"]:
        call.say()
        call.table(["column", "rows changed"], list(diff["columns"].items()))
    if changed := diff["samples"]["changed"]:
        call.say(f"\nChanged, {len(changed)} of {diff['changed']:,}:")
        rows = []
        for row in changed:
            key = [cell(value) for value in row["key"].values()]
            for name, old in row["old"].items():
                rows.append([*key, name, (cell(old), "red"), (cell(row["new"][name]), "green")])
        call.table([*changed[0]["key"], "column", "old", "new"], rows)
    for kind in ("added", "removed"):
        if sample := diff["samples"][kind]:
            call.say(f"\n{kind.title()}, {len(sample)} of {diff[kind]:,}:")
            call.table(list(sample[0]), [list(map(cell, row.values())) for row in sample])


def show_all(call: Invocation, diffs: Mapping[str, Any]) -> None:
    if not diffs:
        call.say(f"Nothing is built in {call.env}.")
    for number, (table, diff) in enumerate(diffs.items()):
        if number:
            call.say()
        show(call, table, vars(diff))


def markdown(call: Invocation, diffs: Mapping[str, Any]) -> None:
    """Print counts and columns. Those who read a pull request may have no right to see rows."""
    if not diffs:
        call.say(f"Nothing is built in {_escaped(call.env or '')}.")
        return
    lines = ["| Table | Added | Removed | Changed | Unchanged |", "|---|--:|--:|--:|--:|"]
    for table, diff in diffs.items():
        counts = (f"{n:,}" for n in (diff.added, diff.removed, diff.changed, diff.unchanged))
        lines.append(f"| {' | '.join([_escaped(table), *counts])} |")
    for table, diff in diffs.items():
        notes = [f"Column {change}." for change in diff.schema]
        notes += [f"Column {c} changes in {counted(n, 'row')}." for c, n in diff.columns.items()]
        if notes:
            lines += ["", f"**{_escaped(table)}**", "", *(f"- {_escaped(note)}" for note in notes)]
    call.say("\n".join(lines))


def _escaped(text: str) -> str:
    """Keep a name from being read as Markdown, HTML or a mention. snake_case is left alone."""
    text = re.sub(r"[\\`*\[\]<>~|&#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))
    return text.replace("@", "@\N{ZERO WIDTH SPACE}")


def cell(value: Any) -> str:
    """Show a value, and shorten a long text."""
    text = legible(value)
    return text if len(text) <= _WIDEST or not isinstance(value, str) else f"{text[: _WIDEST - 1]}…"
