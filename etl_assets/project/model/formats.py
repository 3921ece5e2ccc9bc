"""The file formats and their options, as the project file states them."""

import codecs
import re
import string
from collections.abc import Mapping
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveInt,
    field_validator,
    model_validator,
)

from etl_assets.errors import suggestion
from etl_assets.project.model.checks import BuiltIn
from etl_assets.project.model.columns import ColumnSpec
from etl_assets.project.model.sources import FileSource
from etl_assets.project.values import Mistake, Scalar, Spec, Zone

CUT_SHORT = "cut_short"
_IS_WHOLE = {CUT_SHORT: BuiltIn("No file looks cut short.")}
_HAS_TRAILER = {
    "trailer": BuiltIn("Each file ends in its trailer, and has the count that this states.")
}


def _is_mark(text: str) -> bool:
    return len(text) == 1 and text in string.punctuation


def _known_encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ValueError(f'"{name}" is not an encoding such as utf-8 or cp1252.') from None
    return codecs.lookup(name).name


def _states_a_count(text: str) -> str:
    if len(re.findall(r"\{(?:rows|lines)\}", text)) != 1:
        raise ValueError('write the last line with {rows} for its count: "TRAILER,{rows}".')
    return text


def _packed(*suffixes: str) -> tuple[str, ...]:
    archives = ("", ".gz", ".zip", ".bz2", ".xz", ".zst")
    return tuple(suffix + archive for suffix in suffixes for archive in archives)


def _false_or_path(value: object) -> object:
    """Read the text `false` as False, since the project file's scalars arrive as text."""
    return False if str(value).lower() == "false" else value


Encoding = Annotated[str, AfterValidator(_known_encoding)]
TrailerLine = Annotated[str, AfterValidator(_states_a_count)]
JsonPath = Annotated[str, Field(min_length=1)]


class SpelledSource(FileSource):
    """A file whose cells carry no reliable type."""

    needs_columns = True

    nulls: list[Scalar] = Field(default_factory=list)
    """Further spellings of NULL. An empty field always is."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark. The other mark may then only group thousands."""
    timezone: Zone | None = None
    """The zone of timestamptz values that have no offset."""
    members: str | None = None
    """A glob for the files to read in a .zip. Without it, a .zip must hold one."""
    trim: bool = False
    """Drop the spaces around each value of a text column."""

    def built_in_checks(self) -> dict[str, BuiltIn]:
        return _IS_WHOLE


class Unpivot(Spec):
    """Two of the declared columns, which take each spare heading and the cells below it."""

    names: str
    """The column for the heading."""
    values: str
    """The column for the cell."""


class TextSource(SpelledSource):
    """A table of cells, usually below a header."""

    column_keys = ("position", "missing_ok")

    skip_footer: NonNegativeInt = 0
    """Non-empty rows to leave out at the end."""
    unpivot: Unpivot | None = None
    """Each heading that no other column takes gives a row for each of its filled cells."""

    def require_suitable(
        self, columns: Mapping[str, ColumnSpec], types: Mapping[str, ColumnSpec]
    ) -> None:
        super().require_suitable(columns, types)
        if not self.unpivot:
            return
        made = {"names": self.unpivot.names, "values": self.unpivot.values}
        for key, name in made.items():
            place = ("source", "unpivot", key)
            if name not in columns:
                raise Mistake(f'no column "{name}". {suggestion(name, columns)}', *place)
            if not columns[name].model_fields_set <= {"type", "format", "round"}:
                message = f"unpivot fills {name}, which takes only a type, format and round."
                raise Mistake(message, "columns", name)
        if self.unpivot.names == self.unpivot.values:
            raise Mistake("names and values must be two columns.", "source", "unpivot")
        if len(columns) == len(made):
            message = "unpivot needs one more column, by whose heading the header is found."
            raise Mistake(message, "columns")


class CsvSource(TextSource):
    """Delimited text."""

    kind = "csv"
    suffixes = _packed(".csv", ".tsv")

    csv: str
    """A path, with strftime codes for the run date; globs work."""
    delimiter: str | None = None
    """One character. By default, whichever of , ; tab | shows the header."""
    encoding: Encoding = "utf-8"
    """The file's text encoding."""
    header: bool = True
    """With false, fields are taken in the order of `columns`."""
    quote: str | None = None
    """One character, or none. By default ", unless it seems to swallow whole rows."""
    escape: str | None = None
    """The character, such as a backslash, that makes a quote or a delimiter an ordinary one."""
    trailer: TrailerLine | None = None
    """The last line, with {rows} or {lines} for the count that it states and * for any text."""

    def built_in_checks(self) -> dict[str, BuiltIn]:
        return _HAS_TRAILER if self.trailer else _IS_WHOLE

    @field_validator("quote")
    @classmethod
    def _one_quote(cls, text: str) -> str:
        if text.lower() != "none" and not _is_mark(text):
            raise ValueError("the quote is one ASCII punctuation mark, or the word none.")
        return text.lower()

    @field_validator("escape")
    @classmethod
    def _one_escape(cls, text: str) -> str:
        if not _is_mark(text):
            raise ValueError(r"the escape is one ASCII punctuation mark, such as '\'.")
        return text

    @model_validator(mode="after")
    def _marks_differ(self) -> Self:
        for key in ("quote", "escape"):
            if self.delimiter and getattr(self, key) == self.delimiter:
                raise Mistake(f"the {key} cannot be the delimiter too.", key)
        if self.unpivot and not self.header:
            raise Mistake("unpivot needs a header.", "unpivot")
        return self

    @field_validator("delimiter")
    @classmethod
    def _one_character(cls, text: str) -> str:
        text = "\t" if text in ("tab", r"\t") else text
        if len(text) != 1 or not text.isascii() or text in '"\r\n\0':
            raise ValueError("the delimiter is one ASCII character, or the word tab.")
        return text


