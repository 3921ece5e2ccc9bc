"""Tasks, as the project file states them."""

from typing import Annotated, Any, ClassVar, Self

from pydantic import BeforeValidator, Field, PositiveInt, model_validator

from etl_assets.project.model.steps import Step
from etl_assets.project.values import ByKind, Function, Mistake, Names, RateLimit, Scalar, Spec


class Task(Step):
    """A task. With none of the kinds below, it only carries reads, writes and after."""

    role = "task"
    kind: ClassVar[str] = "virtual"
    is_transactional: ClassVar[bool] = False
    """Whether it commits with its record in the ledger, so that one cut off has done nothing."""
    after_failure: ClassVar[str] = ""
    """What a failure leaves, as a sentence for its message."""

    writes: Names = Field(default_factory=list)
    """Tables that it writes, beyond those that its SQL shows."""
    destructive: bool = False
    """Required of a task that drops, truncates or deletes."""
    retry_safe: bool = False
    """Running it twice does no harm."""
    rate_limit: RateLimit | None = None
    """The most starts across runs, such as 2/min."""
    forward_only: bool = False
    """Changes to its code and vars do not rebuild the tables that read its output."""

    @model_validator(mode="after")
    def _repeats_are_safe(self) -> Self:
        for key in ("retry", "rate_limit"):
            if getattr(self, key) and not self.retry_safe:
                raise Mistake(f"{key} needs retry_safe: true, if running twice does no harm.", key)
        return self


class SqlTask(Task):
    """Runs statements."""

    kind, is_transactional = "sql", True
    sql: Annotated[Names, Field(min_length=1)]
    """Statements, or paths ending in .sql, run in one transaction."""


class ShellTask(Task):
    """Runs a program."""

    kind, after_failure = "shell", "Readers see whatever it had committed. "
    shell: Annotated[list[Scalar], Field(min_length=1)]
    """A program and its arguments, run without a shell."""


class PythonTask(Task):
    """Calls a function."""

    kind, after_failure = "python", ShellTask.after_failure
    python: Function
    """module:function, given the context."""


class Rename(Spec):
    """An old name and a new one."""

    from_: Scalar = Field(alias="from")
    """Its present name."""
    to: Scalar
    """Its new name."""


class NewSheet(Spec):
    """A name and a position."""

    name: Scalar
    """Its name."""
    at: PositiveInt | None = None
    """Its position, from 1. By default, the last."""


class OnSheet(Spec):
    """Where a column's header is."""

    sheet: Scalar
    """The sheet of the columns."""
    header_row: PositiveInt | None = None
    """The row of their headers. By default it is looked for in the top 50."""


class RenameColumn(Rename, OnSheet):
    """A column's old header and its new one."""


class NewColumn(NewSheet, OnSheet):
    """A new column's header and position."""


class Columns(OnSheet):
    """Some columns of a sheet."""

    names: Annotated[list[Scalar], Field(min_length=1)]
    """Columns, by their headers."""


class ExcelOperation(Spec):
    """One change to a workbook."""

    rename_sheet: Rename | None = None
    """Give a sheet another name."""
    insert_sheet: NewSheet | None = None
    """Add an empty sheet."""
    delete_sheet: Scalar | None = None
    """Remove a sheet."""
    reorder_sheets: list[Scalar] | None = None
    """These sheets come first, in this order."""
    rename_column: RenameColumn | None = None
    """Give a column another header."""
    insert_column: NewColumn | None = None
    """Add a column that has only its header."""
    delete_columns: Columns | None = None
    """Remove columns."""
    reorder_columns: Columns | None = None
    """These columns come first, in this order."""

    @property
    def kind(self) -> str:
        return next(iter(self.model_fields_set))

    @model_validator(mode="after")
    def _one_key(self) -> Self:
        if len(self.model_fields_set) != 1:
            raise ValueError(f"an operation has exactly one of: {', '.join(self.yaml_keys())}.")
        return self


class WorkbookEdit(Spec):
    """A workbook, and the changes to it."""

    path: str
    """An .xlsx or .xlsm file, with strftime codes for the run date."""
    operations: Annotated[list[ExcelOperation], Field(min_length=1)]
    """Applied in order. Each has one key."""


class ExcelTask(Task):
    """Edits a workbook."""

    kind, after_failure = "excel", "The workbook is as it was. "
    excel: WorkbookEdit
    """Operations on a workbook's sheets and columns, saved all or nothing."""

    @model_validator(mode="after")
    def _deleting_is_declared(self) -> Self:
        for index, operation in enumerate(self.excel.operations):
            if operation.kind.startswith("delete") and not self.destructive:
                message = f"{operation.kind} removes data, so the task must say destructive: true."
                raise Mistake(message, "excel", "operations", index)
        return self


class Export(Spec):
    """What to write, and where."""

    table: str | None = None
    """table, schema.table or connection:schema.table."""
    sql: str | None = None
    """A SELECT, or a path ending in .sql."""
    to: str
    """A .csv, .xlsx or .parquet path, with strftime codes for the run date."""
    store: str | None = None
    """One of `stores`, from whose URL `to` starts."""
    escape_formulas: bool | None = None
    """In a CSV, put an apostrophe before text that a spreadsheet would run as a formula. If this
    is not stated, such text stops the task, unless `bom` shows that the file is for Excel."""
    bom: bool = False
    """Start a CSV with the mark by which Excel knows UTF-8."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if (self.table is None) == (self.sql is None):
            raise ValueError("an export needs either table or sql.")
        if not self.to.lower().endswith((".csv", ".xlsx", ".parquet", "}")):
            raise Mistake("the path must end in .csv, .xlsx or .parquet.", "to")
        return self


class ExportTask(Task):
    """Writes a file."""

    kind, after_failure = "export", "No file was written or replaced. "
    export: Export
    """A table or query written to a file, all or nothing."""


def _not_optional(data: Any) -> Any:
    if isinstance(data, dict) and "optional" in data:
        raise Mistake("only a table can be optional.", "optional")
    return data


AnyTask = Annotated[Task, ByKind("tasks", Task), BeforeValidator(_not_optional)]
