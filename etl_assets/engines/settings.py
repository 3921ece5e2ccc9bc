"""What a session is opened with."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import sqlalchemy as sa

from etl_assets.dialects import Dialect
from etl_assets.errors import EtlError, install_extra


@dataclass(frozen=True)
class Settings:
    """A connection of the project, with its variables resolved."""

    name: str
    url: sa.URL
    dialect: Dialect
    schema: str | None = None
    work_schema: str | None = None
    read_only: bool = False
    run_id: str = ""
    timezone: str = "UTC"
    environment: str | None = None
    """The schema that takes every write, if the session is not production's."""
    tables: Sequence[str] = ()
    """The project's tables in this database, if the session is an environment's."""
    guards_production: bool = False
    """Whether users' SQL may only read, as in every connection of a run in an environment."""
    folder: Path = Path()
    """The project's, from which the paths in its SQL start."""
    lock_wait: dt.timedelta = dt.timedelta(minutes=5)
    """How long to wait for a file that takes one process at a time, if no table says."""
    written_files: Sequence[Path] = ()
    """The files of this dialect that the project writes."""

    @property
    def database(self) -> str | None:
        """The database's name, as SQL knows it."""
        return self.dialect.database_name(self.url.database)


def missing_driver(settings: Settings, error: ImportError) -> EtlError:
    module, dialect = (error.name or "").partition(".")[0], settings.dialect
    advice = f"Install it: pip install {module}"
    if dialect.extra and module == dialect.driver:
        advice = install_extra(dialect.extra)
    return EtlError.value_free(f"connection {settings.name} needs the driver {module}. {advice}")
