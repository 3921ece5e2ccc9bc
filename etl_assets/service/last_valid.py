"""Keeps the last project that was valid, for the service to go on with after a mistake."""

import hashlib
import json
import os
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from etl_assets.errors import EtlError, ignoring
from etl_assets.project import document
from etl_assets.project.dbt_manifest import Manifest
from etl_assets.project.document import Document, Origin
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.project.order.plan import Plan
from etl_assets.project.order.selection import job_plan
from etl_assets.project.reading import reader
from etl_assets.project.values import Quoted


def read(file: Path) -> tuple[Plan, str]:
    """Plan the project in this file or, if that has a mistake, the one that was kept.

    It also returns all that the project states, as a text for `keep`.
    """
    try:
        origin, data = reader.gathered(Origin(file.parent, document.read(file), file, sql_files={}))
        stated: dict[str, Any] = {"data": _each_text(data, _marked)}
        whole = _planned(reader.checked(origin, data))
    except EtlError as mistake:
        # One that another release has kept may not be valid now.
        with ignoring(EtlError, OSError, ValueError, during="reading the last valid project"):
            kept = _place(file).read_text()
            return _planned(_restored(file, json.loads(kept), str(mistake))), kept
        raise
    stated |= {key: getattr(origin, key) for key in ("copied", "undiscovered", "sql_files")}
    stated["dbt"] = msgspec.to_builtins(origin.dbt)
    return whole, json.dumps(stated)


def keep(file: Path, stated: str) -> None:
    """Store a valid project, closed to other users: it may state a password."""
    place = _place(file)
    place.parent.mkdir(mode=0o770, exist_ok=True)
    if not (ignored := place.with_name(".gitignore")).exists():
        ignored.write_text("*\n")
    with tempfile.NamedTemporaryFile("w", dir=place.parent, delete=False) as draft:
        draft.write(stated)
    Path(draft.name).replace(place)


def is_kept(file: Path) -> bool:
    return _place(file).exists()


def _place(file: Path) -> Path:
    """Choose the project's folder, which workers may share, unless we may not write there."""
    folder = file.with_name(".etl-assets")
    if not os.access(folder if folder.exists() else file.parent, os.W_OK):
        folder = Path(os.environ.get("DAGSTER_HOME") or file.parent, "projects")
    digest = hashlib.sha256(bytes(file.resolve())).hexdigest()[:8]
    return folder / f"last-valid-{digest}.json"


def _planned(project: ProjectSpec) -> Plan:
    """Find the mistakes that only the order shows. That reads all of the SQL."""
    whole = Plan(project)
    for job in project.jobs:
        job_plan(whole, job)
    return whole


def _restored(file: Path, stated: dict[str, Any], mistake: str) -> ProjectSpec:
    data = _each_text(stated.pop("data"), _unmarked)
    stated["dbt"] = msgspec.convert(stated.get("dbt"), Manifest | None)
    origin = Origin(file.parent, Document(data), file, **stated)
    return reader.checked(replace(origin, mistake=mistake), data)


def _each_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _each_text(each, change) for key, each in value.items()}
    if isinstance(value, list):
        return [_each_text(each, change) for each in value]
    return change(value) if isinstance(value, str) else value


def _marked(text: str) -> str:
    """Note whether a value stood in quotes, which decides the type of a var."""
    return f"'{text}" if isinstance(text, Quoted) else f" {text}"


def _unmarked(text: str) -> str:
    return Quoted(text[1:]) if text[0] == "'" else text[1:]
