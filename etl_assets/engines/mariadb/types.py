"""MariaDB's types and ours, and the limits that it sets on rows and keys."""

import re
from collections.abc import Sequence
from dataclasses import replace

from etl_assets.dialects.mysql import DIALECT
from etl_assets.engines.catalog import StoredColumn
from etl_assets.project.types import MAX_PRECISION, TYPE_NAMES, ColumnType

TYPES = DIALECT.types
_UNSIZED = {"varchar": "text", "numeric": "decimal"}
SPELLED = {"numeric": "Exact decimal", "interval": "ISO 8601 interval"} | {
    f"{name}[]": f"JSON array of {_UNSIZED.get(name, name)}" for name in (*TYPE_NAMES, "numeric")
}
COMMENTS = {"timestamptz": "UTC", "json": "JSON", "uuid": "UUID"} | SPELLED
"""A column's comment tells these from the types that they are stored as."""

_FAMILIES = {
    "text": "tinytext text mediumtext longtext enum set inet4 inet6",
    "varchar": "varchar char",
    "smallint": "tinyint smallint year",
    "integer": "mediumint int",
    "bigint": "bigint",
    "decimal": "decimal",
    "double": "float double",
    "date": "date",
    "time": "time",
    "timestamp": "datetime",
    "timestamptz": "timestamp",
    "json": "json",
    "uuid": "uuid",
    "bytes": "tinyblob blob mediumblob longblob binary varbinary",
}
_OURS = {native: ours for ours, natives in _FAMILIES.items() for native in natives.split()}
_UNSIGNED = {"smallint": "integer", "int": "bigint", "bigint": "decimal(20,0)"}
_KEY_BYTES = 3072
_ROW_BYTES = 65_535
_FIXED_BYTES = 32
"""No number or date takes more."""


def spelled(column_type: str) -> str:
    """Spell a type without an integer's display width, which means nothing."""
    if column_type == "tinyint(1)":
        return column_type
    return re.sub(r"^(\w*int)\(\d+\)", r"\1", column_type)


def parts(native: str) -> tuple[str, list[int]]:
    """Split a type into its word and the numbers in its brackets."""
    word, numbers = re.findall(r"^(\w*)(?:\(([\d,]+)\))?", native)[0]
    return word, [int(number) for number in numbers.split(",") if number]


def described(column: StoredColumn, words: str) -> str:
    """Write a comment with these words, by which the column still has its type."""
    mark = COMMENTS.get(column.type.name) if column.type else None
    usual = type_of(column.native)
    if mark and type_of(column.native, mark) != usual:
        return f"{mark}: {words}"
    return words if type_of(column.native, words) == usual else f" {words}"


def type_of(native: str, comment: str = "") -> ColumnType | None:
    word, sizes = parts(native)
    for name, mark in SPELLED.items():
        if is_text(native) and comment.partition(": ")[0] == mark:
            return ColumnType.parse(name.replace("varchar", "text").replace("numeric", "decimal"))
    for name, mark in COMMENTS.items():
        if name not in SPELLED and native == TYPES[name] and re.match(rf"{mark}\b", comment):
            return ColumnType(name)
    if native == TYPES["boolean"]:
        return ColumnType("boolean")
    if "unsigned" in native and word in _UNSIGNED:
        return ColumnType.parse(_UNSIGNED[word])
    if (name := _OURS.get(word, "")) not in ("varchar", "decimal"):
        return ColumnType(name) if name else None
    fits = sizes[0] > 0 and (name == "varchar" or sizes[0] <= MAX_PRECISION)
    return ColumnType(name, *sizes) if fits else None


def is_text(native: str) -> bool:
    return parts(native)[0].endswith(("char", "text"))


def _unit(native: str) -> int:
    return 4 if is_text(native) else 1


def _width(native: str) -> float:
    """Give the most bytes that a value takes."""
    word, sizes = parts(native)
    if word.endswith(("text", "blob")):
        return float("inf")
    return sizes[0] * _unit(native) if word.endswith(("char", "binary")) else _FIXED_BYTES


def index_lengths(columns: Sequence[StoredColumn]) -> dict[str, int]:
    """Give how many characters an index holds of each column that it cannot hold whole."""
    room, lengths = _KEY_BYTES, {}
    for done, column in enumerate(sorted(columns, key=lambda column: _width(column.native))):
        share = room // (len(columns) - done)
        if _width(column.native) > share:
            lengths[column.name] = share // _unit(column.native)
        room -= int(min(share, _width(column.native)))
    return lengths


def fitted(columns: Sequence[StoredColumn], key: Sequence[str]) -> list[StoredColumn]:
    """Fit types to the limits: a key has no unbounded column, and bounded ones share 64 KB."""
    result = {column.name: column for column in columns}
    for name, length in index_lengths([c for c in columns if c.name in key]).items():
        word = "varchar" if is_text(result[name].native) else "varbinary"
        result[name] = replace(result[name], native=f"{word}({length})")

    def in_row(column: StoredColumn) -> float:
        width = _width(column.native)
        return 3 + (_FIXED_BYTES if width == float("inf") else width)

    excess = sum(map(in_row, result.values())) - _ROW_BYTES
    for column in sorted(columns, key=in_row, reverse=True):
        if excess > 0 and column.name not in key and column.native.startswith("varchar"):
            result[column.name] = replace(column, native=TYPES["text"])
            excess -= in_row(column) - in_row(result[column.name])
    return list(result.values())


def changed_by(value: str, staged: str, current: str) -> str | None:
    """Write a condition for values that a type would round or trim, as strict mode allows."""
    word, sizes = parts(current)
    if word == "char":
        return f"{value} like '% '"
    if word == "varchar":
        return f"char_length({value}) > {sizes[0]}"
    if word in ("float", "double"):
        # A float is read back as the six digits that the server prints.
        printed = f"cast(cast({value} as {word}) as char)"
        back = "double" if parts(staged)[0] in ("float", "double") else "decimal(65,30)"
        rounded = f" or round({value}, {sizes[1]}) <> {value}" if len(sizes) == 2 else ""
        return f"cast({printed} as {back}) <> {value}{rounded}"
    if is_text(staged) and (word == "decimal" or word.endswith("int")):
        # Text and a number would be compared as floats.
        scale = sizes[1] if word == "decimal" else 0
        return f"{value} not regexp '^ *[-+]?[0-9]*([.][0-9]{{0,{scale}}}0*)? *$'"
    size = f"({','.join(map(str, sizes))})" if sizes else ""
    casts = {"decimal": f"decimal{size}", "date": "date", "time": f"time{size}"}
    casts |= dict.fromkeys(("datetime", "timestamp"), f"datetime{size}")
    cast = "decimal(65,0)" if word.endswith("int") else casts.get(word)
    return cast and f"cast({value} as {cast}) <> {value}"
