"""Joins the project file, its included files and its models into the data of one project."""

import glob
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from etl_assets.errors import ProjectError, suggestion
from etl_assets.project import document, sql_models
from etl_assets.project.document import Document, Origin
from etl_assets.registry import registry

_NAMED = ("tables", "tasks", "jobs", "copies", "tests")
_INCLUDED = (*_NAMED, "together", "defaults")


def joined(origin: Origin) -> tuple[Origin, Any]:
    """Join the data of all files, and locate each key in the file that has it."""
    main = origin.document
    if not (isinstance(main.data, dict) and main.data.keys() & {"include", "models", "defaults"}):
        return origin, main.data
    whole = Document(dict(main.data), dict(main.lines))
    for folder in _paths(main, "models"):
        if not (origin.folder / folder).is_dir():
            raise ProjectError(main.locate(("models",), f"there is no folder {folder}."))
        _add(whole, sql_models.read(origin.folder, folder))
    _apply_defaults(whole)
    for file in dict.fromkeys(_included(origin)):
        part = document.read(file)
        for key in _mapping(part):
            if key not in _INCLUDED:
                message = f'an included file cannot have "{key}". {suggestion(key, _INCLUDED)}'
                raise ProjectError(part.locate((key,), message))
        part.data = dict(part.data or {})
        _apply_defaults(part)
        _add(whole, part)
    return replace(origin, document=replace(main, lines=whole.lines)), whole.data


def _paths(main: Document, key: str) -> list[str]:
    value = main.data.get(key) or []
    paths = [value] if isinstance(value, str) else value
    if not (isinstance(paths, list) and all(isinstance(path, str) for path in paths)):
        raise ProjectError(main.locate((key,), "expected a path, or a list of paths."))
    return paths


def _included(origin: Origin) -> Iterator[Path]:
    """Yield the included files. A pattern may match nothing if its first folder exists."""
    main = origin.file and origin.file.resolve()
    for pattern in _paths(origin.document, "include"):
        found = sorted(glob.glob(pattern, root_dir=origin.folder, recursive=True))  # noqa: PTH207
        folders = (Path(pattern), *Path(pattern).parents)
        fixed = next((each for each in folders if not glob.has_magic(str(each))), Path())
        if not (found or (origin.folder / fixed).exists()):
            raise ProjectError(origin.locate(("include",), f"there is no {fixed}."))
        files = ((origin.folder / each).resolve() for each in found)
        yield from (file for file in files if file != main)


def _mapping(part: Document, *at: str) -> dict[str, Any]:
    value = part.data
    for key in at:
        value = value.get(key) or {}
    if not isinstance(value := value or {}, dict):
        raise ProjectError(part.locate(at, "expected keys and values."))
    return value


def _add(whole: Document, part: Document) -> None:
    for section in (key for key in _NAMED if part.data.get(key)):
        known, more = _mapping(whole, section), _mapping(part, section)
        for name in (name for name in more if name in known):
            first = str(whole.line_of((section, name))) or "the project itself"
            raise ProjectError(part.locate((section, name), f"it is defined in {first} too."))
        whole.data[section] = known | more
    lists, more_lists = (each.data.get("together") or [] for each in (whole, part))
    for each, value in ((whole, lists), (part, more_lists)):
        if not isinstance(value, list):
            raise ProjectError(each.locate(("together",), "expected a list, such as [a, b]."))
    whole.data["together"] = [*lists, *more_lists]
    for place, line in part.lines.items():
        match place:
            case ("together", int(index), *rest):
                whole.lines["together", len(lists) + index, *rest] = line
            case (top, _, *_) if top in _NAMED:
                whole.lines[place] = line


def _apply_defaults(part: Document) -> None:
    """Add a file's `defaults` to its tables, and to those of its copies."""
    if not (defaults := _mapping(part, "defaults")):
        return
    stated = {at[1:]: line for at, line in part.lines.items() if at[1:] and at[0] == "defaults"}

    def completed(keys: Any, *at: str) -> Any:
        if not isinstance(keys := keys or {}, dict):
            return keys
        own = {key: value for key, value in keys.items() if value is not None}
        taken = defaultdict[str, set[str]](set)  # of the keys that add up, the entries from here
        for key in ("checks", "source", "mask"):
            theirs = _mapping(part, "defaults", key)
            is_whole_source = key == "source" and theirs.keys() & registry().sources
            if isinstance(own.get(key), dict) and not is_whole_source:
                taken[key] = theirs.keys() - own[key].keys()
                own[key] = theirs | own[key]
        for place, line in stated.items():
            if place[0] not in own or (place[1:] and place[1] in taken[str(place[0])]):
                part.lines[*at, *place] = line
        return defaults | own

    tables, copies = _mapping(part, "tables"), _mapping(part, "copies")
    part.data["tables"] = {name: completed(keys, "tables", name) for name, keys in tables.items()}
    part.data["copies"] = {
        name: keys | {"each": completed(keys.get("each"), "copies", name, "each")}
        if isinstance(keys, dict)
        else keys
        for name, keys in copies.items()
    }
