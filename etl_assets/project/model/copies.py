"""A copy of a database, as the project file states it: which tables, and their names here."""

import re
from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PlainValidator, WithJsonSchema, field_validator, model_validator

from etl_assets.project.model.masks import ACTIONS, MaskRules
from etl_assets.project.model.table_source import Size
from etl_assets.project.types import Name
from etl_assets.project.values import Mistake, Names, Spec

_FIELD = re.compile(r"\{(table|schema)\}")


def _table_keys(value: Any) -> dict[str, Any]:
    """Check the shape of a copy's table keys. They are validated in full with each table."""
    if not isinstance(keys := value or {}, dict):
        raise ValueError("expected keys and values.")
    for key in ("source", "checks", "mask"):
        if not isinstance(keys.get(key) or {}, dict):
            raise ValueError(f"expected keys and values under {key}.")
    if taken := {"table", "connection"} & set(keys.get("source") or {}):
        raise ValueError(f"the copy gives each source its {min(taken)}; remove it here.")
    if not all(action in ACTIONS for action in (keys.get("mask") or {}).values()):
        raise ValueError(f"a mask is one of {', '.join(ACTIONS)}.")
    if not isinstance(keys.get("into", ""), str):
        raise ValueError("expected one name under into.")
    return keys


TableKeys = Annotated[
    dict[str, Any], PlainValidator(_table_keys), WithJsonSchema({"type": "object"})
]


class Copy(Spec):
    """Many tables of one database, each of which becomes an ordinary table."""

    from_: str = Field(alias="from")
    """The connection to read."""
    include: Names = Field(default_factory=lambda: ["*"])
    """Patterns such as public.*. By default, every table of the default schema."""
    exclude: Names = Field(default_factory=list)
    """Patterns to leave out. One without a schema applies to every schema."""
    into: str = "{table}"
    """The name of each copy, with {table} and {schema} for those of its source."""
    together: bool = False
    """Publish all its tables in one atomic step."""
    snapshot: bool = True
    """With false, each table is read as it is when its load starts."""
    changes: Literal["log"] | None = None
    """With log, later runs read only the rows that the source's log names as changed (CDC)."""
    max_lag: Size | None = None
    """How much of that log may be unread before an alert. By default 5GB."""
    drift: Literal["follow", "stop"] = "follow"
    """With stop, any change of a source table's definition stops its copy until --alter."""
    mask: MaskRules = Field(default_factory=dict)
    """Column name or pattern to hash, blank, drop or keep."""
    each: TableKeys = Field(default_factory=dict)
    """Keys for every table."""
    tables: dict[str, TableKeys] = Field(default_factory=dict)
    """Keys for single tables, by their names in the source. `into` names one otherwise."""

    @field_validator("into")
    @classmethod
    def _names_each_table(cls, text: str) -> str:
        if "{table}" not in text or {"{", "}"} & set(_FIELD.sub("", text)):
            raise ValueError("into holds {table}, may hold {schema}, and has no other braces.")
        return text

    @model_validator(mode="after")
    def _log_can_be_followed(self) -> Self:
        if self.max_lag and not self.changes:
            raise Mistake("max_lag needs changes: log.", "max_lag")
        if self.changes and not self.snapshot:
            raise Mistake("changes: log publishes one moment, so needs the snapshot.", "snapshot")
        if self.changes and self.each.get("mode") == "replace":
            raise Mistake("changes: log needs mode: merge or history.", "each", "mode")
        return self

    @property
    def each_mask(self) -> MaskRules:
        return self.each.get("mask") or {}

    def takes(self, name: Name, default_schema: str | None, *, is_implied: bool) -> bool:
        """Tell whether the copy includes a table. A wildcard matches it only if it `is_implied`."""
        included = any(
            matches(pattern, name, default_schema) and (is_implied or not is_wild(pattern))
            for pattern in self.include
        )
        return included and not any(matches(p, name, name.schema) for p in self.exclude)

    def label_of(self, name: Name, default_schema: str | None) -> str | None:
        """Find a table's key under `tables`. Its name has no schema if it is in the default one."""
        labels = (str(Name(name.schema or default_schema, name.table)), str(name))
        return next((label for label in labels if label in self.tables), None)

    def name_of(self, name: Name, default_schema: str | None) -> str:
        own = self.tables.get(self.label_of(name, default_schema) or "", {})
        parts = {"table": name.table, "schema": name.schema or default_schema or "main"}
        return _FIELD.sub(lambda field: parts[field[1]], own.get("into") or self.into)


def is_wild(pattern: str) -> bool:
    return bool({"*", "?", "["} & set(pattern))


def matches(pattern: str, name: Name, default_schema: str | None) -> bool:
    """Match a table, case aside. A pattern without a schema is for the default one."""
    schema, table, pattern = (name.schema or "main").lower(), name.table.lower(), pattern.lower()
    if name.schema == default_schema and fnmatchcase(table, pattern):
        return True
    first, dot, second = pattern.partition(".")
    return bool(dot) and fnmatchcase(schema, first) and fnmatchcase(table, second)
