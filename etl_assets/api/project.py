"""`Project`. Each method imports what it needs, so that `validate` never waits for Dagster."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from etl_assets.api.review import ReviewCommands
from etl_assets.api.run_history import HistoryCommands
from etl_assets.api.runs import RunCommands
from etl_assets.api.services import ServiceCommands
from etl_assets.api.tables import TableCommands
from etl_assets.project.reading import from_python
from etl_assets.project.reading.reader import read_project, validated

if TYPE_CHECKING:
    import dagster as dg

    from etl_assets.features.copies.discover import Discovery
    from etl_assets.operations.doctor import Finding
    from etl_assets.operations.unit_tests import TestResult
    from etl_assets.sources.inspect.proposal import Proposal


class Project(RunCommands, HistoryCommands, TableCommands, ReviewCommands, ServiceCommands):
    """Tables, tasks and jobs, with a method for each command.

    It takes the keys of `etl.yaml`, with functions for `python` and Python's own values. Paths
    start from `folder`. A run that fails is a result; a wrong project or call is a ProjectError.
    """

    def __init__(self, *, folder: str | Path = ".", env: str | None = None, **keys: Any) -> None:
        self.spec = from_python.build(keys, Path(folder).absolute(), env)

    @classmethod
    def load(cls, path: str | Path = ".", *, use_lock: bool = True, env: str | None = None) -> Self:
        """Read the project in this file or folder. Nothing is connected to.

        Without `use_lock` its copies have no tables until `discover`, whatever `etl.lock` holds.
        With `env`, every method works in that one of its environments.
        """
        project = cls.__new__(cls)
        project.spec = read_project(path, is_locked=use_lock, environment=env)
        return project

    @classmethod
    def init(
        cls, folder: str | Path, source: str | Path | None = None, encoding: str = "utf-8"
    ) -> Self:
        """Write a project that loads a file or copies a database. With no `source`, the example."""
        from etl_assets.api import scaffold

        if source is None:
            scaffold.write_example(Path(folder))
        elif url := scaffold.database_url(str(source)):
            scaffold.write_for_database(Path(folder), url)
        else:
            scaffold.write_for_file(Path(folder), str(source), encoding)
        return cls.load(folder)

    @staticmethod
    def inspect(
        file: str | Path,
        encoding: str = "utf-8",
        folder: str | Path = ".",
        store: str | None = None,
    ) -> "Proposal":
        """Propose a table for a file or a URL, as YAML (`text`) and as keys (`data`).

        `store` is one of those of the project that `folder` is or holds.
        """
        from etl_assets.sources.inspect import propose_at

        return propose_at(str(file), Path(folder).absolute(), encoding, store)

    @staticmethod
    def schema() -> dict[str, Any]:
        """Return the JSON Schema of `etl.yaml`, with the kinds of all installed plug-ins."""
        from etl_assets.project.reading.schema import json_schema

        return json_schema()

    def __repr__(self) -> str:
        return f"<Project {self.spec.name}>"

    def discover(self) -> dict[str, "Discovery"]:
        """Write the tables of each copy to `etl.lock`. From then on the project has them."""
        from etl_assets.features.copies.discover import discover

        found = discover(self.spec)
        self.spec = validated(replace(self.spec.origin, is_locked=True))
        vars(self).pop("_whole", None)
        return found

    def doctor(self, *select: str) -> list["Finding"]:
        """Tell how each table would be published, and what would stop it. Nothing is changed."""
        from etl_assets.operations.doctor import examine

        return examine(self.spec, self.plan(*select))

    def test(self, *select: str) -> list["TestResult"]:
        """Run the project's `tests`, or those with these names or of these tables."""
        self.validate()
        from etl_assets.operations.unit_tests import run_tests

        return run_tests(self._ad_hoc_run(), select)

    def definitions(self) -> "dg.Definitions":
        """Return the assets, checks, jobs, schedules and sensor, to merge with any others."""
        self._require_production("Dagster's UI and schedules")
        from etl_assets.orchestration.loading import definitions_of

        return definitions_of(self.spec)
