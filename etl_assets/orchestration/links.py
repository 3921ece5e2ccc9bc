"""Links to the UI's pages and filled-in forms, as paths and as Markdown."""

from collections.abc import Sequence
from typing import Any
from urllib.parse import quote, urlencode

import dagster as dg
import yaml

from etl_assets.ledger.publications import Publication
from etl_assets.orchestration import names
from etl_assets.pipeline.hold import HeldLoad
from etl_assets.project.model.spec import ProjectSpec


def check_url(project: ProjectSpec, table: str, check: str) -> str:
    asset = "/".join(quote(part, safe="") for part in names.staging_key(project, table).path)
    return f"/assets/{asset}?view=checks&checkDetail={names.identifier(check)}"


def to_checks(project: ProjectSpec, table: str, checks: Sequence[str]) -> str:
    return ", ".join(f"[{names.plain(c)}]({check_url(project, table, c)})" for c in checks)


def to_decide(project: ProjectSpec, held: HeldLoad) -> str:
    """Link to the forms that approve and discard a held load, if the project has them."""
    if not project.approve_in_ui:
        return ""
    approve = _form(project, "approve", held.table, held.load, list(held.failed_partners))
    discard = _form(project, "discard", held.table, held.load)
    offer = f"**[Approve load {held.load}]({approve})** or **[discard it]({discard})**."
    return f"{offer} {names.plain(held.also_accepted)}".strip()


def to_undo(project: ProjectSpec, table: str, latest: Publication) -> dict[str, Any]:
    """Make the metadata that links to the form which undoes a publication, if that can be done."""
    if not (project.approve_in_ui and latest.previous):
        return {}
    label = "Undo this rollback" if latest.action == "rollback" else "Roll back"
    form = _form(project, "rollback", table, latest.load_id)
    return {"rollback": dg.MetadataValue.md(f"[{label}]({form})")}


def _form(
    project: ProjectSpec, action: str, table: str, load: int, partners: Sequence[str] = ()
) -> str:
    """Make a form's path. `guess` finds its job in whichever code location has it."""
    config: dict[str, Any] = {"table": str(table), "load": load}
    if partners:
        config["partners"] = list(map(str, partners))
    config |= {"by": "", "reason": ""}
    text = yaml.safe_dump({"ops": {action: {"config": config}}}, sort_keys=False)
    query = urlencode({"config": text})
    return f"/guess/{names.own_name(project, action)}/playground/setup?{query}"
