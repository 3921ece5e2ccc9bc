"""The values of `vars` in one run, and which of them a step's SQL names."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from etl_assets.errors import ProjectError, require_known
from etl_assets.project.model.sources import SqlSource
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.project.model.steps import Step, Table
from etl_assets.project.model.table_source import TableSource
from etl_assets.project.model.tasks import ExportTask, SqlTask
from etl_assets.project.model.variables import type_of, value_of


class VarValues(Mapping[str, Any]):
    """A run's vars. Each is resolved on use, so an unset ${NAME} stops only who needs it.

    An override has the type of the value that it replaces, and a wrong one is refused at once.
    """

    def __init__(self, project: ProjectSpec, overrides: Mapping[str, str]) -> None:
        self._project, self._overrides = project, overrides
        for name in overrides:
            require_known("var", name, project.vars)
            self._value(name)
        self.read: set[str] = set()
        """The names of those that have been asked for, be there such a var or not."""

    def __getitem__(self, name: str) -> Any:
        self.read.add(name)
        return self._value(name)

    def _value(self, name: str) -> Any:
        project, var = self._project, self._project.vars[name]
        stated = project.environment.vars.get(name, var.value) if project.environment else var.value
        if (text := self._overrides.get(name)) is None:
            if stated is None:
                return None
            text = project.resolve(stated)
        usual = text if var.value is None or "${" in var.value else var.value
        try:
            return value_of(text, var.type or type_of(usual))
        except ValueError as error:  # The value is not shown: it may be a secret.
            raise ProjectError(f"The var {name}: {error}") from None

    def __iter__(self) -> Iterator[str]:
        return iter(self._project.vars)

    def __len__(self) -> int:
        return len(self._project.vars)

    def named_by(self, step: Step) -> dict[str, Any]:
        texts = texts_of(self._project, step) if self else ()
        words = {word for text in texts for word in re.findall(r"(?<![:\w]):(\w+)", text)}
        return {name: self[name] for name in self if name in words}


def texts_of(project: ProjectSpec, step: Step) -> Iterator[str]:
    """Yield each text of a step that may hold a bind."""
    if isinstance(step, SqlTask):
        yield from map(project.sql_text, step.sql)
    if isinstance(step, ExportTask):
        yield project.sql_text(step.export.sql or "")
    if isinstance(step, Table):
        if isinstance(step.source, SqlSource):
            yield project.sql_text(step.source.sql)
        if isinstance(step.source, TableSource):
            yield step.source.where or ""
        for check in step.checks.values():
            yield from map(project.sql_text, check.queries())
            yield check.summary()
