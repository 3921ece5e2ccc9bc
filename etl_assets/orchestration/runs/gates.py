"""What a table's `gate` check says. It tells the states for which Dagster has no colour.

A result's description is Markdown. Its first paragraph says what happened, and the rest what can
be done about it.
"""

from collections.abc import Mapping
from typing import Any

import dagster as dg

from etl_assets.ledger.facts import Signature
from etl_assets.ledger.publications import Publication
from etl_assets.orchestration import links, names
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.service.results import StepResult

Result = dg.AssetCheckEvaluation
Severity = dg.AssetCheckSeverity

HELD = "held_load"
"""The metadata of a result that offers a load for approval."""
REFILL = "To load what is lacking: etl-assets backfill --missing"
_OFFER = (HELD, "to_approve", "partners")


def key(project: ProjectSpec, table: str) -> dg.AssetCheckKey:
    return dg.AssetCheckKey(names.asset_key(project, table), names.GATE)


def signed(what: str, signature: Signature | None) -> str:
    """Say who did something, and why: `Approved by Ann: a refund.`"""
    if not signature:
        return f"{what}."
    why = f": {' '.join(signature.reason.split())}" if signature.reason.strip() else ""
    return f"{what} by {signature.by}{why}".removesuffix(".") + "."


def standing(publication: Publication | None, signature: Signature | None) -> str:
    """Say how the rows that readers see came to be there."""
    if publication and publication.action == "rollback":
        return f"{signed('Rolled back', signature)} Readers see the earlier rows again."
    said = "Its checks passed."
    if publication and publication.accepted:
        said = f"Published, with {', '.join(publication.accepted)} accepted."
    return f"{said} {signed('Approved', signature)}" if signature else said


def decision(publication: Publication, signature: Signature | None) -> dict[str, str]:
    """Make the metadata that says who approved or rolled back, and why."""
    if not signature:
        return {}
    who = "rolled_back_by" if publication.action == "rollback" else "approved_by"
    return {who: signature.by} | ({"reason": signature.reason} if signature.reason else {})


def passing(project: ProjectSpec, table: str, said: str) -> Result:
    return Result(key(project, table).asset_key, names.GATE, True, description=names.plain(said))


def warning(
    check: dg.AssetCheckKey, said: str, metadata: Mapping[str, Any] | None = None
) -> Result:
    text = names.plain(said)
    return Result(check.asset_key, check.name, False, metadata, None, Severity.WARN, text)


def failed(project: ProjectSpec, table: str, step: StepResult, offering: Result | None) -> Result:
    """Give a table's error. `offering` is the result of a failed check that offers its load."""
    paragraphs, metadata = [], {}
    if step.blocking_checks:
        checks = links.to_checks(project, table, step.blocking_checks)
        paragraphs = [f"Not published: it failed {checks}."]
    if offering:
        paragraphs.append((offering.description or "").partition("\n\n")[2])
        metadata[HELD] = offering.metadata[HELD]
    paragraphs.append(names.plain(step.error or ""))
    text = "\n\n".join(filter(None, paragraphs))
    return Result(key(project, table).asset_key, names.GATE, False, metadata, description=text)


def offered_load(result: Result | None) -> int | None:
    return int(str(result.metadata[HELD].value)) if result and HELD in result.metadata else None


def without_offer(result: Result, why: str) -> Result:
    """Repeat a result, with the reason why its load is no longer on offer."""
    metadata = {name: value for name, value in result.metadata.items() if name not in _OFFER}
    happened = (result.description or "").partition("\n\n")[0]
    text = f"{happened}\n\n{names.plain(why)}"
    return Result(result.asset_key, result.check_name, False, metadata, None, result.severity, text)


def repeated(result: Result) -> Result:
    """Repeat a result for a run that left its asset alone. Its figures are not plotted twice."""
    metadata = {"not_run": "The run left this asset as it was, so its last result stands."}
    kept = {} if result.passed else result.metadata
    return result.with_metadata({**kept, **metadata})
