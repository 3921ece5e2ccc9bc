"""A proposed table, as YAML for a person and as data."""

import re
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any, Self

import yaml

from etl_assets.errors import counted
from etl_assets.project.model.masks import looks_personal
from etl_assets.stores import StoredFile

_SUFFIXES = re.compile(r"(?<=.)(\.\w+)?(\.gz|\.bz2|\.xz|\.zst|\.zip)?$", re.IGNORECASE)
_DATE = re.compile(r"(?<!\d)20\d\d([-_/]?)(?:0[1-9]|1[0-2])(\1(?:0[1-9]|[12]\d|3[01]))?(?!\d)")


@dataclass
class Proposal:
    """A table for the project file, with a comment on each doubt."""

    name: str
    table: dict[str, Any]
    rows: int = 0
    doubts: list[tuple[tuple[str, ...], str]] = field(default_factory=list)
    """The doubts, each with the path of keys, below the table, that it is about."""

    @classmethod
    def of(cls, kind: str, file: StoredFile) -> Self:
        path = re.sub(r"\\x[89a-f][0-9a-f]", "?", file.name)  # A glob for bytes that are no text.
        stem = _SUFFIXES.sub("", PurePosixPath(path).name, count=1)
        source = {kind: path.replace("%", "%%")}
        proposal = cls(re.sub("[.+:?]", "_", stem), {"source": source, "columns": {}})
        if (dated := _DATE.sub(_codes, source[kind])) != source[kind]:
            text = f"For each run's own file, write {dated}, and name the table without the date."
            proposal.doubt(text, "source", kind)
        return proposal

    def doubt(self, text: str, *keys: str) -> None:
        self.doubts.append((keys, text))

    def set(self, *keys: str, to: Any, doubt: str = "") -> None:
        holder = self.table
        for key in keys[:-1]:
            holder = holder[key]
        holder[keys[-1]] = to
        if doubt:
            self.doubt(doubt, *keys)

    def add_column(self, name: str, spec: Mapping[str, Any], doubts: list[str]) -> None:
        self.set("columns", name, to=dict(spec) if len(spec) > 1 else spec["type"])
        for text in doubts:
            self.doubt(text, "columns", name)
        if looks_personal(name):
            self.doubt("This looks personal. A `mask` can hash, blank or drop it.", "columns", name)

    def conclude(self, rows: int, rejects: int, first_reject: str) -> None:
        """Note how many rows would load and how many would not, and set the options for that."""
        self.rows = rows + rejects
        if rejects:
            doubt = f"This leaves out {counted(rejects, 'row')}, such as {first_reject}."
            self.set("max_rejects", to=rejects, doubt=doubt)
        if not rows:
            self.set("allow_empty", to=True, doubt="The file has no rows to load.")

    @property
    def data(self) -> dict[str, Any]:
        doubts = [{"key": ".".join(keys), "text": text} for keys, text in self.doubts]
        return {"tables": {self.name: self.table}, "rows": self.rows, "doubts": doubts}

    @property
    def text(self) -> str:
        comments: dict[tuple[str, ...], list[str]] = {}
        for keys, text in self.doubts:
            comments.setdefault(keys, []).append(text)
        lines = [
            f"# Proposed from all {counted(self.rows, 'row')}. Review it; add a key and checks.",
            "tables:",
            f"  {_value(self.name)}:",
            *_lines(self.table, (), comments),
        ]
        return "\n".join(lines) + "\n"


def _codes(date: re.Match[str]) -> str:
    return date[1].join(["%Y", "%m", "%d"] if date[2] else ["%Y", "%m"])


def _lines(
    holder: Mapping[str, Any], above: tuple[str, ...], comments: Mapping[tuple[str, ...], list[str]]
) -> Iterator[str]:
    indent = "  " * (len(above) + 2)
    for key, value in holder.items():
        for text in comments.get((*above, key), ()):
            yield f"{indent}# {''.join(c if c.isprintable() else ' ' for c in text)}"
        if isinstance(value, dict) and not above:
            yield f"{indent}{key}:"
            yield from _lines(value, (key,), comments)
        else:
            yield f"{indent}{_value(key)}: {_value(value)}"


def _value(value: Any, is_nested: bool = False) -> str:
    """Write a value on one line, in quotes only where some reader of YAML would need them."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_value(each, True)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(_value(each, True) for each in value) + "]"
    if not isinstance(value, str):
        return str(value).lower()
    is_simple = re.fullmatch(r"[\w/][\w ./(),-]*", value) and not (is_nested and "," in value)
    if is_simple and yaml.safe_load(value) == value:
        return value
    return yaml.safe_dump(value, default_style='"', allow_unicode=True, width=sys.maxsize).strip()
