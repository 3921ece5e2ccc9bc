"""What our steps, checks and runs are called in Dagster. Run history is stored by these names."""

import hashlib
import re
from collections.abc import Sequence

import dagster as dg

from etl_assets.errors import ProjectError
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
APPROVED_BY = "etl_assets/approved_by"
LOGIN = "etl_assets/login"
"""The system's user who started a run from the command line. A worker may be another."""
REASON = "etl_assets/reason"
PROJECT = "etl_assets/project"
"""The tag of a project's assets."""
GATE = "gate"
"""The check of a published table, which sums up those of its staging asset."""


def identifier(name: str) -> str:
    """Spell a name as Dagster allows it. Different names stay different."""
    plain = re.sub(r"[^A-Za-z0-9_]", "_", name)
    return name if plain == name else f"{plain}_{hashlib.sha256(name.encode()).hexdigest()[:6]}"


def plain(text: str) -> str:
    """Escape a description, which the UI reads as Markdown, as one paragraph with line breaks.

    snake_case is left alone.
    """
    text = re.sub(r"[\\`*\[\]<>~|&]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)
    text = re.sub(r"(?m)^ +", lambda spaces: "\N{NO-BREAK SPACE}" * len(spaces[0]), text)
    text = re.sub(r"(?m)^(\d+(?=[.)] )|(?=[#+=-]))", r"\1\\", text)
    return "  \n".join(line for line in text.splitlines() if line.strip())


def key_prefix(stated: str | Sequence[str] | None) -> tuple[str, ...]:
    """Read a `key_prefix`: a name, names with `/` between them, or a list of names."""
    parts = tuple(stated.split("/") if isinstance(stated, str) and stated else stated or ())
    if not all(re.fullmatch(r"[A-Za-z0-9_-]+", part) for part in parts):
        raise ProjectError(f"key_prefix {stated!r} is not made of letters, digits, _ and -.")
    return parts


def _prefixed(project: ProjectSpec, name: str) -> str:
    return identifier("__".join([*project.origin.key_prefix, name]))


def job_name(project: ProjectSpec, name: str) -> str:
    """Name a job in Dagster, which reserves a few plain words and Python's keywords."""
    try:
        return dg.GraphDefinition(_prefixed(project, name)).name
    except dg.DagsterInvalidDefinitionError:
        return f"{_prefixed(project, name)}_job"


def own_name(project: ProjectSpec, role: str) -> str:
    """Name what a project has one of: its sensor, or a form."""
    return f"{_prefixed(project, project.name)}_{role}"


def project_tag(project: ProjectSpec) -> dict[str, str]:
    """Make the project's tag. Each has its own key, since one run may serve several projects."""
    return {f"etl_assets.project/{asset_tag(project)}": "true"}


def asset_tag(project: ProjectSpec) -> str:
    return identifier(project.scoped_name)[-60:]


def asset_key(project: ProjectSpec, name: str) -> dg.AssetKey:
    return dg.AssetKey([*project.origin.key_prefix, name])


def staging_key(project: ProjectSpec, name: str) -> dg.AssetKey:
    return dg.AssetKey([*project.origin.key_prefix, "staging", name])


def foreign_key(table: Relation, home: str) -> dg.AssetKey:
    """Make the key of a table that no step writes, as seen from the connection `home`."""
    path = ["" if table.connection == home else table.connection, table.schema, table.name]
    return dg.AssetKey([part for part in path if part])


def assets_of(project: ProjectSpec, name: str) -> list[dg.AssetKey]:
    staging = [staging_key(project, name)] if name in project.tables else []
    return [*staging, asset_key(project, name)]


def definition_name(project: ProjectSpec, role: str, name: str, variant: str) -> str:
    """Name an op or a graph so that it cannot clash with a job such as `load_orders`."""
    return f"{role}__{_prefixed(project, name)}{variant}"


def graph_name(project: ProjectSpec, role: str, name: str, variant: str = "") -> str:
    return definition_name(project, role, project.partners(name)[0], variant)


def op_name(project: ProjectSpec, role: str, name: str) -> str:
    """Name an op within its graph. The tables of a list share `check` and `swap`."""
    is_own = len(project.partners(name)) > 1 and role not in ("check", "swap")
    return f"{role}_{identifier(name)}" if is_own else role


def verifying_op(project: ProjectSpec, name: str) -> str:
    return definition_name(project, "verify", name, "")


def is_one_graph(project: ProjectSpec, name: str) -> bool:
    """Tell whether a table's two assets share a graph, as they do in a list with partitions."""
    periods = (project.tables[each].period for each in project.partners(name))
    return any(period and period.start for period in periods)


def op_keys(project: ProjectSpec, name: str, variant: str, partitioned: bool) -> list[str]:
    """List the ops that a step consists of, in their order."""
    if name in project.tasks:
        return [graph_name(project, "task", name, variant)]
    staging = ["truncate", "load", *(["check"] if len(project.partners(name)) > 1 else [])]
    graphs = [("stage", staging), ("publish", ["swap", "analyze"])]
    if partitioned and is_one_graph(project, name):
        graphs = [("table", roles) for _, roles in graphs]
    return [
        f"{graph_name(project, graph, name, variant)}.{op_name(project, role, name)}"
        for graph, roles in graphs
        for role in roles
    ]
