"""Turns each copy into ordinary tables, by the names in `etl.lock`."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

from pydantic import TypeAdapter, ValidationError

from etl_assets.errors import ProjectError, suggestion
from etl_assets.project.document import Document, Line, Origin
from etl_assets.project.model.copies import Copy
from etl_assets.project.model.table_source import parse_name
from etl_assets.project.reading import lock_file
from etl_assets.project.values import Place

_Lines = dict[Place, dict[Place, Line]]


def expanded(origin: Origin, data: Any) -> tuple[Origin, Any]:
    """Add the copies' tables to the data, and locate each at its copy's keys."""
    if not (copies := _stated(data)):
        return origin, data
    locks = lock_file.read(origin.folder) if origin.is_locked else {}
    tables, together = dict(data.get("tables") or {}), list(data.get("together") or [])
    lines, stated = dict(origin.document.lines), _stated_lines(origin.document)
    copied: dict[str, str] = {}
    undiscovered = [n for n, copy in copies.items() if not (n in locks and locks[n].answers(copy))]
    sources = {name.lower(): f"tables.{name}" for name in tables}
    for group, copy in copies.items():
        if group in undiscovered:
            continue
        at, locked = ("copies", group), locks[group]
        members, used = [], set()
        for text in locked.tables:
            source = parse_name(text)
            name = copy.name_of(source, locked.default_schema)
            if name.lower() in sources:
                clash = collision(sources[name.lower()], f"{copy.from_}:{text}", name)
                raise ProjectError(origin.locate((*at, "into"), clash))
            sources[name.lower()] = f"{copy.from_}:{text}"
            label = copy.label_of(source, locked.default_schema) or ""
            used.add(label)
            tables[name], copied[name] = _table(group, copy, text, label), group
            members.append(name)
            lines["tables", name] = origin.document.line_of(at)
            for place in ((*at, "each"), (*at, "tables", label)):
                lines |= {("tables", name, *rest): n for rest, n in stated.get(place, {}).items()}
        for label in copy.tables.keys() - used:
            hint = f"{suggestion(label, locked.tables)} If it is new: etl-assets discover"
            message = f'{lock_file.FILE_NAME} has no table "{label}". {hint}'
            raise ProjectError(origin.locate((*at, "tables", label), message))
        if copy.together and len(members) > 1:
            lines["together", len(together)] = origin.document.line_of((*at, "together"))
            together.append(members)
    document = replace(origin.document, lines=lines)
    origin = replace(origin, document=document, copied=copied, undiscovered=undiscovered)
    return origin, data | {"tables": tables, "together": together}


def collision(first: str, second: str, name: str) -> str:
    return (
        f'{first} and {second} would both be the table "{name}", case aside. Put {{schema}} in '
        "`into`, exclude one, or give one an `into` of its own under `tables`."
    )


def _stated(data: Any) -> dict[str, Copy]:
    """Read the copies. If they have a mistake, return none: the project's validation names it."""
    if not (isinstance(data, dict) and data.get("copies")):
        return {}
    tables, together = data.get("tables") or {}, data.get("together") or []
    if not (isinstance(tables, dict) and isinstance(together, list)):
        return {}
    try:
        return TypeAdapter(dict[str, Copy]).validate_python(data["copies"])
    except ValidationError:
        return {}


def _table(group: str, copy: Copy, source: str, label: str) -> dict[str, Any]:
    """Build a copied table's keys. Its own beat those in `each`, but source and checks add up."""
    own = {key: value for key, value in copy.tables.get(label, {}).items() if key != "into"}

    def joined(key: str) -> dict[str, Any]:
        return {**(copy.each.get(key) or {}), **(own.get(key) or {})}

    keys = {"group": group, "drift": copy.drift, **copy.each, **own}
    is_read_whole = keys.get("mode") == "replace" or keys.get("key") == []
    log = (
        {} if is_read_whole else copy.model_dump(include={"changes", "max_lag"}, exclude_none=True)
    )
    return keys | {
        "source": {"table": source, "connection": copy.from_, **log, **joined("source")},
        "checks": joined("checks"),
    }


def _stated_lines(document: Document) -> _Lines:
    """Collect the lines below each mapping of table keys in a copy."""
    found: _Lines = defaultdict(dict)
    for place, line in document.lines.items():
        depth = 3 if place[2:3] == ("each",) else 4
        if place[:1] == ("copies",) and len(place) >= depth:
            found[place[:depth]][place[depth:]] = line
    return found
