"""SQL that spells DuckDB's values as we do, also within structs, maps and lists.

Its own cast to JSON would write a bare NaN, widen a FLOAT, and round the numbers of an inner JSON.
"""

import json
from typing import Any

from duckdb.sqltypes import DuckDBPyType

_NESTED = ("list", "array", "map", "struct", "tuple", "union")
_AS_TEXT = {
    "BLOB": r"'\x' || lower(hex({0}))",
    "TIMESTAMP WITH TIME ZONE": (
        r"regexp_replace(cast({0} at time zone 'UTC' as varchar), '(\d)$', '\1Z')"
    ),
    **dict.fromkeys(
        ("FLOAT", "DOUBLE"),
        "if(isnan({0}), 'NaN', replace(cast({0} as varchar), 'inf', 'Infinity'))",
    ),
}


def literal(text: str) -> str:
    """Quote a text, for where no bind can stand."""
    return "'" + text.replace("'", "''") + "'"


def as_text(value: str, native: str) -> str:
    """Give the SQL for the text of a value that is not nested."""
    return _AS_TEXT.get(native, "cast({0} as varchar)").format(value)


def as_json(value: str, type: DuckDBPyType, depth: int = 0) -> str:
    """Give the SQL for the text of a value's JSON. NaN and infinities become strings."""

    def inner(value: str, type: DuckDBPyType) -> str:
        return f"coalesce({as_json(value, type, depth + 1)}, 'null')"

    def joined(items: str, item: str) -> str:
        return f"array_to_string(list_transform({items}, lambda {each}: {item}), ',')"

    each, native = f"e{depth}", str(type)
    parts: list[tuple[str, Any]] = type.children if type.id in _NESTED else []
    if type.id in ("list", "array"):
        return f"'[' || {joined(value, inner(each, parts[0][1]))} || ']'"
    if type.id == "map":
        key = f"cast(to_json({as_text(f'{each}.key', str(parts[0][1]))}) as varchar)"
        entry = f"{key} || ':' || {inner(f'{each}.value', parts[1][1])}"
        return f"'{{' || {joined(f'map_entries({value})', entry)} || '}}'"
    if type.id == "union":
        cases = (
            f"when {literal(name)} then "
            f"{_label(name)} || {inner(f'union_extract({value}, {literal(name)})', member)}"
            for name, member in parts[1:]  # The first is the tag.
        )
        return f"'{{' || case union_tag({value}) {' '.join(cases)} end || '}}'"
    if parts:
        start, end = "[]" if type.id == "tuple" else "{}"
        members = (
            f"{_label(name)}, {inner(f'struct_extract_at({value}, {place})', member)}"
            for place, (name, member) in enumerate(parts, 1)
        )
        listed = ", ',', ".join(members)
        return f"if({value} is null, null, concat('{start}', {listed}, '{end}'))"
    text = as_text(value, native)
    if native in ("FLOAT", "DOUBLE"):
        return f"if(isfinite({value}), {text}, '\"' || {text} || '\"')"
    if native == "JSON":
        return text
    return f"cast(to_json({text if native in _AS_TEXT else value}) as varchar)"


def _label(name: str) -> str:
    """Give the SQL for what stands before a member's value. A tuple's members have no names."""
    return literal(f"{json.dumps(name, ensure_ascii=False)}:" if name else "")
