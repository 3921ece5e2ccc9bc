"""Words a step's failure: what happened, what readers see now, and what to do."""

import datetime as dt
import shlex
from collections.abc import Iterator, Sequence

from etl_assets.checks.verdict import Verdict
from etl_assets.errors import EtlError, counted, legible, quoting, reworded, value_free
from etl_assets.ledger import Ledger
from etl_assets.pipeline.audit import UNACCEPTABLE, CheckResults
from etl_assets.pipeline.error_advice import remedy
from etl_assets.pipeline.publish import Swapped
from etl_assets.pipeline.rejects import KEPT_WHEN_STOPPED
from etl_assets.project.model.steps import Table
from etl_assets.project.model.tasks import Task
from etl_assets.run import Run

SHOWN_ROWS = 3


def cause_of(error: EtlError) -> str:
    advice = remedy(error)
    return reworded(error, lambda text: f"{sentence(text)} {advice}") if advice else str(error)


def not_published(run: Run, table: Table, cause: str, advice: str = "") -> str:
    advice = advice or ("" if run.trial else _go_on(run))
    readers = f"{readers_see(run, table)} {advice}".strip()
    return reworded(cause, lambda text: f"{table.name}: not published. {sentence(text)}\n{readers}")


def in_doubt(run: Run, table: Table, cause: str) -> str:
    unknown = f"{table.name}: it is not known whether its swap has committed."
    readers = (
        "Readers see either the old rows or the new, whole. Once the database works again, this "
        f"tells which: etl-assets history {shlex.quote(table.name)}"
    )
    return reworded(cause, lambda text: f"{unknown} {sentence(text)}\n{readers}")


def not_analyzed(run: Run, table: Table, cause: str) -> str:
    failed = f"{table.name}: published, but analyze failed."
    readers = "Readers see the new data. Their queries may be slow until the table is analyzed."
    return reworded(cause, lambda text: f"{failed} {sentence(text)}\n{readers}")


def task_failed(run: Run, task: Task, cause: str) -> str:
    advice = f"{task.after_failure}{_go_on(run)}"
    return reworded(cause, lambda text: f"{task.name}: failed. {sentence(text)}\n{advice}")


def _go_on(run: Run) -> str:
    """Give the command that goes on after a failure, with the date if it is not the latest."""
    date = "" if run.date == run.project.today() else f" --date {run.date}"
    return f"Once it is mended: etl-assets run --failed{date}"


def outcome_unknown(names: Sequence[str]) -> str:
    named = shlex.join(names)
    skipped = shlex.join(word for name in names for word in ("--skip", name))
    return value_free(
        f"{', '.join(names)}: begun by a run that died, so the outcome is unknown, and it is not "
        "retry_safe. Look at what it did.\n"
        f"To run it again: etl-assets run --failed {named}\n"
        f"To count it as done: etl-assets run --failed {skipped}"
    )


def published(name: str, publication: Swapped | None) -> str:
    if not publication:
        return f"{name}: unchanged, as it has nothing new to read."
    if publication.method == "view":
        return f"{name}: published as a view, with {counted(publication.row_count, 'row')}."
    how = "by rename" if publication.method == "rename" else "in place"
    text = f"{name}: published {counted(publication.row_count, 'row')} {how}: {publication.reason}."
    counts = ", ".join(f"{count:,} {kind}" for kind, count in publication.counts.items())
    return f"{text} Rows: {counts}." if counts else text


def findings(result: CheckResults) -> Iterator[str]:
    """Yield a load's counts and verdicts, for the run's log."""
    load = result.load
    yield f"{result.table.name}: staged {load.written:,} of {counted(load.extracted, 'row')}."
    for verdict in result.verdicts:
        outcome = "passed" if verdict.passed else "accepted" if verdict.accepted else "failed"
        yield f"  {verdict.name} {outcome}: {verdict.finding}"


