"""Write-audit-publish for ordinary databases, on Dagster."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from etl_assets.errors import EtlError, ProjectError

if TYPE_CHECKING:
    from etl_assets.api.project import Project
    from etl_assets.orchestration.loading import EtlAssetsComponent, load_definitions
    from etl_assets.orchestration.selection import selection
    from etl_assets.service.results import RunResult, StepResult

__all__ = [
    "EtlAssetsComponent", "EtlError", "Project", "ProjectError", "RunResult", "StepResult",
    "load_definitions", "selection",
]  # fmt: skip

# Imported on first use, since some need Dagster, which most commands do not.
_HOMES = {
    "EtlAssetsComponent": "orchestration.loading",
    "load_definitions": "orchestration.loading",
    "selection": "orchestration.selection",
    "Project": "api.project",
    "RunResult": "service.results",
    "StepResult": "service.results",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
