"""Shows held loads and their diffs."""

from collections.abc import Mapping, Sequence
from typing import Any

from etl_assets.cli.context import Invocation
from etl_assets.errors import legible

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


def cell(value: Any) -> str:
    """Show a value, and shorten a long text."""
    text = legible(value)
    return text if len(text) <= _WIDEST or not isinstance(value, str) else f"{text[: _WIDEST - 1]}…"
