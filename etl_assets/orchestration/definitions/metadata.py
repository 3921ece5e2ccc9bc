"""What materializations and check results carry."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, cast

import dagster as dg

from etl_assets.checks.verdict import Verdict
from etl_assets.engines.catalog import StoredColumn
from etl_assets.errors import for_alert, legible
from etl_assets.ledger.loads import Load
from etl_assets.orchestration import links, names
from etl_assets.orchestration.runs import gates
from etl_assets.pipeline.audit import CheckResults
from etl_assets.pipeline.finish import Published
from etl_assets.pipeline.hold import HeldLoad
from etl_assets.pipeline.kind import ColumnLineage
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.project.model.steps import Table
from etl_assets.project.order.dependencies import Relation
from etl_assets.project.order.plan import Plan
from etl_assets.publish.diff import Diff

_REPORTED = ("passed", "level", "value", "failing_rows", "message", "finding", "accepted")


def counts(load: Load) -> dict[str, Any]:
    kinds = ("extracted", "written", "rejected", "suppressed")
    return {name: getattr(load, name) for name in kinds}


def facts(result: CheckResults, with_diff: bool) -> dict[str, Any]:
    """Collect a load's facts for the report. Checks are pairs, since Dagster sorts mappings."""
    checks = [[v.name, {key: getattr(v, key) for key in _REPORTED}] for v in result.verdicts]
    found = counts(result.load) | {
        "checks": checks,
        "findings_in_alert": {v.name: v.in_alert for v in result.verdicts if not v.passed},
        "held": bool(result.held),
        "rebuilt": result.rebuilt,
        "set_aside": result.set_aside,
        "set_aside_in_alert": {path: for_alert(why) for path, why in result.set_aside.items()},
    }
    # Only when asked for, since it holds values from the data.
    return found | ({"diff": json.dumps(vars(result.diff))} if with_diff and result.diff else {})


def _of_hold(held: HeldLoad, diff: Diff | None) -> dict[str, Any]:
    """Describe a held load. Rows' values go into a table, whose cells are not read as Markdown."""
    found: dict[str, Any] = {}
    if diff:
        columns = [f"{name} changes in {count:,}" for name, count in diff.columns.items()]
        found["diff"] = "; ".join([str(diff), *columns, *diff.schema])
        samples = diff.samples
        rows = [("changed", row["key"], row["old"], row["new"]) for row in samples["changed"]]
        rows += [("added", {}, {}, row) for row in samples["added"]]
        rows += [("removed", {}, row, {}) for row in samples["removed"]]
        records = [
            {"row": kind} | dict(zip(("key", "old", "new"), map(_spelled, sides), strict=True))
            for kind, *sides in rows
        ]
        found |= {"diff_rows": _table(records)} if records else {}
    found["to_approve"] = held.approval
    if held.failed_partners:
        found["partners"] = held.also_accepted
    found[gates.HELD] = str(held.load)  # A number would be plotted.
    return found


