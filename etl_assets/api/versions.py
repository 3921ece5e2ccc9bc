"""The commands on a table's earlier states."""

import datetime as dt
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from etl_assets.api.base import ProjectBase
from etl_assets.errors import ProjectError
from etl_assets.project.model.tasks import Export


@dataclass(frozen=True)
class Exported:
    """A state that was written to a file."""

    table: str
    load: int
    rows: int
    to: str


class VersionCommands(ProjectBase):
    """The methods of `Project` for a table's earlier states."""

    def export(
        self,
        table: str,
        *,
        to: str | Path,
        as_of: int | dt.date | str | None = None,
        store: str | None = None,
        escape_formulas: bool | None = None,
        bom: bool = False,
    ) -> Exported:
        """Write a kept state to a .csv, .xlsx or .parquet file. By default, the published one.

        `as_of` is a load or a time. A date stands for its end, in the project's time zone.
        """
        chosen, path = self.spec.table(table), str(to)
        if PurePosixPath(path).suffix.lower() not in (".csv", ".xlsx", ".parquet"):
            raise ProjectError(f"{path} must end in .csv, .xlsx or .parquet.")
        options = Export(
            table=table, to=path, store=store, escape_formulas=escape_formulas, bom=bom
        )
        moment = self._as_of(as_of)
        from etl_assets.operations import versions

        return Exported(table, *versions.export(self._ad_hoc_run(), chosen, moment, options), path)

    def _as_of(self, given: int | dt.date | str | None) -> int | dt.datetime | None:
        """Read a load or a time. One with no zone is in the project's."""
        if isinstance(given, str):
            given = _parsed(given)
        if not isinstance(given, dt.date):
            return given
        if not isinstance(given, dt.datetime):
            given = dt.datetime.combine(given, dt.time.max)
        return given if given.tzinfo else given.replace(tzinfo=self.spec.zone)


def _parsed(text: str) -> int | dt.date:
    try:
        if text.isdecimal():
            return int(text)
        return (dt.date if len(text) <= len("2026-03-01") else dt.datetime).fromisoformat(text)
    except ValueError:
        raise ProjectError(
            f'"{text}" is neither a load such as 41 nor a time such as 2026-03-01T14:30.'
        ) from None
