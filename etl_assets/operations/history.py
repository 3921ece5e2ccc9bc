"""A table's history: its publications, and who has decided what about it."""

import datetime as dt
from dataclasses import dataclass, field

from etl_assets.errors import DatabaseError, ignoring
from etl_assets.kinds.versions import kept_versions
from etl_assets.ledger import Ledger
from etl_assets.ledger.facts import Facts
from etl_assets.ledger.loads import Load
from etl_assets.ledger.publications import Publication
from etl_assets.ledger.state import State
from etl_assets.pipeline.target import Target
from etl_assets.project.model.steps import Table
from etl_assets.run import Run

_TOLD = ("approval", "rebuilt", "forward_only", "rollback", "restores", "overrides", "signature")


@dataclass(frozen=True)
class HistoryEntry:
    """One publication of a table, or a decision that published nothing."""

    run_id: str
    action: str
    """publish, rollback or mask; or else discard, erase or lift."""
    at: dt.datetime
    date: dt.date | None
    rows: int
    accepted: list[str]
    method: str
    reason: str
    """That of the person who decided, if one did, and otherwise that for the method."""
    load: int
    kept: bool = False
    """Whether the table's state after it can still be had."""
    approved_by: str | None = None
    method_reason: str = ""
    rebuilt: str | None = None
    """Why it built an incremental table from nothing."""
    forward_only: bool = False
    """Whether it left rows as they were that a rebuild would have changed."""
    restores: int | None = None
    """The load whose rows a rollback has brought back."""
    by: str | None = None
    """Who has decided, if anyone has."""
    login: str | None = None
    """The system's user who gave that command."""
    overrides: list[str] = field(default_factory=list)
    """Those of --accept, --alter and --rewind with which it was published."""
    column: str | None = None
    """The one by which rows were erased."""


def history_of(run: Run, table: Table) -> list[HistoryEntry]:
    """List the table's history, newest first."""
    with run.connect(table, read_only=True) as engine:
        if not (ledger := Ledger.recovered(engine, run.project)):
            return []
        target, kept = Target(run, table, engine, ledger), set[int]()
        publications = ledger.publications.history(target.name)
        with ignoring(DatabaseError, during="looking for versions, which a reader may not see"):
            kept = set(kept_versions(target))
        facts = ledger.facts.having(_TOLD, [each.load_id for each in publications])
        entries = [
            _of_publication(each, facts.get(each.load_id, Facts()), each.load_id in kept)
            for each in publications
        ]
        ended = ledger.loads.ask(table_name=str(target.name), state=State.DISCARDED.value).value
        facts = ledger.facts.having(
            ("discard", "erasure", "signature"), [each.id for each in ended]
        )
        entries += filter(None, (_of_decision(load, facts.get(load.id, Facts())) for load in ended))
        return sorted(entries, key=lambda entry: entry.at, reverse=True)


def _of_decision(load: Load, facts: Facts) -> HistoryEntry | None:
    erasure, action = facts.erasure, "discard"
    if erasure:
        action = "lift" if erasure.is_lifted else "erase"
    if not (signed := facts.signature if erasure else facts.discard):
        return None
    return HistoryEntry(
        load.run_id,
        action,
        signed.at or load.started_at,
        None if erasure else load.run_date,
        erasure.rows if erasure else load.written,
        [],
        "",
        signed.reason,
        load.id,
        by=signed.by,
        login=signed.login,
        column=erasure.column if erasure else None,
    )


def _of_publication(publication: Publication, facts: Facts, kept: bool) -> HistoryEntry:
    signed = facts.approval or facts.rollback or facts.signature or facts.forward_only
    return HistoryEntry(
        publication.run_id,
        publication.action,
        publication.published_at,
        publication.run_date,
        publication.row_count,
        publication.accepted,
        publication.method,
        (signed and signed.reason) or publication.reason,
        publication.load_id,
        kept,
        approved_by=facts.approval.by if facts.approval else None,
        method_reason=publication.reason,
        rebuilt=facts.rebuilt.reason if facts.rebuilt else None,
        forward_only=bool(facts.forward_only),
        restores=facts.restores,
        by=signed.by if signed else None,
        login=signed.login if signed else None,
        overrides=facts.overrides or [],
    )
