"""Every kind of source, check, task, write mode, dialect and engine, ours and plug-ins' alike.

A registration joins a kind's model to its work. Work may be given as `"module:name"`, which is
imported on first use, so that reading a project loads no Arrow and no driver.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points
from pkgutil import resolve_name
from typing import Any, TypeVar

from etl_assets.errors import ProjectError, suggestion

GROUP = "etl_assets.plugins"
# Not an entry point, which an editable install would lack until it is installed again.
_BUILT_IN = "etl_assets.builtin:register"

T = TypeVar("T")


@dataclass(frozen=True)
class Kind:
    """What the project file may say, and the code that acts on it."""

    model: Any
    reference: Any
    streams: bool = False
    """Whether a check is a rule on the rows as they pass, and not an audit of staging."""
    judge: Any = None
    """The function that gives a rule's verdict, where that needs the table's earlier loads."""
    on_published: Any = None
    """The function that a check calls with its table's `Target`, once that is published."""

    @property
    def work(self) -> Any:
        return imported(self.reference)


class Kinds(dict[str, T]):
    """The kinds of one family, by name. An unknown name is an error, never an absence."""

    def __init__(self, noun: str) -> None:
        self.noun = noun

    def __missing__(self, name: str) -> T:
        raise ProjectError(f'no {self.noun} "{name}" is registered. {suggestion(name, self)}')

    def add(self, name: str, kind: T) -> None:
        if name in self:
            raise ValueError(f'the {self.noun} "{name}" is registered already')
        self[name] = kind


class Registry:
    """What a plug-in's `register` function is given."""

    def __init__(self) -> None:
        self.sources, self.checks = Kinds[Kind]("source"), Kinds[Kind]("check")
        self.tasks, self.modes = Kinds[Kind]("task"), Kinds[Kind]("mode")
        self.dialects, self.engines = Kinds[Any]("dialect"), Kinds[Iterable[Any]]("engine")
        self.kinds = Kinds[Any]("kind of relation")
        self.extractors: dict[type, Any] = {}
        """The extractor of each source model, or of a base class of several."""

    def extractor_of(self, source: object) -> Any:
        bases = (base for base in type(source).__mro__ if base in self.extractors)
        return imported(self.extractors[next(bases)])

    def source(self, model: Any, read: Any) -> None:
        """Register a source. `read(request)` yields at least one Chunk."""
        self.sources.add(model.kind, Kind(model, read))

    def check(
        self,
        model: Any,
        *,
        rule: Any = None,
        audit: Any = None,
        judge: Any = None,
        on_published: Any = None,
    ) -> None:
        """Register a Rule class, or an `audit(name, check, staged)` that returns a Verdict."""
        if (rule is None) == (audit is None):
            raise ValueError(f'the check "{model.kind}" needs either a rule or an audit')
        kind = Kind(model, rule or audit, rule is not None, judge, on_published)
        self.checks.add(model.kind, kind)

    def task(self, model: Any, perform: Any) -> None:
        """Register a task. `perform(execution)` returns the rows that it affected, or None."""
        self.tasks.add(model.kind, Kind(model, perform))

    def mode(self, mode: Any, scope: Any) -> None:
        """Register a write mode. `scope` returns the Scope of a load."""
        self.modes.add(mode.name, Kind(mode, scope))

    def dialect(self, dialect: Any) -> None:
        for scheme in dialect.schemes:
            self.dialects.add(scheme, dialect)

    def engine(self, name: str, session: Any, catalog: Any, staging: Any, publisher: Any) -> None:
        self.engines.add(name, (session, catalog, staging, publisher))


def imported(reference: Any) -> Any:
    return resolve_name(reference) if isinstance(reference, str) else reference


@cache
def registry() -> Registry:
    """Collect the built-in kinds, and those of each installed plug-in."""
    found = Registry()
    imported(_BUILT_IN)(found)
    for plugin in entry_points(group=GROUP):
        try:
            plugin.load()(found)
        except Exception as error:
            raise ProjectError(
                f"The plug-in {plugin.name} ({plugin.value}) cannot be used: "
                f"{type(error).__name__}: {error}. Upgrade or uninstall it."
            ) from None
    return found