def _spelled(row: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={json.dumps(v, ensure_ascii=False)}" for name, v in row.items())


def _cell(value: Any) -> Any:
    """Quote a text with spaces around it, which a web page would not show."""
    return legible(value) if isinstance(value, str) and value != value.strip() else value


def _table(rows: Sequence[Mapping[str, Any]]) -> dg.TableMetadataValue:
    schema = dg.TableSchema([dg.TableColumn(name) for name in rows[0]])
    records = [dg.TableRecord({name: _cell(row.get(name)) for name in rows[0]}) for row in rows]
    return dg.MetadataValue.table(records, schema)


def of_staging(load: Load, columns: Sequence[StoredColumn], seconds: float) -> dict[str, Any]:
    return {
        "dagster/row_count": load.written,
        "extracted": load.extracted,
        "rejected": load.rejected,
        "run_date": load.run_date.isoformat(),
        "seconds": round(seconds, 3),
        "rows_per_second": round(load.extracted / max(seconds, 0.001)),
        **_schema(columns),
    }


def of_table(whole: Plan, table: Table, published: Published) -> dict[str, Any]:
    project = whole.project
    comments = published.source.get("comments", {}) | table.column_descriptions
    found = _schema(published.columns, comments) | _lineage(whole, table, published.lineage)
    if comment := published.source.get("comment"):
        found["source_comment"] = comment
    if publication := published.publication:
        found |= {
            "dagster/row_count" if table.is_whole else "rows_loaded": publication.row_count,
            "run_date": str(publication.run_date),
            "published_by": f"{publication.method}: {publication.reason}",
            "seconds_from_load_to_publication": round(published.seconds, 3),
        }
        found |= {"accepted": ", ".join(publication.accepted)} if publication.accepted else {}
        found |= gates.decision(publication, published.signature)
        found |= links.to_undo(project, table.name, publication)
    return found


def _lineage(whole: Plan, table: Table, lineage: ColumnLineage) -> dict[str, Any]:
    own, home = whole.dependencies.tables, whole.project.connection_of(table)

    def dependency(read: Relation, column: str) -> dg.TableColumnDep:
        if read in own:
            return dg.TableColumnDep(names.asset_key(whole.project, own[read].name), column)
        return dg.TableColumnDep(names.foreign_key(read, home), column)

    deps = {name: [dependency(*each) for each in origins] for name, origins in lineage.items()}
    return {"dagster/column_lineage": dg.TableColumnLineage(deps)} if deps else {}


def of_task(rows: int | None, seconds: float) -> dict[str, Any]:
    return {"seconds": round(seconds, 3)} | ({} if rows is None else {"rows_affected": rows})


def _schema(
    columns: Sequence[StoredColumn], comments: Mapping[str, str] | None = None
) -> dict[str, Any]:
    described = [
        column_of(c.name, str(c.type or c.native), c.required, (comments or {}).get(c.name))
        for c in columns
    ]
    return {"dagster/column_schema": dg.TableSchema(described)} if described else {}


def column_of(name: str, type: str, required: bool, comment: str | None = None) -> dg.TableColumn:
    return dg.TableColumn(name, type, comment, dg.TableColumnConstraints(nullable=not required))


def check_result(
    project: ProjectSpec, results: CheckResults, verdict: Verdict
) -> dg.AssetCheckResult:
    found: dict[str, Any] = {"finding": verdict.finding}
    said = names.plain(verdict.message)
    if results.held and verdict.blocks:
        found |= _of_hold(results.held, results.diff)
        said = f"{said}\n\n{links.to_decide(project, results.held)}".strip()
    if verdict.value is not None:  # Numbers are all floats, so that they plot as one series.
        is_number = isinstance(verdict.value, int | float)
        found["value"] = float(verdict.value) if is_number else str(verdict.value)
    if verdict.failing_rows is not None:
        found["failing_rows"] = verdict.failing_rows
    if verdict.accepted:
        found["accepted"] = True
    if verdict.rows:
        found["sample"] = _table(verdict.rows)
    stops = verdict.level == "error" and not verdict.accepted
    return dg.AssetCheckResult(
        asset_key=names.staging_key(project, results.table.name),
        check_name=names.identifier(verdict.name),
        passed=verdict.passed,
        severity=dg.AssetCheckSeverity.ERROR if stops else dg.AssetCheckSeverity.WARN,
        description=said,
        metadata=found,
    )


def gate_result(asset: dg.AssetKey, published: Published) -> dg.AssetCheckResult:
    said = gates.standing(published.publication, published.signature)
    return dg.AssetCheckResult(
        asset_key=asset, check_name=names.GATE, passed=True, description=names.plain(said)
    )


def evaluation(result: dg.AssetCheckResult, blocking: bool) -> dg.AssetCheckEvaluation:
    """Turn a result into an event, for a check that is no output of the op."""
    return dg.AssetCheckEvaluation(
        cast(dg.AssetKey, result.asset_key),
        cast(str, result.check_name),
        result.passed,
        result.metadata,
        severity=result.severity,
        description=result.description,
        blocking=blocking,
    )
