"""The last op: bring the planner's statistics up to date."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from etl_assets.engines.catalog import StoredColumn
from etl_assets.ledger.publications import Publication
from etl_assets.project.steps import Table
from etl_assets.run import Run
from etl_assets.steps.feeds.archive import archive_files
from etl_assets.steps.feeds.new_files import is_unchanged
from etl_assets.steps.models.documentation import ColumnLineage, column_lineage, write_comments
from etl_assets.steps.target import Target, targets


@dataclass(frozen=True)
class Published:
    """A table after its swap, for its materialization."""

    publication: Publication | None
    columns: list[StoredColumn]
    seconds: float
    """From the start of its load to its publication."""
    source: Mapping[str, Any] = field(default_factory=dict)
    """What its load noted of its source, such as a table's comments."""
    lineage: ColumnLineage = field(default_factory=dict)


def analyze(run: Run, table: Table) -> Published:
    with targets(run, [table]) as (target,):
        archive_files(target)
        session, ledger = target.engine.session, target.ledger
        session.read_ahead(lambda: target.latest, target.own_load, lambda: target.current)
        latest = target.latest
        renamed = bool(latest and latest.method == "rename")
        is_due = not (renamed and target.engine.publisher.analyzes_before_rename)
        is_due &= not target.is_view
        is_due &= not ((own := target.own_load()) and is_unchanged(own))
        if is_due and (warning := target.engine.staging.analyze(target.name, whole=table.is_whole)):
            _tell_once(target, warning)
        write_comments(target)
        columns = list(target.current.columns.values()) if target.current else []
        if not latest:
            return Published(None, columns, 0.0)
        session.read_ahead(lambda: ledger.loads.get(latest.load_id), lambda: target.facts)
        began = ledger.loads.get(latest.load_id).started_at
        seconds = (latest.published_at - began).total_seconds()
        return Published(
            latest, columns, seconds, target.facts.get("source", {}), column_lineage(target)
        )


def _tell_once(target: Target, warning: str) -> None:
    """Later runs only log it, for as long as it lasts."""
    ledger, load = target.ledger, target.own_load()
    recent = [each.load_id for each in ledger.publications.history(target.name, 4)]
    is_known = bool(ledger.facts.named("unanalyzed", recent))
    (target.run.log if is_known else target.run.warn)(warning)
    if load:
        ledger.facts.store(load, unanalyzed=True)
