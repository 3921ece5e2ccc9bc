"""What our steps, checks and runs are called in Dagster. Run history is stored by these names."""

import hashlib
import re

import dagster as dg

from etl_assets.project.model.spec import ProjectSpec
from etl_assets.project.order.dependencies import Relation

DATE = "etl_assets/date"
JOB = "etl_assets/job"
TICK = "etl_assets/tick"
"""The tag of a run that the daemon started. It holds the moment that the run is for."""
RESUMES = "etl_assets/resumes"
TRIAL = "etl_assets/no_publish"
VERIFY = "etl_assets/verify"
FAILED = "etl_assets/failed"
"""The tag of a run of `--failed`, which answers for all that was undone before it."""
GATE = "gate"
"""The check of a published table, which sums up those of its staging asset."""


def identifier(name: str) -> str:
    """Spell a name as Dagster allows it. Different names stay different."""
    plain = re.sub(r"[^A-Za-z0-9_]", "_", name)
    return name if plain == name else f"{plain}_{hashlib.sha256(name.encode()).hexdigest()[:6]}"


def plain(text: str) -> str:
    """Escape a description, which the UI reads as Markdown. snake_case is left alone."""
    return re.sub(r"[\\`*\[\]<>~|&]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)


def job_name(name: str) -> str:
    """Name a job in Dagster, which reserves a few plain words and Python's keywords."""
    try:
        return dg.GraphDefinition(identifier(name)).name
    except dg.DagsterInvalidDefinitionError:
        return f"{identifier(name)}_job"


def project_tag(project: ProjectSpec) -> dict[str, str]:
    """Make the project's tag. Each has its own key, since one run may serve several projects."""
    return {f"etl_assets.project/{identifier(project.name)[-60:]}": "true"}


def asset_key(name: str) -> dg.AssetKey:
    return dg.AssetKey([name])


def staging_key(name: str) -> dg.AssetKey:
    return dg.AssetKey(["staging", name])


def foreign_key(table: Relation, home: str) -> dg.AssetKey:
    """Make the key of a table that no step writes, as seen from the connection `home`."""
    path = ["" if table.connection == home else table.connection, table.schema, table.name]
    return dg.AssetKey([part for part in path if part])


def assets_of(project: ProjectSpec, name: str) -> list[dg.AssetKey]:
    return [staging_key(name), asset_key(name)] if name in project.tables else [asset_key(name)]


def definition_name(role: str, name: str, variant: str) -> str:
    """Name an op or a graph so that it cannot clash with a job such as `load_orders`."""
    return f"{role}__{identifier(name)}{variant}"


def graph_name(project: ProjectSpec, role: str, name: str, variant: str = "") -> str:
    return definition_name(role, project.partners(name)[0], variant)


def op_name(project: ProjectSpec, role: str, name: str) -> str:
    """Name an op within its graph. The tables of a list share `check` and `swap`."""
    is_own = len(project.partners(name)) > 1 and role not in ("check", "swap")
    return f"{role}_{identifier(name)}" if is_own else role


def verifying_op(name: str) -> str:
    return definition_name("verify", name, "")


def op_keys(project: ProjectSpec, name: str, variant: str = "") -> list[str]:
    """List the ops that a step consists of, in their order."""
    if name in project.tasks:
        return [graph_name(project, "task", name, variant)]
    staging = ["truncate", "load", *(["check"] if len(project.partners(name)) > 1 else [])]
    return [
        f"{graph_name(project, graph, name, variant)}.{op_name(project, role, name)}"
        for graph, roles in (("stage", staging), ("publish", ["swap", "analyze"]))
        for role in roles
    ]