def refusal(run: Run, result: CheckResults) -> str:
    blocking = [verdict for verdict in result.verdicts if verdict.blocks]
    if blocking[0].name == "rejects":  # which leave the table empty, if all rows are among them
        blocking = [verdict for verdict in blocking if verdict.name != "not_empty"]
    name, first = result.table.name, blocking[0].name
    cause = quoting(
        "\n".join(line for verdict in blocking for line in _lines(verdict)),
        in_alert="\n".join(f"Check {each.name} failed: {each.in_alert}" for each in blocking),
    )
    advice = f"See the rows: etl-assets checks {shlex.quote(name)}" if blocking[0].rows else ""
    if first == "rejects":
        many = (blocking[0].failing_rows or 0) > KEPT_WHEN_STOPPED
        which = f"the first {KEPT_WHEN_STOPPED:,}" if many else "them all"
        advice = f"See {which}: etl-assets rejects {shlex.quote(name)}"
    if held := result.held:
        quoted, until = shlex.quote(name), held.expires_at.astimezone(run.project.zone)
        less = ", without the rejects" if result.load.rejected else ""
        advice += (
            f"\nIts rows are held until {until:%Y-%m-%d %H:%M %Z}"
            f"{f': {result.diff}' if result.diff else ''}. Compare: etl-assets diff {quoted}\n"
        )
        advice += f"{held.also_accepted}\n" if held.failed_partners else ""
        advice += f"To publish them{less}: {held.approval}"
    unacceptable = {*UNACCEPTABLE, "not_empty", "rejects"}
    if result.table.review != "always" and not any(v.name in unacceptable for v in blocking):
        again = ["etl-assets", "run", f"{name}+"]
        again += ["--date", str(run.date)] if run.date != run.project.today() else []
        for verdict in result.verdicts:
            again += (
                ["--accept", f"{name}.{verdict.name}"] if verdict.blocks or verdict.accepted else []
            )
        advice += f"\nTo load it anew and publish it all the same: {shlex.join(again)}"
    whole = not_published(run, result.table, cause, advice)
    return reworded(whole, lambda text: text.replace(" \n", "\n"))


def _lines(verdict: Verdict) -> Iterator[str]:
    if verdict.name == "rejects":
        yield verdict.finding
        for row in verdict.rows[:SHOWN_ROWS]:
            yield f"  {row['source']}:{row['line']}  {row['column'] or '(row)'}  {row['reason']}"
        return
    own = f" {sentence(verdict.message)}" if verdict.message != verdict.finding else ""
    yield f"Check {verdict.name} failed: {verdict.finding}{own}"
    for row in verdict.rows[:SHOWN_ROWS]:
        cells = ", ".join(f"{k}={legible(v)}" for k, v in row.items())
        yield f"  {cells if len(cells) <= 160 else cells[:159] + '…'}"


def readers_see(run: Run, table: Table) -> str:
    try:
        with run.unstopped().connect(table, read_only=True) as engine:
            name, ledger = (
                engine.catalog.resolve(table.relation),
                Ledger.find(engine, run.project),
            )
            if ledger:
                ledger.recover()  # A crash may have kept the last swap out of it.
            latest = ledger.publications.latest(name) if ledger else None
            record = ledger.provenance.standing(name) if ledger else None
            if not engine.catalog.is_taken(name):
                return "Readers see no such table yet."
    except EtlError:
        latest = None
    if not latest:
        return "Readers still see the table as it was."
    if latest.method == "view":
        return "Readers still see the view as it was, over the rows that its tables have now."
    moment = latest.published_at.astimezone(run.project.zone)
    today = moment.date() == dt.datetime.now(run.project.zone).date()
    when = f"at {moment:%H:%M %Z}" if today else f"on {moment:%Y-%m-%d} at {moment:%H:%M %Z}"
    if record and (record.last_purge or 0) > latest.load_id:
        return f"Readers still see the rows published {when}, less those erased since."
    rows = f"the {counted(latest.row_count, 'row')}" if table.is_whole else "the table as"
    return f"Readers still see {rows} published {when}."


def sentence(text: str) -> str:
    """Capitalize a text, if it starts with a plain word and not with a path or a column."""
    first, _, _ = text.partition(" ")
    plain = first in {"a", "an", "another", "cannot", "it", "its", "no", "the", "there", "this"}
    text = text[0].upper() + text[1:] if plain else text
    return text if "\n" in text or text.rstrip().endswith((".", "?", "!", "…")) else f"{text}."
