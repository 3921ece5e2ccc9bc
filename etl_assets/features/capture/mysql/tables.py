"""What MariaDB and MySQL say about how their log names a table's rows, and what it leaves out.

The log has no row for a change that a foreign key cascades. So a table's definition here includes
those of the tables whose changes can cascade into it.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from etl_assets.engines.mariadb.information_schema import ask
from etl_assets.engines.mariadb.session import MariadbSession
from etl_assets.errors import DatabaseError
from etl_assets.features.capture.followers import digest
from etl_assets.features.capture.mysql.key_types import DESCRIBED, KeyColumn, key_column
from etl_assets.project.types import Name

_NO_SUCH_TABLE = ("1049", "1146")
_NAME = r"`(?:[^`]|``)+`"
_FOREIGN_KEY = re.compile(
    rf"^\s*CONSTRAINT {_NAME} FOREIGN KEY \((?:{_NAME}|[, ])+\) "
    rf"REFERENCES (?:({_NAME})\.)?({_NAME}) \(((?:{_NAME}|[, ])+)\)(.*)$",
    re.MULTILINE,
)
_ACTS = r"ON {} (CASCADE|SET NULL|SET DEFAULT)"
_VARIES = re.compile(
    r"GENERATED ALWAYS AS \(.*\b(cur\w+|now|sysdate|utc_\w+|unix_timestamp|rand|uuid\w*|\w*user|"
    r"database|connection_id)\(.*\) VIRTUAL"
)


@dataclass(frozen=True)
class Cascade:
    """A foreign key by which a change of its parent changes rows."""

    parent: Name
    columns: Sequence[str]
    """Of the parent."""
    on_delete: bool
    on_update: bool


@dataclass(frozen=True)
class LoggedTable:
    """A table whose rows the log is searched for."""

    name: Name
    definition: str
    columns: Sequence[str]
    key: Sequence[KeyColumn]
    """The first columns of its primary key, as far as we can read them from the log."""
    cascades: Sequence[Cascade]
    estimate: float
    obstacle: str | None


@dataclass
class Definitions:
    """The tables of a server, each described when it is first asked for."""

    session: MariadbSession
    is_in_utc: bool
    known: dict[Name, LoggedTable | None] = field(default_factory=dict)
    """None for one that our user cannot see whole."""

    @cached_property
    def _pads_text(self) -> bool:
        """Whether a char(n) is read with the spaces that the log leaves out."""
        return "PAD_CHAR_TO_FULL_LENGTH" in self.session.value("select @@sql_mode")

    def add(self, name: Name) -> None:
        """Describe a table, and those whose changes can cascade into it."""
        if name not in self.known:
            table = self.known[name] = self._describe(name)
            for cascade in table.cascades if table else ():
                self.add(cascade.parent)

    def lineage(self, name: Name) -> list[Name]:
        """List a table, and then those whose changes can cascade into it."""
        found = [name]
        for each in found:
            table = self.known[each]
            parents = dict.fromkeys(cascade.parent for cascade in table.cascades) if table else ()
            found += [parent for parent in parents if parent not in found]
        return found

    def obstacle(self, name: Name) -> str | None:
        for each in self.lineage(name):
            if not self.known[each]:
                return f"our user may not see all of {each}"
        table = self.known[name]
        return table.obstacle if table else None

    def shape(self, name: Name) -> str:
        tables = filter(None, map(self.known.get, self.lineage(name)))
        return digest([(str(table.name), table.definition) for table in tables])

    def _describe(self, name: Name) -> LoggedTable | None:
        """Read SHOW CREATE TABLE, since information_schema hides foreign keys from a reader."""
        session = self.session
        try:
            with session.variables(sql_mode=""):
                quoted = ".".join(_backticked(part or "") for part in (name.schema, name.table))
                shown = session.rows(f"show create table {quoted}")[0][1]
        except DatabaseError as error:
            if error.kind != "denied" and error.code not in _NO_SUCH_TABLE:
                raise
            return None
        definition = re.sub(r"(?<=\n\) ENGINE=InnoDB) AUTO_INCREMENT=\d+", "", shown)
        columns = ask(session, name, DESCRIBED, "columns", "order by ordinal_position")
        names = [column[0] for column in columns]
        primary = "and index_name = 'PRIMARY' order by seq_in_index"
        key = []
        for (part,) in ask(session, name, "column_name", "statistics", primary):
            if part not in names:  # MySQL may hide a key that it has made itself.
                break
            place = names.index(part)
            found = key_column(place, columns[place], is_in_utc=self.is_in_utc)
            if not found or (self._pads_text and columns[place][1].startswith("char")):
                break
            key.append(found)
        obstacle = None
        if "\n) ENGINE=InnoDB" not in definition or "WITH SYSTEM VERSIONING" in definition:
            obstacle = "its source is no plain InnoDB table"
        elif _VARIES.search(definition):
            obstacle = "a virtual column of its source changes by itself"
        elif not key:
            obstacle = "we cannot read a key of its type from the log"
        estimate = next((rows for (rows,) in ask(session, name, "table_rows", "tables")), 0)
        cascades = self._cascades(name, definition)
        return LoggedTable(name, definition, names, key, cascades, float(estimate or 0), obstacle)

    def _cascades(self, name: Name, definition: str) -> list[Cascade]:
        found = []
        for schema, table, columns, rules in _FOREIGN_KEY.findall(definition):
            parent = Name(_unquoted(schema) if schema else name.schema, _unquoted(table))
            on_delete, on_update = (re.search(_ACTS.format(e), rules) for e in ("DELETE", "UPDATE"))
            if on_delete or on_update:
                names = list(map(_unquoted, re.findall(_NAME, columns)))
                parent = self.session.matched(parent)
                found.append(Cascade(parent, names, bool(on_delete), bool(on_update)))
        return found


def _backticked(name: str) -> str:
    return f"`{name.replace('`', '``')}`"


def _unquoted(name: str) -> str:
    return name[1:-1].replace("``", "`")
