"""Where a table's rows come from, as the project file states it."""

import datetime as dt
import re
from collections.abc import Mapping, Sequence
from typing import Annotated, ClassVar, Literal

from pydantic import NonNegativeInt

from etl_assets.errors import with_article
from etl_assets.project.model.checks import BuiltIn
from etl_assets.project.model.columns import ColumnSpec
from etl_assets.project.model.stores import scheme_of, without_credentials
from etl_assets.project.types import Name
from etl_assets.project.values import ByKind, Duration, Function, Mistake, Spec

DATE_CODE = re.compile(r"%-?[aAbBdejmuUwWyYGVFHz%]")
REPEATED_FILE = "repeated_file"
FIRST_FEED = "first_feed"
LATE_FILE = "late_file"


class Source(Spec):
    """What every source has. `kind` is the key that names it in the project file."""

    kind: ClassVar[str]
    needs_columns: ClassVar[bool] = False
    column_keys: ClassVar[tuple[str, ...]] = ()
    """Which of a column's `position`, `at` and `missing_ok` its reader honours."""
    is_repeatable: ClassVar[bool] = False
    """Whether its rows change only with its files, or with the tables that it reads."""
    sees_all_vars: ClassVar[bool] = False
    has_files: ClassVar[bool] = False
    defines_table: ClassVar[bool] = False
    """Whether it builds the table in its database, so that no part of that is someone else's."""

    @property
    def fixed_name(self) -> Name | None:
        """The table's name in the database, if that is not its name in the project."""
        return None

    @property
    def fixed_mode(self) -> str | None:
        """The write mode that it brings along, if any."""
        return None

    @property
    def matching_key(self) -> Sequence[str]:
        """The columns by which it tells rows apart, where the table has no `key`."""
        return ()

    @property
    def ignores_rebuilds(self) -> bool:
        """Whether the published rows stay in spite of --rebuild, and of an input's rebuild."""
        return False

    @property
    def keeps_past(self) -> bool:
        """Whether they also stay after an input's rollback, since nothing could give them again."""
        return False

    @property
    def shown_sql(self) -> str:
        """Its SQL for the asset's page, where the project file has none."""
        return ""

    def own_digests(self) -> dict[str, str] | None:
        """Hash the parts that decide its rows, where the project file does not hold those."""
        return None

    def kind_of_relation(self, usual: str) -> str:
        """Name the kind that publishes it, in place of `table` or `view`."""
        return usual

    @property
    def yields_only_new(self) -> bool:
        """Whether it leaves out, by itself, what earlier publications had."""
        return False

    @property
    def is_recorded(self) -> bool:
        """Whether the ledger keeps a record of its files."""
        return False

    @property
    def trims(self) -> bool:
        """Whether it has the key `trim`, and that is set."""
        return bool(getattr(self, "trim", False))

    def built_in_checks(self) -> dict[str, BuiltIn]:
        """List the checks that its reader reports on, in `Request.reports`."""
        return {}

    def require_suitable(
        self, columns: Mapping[str, ColumnSpec], types: Mapping[str, ColumnSpec]
    ) -> None:
        """Raise a Mistake, at a place in the table, for a column's key that it cannot honour."""
        for section, specs in (("columns", columns), ("types", types)):
            for name, spec in specs.items():
                for key in ("position", "at", "missing_ok"):
                    if getattr(spec, key) and key not in self.column_keys:
                        raise Mistake(
                            f"{with_article(self.kind)} source takes no {key}.", section, name, key
                        )


class FileSource(Source):
    """Files. The key of its kind holds their path."""

    is_repeatable = has_files = True
    suffixes: ClassVar[tuple[str, ...]] = ("",)
    """How the names of its files end, where the path is a folder. By default, in any way."""

    max_age: Duration | None = None
    """A file older than this stops the table."""
    wait: Duration | None = None
    """How long a scheduled job waits for the file."""
    settle: Duration = dt.timedelta(seconds=10)
    """How long files must stay unchanged. If stated, with archive, or on SFTP, every run waits."""
    min_files: NonNegativeInt = 1
    """The fewest files that a glob may match."""
    store: str | None = None
    """One of `stores`, from whose URL the path starts."""
    only_new: bool = False
    """Load only the files that no publication of this table holds."""
    bad_files: Literal["stop", "set_aside"] = "stop"
    """With set_aside, a bad file is left out and stays new, and the others are published."""
    archive: str | None = None
    """The folder to which files move once they are published, with strftime codes."""

    @property
    def yields_only_new(self) -> bool:
        return self.only_new

    @property
    def is_recorded(self) -> bool:
        return self.only_new or bool(self.archive)

    @property
    def is_read_at_once(self) -> bool:
        """Whether its files are all on disk and all to be read, with no wait for them to settle."""
        is_remote = self.store or scheme_of(self.path)
        return not (is_remote or self.is_recorded or "settle" in self.model_fields_set)

    @property
    def fewest_files(self) -> int:
        """A drop folder may be empty, unless `min_files` is stated."""
        return 0 if self.only_new and "min_files" not in self.model_fields_set else self.min_files

    @property
    def shown_path(self) -> str:
        """The path with its store, and without what may be secret in a URL."""
        if scheme_of(self.path):
            return without_credentials(self.path).partition("?")[0]
        return f"{self.store}:/{self.path}" if self.store else self.path

    @property
    def path(self) -> str:
        return str(getattr(self, self.kind))

    @property
    def is_dated(self) -> bool:
        return any(code != "%%" for code in DATE_CODE.findall(self.path))


class SqlSource(Source):
    """A query, in the target or in another database."""

    kind = "sql"
    is_repeatable = True
    column_keys = ("missing_ok",)

    sql: str
    """A SELECT, or a path ending in .sql."""
    connection: str | None = None
    """The database to stream from. By default the SELECT runs inside the target."""
    trim: bool = False
    """Drop the spaces around each value of a text column."""


class PythonSource(Source):
    """A function that gives rows."""

    kind = "python"
    sees_all_vars = True
    column_keys = ("missing_ok",)

    python: Function
    """module:function. It gets a context, and returns or yields DataFrames, batches or dicts."""
    trim: bool = False
    """Drop the spaces around each value of a text column."""


AnySource = Annotated[Source, ByKind("sources")]
