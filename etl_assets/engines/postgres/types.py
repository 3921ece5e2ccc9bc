"""PostgreSQL's types and ours."""

import re

from etl_assets.project.types import ColumnType

TYPES = {
    "text": "text",
    "varchar": "character varying({size})",
    "smallint": "smallint",
    "integer": "integer",
    "bigint": "bigint",
    "decimal": "numeric({size},{scale})",
    "double": "double precision",
    "boolean": "boolean",
    "date": "date",
    "time": "time without time zone",
    "timestamp": "timestamp without time zone",
    "timestamptz": "timestamp with time zone",
    "json": "json",
    "uuid": "uuid",
    "bytes": "bytea",
}
_OURS = {native.partition("(")[0]: name for name, native in TYPES.items()}
_OURS |= {"jsonb": "json", "real": "double", "character": "varchar", "bpchar": "text"}


def type_of(native: str) -> ColumnType | None:
    """Our type for one as `format_type` spells it."""
    size = re.search(r"\(.*?\)", native)
    name = _OURS.get(native.replace(size[0], "") if size else native)
    if name == "varchar" and not size:
        name = "text"
    sized = size[0] if size and name in ("varchar", "decimal") else ""
    try:
        return ColumnType.parse(name + sized) if name else None
    except ValueError:
        return None  # a numeric of no stated size, or of more digits than we carry
