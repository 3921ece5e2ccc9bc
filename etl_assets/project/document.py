"""YAML as plain data, with the line of every key.

Scalars stay text, and the model gives them their types. So `no`, `010` and `06:00` mean what they
say, whichever version of YAML their author had in mind.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from etl_assets.errors import ProjectError
from etl_assets.project.dbt_manifest import Manifest
from etl_assets.project.values import Place, Quoted

MAX_BYTES = 20_000_000
MAX_DEPTH = 32
MAX_VALUES = 2_000_000

_NULLS = ("", "~", "null", "Null", "NULL")
_Parser = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class MalformedYaml(Exception):
    """YAML that cannot be read, at a line."""

    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


class Line(NamedTuple):
    """Where something was written."""

    file: Path | None
    number: int

    def __str__(self) -> str:
        if not self.file:
            return ""
        here = Path.cwd()
        shown = self.file.relative_to(here) if self.file.is_relative_to(here) else self.file
        return f"{shown}:{self.number}"


@dataclass
class Document:
    """The data of a file, and the line of each of its keys."""

    data: Any = None
    lines: dict[Place, Line] = field(default_factory=dict)

    def line_of(self, place: Place) -> Line:
        """Return the line of this place, or of the nearest one above it that was written out."""
        while place and place not in self.lines:
            place = place[:-1]
        return self.lines.get(place, Line(None, 1))

    def locate(self, place: Place, message: str) -> str:
        """Word a message as `file:line: where: what`."""
        where = ".".join(part for part in place if isinstance(part, str))
        return ": ".join(filter(None, (str(self.line_of(place)), where, message)))


@dataclass(frozen=True)
class Origin:
    """Where a project was stated: in a file, or in Python."""

    folder: Path
    document: Document = field(default_factory=Document)
    file: Path | None = None
    functions: Mapping[str, Callable[..., Any]] = field(default_factory=dict)
    """The functions given as objects, by the `module:function` that stands for each."""
    is_locked: bool = True
    """Whether copies get their tables from the lock file. To write one anew, they get none."""
    copied: Mapping[str, str] = field(default_factory=dict)
    """The copy that each of their tables belongs to."""
    undiscovered: Sequence[str] = ()
    """The copies whose tables the lock file does not tell."""
    dbt: Manifest | None = None
    """What dbt has found in the project that `dbt` names."""
    environment: str | None = None
    """The one of `environments` that was chosen. None is production."""
    sql_files: dict[str, str] | None = None
    """If set, each `.sql` file is read only once, and its text is kept here by its stated name."""
    mistake: str | None = None
    """What is wrong with the files, if this is the last valid project and not theirs."""
    key_prefix: tuple[str, ...] = ()
    """What the keys of its assets begin with, in a team's own Dagster."""
    scope: str = ""
    """Sets its runs apart from those of a project of the same name in one run history."""

    def locate(self, place: Place, message: str) -> str:
        return self.document.locate(place, message)


def read(file: Path) -> Document:
    return parse(text_of(file), file)


def text_of(file: Path) -> str:
    try:
        if file.stat().st_size > MAX_BYTES:
            raise ProjectError(f"{file} is larger than {MAX_BYTES // 10**6} MB.")
        return file.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise ProjectError(f"Cannot read {file}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise ProjectError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None


def parse(text: str, file: Path | None = None) -> Document:
    builder = _Builder(yaml.parse(text, Loader=_Parser))
    try:
        return Document(builder.data(), {at: Line(file, n) for at, n in builder.lines.items()})
    except MalformedYaml as error:
        line, problem = error.line, str(error)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = "Check the indentation, and quote values that hold any of : , { } # % @ *"
        problem = f"not valid YAML: {error.problem}. {hint}"
    except yaml.YAMLError as error:
        line, problem = 1, f"not valid YAML: {str(error).splitlines()[0]}"
    raise ProjectError(Document(lines={(): Line(file, line)}).locate((), problem))


class _Builder:
    """Turns the parser's events into a Document, within the limits of size and depth."""

    def __init__(self, events: Iterator[Any]) -> None:
        self._events = events
        self.lines: dict[Place, int] = {(): 1}
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._values = 0

    def data(self) -> Any:
        roots: list[Any] = []
        for event in self._events:
            if isinstance(event, yaml.NodeEvent):
                if roots:
                    raise MalformedYaml(_line(event), "a second YAML document starts here.")
                roots.append(self._value(event, ()))
        return roots[0] if roots else None

    def _value(self, event: Any, place: Place) -> Any:
        if len(place) > MAX_DEPTH:
            raise MalformedYaml(_line(event), f"nested more than {MAX_DEPTH} levels deep.")
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise MalformedYaml(_line(event), f'no anchor "{event.anchor}". Quote a leading *.')
            value, size = self._anchors[event.anchor]
            self._count(size, event)
            return value
        before = self._values
        in_list = bool(place) and isinstance(place[-1], int)  # as in `nulls: [NULL]`
        self._count(1, event)
        if isinstance(event, yaml.MappingStartEvent):
            value = self._mapping(place)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = self._sequence(place)
        elif event.implicit[0] and event.value in _NULLS and not in_list:
            value = None
        else:
            value = Quoted(event.value) if event.style else event.value
        if event.anchor:
            self._anchors[event.anchor] = (value, self._values - before)
        return value

    def _count(self, values: int, event: Any) -> None:
        self._values += values
        if self._values > MAX_VALUES:
            raise MalformedYaml(
                _line(event), f"the file expands to more than {MAX_VALUES:,} values."
            )

    def _sequence(self, place: Place) -> list[Any]:
        items: list[Any] = []
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            self.lines[*place, len(items)] = _line(event)
            items.append(self._value(event, (*place, len(items))))
        return items

    def _mapping(self, place: Place) -> dict[str, Any]:
        own: dict[str, Any] = {}
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            if not isinstance(event, yaml.ScalarEvent):
                raise MalformedYaml(_line(event), "a key must be plain text.")
            here = (*place, event.value)
            if event.value in own:
                first = self.lines[here]
                raise MalformedYaml(_line(event), f'"{event.value}" is repeated from line {first}.')
            self.lines[here] = _line(event)
            own[event.value] = self._value(next(self._events), here)
        bases = own.pop("<<", [])
        merged: dict[str, Any] = {}
        for base in bases if isinstance(bases, list) else [bases]:
            if not isinstance(base, dict):
                raise MalformedYaml(self.lines[*place, "<<"], "<< takes mappings only.")
            merged |= {key: value for key, value in base.items() if key not in merged}
        return merged | own


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1