class ExcelSource(TextSource):
    """A sheet of a workbook."""

    kind = "excel"
    suffixes = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")

    excel: str
    """A path to a workbook, with strftime codes for the run date; globs work."""
    sheet: str | None = None
    """By default, the one sheet that shows the header."""
    sheets: str | None = None
    """A glob for the names of several sheets, which are all loaded."""
    range: str | None = None
    """The cells to read, header included, such as A5:F15."""
    merged: Literal["fill", "first"] | None = None
    """Whether every cell of a merged range gets its value, or only the first."""

    @property
    def is_read_at_once(self) -> bool:
        """A whole sheet is parsed before its first row comes."""
        return False

    def built_in_checks(self) -> dict[str, BuiltIn]:
        check = BuiltIn("No cells of the declared columns' data are merged.")
        return _IS_WHOLE if self.merged else _IS_WHOLE | {"merged_cells": check}

    @model_validator(mode="after")
    def _one_choice_of_sheets(self) -> Self:
        if self.sheet is not None and self.sheets is not None:
            raise Mistake("give either sheet or sheets.", "sheets")
        return self

    @field_validator("range")
    @classmethod
    def _cells(cls, text: str) -> str:
        text = text.replace("$", "").upper()
        if not re.fullmatch(r"[A-Z]{1,3}([1-9]\d*)?:[A-Z]{1,3}([1-9]\d*)?", text):
            raise ValueError(f'"{text}" is not a range such as A5:F15 or A5:F.')
        return text


class JsonSource(SpelledSource):
    """A JSON array, or one document a line."""

    kind = "json"
    suffixes = _packed(".json", ".jsonl", ".ndjson")
    column_keys = ("missing_ok",)

    json_: str = Field(alias="json")
    """A path, with strftime codes for the run date; globs work."""
    records: JsonPath | None = None
    """The path to the array of records, such as data.items."""
    explode: JsonPath | None = None
    """The path to an array in each record. Each of its members gives a row."""
    next: Annotated[JsonPath | Literal[False] | None, BeforeValidator(_false_or_path)] = None
    """Over HTTP, the path to the URL of the next page, if it has no usual name. With false, only
    the first page is read."""
    ignore_errors: bool = False
    """Load the records of a document that reports `errors` or an `error` beside them."""
    encoding: Encoding = "utf-8"
    """The file's text encoding."""

    @property
    def path(self) -> str:
        return self.json_


class FixedSource(SpelledSource):
    """Fixed-width text."""

    kind = "fixed"
    suffixes = _packed(".txt", ".dat", ".fwf", ".prn")
    column_keys = ("at",)

    fixed: str
    """A path, with strftime codes for the run date; globs work."""
    skip_header: NonNegativeInt = 0
    """Lines to leave out at the top, empty ones included."""
    skip_footer: NonNegativeInt = 0
    """Non-empty lines to leave out at the end."""
    width: PositiveInt | None = None
    """The characters that every row has. A row with more or fewer is a reject."""
    unit: Literal["characters", "bytes"] | None = None
    """What `at` and `width` count. By default characters, unless the lines are padded by bytes."""
    encoding: Encoding = "utf-8"
    """The file's text encoding."""
    trailer: TrailerLine | None = None
    """The last line, with {rows} or {lines} for the count that it states and * for any text."""

    def built_in_checks(self) -> dict[str, BuiltIn]:
        return _HAS_TRAILER if self.trailer else _IS_WHOLE

    @model_validator(mode="after")
    def _options_suit_each_other(self) -> Self:
        if self.trailer and not re.sub(r"\{(?:rows|lines)\}|[* ]", "", self.trailer):
            raise Mistake('any row could pass for it. Give its label too: "99{rows}*".', "trailer")
        if self.unit == "bytes" and self.encoding not in ("utf-8", "utf-8-sig"):
            raise Mistake("bytes can be counted only in UTF-8.", "unit")
        return self

    def require_suitable(
        self, columns: Mapping[str, ColumnSpec], types: Mapping[str, ColumnSpec]
    ) -> None:
        super().require_suitable(columns, types)
        for name, spec in columns.items():
            if not spec.at:
                raise Mistake("a fixed-width column needs `at: [first, last]`.", "columns", name)
            if self.width and spec.at[1] > self.width:
                raise Mistake(f"it ends past the width, {self.width}.", "columns", name, "at")


class ParquetSource(FileSource):
    """Parquet files."""

    kind = "parquet"
    suffixes = (".parquet", ".parq", ".pq")
    column_keys = ("missing_ok",)

    parquet: str
    """A path, with strftime codes for the run date; globs work."""
    trim: bool = False
    """Drop the spaces around each value of a text column."""

    def built_in_checks(self) -> dict[str, BuiltIn]:
        return _IS_WHOLE
