"""A table's history: its publications, and who has decided what about it."""

import datetime as dt
from dataclasses import dataclass

from etl_assets.errors import DatabaseError, ignoring
from etl_assets.kinds.versions import kept_versions
from etl_assets.ledger import Ledger
from etl_assets.ledger.facts import Facts
from etl_assets.ledger.publications import Publication
from etl_assets.pipeline.target import Target
from etl_assets.project.model.steps import Table
from etl_assets.run import Run

_TOLD = ("approval", "rebuilt", "forward_only", "rollback", "restores")


@dataclass(frozen=True)
class HistoryEntry:
    """One publication of a table."""

    run_id: str
    action: str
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
    """Who decided that, approved it or rolled back."""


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
        return [
            _of_publication(each, facts.get(each.load_id, Facts()), each.load_id in kept)
            for each in publications
        ]


def _of_publication(publication: Publication, facts: Facts, kept: bool) -> HistoryEntry:
    signed = facts.approval or facts.forward_only or facts.rollback
    return HistoryEntry(
        publication.run_id,
        publication.action,
        publication.published_at,
        publication.run_date,
        publication.row_count,
        publication.accepted,
        publication.method,
        signed.reason if signed else publication.reason,
        publication.load_id,
        kept,
        approved_by=facts.approval.by if facts.approval else None,
        method_reason=publication.reason,
        rebuilt=facts.rebuilt.reason if facts.rebuilt else None,
        forward_only=bool(facts.forward_only),
        restores=facts.restores,
        by=signed.by if signed else None,
    )
