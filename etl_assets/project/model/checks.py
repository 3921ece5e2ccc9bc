"""The checks of a table, as the project file states them."""

import datetime as dt
import re
from decimal import Decimal, InvalidOperation
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

from pydantic import Field, NonNegativeInt, field_validator, model_validator

from etl_assets.project.intervals import Interval
from etl_assets.project.types import ColumnType
from etl_assets.project.values import ByKind, Function, Limit, Names, RowLimit, Scalar, Spec


class BuiltIn(NamedTuple):
    """A check that a table has without naming it."""

    description: str
    level: Literal["error", "warn"] = "error"


BUILT_IN = {
    "rejects": BuiltIn("No more rows are rejected than max_rejects allows."),
    "not_empty": BuiltIn("There is at least one row."),
    "key": BuiltIn("No two rows have the same key."),
    "period": BuiltIn("No row lies outside the run's period."),
}
REBUILD = "rebuild"
SHRINK = "shrink"
SHRINK_FROM_ROWS = 100
"""A table or period with fewer rows may lose any share of them."""
REVIEW = BuiltIn("A person has approved the load.")
TRUE_WORDS = ("true", "t", "yes", "y", "1")
FALSE_WORDS = ("false", "f", "no", "n", "0")


class Check(Spec):
    """What every check has. `kind` is the key that names it in the project file."""

    kind: ClassVar[str]

    level: Literal["error", "warn"] = "error"
    """error stops the swap; warn only alerts."""
    message: str | None = None
    """Said when the check fails."""
    ok_message: str | None = None
    """Said when the check passes."""

    @property
    def is_repeatable(self) -> bool:
        """Whether the same rows always get the same verdict. Of a plug-in's we cannot tell."""
        is_ours = type(self).__module__.startswith("etl_assets.")
        return is_ours and self.kind not in ("fresh", "python", "function", "procedure", "shell")

    def columns(self) -> list[str]:
        """List the columns of its own table that it names."""
        return []

    def queries(self) -> list[str]:
        """List the SQL that it runs, from which the tables that it reads are inferred."""
        return []

    def tables(self) -> list[str]:
        """List the other tables that it names, outside SQL."""
        return []

    def literals(self) -> list[str]:
        """List the values that it compares its column with."""
        return []

    def summary(self) -> str:
        stated = self.model_dump(mode="json", exclude_defaults=True, by_alias=True)
        keys = [self.kind, *(k for k in stated if k not in (self.kind, *Check.model_fields))]
        return ", ".join(f"{key}: {_flow(stated[key])}" for key in keys)


class CountingCheck(Check):
    """A check that counts failing rows."""

    tolerate: RowLimit = Limit()
    """Passes with up to this count or share of failing rows."""


class ColumnCheck(CountingCheck):
    """A rule for each value of one column."""

    def columns(self) -> list[str]:
        return [getattr(self, self.kind)]


class ComparingCheck(Check):
    """A check that holds one value against bounds."""

    equals: Scalar | None = None
    """The expected value, a bind such as :run_date, or a SELECT that gives it."""
    min: Scalar | None = None
    """The least value that passes."""
    max: Scalar | None = None
    """The greatest value that passes."""
    tolerance: Annotated[Decimal, Field(ge=0)] = Decimal(0)
    """How far a number may miss and still pass."""

    def queries(self) -> list[str]:
        return [bound for bound in (self.equals, self.min, self.max) if bound and is_query(bound)]


class NotNull(ColumnCheck):
    """No value is NULL."""

    kind = "not_null"
    not_null: str | list[str]
    """The column that must have a value, or a list of such."""

    @field_validator("not_null", mode="before")
    @classmethod
    def _names_columns(cls, stated: Any) -> Any:
        names = stated if isinstance(stated, list) else [stated]
        if not (names and all(isinstance(name, str) for name in names)):
            raise ValueError("expected a column, or a list of columns.")
        return stated

    def columns(self) -> list[str]:
        return [self.not_null] if isinstance(self.not_null, str) else self.not_null


class Range(ColumnCheck):
    """Each value lies between bounds."""

    kind = "range"
    range: str
    """The column that must lie between min and max, both included."""
    min: Scalar | None = None
    """The least value that passes."""
    max: Scalar | None = None
    """The greatest value that passes."""

    @model_validator(mode="after")
    def _bounded(self) -> Self:
        if not self.literals():
            raise ValueError("range needs min, max or both.")
        return self

    def literals(self) -> list[str]:
        return [bound for bound in (self.min, self.max) if bound is not None]


class Allowed(ColumnCheck):
    """Each value is one of a list."""

    kind = "allowed"
    allowed: str
    """The column that must hold one of the values."""
    values: Annotated[list[Scalar], Field(min_length=1)]
    """The values that pass."""

    def literals(self) -> list[str]:
        return self.values


