"""A table's definition as SHOW CREATE TABLE prints it, in pieces that ALTER TABLE takes back."""

import re
from dataclasses import dataclass, field, replace
from typing import Self

from etl_assets.engines.mariadb import row_id
from etl_assets.engines.mariadb.information_schema import ask
from etl_assets.engines.mariadb.session import MariadbSession
from etl_assets.project.types import Name

_NAME = r"""(?:`(?:[^`]|``)*`|"(?:[^"]|"")*")"""
STRING = r"'(?:[^'\\]|\\.|'')*'"
_LINE = re.compile(rf"(?:{_NAME}|{STRING}|[^\n])+")
_INDEX = re.compile(rf"(?:\w+ )?KEY ({_NAME}) ")
_CHECK = re.compile(rf"CONSTRAINT ({_NAME}) CHECK ")
_TOLD_ELSEWHERE = re.compile(
    r"( CHARACTER SET \w+)?( COLLATE \w+)?( NOT NULL| NULL)?(?P<hidden> INVISIBLE)?( DEFAULT NULL)?"
)
_OPTION = re.compile(rf"((?:{_NAME}|[\w ])+)=({STRING}|\S+) ?")
_VERSIONED = re.compile(r"/\*!\d* (.*?) \*/")


@dataclass(frozen=True)
class ColumnDefinition:
    """The part of a column's definition after its name, which as text MODIFY takes."""

    type: str
    collation: str | None
    required: bool
    rest: str = ""
    """The default, comment, check, and how it is generated or numbered."""
    inherited: str | None = field(default=None, compare=False)
    """The table's collation, unless the column names its own, which MySQL remembers."""

    def __str__(self) -> str:
        collate = "" if self.collation in (None, self.inherited) else f" collate {self.collation}"
        if self.rest.startswith(" GENERATED"):
            return f"{self.type}{collate}{self.rest}"
        return f"{self.type}{collate}{' not' if self.required else ''} null{self.rest}"

    def requiring(self, required: bool) -> Self:
        return replace(self, required=required)


@dataclass
class Definition:
    """A table as SHOW CREATE TABLE gives it. Indexes and checks are whole lines, by name."""

    columns: dict[str, ColumnDefinition] = field(default_factory=dict)
    key: str = ""
    indexes: dict[str, str] = field(default_factory=dict)
    checks: dict[str, str] = field(default_factory=dict)
    others: list[str] = field(default_factory=list)
    """Foreign keys, periods, and whatever else we do not carry over to another table."""
    options: dict[str, str] = field(default_factory=dict)
    partitions: str = ""
    next_number: str = field(default="", compare=False)
    text: str = field(default="", compare=False)
    """All that the server printed, but for the table's name and its next number."""

    @property
    def row_id(self) -> str | None:
        """The invisible column that stands in for a primary key."""
        hidden = (name for name, c in self.columns.items() if row_id.is_row_id(name, c.rest))
        key = [unquoted(name) for name in re.findall(_NAME, self.key)]
        return next((name for name in hidden if key == [name]), None)


def definition_of(session: MariadbSession, name: Name) -> Definition:
    """Call it in the session's plain mode; other modes leave parts out."""
    text = session.rows(f"show create table {session.table(name)}")[0][1]
    _, *lines = _LINE.findall(text)
    end = next(number for number, line in enumerate(lines) if line.startswith(")"))
    what = "column_name, column_type, collation_name, is_nullable"
    facts = {row[0]: row[1:] for row in ask(session, name, what, "columns")}
    ((usual,),) = ask(session, name, "table_collation", "tables")
    found = Definition(partitions="\n".join(lines[end + 1 :]))
    for line in (line.strip().removesuffix(",") for line in lines[:end]):
        if column := re.match(_NAME, line):
            type, collation, nullable = facts[unquoted(column[0])]
            rest = line[column.end() + 1 + len(type) :]
            inherited = None if rest.startswith(" CHARACTER SET ") else usual
            rest = _TOLD_ELSEWHERE.sub(lambda told: told["hidden"] or "", rest, count=1)
            found.columns[unquoted(column[0])] = ColumnDefinition(
                type, collation, nullable == "NO", rest, inherited
            )
        elif line.startswith("PRIMARY KEY"):
            found.key = line
        elif index := _INDEX.match(line):
            found.indexes[unquoted(index[1])] = line
        elif check := _CHECK.match(line):
            found.checks[unquoted(check[1])] = line
        else:
            found.others.append(line)
    options = lines[end].removeprefix(") ")
    found.options = dict(_OPTION.findall(options), COLLATE=usual)
    found.next_number = found.options.pop("AUTO_INCREMENT", "")
    # What is left is no plain option. One inside a version's comment is named as it stands.
    if rest := _OPTION.sub("", options).strip():
        versioned = _VERSIONED.findall(options) if rest.startswith("/*!") else []
        found.others += versioned or [rest]
    options = _OPTION.sub(lambda each: "" if each[1] == "AUTO_INCREMENT" else each[0], options)
    found.text = "\n".join([*lines[:end], options, found.partitions])
    return found


def columns_in(part: str) -> set[str]:
    """List the columns that an index or a check names, after its own name."""
    _, *words = re.findall(f"{_NAME}|{STRING}", part)
    return {unquoted(word) for word in words if word[0] != "'"}


def unquoted(name: str) -> str:
    return name[1:-1].replace(name[0] * 2, name[0])
