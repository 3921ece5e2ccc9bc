"""The op `analyze`: tell the source, refresh the statistics, and describe what was published."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from etl_assets.engines.catalog import StoredColumn
from etl_assets.ledger.facts import Facts, Signature
from etl_assets.ledger.publications import Publication
from etl_assets.pipeline.kind import ColumnLineage
from etl_assets.pipeline.target import Target, targets
from etl_assets.project.model.steps import Table
from etl_assets.registry import imported, registry
from etl_assets.run import Run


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
    signature: Signature | None = None
    """Who approved its publication, or rolled back to it."""


def analyze(run: Run, table: Table) -> Published:
    with targets(run, [table]) as (target,):
        target.extractor.on_published()
        target.ask()
        ledger, latest, own = target.ledger, target.latest, target.load_at_start
        is_renamed = bool(latest and latest.method == "rename")
        is_analyzed = is_renamed and target.engine.capabilities.analyzes_before_rename
        if target.kind.has_statistics and not is_analyzed and not (own and own.is_unchanged):
            _gather_statistics(target)
        lineage = target.kind.document()
        if latest and latest.run_id == run.id:
            _tell_checks(target)
        columns = list(target.current.columns.values()) if target.current else []
        if not (latest and target.record):
            return Published(None, columns, 0.0)
        load = own if own and own.id == latest.load_id else ledger.loads.get(latest.load_id)
        seconds = (latest.published_at - load.started_at).total_seconds()
        signature = None
        if run.approves(table) or latest.accepted or latest.action == "rollback":
            facts = ledger.facts.of(latest.load_id)
            signature = facts.approval or facts.rollback
        return Published(latest, columns, seconds, target.record.position, lineage, signature)


def _tell_checks(target: Target) -> None:
    """Call the checks that have more to do once the rows which they have seen are published."""
    for check in target.table.checks.values():
        if on_published := registry().checks[check.kind].on_published:
            imported(on_published)(target, check)


def _gather_statistics(target: Target) -> None:
    """Analyze the table. If our user may not, one run warns, and later ones only log it."""
    if not (warning := target.engine.staging.analyze(target.name, whole=target.table.is_whole)):
        return
    ledger = target.ledger
    recent = [each.load_id for each in ledger.publications.history(target.name, 4)]
    if ledger.facts.having("unanalyzed", recent):
        target.run.log(warning)
    else:
        target.run.warn(warning)
    if load := target.own_load():
        ledger.facts.store(load.id, Facts(unanalyzed=True))
