"""A hash of what a load of a table would hold, or be held to."""

import hashlib
import json
import posixpath

from etl_assets.errors import EtlError, ignoring
from etl_assets.project.masking import masks_of
from etl_assets.project.model.sources import FileSource, SqlSource
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.project.model.steps import Step, Table
from etl_assets.project.named_files import check_files
from etl_assets.project.order.binds import VarValues

NOT_SHAPING = {*Step.model_fields, "keep", "optional", "lock_wait", "publish", "drift", "hold"}
NOT_SHAPING |= {"descriptions", "skip_unchanged", "forward_only", "versions"}
_PARTS_OF_A_FILE = {"members", "sheets", "range", "records", "explode"}


def fingerprint(project: ProjectSpec, table: Table) -> str:
    """Hash only what the user set, so that a new optional key leaves it as it is."""
    stated = table.stated.model_dump(
        mode="json", exclude=NOT_SHAPING, exclude_defaults=True, by_alias=True
    )
    stated.get("period", {}).pop("start", None)
    if masks := masks_of(project, table):
        stated["mask"] = masks.levels
    order = [list(table.columns), list(table.checks)]
    return digest_with_sql(project, table, json.dumps([stated, order], sort_keys=True))


def source_digest(project: ProjectSpec, table: Table) -> str:
    """Hash where a table's rows come from, and not how they are read."""
    source = table.source
    if isinstance(source, FileSource):
        place = [posixpath.normpath(source.shown_path), getattr(source, "sheet", None)]
        stated = source.model_dump(mode="json", include=_PARTS_OF_A_FILE, exclude_defaults=True)
        place += stated.items()
        place += source.path.split("?", 1)[1:] if "://" in source.path or source.store else []
    else:
        stated = source.model_dump(mode="json", by_alias=True)
        place = [stated.get(source.kind), stated.get("connection")]
        if source.kind == "table":
            dialect = project.dialect_of(place[1] or project.connection_of(table))
            place[0] = str(place[0]).removeprefix(f"{dialect.default_schema}.")
    return digest_with_sql(project, table, json.dumps(place))


def vars_digest(project: ProjectSpec, table: Table, values: VarValues) -> str | None:
    """Hash the vars that a table may use, with its checks' SQL files. None if it has neither."""
    used = values.named_by(table)
    if table.source.sees_all_vars:
        for name in values:
            with ignoring(EtlError, during="reading a var that the function may not use"):
                used[name] = values[name]
    if not ((queries := check_files(project, table)) or used):
        return None
    return hashlib.sha256(repr([sorted(used.items()), queries]).encode()).hexdigest()


def digest_with_sql(project: ProjectSpec, table: Table, text: str) -> str:
    sql = project.sql_text(table.source.sql) if isinstance(table.source, SqlSource) else ""
    return hashlib.sha256(f"{text}{sql}".encode()).hexdigest()
