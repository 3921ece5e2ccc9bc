"""The project: connections, steps and jobs."""

import datetime as dt
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self
from zoneinfo import ZoneInfo

from pydantic import BeforeValidator, Field, PrivateAttr, model_validator

from etl_assets import dialects
from etl_assets.errors import EtlError, ProjectError, require_known, suggestion
from etl_assets.project import environment, periods
from etl_assets.project.document import Origin
from etl_assets.project.model.alert_routes import AlertRoutes, WebAddress
from etl_assets.project.model.copies import Copy
from etl_assets.project.model.dbt import Dbt, DbtSource, DbtTask
from etl_assets.project.model.environments import Environment
from etl_assets.project.model.jobs import Job
from etl_assets.project.model.masks import MaskRules
from etl_assets.project.model.sources import DATE_CODE, FileSource, SqlSource
from etl_assets.project.model.steps import Step, Table
from etl_assets.project.model.stores import SECRET_KEYS, AnyStore, StoreSpec
from etl_assets.project.model.tasks import AnyTask, ExportTask
from etl_assets.project.model.unit_tests import UnitTest
from etl_assets.project.model.variables import Vars
from etl_assets.project.model.versions import Versions
from etl_assets.project.sql_models import without_header
from etl_assets.project.types import Name
from etl_assets.project.values import (
    Duration,
    Mistake,
    Names,
    Place,
    Spec,
    Zone,
    one_of,
    or_its_url,
)
from etl_assets.registry import registry
from etl_assets.secrets import protect, protect_passwords, protect_tokens, protect_variables
from etl_assets.usercode import function_named


class Connection(Spec):
    """A database."""

    url: str
    """A SQLAlchemy URL. No driver needs naming."""
    dialect: str | None = None
    """Lets SQL be read when the URL is not set."""
    schema_: str | None = Field(None, alias="schema")
    """Where tables without a schema are."""
    work_schema: str | None = None
    """Where staging tables, previous copies and the ledger live."""
    engine: Annotated[str, one_of(lambda: ["auto", *registry().engines])] = "auto"
    """generic uses plain SQL only, for a database that merely speaks another's protocol."""

    @model_validator(mode="after")
    def _known_dialect(self) -> Self:
        if self.dialect and self.dialect not in (known := registry().dialects):
            raise Mistake(f"unknown dialect. {suggestion(self.dialect, known)}", "dialect")
        return self


AnyConnection = Annotated[Connection, or_its_url(Connection)]


class Retention(Spec):
    """How long the ledger keeps findings, and the run history runs."""

    rejects: Duration = dt.timedelta(days=30)
    """How long the rejects of past loads are kept."""
    verdicts: Duration = dt.timedelta(days=400)
    """How long verdicts and their failing rows are kept."""
    runs: Duration | None = None
    """How long runs and their logs are kept. By default, for good."""


