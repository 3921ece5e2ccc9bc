"""The key `dbt`, and the source, check and task that a dbt project's nodes become."""

import re
from collections.abc import Sequence
from typing import Any

from pydantic import Field

from etl_assets.project.dbt_manifest import Model, Test
from etl_assets.project.model.checks import Check
from etl_assets.project.model.modes import Mode
from etl_assets.project.model.sources import Source
from etl_assets.project.model.tasks import Task
from etl_assets.project.types import Name
from etl_assets.project.values import Names, Spec

INCREMENTAL = Mode("incremental", "Added to, as dbt does", is_stated=False)
_COLUMN = re.compile(r'\s*(?:"((?:[^"]|"")+)"|([^\W\d][\w$]*))\s*')


class Dbt(Spec):
    """A dbt project, whose seeds, models and snapshots are tables, and whose tests are checks."""

    project: str
    """The folder of its dbt_project.yml."""
    profiles_dir: str | None = None
    """The folder of profiles.yml. By default, where dbt looks."""
    target: str | None = None
    """One of the profile's outputs. It must lead to the project's own database."""
    vars: dict[str, Any] = Field(default_factory=dict)
    """As dbt's --vars would set them."""
    select: Names = Field(default_factory=list)
    """As dbt's --select. By default, everything."""
    exclude: Names = Field(default_factory=list)
    """As dbt's --exclude."""
    python: str | None = None
    """An interpreter that has dbt and its adapter. By default, the one that runs etl-assets."""
    unchecked: Names = Field(default_factory=list)
    """Models that dbt runs as tasks, with no test before they are published."""


class DbtSource(Source):
    """A model, a seed or a snapshot."""

    kind, is_stated, defines_table = "dbt", False, True

    dbt: str
    """The digest of its definition."""
    node: Any = Field(exclude=True)

    @property
    def model(self) -> Model:
        return self.node

    @property
    def fixed_name(self) -> Name:
        return self.model.table

    @property
    def fixed_mode(self) -> str | None:
        model = self.model
        adds = model.materialized == "incremental" and not model.full_refresh
        return INCREMENTAL.name if adds or model.materialized == "snapshot" else None

    @property
    def matching_key(self) -> Sequence[str]:
        """The columns of its `unique_key`, unless that has an expression."""
        columns = [column for each in self.model.unique_key if (column := column_named(each))]
        return columns if len(columns) == len(self.model.unique_key) else ()

    @property
    def ignores_rebuilds(self) -> bool:
        return self.keeps_past or self.model.full_refresh is False

    @property
    def keeps_past(self) -> bool:
        return self.model.materialized == "snapshot"

    @property
    def shown_sql(self) -> str:
        return self.model.code

    def own_digests(self) -> dict[str, str]:
        return self.model.row_digests

    def kind_of_relation(self, usual: str) -> str:
        return f"dbt {usual}"


def column_named(expression: str) -> str | None:
    """Give the column that an SQL expression is, if it is no more than one."""
    if not (match := _COLUMN.fullmatch(expression)):
        return None
    return match[1].replace('""', '"') if match[1] else match[2].lower()


class DbtTest(Check):
    """One of dbt's data tests."""

    kind, is_stated = "dbt_test", False

    dbt_test: str
    """The digest of its definition."""
    node: Any = Field(exclude=True)

    @property
    def test(self) -> Test:
        return self.node

    @property
    def is_repeatable(self) -> bool:
        return False

    def tables(self) -> list[str]:
        return names_of(list(self.test.parents.values()))

    def summary(self) -> str:
        return f"dbt's test in {self.test.file}. {self.test.description}".strip()


class DbtTask(Task):
    """What dbt runs with no gate: what is unchecked, a test of no table, or a project's hooks."""

    kind, is_stated = "dbt", False
    after_failure = "Readers see whatever it had committed. "

    dbt: str
    """The node's id, or `on-run-start` or `on-run-end`."""


def names_of(places: Sequence[tuple[str, str]]) -> list[str]:
    """Spell tables as `reads` takes them, less those that no table of ours could be."""
    names = (str(Name(*place)) for place in places)
    return list(dict.fromkeys(name for name in names if ":" not in name and "${" not in name))
