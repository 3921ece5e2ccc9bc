"""Arrays as text: JSON, in which they travel and most databases keep them, and PostgreSQL's own."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from etl_assets.project.types import ColumnType

MAX_DIMENSIONS = 6

Elements = list[Any]
"""Each is a text, None, or the Elements of a further dimension."""

_TOKEN = re.compile(r'(?as)\s*(?:([{},])|"((?:[^"\\]++|\\.)*+)"|([^{},"\\]*[^{},"\\\s]))')
_BOUNDS = re.compile(r"(?:\[-?\d+:-?\d+\])+=")
_NUMBER = re.compile(r"-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?")
_SEPARATOR = re.compile(r"[\s,]*")
_DIGITS_KEPT = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)
_MALFORMED = "write it as [1, 2] or as {1,2}"


def is_literal(text: str) -> bool:
    """Whether an array is in PostgreSQL's spelling."""
    return text.startswith("{") or bool(_BOUNDS.match(text))


def parse(text: str, element: ColumnType) -> Elements:
    """Parse an array. Raise ValueError if it is none, or if JSON would change it."""
    if _BOUNDS.match(text):
        raise ValueError("its subscripts do not start at 1")
    try:
        found = _of_literal(text) if is_literal(text) else _of_json(text, element)
        dimensions = len(_shape(found))
    except (json.JSONDecodeError, RecursionError):
        raise ValueError(_MALFORMED) from None
    if dimensions > MAX_DIMENSIONS:
        raise ValueError(f"it has more than {MAX_DIMENSIONS} dimensions")
    if element.name == "json" and (dimensions > 1 or "null" in found):
        raise ValueError("as JSON, its nulls or dimensions could not be told from its elements")
    return found


def leaves(elements: Elements) -> Iterator[str]:
    """Yield the elements that are not NULL, in order."""
    for each in elements:
        if isinstance(each, list):
            yield from leaves(each)
        elif each is not None:
            yield each


def mapped(value: Elements | str | None, change: Callable[[str], Any]) -> Any:
    """Apply `change` to each element that is not NULL."""
    if isinstance(value, list):
        return [mapped(each, change) for each in value]
    return None if value is None else change(value)


def as_json(value: Elements | str | None, element: ColumnType) -> str:
    """Write an array as JSON. Numbers keep their digits; NaN and infinities become strings."""
    if isinstance(value, list):
        return f"[{', '.join(as_json(each, element) for each in value)}]"
    if value is None:
        return "null"
    if element.name == "json" or (element.is_number and _NUMBER.fullmatch(value)):
        return str(value)
    if element.name == "boolean":
        return "true" if value in ("t", "true") else "false"
    return json.dumps(value, ensure_ascii=False)


def as_literal(elements: Elements | str | None) -> str:
    """Write an array, or one element, as PostgreSQL does."""
    if isinstance(elements, list):
        return "{" + ",".join(map(as_literal, elements)) + "}"
    return "NULL" if elements is None else '"' + re.sub(r'(["\\])', r"\\\1", elements) + '"'


def _of_json(text: str, element: ColumnType) -> Elements:
    if not isinstance(found := _DIGITS_KEPT.decode(text), list):
        raise ValueError(_MALFORMED)
    if element.name != "json":
        return mapped(found, _scalar)
    documents, end = list[str | None](), text.index("[") + 1
    for each in found:
        start = _SEPARATOR.match(text, end).end()  # type: ignore[union-attr]
        end = _DIGITS_KEPT.raw_decode(text, start)[1]
        documents.append(None if each is None else text[start:end])
    return documents


def _scalar(value: Any) -> str:
    if isinstance(value, dict):
        raise ValueError("it holds an object")
    if isinstance(value, str) and re.search("[\ud800-\udfff]", value):
        raise ValueError("it holds half a character")
    return value if isinstance(value, str) else json.dumps(value)


def _of_literal(text: str) -> Elements:
    whole: Elements = []
    opened, end, last = [whole], 0, ","
    while token := _TOKEN.match(text, end):
        (mark, quoted, bare), end = token.groups(), token.end()
        fits = {",": last not in "{,", "}": last != ","}.get(mark, last in "{,")
        if not fits or (whole and len(opened) == 1):
            raise ValueError(_MALFORMED)
        if mark == "{":
            opened[-1].append(inner := [])  # type: ignore[var-annotated]
            opened.append(inner)
        elif mark == "}":
            opened.pop()
        elif bare:
            opened[-1].append(None if bare.upper() == "NULL" else bare)
        elif not mark:
            opened[-1].append(re.sub(r"(?s)\\(.)", r"\1", quoted))
        last = mark or "element"
    if len(opened) > 1 or text[end:].strip():
        raise ValueError(_MALFORMED)
    return list(whole[0])


def _shape(elements: Elements) -> tuple[int, ...]:
    inner = {_shape(each) if isinstance(each, list) else () for each in elements} or {()}
    if len(inner) > 1 or 0 in (shape := inner.pop()):
        raise ValueError("its inner lists are empty, or differ in length")
    return (len(elements), *shape)
