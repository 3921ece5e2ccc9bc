"""All SQL: an engine for each kind of database, each in the same four parts."""

import datetime as dt
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self
from urllib.parse import quote, urlencode

import sqlalchemy as sa

from etl_assets import dialects
from etl_assets.engines.capabilities import Capabilities
from etl_assets.engines.catalog import Catalog
from etl_assets.engines.publisher import Publisher
from etl_assets.engines.session import Session
from etl_assets.engines.settings import Settings, missing_driver
from etl_assets.engines.staging import Staging
from etl_assets.engines.tls_urls import verifying
from etl_assets.errors import EtlError
from etl_assets.project import environment
from etl_assets.project.model.environments import Environment, second_file
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.project.model.steps import Step
from etl_assets.project.periods import HOUR_FORMAT, day_of
from etl_assets.registry import imported, registry
from etl_assets.secrets import PASSWORD_VARIABLES, protect_passwords, protect_variables
from etl_assets.stopping import Stop


@dataclass(frozen=True)
class Engine:
    """One connection to a database, in its four parts. Each uses only those before it."""

    session: Session
    catalog: Catalog
    staging: Staging
    publisher: Publisher

    @property
    def capabilities(self) -> Capabilities:
        return self.session.capabilities

    @classmethod
    def named(cls, name: str, settings: Settings, stop: Stop) -> Self:
        """Make the engine that is registered under this name. Its session is not open yet."""
        try:
            session, catalog, staging, publisher = map(imported, registry().engines[name])
        except ModuleNotFoundError as error:
            raise missing_driver(settings, error) from None
        parts = [session(settings, stop)]
        for part in (catalog, staging, publisher):
            parts.append(part(*parts))
        return cls(*parts)


def _engine_name(stated: str, dialect: dialects.Dialect) -> str:
    return dialect.engine if stated == "auto" else stated


def capabilities_of(project: ProjectSpec, connection: str) -> Capabilities:
    """Tell what a connection's engine can do, without connecting."""
    name = _engine_name(project.connections[connection].engine, project.dialect_of(connection))
    try:
        session: type[Session] = imported(next(iter(registry().engines[name])))
    except ModuleNotFoundError:  # Connecting will name the driver that is missing.
        return Capabilities()
    return session.capabilities


def url_of(project: ProjectSpec, connection: str) -> sa.URL:
    """Give the connection's URL as it is set now. From here on its password is never shown."""
    text = project.resolve(project.connections[connection].url)
    protect_passwords(text)
    protect_variables({name: os.environ.get(name, "") for name in PASSWORD_VARIABLES})
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        raise EtlError.value_free(
            f"the URL of connection {connection} is not of the form "
            "postgresql://user:password@host/database or sqlite:///file.db."
        ) from None
    if dialects.of_scheme(scheme := url.get_backend_name()).is_file:
        if url.database in (None, "", ":memory:"):
            raise EtlError.value_free(
                f"connection {connection} needs a file, as in {scheme}:///warehouse.db."
            )
        url = url.set(database=str(project.folder / str(url.database)))
    return verifying(url, f"the URL of connection {connection}")


@contextmanager
def connect(
    project: ProjectSpec,
    connection: str,
    stop: Stop | None = None,
    *,
    read_only: bool = False,
    run_id: str = "",
    production: bool = False,
) -> Iterator[Engine]:
    """Open one session with a connection's database. `stop` cancels its running statement.

    In an environment, `production` reads past it.
    """
    read_only |= production
    spec, url = project.connections[connection], url_of(project, connection)
    dialect = dialects.of_scheme(url.get_backend_name())
    schema, work = (text and project.resolve(text) for text in (spec.schema_, spec.work_schema))
    settings = Settings(
        connection, url, dialect, schema or None, work or None, read_only, run_id, project.timezone
    )
    settings = replace(settings, guards_production=bool(project.environment), folder=project.folder)
    if dialect.is_file:
        waits = (table.lock_wait for table in project.tables.values())
        settings = replace(
            settings,
            lock_wait=max(waits, default=settings.lock_wait),
            written_files=_written_files(project, dialect),
        )
    if project.environment and connection in project.homes and not production:
        settings = _in_environment(project, settings, project.environment)
    elif project.environment and not read_only:
        raise EtlError.value_free(
            f"the environment has no table in {connection}, so it only reads that."
        )
    name = _engine_name(spec.engine, dialect)
    with (engine := Engine.named(name, settings, stop or Stop())).session.opened():
        yield engine


def _written_files(project: ProjectSpec, dialect: dialects.Dialect) -> list[Path]:
    files = []
    for connection in {*project.homes, *map(project.connection_of, project.tasks.values())}:
        if project.dialect_of(connection) is dialect:
            with suppress(EtlError):  # Whatever uses that connection will say what is wrong.
                files.append(Path(str(url_of(project, connection).database)).resolve())
    return files


def _in_environment(project: ProjectSpec, settings: Settings, chosen: Environment) -> Settings:
    if (schema := project.resolve(chosen.schema_)).lower() in project.production_schemas:
        raise EtlError.value_free(f"production has the schema {schema}, so the environment cannot.")
    tables = [str(table.relation) for table in project.homes[settings.name]]
    return replace(settings, work_schema=schema, environment=schema, tables=tables)


def program_variables(project: ProjectSpec, step: Step, date: dt.date) -> dict[str, str]:
    """Give the environment of a step's program: ours, `.env`, the run date and the database."""
    variables = environment.variables(project.folder) | {
        "ETL_RUN_DATE": day_of(date).isoformat(),
        "ETL_RUN_HOUR": date.strftime(HOUR_FORMAT) if isinstance(date, dt.datetime) else "",
    }
    connection = project.connection_of(step)
    if project.environment:
        url = _url_in_environment(project, connection, project.environment)
        stated = project.resolve(project.connections[connection].url)
        variables |= {name: url for name, value in variables.items() if value == stated}
    else:
        url = url_of(project, connection).render_as_string(hide_password=False)
    protect_passwords(url)  # Its punctuation may be escaped anew.
    return variables | {"ETL_DATABASE_URL": url}


def _url_in_environment(project: ProjectSpec, connection: str, chosen: Environment) -> str:
    """Give a URL that does not write production. It is empty where a URL has no such option."""
    url = url_of(project, connection)
    if not (dialect := dialects.of_scheme(url.get_backend_name())).has_schemas:
        file = second_file(Path(str(url.database)), project.resolve(chosen.schema_))
        return url.set(database=str(file)).render_as_string()
    if not (option := dialect.sql.read_only_option):
        return ""
    name, value = option
    if name == "options":  # libpq's is a list, of which the last entry wins.
        value = " ".join([*url.normalized_query.get(name, ()), value])
    # SQLAlchemy would write a space as +, which libpq does not read as one.
    query = urlencode({**url.query, name: value}, doseq=True, quote_via=quote)
    return f"{url.set(query={}).render_as_string(hide_password=False)}?{query}"
