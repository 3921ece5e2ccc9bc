"""From `etl.yaml` to a ProjectSpec, with every mistake named by file and line."""

from collections.abc import Mapping
from itertools import chain, islice
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from etl_assets.errors import ProjectError, require_known
from etl_assets.project import document
from etl_assets.project.dbt import steps as dbt_steps
from etl_assets.project.masking import mask_mistakes
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.project.reading import copied_tables, includes
from etl_assets.project.reading.references import mistakes_between
from etl_assets.project.values import Place

FILE_NAME = "etl.yaml"
MAX_MISTAKES = 20

_WORDING = {
    "missing": "is required.",
    "model_type": "expected keys and values.",
    "dict_type": "expected keys and values.",
    "list_type": "expected a list, such as [a, b].",
    "string_type": "expected one value.",
    "bool_parsing": "expected true or false.",
    "int_parsing": "expected a whole number.",
    "string_pattern_mismatch": "expected table.column.",
}


def read_project(
    path: str | Path, *, is_locked: bool = True, environment: str | None = None
) -> ProjectSpec:
    """Read a project file, or the one in a folder. Nothing is connected to or resolved."""
    file = project_file(path)
    if not file.exists():
        raise ProjectError(
            f"There is no {file}. Name a project with -p PATH, or start one: etl-assets init DIR"
        )
    parsed = document.read(file)
    return validated(
        document.Origin(file.parent, parsed, file, is_locked=is_locked, environment=environment)
    )


def project_file(path: str | Path) -> Path:
    file = Path(path).absolute()
    return file / FILE_NAME if file.is_dir() else file


def validated(origin: document.Origin) -> ProjectSpec:
    return checked(*gathered(origin))


def gathered(origin: document.Origin) -> tuple[document.Origin, Any]:
    """Collect what all of a project's files state, as the data of one file."""
    origin, data = copied_tables.expanded(*includes.joined(origin))
    return dbt_steps.parsed(origin, data), data


def checked(origin: document.Origin, data: Any) -> ProjectSpec:
    """Make a project of gathered data, or raise with all of its mistakes."""
    origin, data = dbt_steps.expanded(origin, data)
    try:
        project = ProjectSpec.model_validate(data, context=origin)
        broken = islice(chain(mistakes_between(project), mask_mistakes(project)), MAX_MISTAKES + 1)
        mistakes = [(mistake.at, str(mistake)) for mistake in broken]
    except ValidationError as invalid:
        mistakes = [_explain(error) for error in invalid.errors()]
    if mistakes:
        lines = [origin.locate(*mistake) for mistake in mistakes[:MAX_MISTAKES]]
        if len(mistakes) > MAX_MISTAKES:
            lines.append("… and more.")
        raise ProjectError("\n".join(lines))
    if origin.environment is not None:
        require_known("environment", origin.environment, project.environments)
    return project


def _explain(error: Mapping[str, Any]) -> tuple[Place, str]:
    """Word one of pydantic's errors, without the input, which may hold a password."""
    if cause := error.get("ctx", {}).get("error"):
        return (*error["loc"], *getattr(cause, "at", ())), str(cause)
    stated = error["msg"].replace("Input should be", "expected") + "."
    return error["loc"], _WORDING.get(error["type"], stated)