class ProjectSpec(Spec):
    """All that the project file states."""

    _origin: Origin = PrivateAttr(default_factory=lambda: Origin(Path.cwd()))

    name: str
    """Names the project in alerts and in the ledger."""
    timezone: Zone = "UTC"
    """Of schedules, run dates and periods."""
    connections: dict[str, AnyConnection] = Field(min_length=1)
    """Name to URL."""
    target: str | None = None
    """Where steps write. By default, the first connection."""
    stores: dict[str, AnyStore] = Field(default_factory=dict)
    """Name to a place with files: a bucket, an SFTP server or a web site."""
    tables: dict[str, Table] = Field(default_factory=dict)
    """Name, or schema.name, to table."""
    copies: dict[str, Copy] = Field(default_factory=dict)
    """Name to copy of a database."""
    dbt: Dbt | None = None
    """A dbt project, whose models are tables and whose tests run before those are published."""
    tasks: dict[str, AnyTask] = Field(default_factory=dict)
    """Name to task."""
    include: Names = Field(default_factory=list)
    """Paths or globs of more files, with tables, tasks, jobs, copies and tests."""
    models: Names = Field(default_factory=list)
    """A folder in which each .sql file is a table."""
    defaults: dict[str, Any] = Field(default_factory=dict)
    """Keys for every table of this file, unless the table sets them. Checks add up."""
    vars: Vars = Field(default_factory=dict)
    """Name to value, bound as :name in SQL."""
    environments: dict[str, Environment] = Field(default_factory=dict)
    """Name to a place where --env writes instead of production."""
    tests: dict[str, UnitTest] = Field(default_factory=dict)
    """Name to a test of a table's SQL."""
    together: list[Annotated[list[str], Field(min_length=2)]] = Field(default_factory=list)
    """Lists of tables, each published in one atomic step."""
    jobs: dict[str, Annotated[Job, BeforeValidator(lambda job: job or {})]] = Field(
        default_factory=dict
    )
    """Name to job."""
    alerts: AlertRoutes = Field(default_factory=list)
    """Apprise URLs, each alone or with the groups and the level that it is for."""
    ui_url: WebAddress | None = None
    """Where people reach Dagster's UI. Alerts link to it."""
    fail_fast: bool = False
    """The first failure cancels the run."""
    hold: Duration = dt.timedelta(days=3)
    """How long a load that checks have stopped is kept for approval. 0s keeps none."""
    versions: Versions = 1
    """How many earlier states of each table are kept, or for how long, as in 30d."""
    mask: MaskRules = Field(default_factory=dict)
    """Column name or pattern to hash, blank, drop or keep, for all rows from outside."""
    mask_key: str | None = None
    """The secret by which masks hash, as in ${MASK_KEY}."""
    approve_in_ui: bool = False
    """Gives Dagster's UI, which has no login, forms to approve, discard and roll back."""
    retention: Retention = Field(default_factory=Retention)
    """How long rejects, verdicts and runs are kept."""

    def model_post_init(self, context: Any) -> None:
        self._origin = context or self._origin
        for name, step in (*self.tables.items(), *self.tasks.items()):
            step._name, step._home = name, self.connection_of(step)

    def hold_of(self, table: Table) -> dt.timedelta:
        return self.hold if table.hold is None else table.hold

    def versions_of(self, table: Table) -> int | dt.timedelta:
        return self.versions if table.versions is None else table.versions

    @model_validator(mode="after")
    def _reviews_can_happen(self) -> Self:
        for name, table in self.tables.items():
            unit = next((names for names in self.together if name in names), [name])
            holds = (self.hold_of(self.tables[each]) for each in unit if each in self.tables)
            if table.review == "always" and not all(holds):
                message = "with hold: 0s no load would be kept for a review."
                raise Mistake(message, "tables", name, "review")
        return self

    @model_validator(mode="after")
    def _periods_can_work(self) -> Self:
        periods.require_workable(self.tables, self.together, self.zone)
        return self

    @model_validator(mode="after")
    def _streams_can_be_used(self) -> Self:
        for name, table in self.tables.items():
            if (table.streams or 1) > 1 and (home := self.connection_of(table)) in self.connections:
                is_other = self.dialect_of(home).name not in ("", "postgres", "mysql")
                if is_other or self.connections[home].engine == "generic":
                    message = "only PostgreSQL, MariaDB and MySQL take several streams."
                    raise Mistake(message, "tables", name, "streams")
        return self

    @model_validator(mode="after")
    def _alerts_have_groups(self) -> Self:
        known = sorted({step.group for step in self.steps.values()} | set(self.copies))
        if self.copies.keys() - set(self._origin.copied.values()):
            return self  # The groups of their tables are not known yet.
        for index, route in enumerate(self.alerts):
            for group in (group for group in route.groups if group not in known):
                message = f'there is no group "{group}". {suggestion(group, known)}'
                raise Mistake(message, "alerts", index, "groups")
        return self

    @property
    def origin(self) -> Origin:
        return self._origin

    @property
    def scoped_name(self) -> str:
        """The name under which the run history knows it."""
        return f"{self.name}@{self._origin.scope}" if self._origin.scope else self.name

    def place_in_dagster(self, key_prefix: Sequence[str], scope: str) -> None:
        """Set the `key_prefix` and the `scope` of its origin."""
        self._origin = replace(self._origin, key_prefix=tuple(key_prefix), scope=scope)

    @property
    def folder(self) -> Path:
        return self._origin.folder

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    @cached_property
    def steps(self) -> dict[str, Step]:
        return {**self.tables, **self.tasks}

    @cached_property
    def _lists(self) -> dict[str, list[str]]:
        return {name: names for names in self.together for name in names}

    def partners(self, name: str) -> list[str]:
        """Return the step's `together` list, which includes it, or the step alone."""
        return self._lists.get(name, [name])

    def today(self) -> dt.date:
        return dt.datetime.now(self.zone).date()

    @cached_property
    def has_cursors(self) -> bool:
        return any(table.cursor for table in self.tables.values())

    def verifies(self, job: str | None) -> bool:
        return job in self.jobs and self.jobs[job].verify

    def connection_of(self, step: Step) -> str:
        return step.connection or self.target or next(iter(self.connections))

    def selects_at_home(self, table: Table) -> bool:
        """Tell whether a table's source is SQL that runs in its own database."""
        source = table.source
        home = self.connection_of(table)
        return isinstance(source, SqlSource) and source.connection in (None, home)

    def is_made_at_home(self, table: Table) -> bool:
        """Tell whether a table's own database makes its rows, from SQL or for dbt."""
        return self.selects_at_home(table) or table.source.defines_table

    def companions(self, names: Iterable[str]) -> set[str]:
        """Name the tasks that run whenever one of these steps does: a dbt project's hooks."""
        if self.origin.dbt and any(self.is_of_dbt(self.steps[name]) for name in names):
            return set(self.origin.dbt.hooks)
        return set()

    def is_of_dbt(self, step: Step) -> bool:
        return isinstance(getattr(step, "source", step), DbtSource | DbtTask)

    @property
    def environment(self) -> Environment | None:
        """The chosen one. None is production."""
        name = self._origin.environment
        return self.environments[name] if name else None

    def is_view(self, table: Table) -> bool:
        """Tell whether a table is a view here.

        An environment builds a table instead, since a view would block production's swaps.
        """
        return table.view and not self.environment

    def kind_of(self, table: Table) -> str:
        """Name the kind of relation that the table is published as."""
        return table.source.kind_of_relation("view" if self.is_view(table) else "table")

    def builds_inside(self, table: Table) -> bool:
        """Tell whether a table's rows stay in the database. Declared types make them stream."""
        is_declared = table.columns or table.types or table.added_columns or table.source.trims
        return self.selects_at_home(table) and not is_declared

    @cached_property
    def homes(self) -> dict[str, list[Table]]:
        """The tables of each connection that has some."""
        found: dict[str, list[Table]] = {}
        for table in self.tables.values():
            found.setdefault(self.connection_of(table), []).append(table)
        return found

    @cached_property
    def production_schemas(self) -> set[str]:
        """The schemas that the project names, in lower case, as far as their variables are set."""
        found = {table.relation.schema for table in self.tables.values()}
        for name in self.homes:
            connection = self.connections[name]
            found.add(self.dialect_of(name).default_schema)
            for text in filter(None, (connection.schema_, connection.work_schema)):
                with suppress(EtlError):
                    found.add(self.resolve(text))
        return {schema.lower() for schema in found if schema}

    def split(self, text: str) -> tuple[str, str]:
        """Split `connection:name` into the connection, as the project spells it, and the rest."""
        stated, _, rest = text.rpartition(":")
        alike = (name for name in self.connections if name.lower() == stated.lower())
        return stated if stated in self.connections else next(alike, stated), rest

    def find_table(self, text: str, step: Step, *, anywhere: bool = False) -> tuple[str, Name]:
        """Find the connection and name of `[connection:][schema.]table`, as a step writes it.

        A table of this project is found in any letter case and, unless a connection is stated,
        wherever the project puts it. With `anywhere`, the step's `connection` states none.
        """
        connection, name = self.split(text)
        connection = connection or ("" if anywhere else step.connection or "")
        own = self._folded.get(name.lower())
        if own and connection in ("", self.connection_of(own)):
            return self.connection_of(own), own.relation
        return connection or self.connection_of(step), Name.parse(name)

    @cached_property
    def _folded(self) -> dict[str, Table]:
        return {name.lower(): table for name, table in self.tables.items()}

    def dialect_of(self, connection: str) -> dialects.Dialect:
        """Return the connection's dialect, as far as it can be told with what is set."""
        spec = self.connections[connection]
        url = spec.url
        with suppress(EtlError):
            url = url if spec.dialect else self.resolve(url)
        return dialects.of_scheme(spec.dialect or re.split("[+:]", url)[0])

    def resolve(self, text: str) -> str:
        return environment.resolve(text, self.folder)

    def protect_secrets(self) -> None:
        """Mask all of the project's secrets, since any step's code or program can see them."""
        for connection in self.connections.values():
            with suppress(EtlError):  # A variable that is not set holds no secret.
                protect_passwords(self.resolve(connection.url))
        with suppress(EtlError):
            protect(self.resolve(self.mask_key or ""))
        pings = (job.ping for job in self.jobs.values() if job.ping)
        for stated in (*(route.url for route in self.alerts), *pings):
            with suppress(EtlError):
                protect_tokens(self.resolve(stated), public=[self.name, *self.jobs])
        sources = (table.source for table in self.tables.values())
        paths = [source.path for source in sources if isinstance(source, FileSource)]
        paths += [task.export.to for task in self.tasks.values() if isinstance(task, ExportTask)]
        for path in set(paths):
            with suppress(EtlError):
                if re.search(r"://|\?", url := self.resolve(path)):
                    protect_passwords(url)
        for store in self.stores.values():
            self._protect_store(store)
        protect_variables(environment.variables(self.folder))

    def _protect_store(self, store: StoreSpec) -> None:
        for key in ("url", *SECRET_KEYS):
            with suppress(EtlError):
                value = self.resolve(getattr(store, key) or "")
                protect_passwords(value)
                if key in SECRET_KEYS:
                    protect(value)

    def store(self, name: str) -> StoreSpec:
        """Return a store with its variables filled in, and its key files' paths made whole."""
        require_known("store", name, self.stores)
        store = self.stores[name]
        self._protect_store(store)
        values = {key: self.resolve(value) for key, value in store if isinstance(value, str)}
        for key in ("key_file", "known_hosts"):
            if values.get(key):
                values[key] = str(self.folder / Path(values[key]).expanduser())
        return store.model_copy(update=values)

    def dated(self, path: str, date: dt.date) -> str:
        """Fill in a path's date codes and variables. It stays relative to the folder."""
        return self.resolve(DATE_CODE.sub(lambda code: date.strftime(code[0]), path))

    def sql_text(self, sql: str) -> str:
        """Return inline SQL as it is, or the content of the .sql file that it names."""
        if not sql.strip().lower().endswith(".sql") or re.match(r"\s*select\s|.*\n.", sql, re.I):
            return sql
        if (texts := self._origin.sql_files) is None:
            return self._read_sql(sql)
        if sql not in texts:
            texts[sql] = self._read_sql(sql)
        return texts[sql]

    def _read_sql(self, sql: str) -> str:
        try:
            file = self.folder / self.resolve(sql.strip())
            return without_header(file.read_text(encoding="utf-8-sig"))
        except OSError as error:
            raise EtlError(f"cannot read {sql}: {error.strerror}.") from None
        except UnicodeDecodeError:
            raise EtlError(f"{sql} is not UTF-8 text.") from None

    def function(self, reference: str) -> Callable[..., Any]:
        return self._origin.functions.get(reference) or function_named(reference, self.folder)

    def table(self, name: str) -> Table:
        require_known("table", name, self.tables)
        return self.tables[name]

    def connection_named(self, name: str) -> str:
        if name not in self.connections:
            raise EtlError(f'there is no connection "{name}". {suggestion(name, self.connections)}')
        return name

    def job(self, name: str) -> Job:
        require_known("job", name, self.jobs)
        return self.jobs[name]

    def place_of(self, step: Step) -> Place:
        return (f"{step.role}s", step.name)

    def mistake(self, message: str, *place: str | int) -> ProjectError:
        return ProjectError(self._origin.locate(place, message))
