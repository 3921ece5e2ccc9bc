"""What a user's Python function gets."""

import datetime as dt
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from etl_assets.engines.guarding import guarding_production
from etl_assets.engines.partners import Partners
from etl_assets.ledger.recorded_types import connect
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.project.model.steps import Step
from etl_assets.project.order.binds import VarValues
from etl_assets.project.order.dependencies import Relation
from etl_assets.project.order.plan import Plan
from etl_assets.sources.hidden_reads import require_stated
from etl_assets.sources.table_reading import TableReading
from etl_assets.stopping import Stop

if TYPE_CHECKING:
    import pandas as pd


class Context:
    """The run's date and binds, the project's folder, and a way to read tables."""

    def __init__(
        self,
        project: ProjectSpec,
        step: Step,
        binds: Mapping[str, Any],
        stop: Stop,
        *,
        run_id: str = "",
        partners: Partners | None = None,
        log: Callable[[str], None] = print,
        reading: TableReading | None = None,
        vars: Mapping[str, Any] | None = None,
        plan: Plan | None = None,
    ) -> None:
        self._project, self._step, self._stop, self._plan = project, step, stop, plan
        self.binds = binds
        """The values of :run_date, :period_start, :period_end and :cursor."""
        self.vars = VarValues(project, {}) if vars is None else vars
        """The project's `vars`, as this run has them."""
        self.partners = partners or Partners()
        self.run_id, self.log = run_id, log
        self.reading = reading
        """The open table of a `table` source."""
        self.used_date = False
        """Whether the source has asked for the date, and so depends on it."""
        self.hidden_reads: set[Relation] = set()
        """What the source has read, although the project's files do not show that."""

    def _date(self, name: str) -> dt.date:
        self.used_date = True
        return self.binds[name]

    @property
    def run_date(self) -> dt.date:
        return self._date("run_date")

    @property
    def run_hour(self) -> dt.datetime | None:
        """The hour that the run loads, or None if it loads none."""
        self.used_date = True
        return self.binds.get("run_hour")

    @property
    def period_start(self) -> dt.date:
        return self._date("period_start")

    @property
    def period_end(self) -> dt.date:
        return self._date("period_end")

    @property
    def cursor(self) -> Any:
        return self.binds.get("cursor")

    @property
    def folder(self) -> Path:
        return self._project.folder

    def read(self, table: str) -> Iterator["pd.DataFrame"]:
        """Read `table`, `schema.table` or `connection:schema.table`, as one or more DataFrames."""
        from etl_assets.engines.frames import frame_of  # pandas is slow to import

        project, home = self._project, self._project.connection_of(self._step)
        connection, name = project.find_table(table, self._step, anywhere=True)
        project.connection_named(connection)
        partners = self.partners if connection == home else Partners()
        with connect(project, connection, self._stop, read_only=True, run_id=self.run_id) as engine:
            if self._plan:
                self.hidden_reads |= require_stated(self._plan, self._step, engine, name)
            sql = f"select * from {partners.relation(engine, name)} t"
            with (
                guarding_production(engine.session, sql),
                closing(engine.session.read(sql, partners.binds)) as batches,
            ):
                yield from map(frame_of, batches)
