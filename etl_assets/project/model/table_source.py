"""The source that is a table of a database, as the project file states it."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, ByteSize, Field, TypeAdapter, ValidationError

from etl_assets.project.model.sources import Source
from etl_assets.project.types import Name
from etl_assets.project.values import Names

_PART = r'"(?:[^"\0]|"")+"|[^."\0]+'
_NAME = re.compile(rf"(?:({_PART})\.)?({_PART})")


def parse_name(text: str) -> Name:
    """Read `table` or `schema.table`. A part that holds a dot stands in double quotes."""
    if not (match := _NAME.fullmatch(text)):
        raise ValueError(
            f"{text!r} is not table or schema.table. Put double quotes around a part with a dot."
        )
    schema, table = (
        part[1:-1].replace('""', '"') if part and part[0] == '"' else part
        for part in match.groups()
    )
    return Name(schema, table)


def spell_name(name: Name) -> str:
    """Write a name as `parse_name` reads it."""
    return ".".join(
        '"{}"'.format(part.replace('"', '""')) if {".", '"'} & set(part) else part
        for part in (name.schema, name.table)
        if part
    )


def _is_name(text: str) -> str:
    parse_name(text)
    return text


def size_in_bytes(text: str) -> int:
    try:
        return int(TypeAdapter(ByteSize).validate_python(text))
    except ValidationError:
        raise ValueError(f'"{text}" is not a size such as 500MB or 5GB.') from None


def _is_size(text: str) -> str:
    size_in_bytes(text)
    return text


TableName = Annotated[str, AfterValidator(_is_name)]
Size = Annotated[str, AfterValidator(_is_size)]


class TableSource(Source):
    """A table or view, whose catalog gives the columns, their types and the key."""

    kind = "table"
    is_repeatable = True
    column_keys = ("missing_ok",)

    table: TableName
    """Its name, or schema.name, in the letter case that the catalog has."""
    connection: str | None = None
    """The database that has it. By default, the one that is written."""
    where: str | None = None
    """A SQL condition. Only rows that meet it are read."""
    without: Names = Field(default_factory=list)
    """Columns that are never read."""
    trim: bool = False
    """Drop the spaces around each value of a text column."""
    changes: Literal["log"] | None = None
    """With log, later runs read only the rows that the source's log names as changed (CDC)."""
    max_lag: Size | None = None
    """How much of that log may be unread before an alert. By default 5GB."""

    @property
    def name(self) -> Name:
        return parse_name(self.table)
