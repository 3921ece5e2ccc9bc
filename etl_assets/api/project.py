"""`Project`. Each method imports what it needs, so that `validate` never waits for Dagster."""

import datetime as dt
import getpass
import os
import shutil
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, Unpack

from etl_assets.api.base import RunOptions
from etl_assets.api.erasing import ErasureCommands
from etl_assets.api.results import AlertTest, DroppedEnvironment
from etl_assets.api.run_history import HistoryCommands
from etl_assets.api.tables import TableCommands
from etl_assets.api.versions import VersionCommands
from etl_assets.errors import ProjectError
from etl_assets.project.dbt.parsing import warm_up
from etl_assets.project.reading import from_python
from etl_assets.project.reading.reader import project_file, read_project, validated
from etl_assets.service.results import RunResult

if TYPE_CHECKING:
    import dagster as dg

    from etl_assets.features.copies.discover import Discovery
    from etl_assets.operations.doctor import Finding
    from etl_assets.operations.unit_tests import TestResult
    from etl_assets.orchestration.launch import Watcher
    from etl_assets.pipeline.hold import HeldLoad
    from etl_assets.publish.diff import Diff
    from etl_assets.sources.inspect.proposal import Proposal


class Project(HistoryCommands, TableCommands, VersionCommands, ErasureCommands):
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
    def last_valid(cls, path: str | Path = ".") -> Self:
        """Read the project or, if its files have a mistake, the last valid one that `ui` kept."""
        from etl_assets.service import last_valid

        if not (file := project_file(path)).exists():
            return cls.load(path)
        project = cls.__new__(cls)
        project.spec = last_valid.read(file)[0].project
        return project

    @classmethod
    def init(
        cls, folder: str | Path, source: str | Path | None = None, encoding: str = "utf-8"
    ) -> Self:
        """Write a project for a file, a database or a dbt project. By default, the example."""
        from etl_assets.api import dbt_scaffold, scaffold

        if source is None:
            scaffold.write_example(Path(folder))
        elif dbt_project := dbt_scaffold.dbt_project_at(str(source)):
            scaffold.write_for_dbt(Path(folder), dbt_project)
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

    def definitions(self, *, key_prefix: str | Sequence[str] | None = None) -> "dg.Definitions":
        """Return the assets, checks, jobs, schedules and sensor, to merge with any others."""
        from etl_assets.orchestration.loading import embedded

        return embedded(self.spec.model_copy(), key_prefix)

    def run(
        self,
        *select: str,
        job: str | None = None,
        date: dt.date | None = None,
        failed: bool = False,
        changed: bool = False,
        **options: Unpack[RunOptions],
    ) -> RunResult:
        """Load, check and publish `NAME`, `NAME+`, `+NAME` or `group:NAME`; by default, all."""
        if job and (select or failed):
            raise ProjectError("--job selects its own steps. Give it no SELECT and no --failed.")
        if failed and changed:
            raise ProjectError("--failed and --changed each select the steps. Give one of them.")
        whole = self._whole  # A mistake in it is told before Dagster is imported.
        if not (select or job or failed or changed):
            warm_up(self.spec)
        from etl_assets.api import running

        date = self._run_date(date) if date else None
        return running.run(whole, select, job, date, failed, changed, **options)

    def backfill(
        self,
        first: dt.date | None = None,
        last: dt.date | None = None,
        *select: str,
        missing: bool = False,
        on_result: Callable[[RunResult], object] = lambda result: None,
        **options: Unpack[RunOptions],
    ) -> list[RunResult]:
        """Make one run for each period from `first` to `last`, both included.

        `missing` loads only those that are missing, failed or stale, and then needs no dates.
        """
        span = None
        if first or last or not missing:
            span = (self._run_date(first), self._run_date(last))
        from etl_assets.api import running

        return running.backfill(self._whole, select, span, missing, on_result, **options)

    def review(self) -> list["HeldLoad"]:
        """List the loads that checks have stopped, and that can still be approved."""
        from etl_assets.operations import review

        return list(review.held_loads(self._ad_hoc_run()))

    def diff(
        self,
        table: str,
        *,
        load: int | None = None,
        from_: int | None = None,
        to: int | None = None,
    ) -> "Diff":
        """Show what publishing the table's held load would change.

        In an environment, and without `load`, how the table there differs from production's.
        With `from_`, how the state after that load differs from that after `to`, or the published.
        """
        if (load and from_) or (to and not from_):
            raise ProjectError("--from names a kept state, and --to another. --load is a held one.")
        from etl_assets.features import environments
        from etl_assets.operations import review, versions

        if from_:
            return versions.compare(self._ad_hoc_run(), self.spec.table(table), from_, to)
        if self.spec.environment and not load:
            return environments.against_production(self._ad_hoc_run(), self.spec.table(table))
        return review.compare(self._ad_hoc_run(), self.spec.table(table), load)

    def diff_environment(self) -> dict[str, "Diff"]:
        """Show how each table that the environment has built differs from production's."""
        self._require_environment("Name a table, or compare all that an environment has built")
        from etl_assets.operations import environments

        return environments.compare_all(self._ad_hoc_run(known_plan=self._whole))

    def drop_environment(self) -> DroppedEnvironment:
        """Drop all that the environment has built, with its ledger and its run history."""
        self._require_environment("--drop removes an environment")
        from etl_assets.operations import environments

        dropped, left = environments.drop(self._ad_hoc_run())
        from etl_assets.orchestration import instance

        shutil.rmtree(instance.prepare(self.spec))
        return DroppedEnvironment(dropped, left)

    def approve(
        self,
        table: str,
        *partners: str,
        reason: str,
        by: str | None = None,
        load: int | None = None,
        alter: bool = False,
        workers: int | None = None,
        watcher: "Watcher | None" = None,
    ) -> RunResult:
        """Publish the table's held load as it is, then run what was skipped because of it.

        Its `together` list goes with it. `partners` must name those whose own checks failed.
        """
        from etl_assets.api.running import run_history
        from etl_assets.orchestration.decisions import approve

        signed = (getpass.getuser() if by is None else by, reason)
        with run_history(self.spec) as history:
            run = self._ad_hoc_run()
            return approve(history, run, table, load, *signed, partners, alter, workers, watcher)

    def discard(
        self,
        table: str,
        *,
        load: int | None = None,
        by: str | None = None,
        reason: str | None = None,
    ) -> list["HeldLoad"]:
        """Drop the table's held load, and those held with it."""
        from etl_assets.operations import review

        run = self._signed_run(by, reason)
        dropped = review.discard_held(run, self.spec.table(table), load)
        from etl_assets.api import running

        running.tell_of_discard(run, dropped)
        return dropped

    def suggest(self, table: str) -> dict[str, dict[str, Any]]:
        """Propose checks that the table's published rows pass, as its key `checks` takes them."""
        from etl_assets.operations.suggest import suggest

        return suggest(self._ad_hoc_run(), self.spec.table(table))

    def test_alert(self) -> AlertTest:
        """Send a test message to each of the project's alerts."""
        self._require_production("Alerts")
        from etl_assets import alerts

        spec, file = self.spec, self.spec.origin.file
        if not spec.alerts:
            where = file.name if file else spec.name
            raise ProjectError(f'{where} has no alerts. Add: alerts: ["${{SLACK_URL}}"]')
        body = f"This is a test. Alerts of the project {spec.name} will arrive here."
        failures = alerts.send(spec, f"{spec.name}: test alert", body, "info")
        return AlertTest(len(spec.alerts) - len(failures), failures)

    def ui(
        self,
        host: str = "127.0.0.1",
        port: int = 3000,
        workers: int | None = None,
        only: Literal["webserver", "daemon"] | None = None,
        announce: Callable[[str], None] = print,
    ) -> None:
        """Run Dagster's UI and daemon, until this process is interrupted."""
        self._require_production("Dagster's UI and schedules")
        self.validate()
        from etl_assets.orchestration import services
        from etl_assets.orchestration.definitions import executor

        if workers:
            os.environ[executor.WORKERS] = str(workers)
        services.serve(self.spec, host, port, only, announce)

    def worker(self, concurrency: int = 1) -> None:
        """Replace this process by a Celery worker for the broker in ETL_ASSETS_BROKER_URL."""
        self._require_production("Celery's workers")
        from etl_assets.orchestration import services

        services.work(self.spec, concurrency)