class Pattern(ColumnCheck):
    """Each value matches a regular expression."""

    kind = "pattern"
    pattern: str
    """The column whose whole value must match the regex."""
    regex: str
    """In RE2's syntax: no look-around and no back references."""

    @field_validator("regex")
    @classmethod
    def _compiles(cls, regex: str) -> str:
        import pyarrow as pa
        import pyarrow.compute as pc

        try:
            pc.match_substring_regex(pa.nulls(1, pa.string()), regex)
        except pa.ArrowInvalid as error:
            raise ValueError(f"{error}. The syntax is RE2's.") from None
        return regex


class MinRows(Check):
    """The load has enough rows."""

    kind = "min_rows"
    min_rows: NonNegativeInt
    """The fewest rows that pass."""


class MaxRows(Check):
    """The load has not too many rows."""

    kind = "max_rows"
    max_rows: NonNegativeInt
    """The most rows that pass."""


class MaxShrink(Check):
    """The load is not much smaller than what it replaces."""

    kind = "max_shrink"
    max_shrink: RowLimit
    """By how much the rows may fall short of those published."""


class PythonCheck(CountingCheck):
    """A function finds no bad rows."""

    kind = "python"
    python: Function
    """module:function. It takes a DataFrame and returns its bad rows."""


class Unique(CountingCheck):
    """No two rows share these values."""

    kind = "unique"
    unique: Annotated[Names, Field(min_length=1)]
    """Columns that no two rows may share, in the table as it would be published."""

    def columns(self) -> list[str]:
        return self.unique


class Expect(CountingCheck):
    """Each row meets a SQL condition."""

    kind = "expect"
    expect: str
    """A SQL condition that no row may make false."""

    def queries(self) -> list[str]:
        return [f"select * from @staged where not (\n{self.expect.strip().rstrip(';')}\n)"]


class References(CountingCheck):
    """Each value is found in another table."""

    kind = "references"
    references: Annotated[str, Field(pattern=r"^.+\.[^.]+$")]
    """table.column, where each value must be found."""
    column: str
    """The column of this table."""

    @property
    def parent(self) -> str:
        return self.references.rpartition(".")[0]

    @property
    def parent_column(self) -> str:
        return self.references.rpartition(".")[2]

    def columns(self) -> list[str]:
        return [self.column]

    def tables(self) -> list[str]:
        return [self.parent]


class BadRows(CountingCheck):
    """A query finds no rows."""

    kind = "bad_rows"
    bad_rows: str
    """A SELECT of the rows that fail."""

    def queries(self) -> list[str]:
        return [self.bad_rows]


class Value(ComparingCheck):
    """A query's value is as expected."""

    kind = "value"
    value: str
    """A SELECT of one value."""

    def queries(self) -> list[str]:
        return [self.value, *super().queries()]


class FunctionCheck(ComparingCheck):
    """A database function's result is as expected."""

    kind = "function"
    function: str
    """A function of the database, whose result is compared."""
    args: list[Scalar] = Field(default_factory=list)
    """Its arguments: values, or binds such as :run_date."""


class Procedure(Check):
    """A stored procedure raises nothing."""

    kind = "procedure"
    procedure: str
    """A procedure of the database. It passes unless it raises."""
    args: list[Scalar] = Field(default_factory=list)
    """Its arguments: values, or binds such as :run_date."""


class ShellCheck(ComparingCheck):
    """A program succeeds, and its last line is as expected."""

    kind = "shell"
    shell: Annotated[list[Scalar], Field(min_length=1)]
    """A program and its arguments. It passes on exit 0."""


AnyCheck = Annotated[Check, ByKind("checks")]


def is_query(bound: str) -> bool:
    return bool(re.match(r"[\s(]*(select|with)\s", bound, re.IGNORECASE))


def literal(text: str, type: ColumnType, zone: dt.tzinfo) -> Any:
    """Convert a value from the project file to one that compares with a column of this type."""
    if type.is_array:
        raise ValueError(
            f"a column of type {type} cannot be compared with single values. "
            "Check its elements with expect or python."
        )
    try:
        if type.is_number:
            if (number := Decimal(text)).is_nan():
                raise ValueError
            return float(number) if type.name == "double" else number
        match type.name:
            case "boolean":
                return (TRUE_WORDS + FALSE_WORDS).index(text.lower()) < len(TRUE_WORDS)
            case "date":
                return dt.date.fromisoformat(text)
            case "time":
                return dt.time.fromisoformat(text)
            case "timestamp" if not dt.datetime.fromisoformat(text).tzinfo:
                return dt.datetime.fromisoformat(text)
            case "timestamp":
                raise ValueError
            case "timestamptz":
                moment = dt.datetime.fromisoformat(text)
                return moment if moment.tzinfo else moment.replace(tzinfo=zone)
            case "interval":
                return Interval.parse(text).length
            case "uuid":
                return text.lower()
            case "bytes":
                return text.encode()
        return text
    except (ValueError, InvalidOperation):
        raise ValueError(f'"{text}" cannot be compared with a column of type {type}.') from None


def _flow(value: object) -> str:
    return f"[{', '.join(map(str, value))}]" if isinstance(value, list) else str(value)
