"""Selects a project's steps, in the words of the command line, for a team's own Dagster job."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import dagster as dg

from etl_assets.errors import ProjectError
from etl_assets.orchestration import names
from etl_assets.project.order.plan import Plan
from etl_assets.project.order.selection import select

_loaded: dict[str, Plan] = {}
"""The projects that have become Definitions, by the tag that their assets have."""


def selection(*terms: str, key_prefix: str | Sequence[str] | None = None) -> dg.AssetSelection:
    """Select `NAME`, `NAME+`, `+NAME` or `group:NAME` as `run` does: tables with their staging.

    `key_prefix` chooses among several projects that have such steps.
    """
    return _Steps(terms, None if key_prefix is None else names.key_prefix(key_prefix))


def register(whole: Plan) -> None:
    _loaded[names.asset_tag(whole.project)] = whole


@dataclass(frozen=True)
class _Steps(dg.AssetSelection):
    """Steps of whichever project is in the asset graph when the job is resolved."""

    terms: tuple[str, ...]
    key_prefix: tuple[str, ...] | None

    def resolve_inner(self, asset_graph: Any, allow_missing: bool) -> set[dg.AssetKey]:
        found, mistakes = [], []
        for tag, whole in _loaded.items():
            project = whole.project
            is_meant = self.key_prefix in (None, project.origin.key_prefix)
            if is_meant and dg.AssetSelection.tag(names.PROJECT, tag).resolve(asset_graph):
                try:
                    steps = select(whole, self.terms).order
                except ProjectError as error:
                    mistakes.append(str(error))
                else:
                    found.append({key for name in steps for key in names.assets_of(project, name)})
        if len(found) > 1:
            raise ProjectError(f"{self} fits several projects. Give it a key_prefix.")
        if not found:
            missing = "there is no such project. Merge its load_definitions with the job."
            raise ProjectError(f"{self}: {mistakes[0] if mistakes else missing}")
        return found[0]

    def __str__(self) -> str:
        return f"etl_assets.selection({', '.join(map(repr, self.terms))})"
