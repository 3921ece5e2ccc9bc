"""The small values that all processes of a project share, and the storage that they need."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from etl_assets.project.model.spec import ProjectSpec

T = TypeVar("T")


class Storage(Protocol):
    """Texts by key, which every host sees. `orchestration` keeps them in the run history."""

    def read(self, keys: Iterable[str]) -> Mapping[str, str]: ...

    def write(self, key: str, text: str) -> None: ...

    def replace(self, key: str, old: str | None, new: str) -> bool:
        """Write `new` if the key still holds `old`, in one atomic step. Return whether it did."""

    def log(self, run_id: str, line: str, facts: Mapping[str, Any]) -> None:
        """Add a line to a run's log, if the run still exists."""


@dataclass(frozen=True)
class State:
    """One project's values, by names such as `outbox` or `RUN_ID/outcome`."""

    storage: Storage
    project: ProjectSpec

    def key(self, name: str) -> str:
        return f"etl_assets/{self.project.scoped_name}/{name}"

    def texts(self, names: Iterable[str]) -> dict[str, str]:
        """Read several values at once, and leave out the names that have none."""
        keys = {self.key(name): name for name in names}
        return {keys[key]: text for key, text in self.storage.read(keys).items()}

    def text(self, name: str) -> str | None:
        return self.texts([name]).get(name)

    def put_text(self, name: str, text: str) -> None:
        self.storage.write(self.key(name), text)

    def get(self, name: str) -> Any:
        """Read a JSON value. A missing one is an empty mapping."""
        return json.loads(self.text(name) or "{}")

    def put(self, name: str, value: Any) -> None:
        self.put_text(name, json.dumps(value))

    def amend(self, name: str, change: Callable[[Any], T], empty: str = "{}") -> T:
        """Let `change` alter a JSON value in place. It is repeated if another process was first."""
        while True:
            old = self.text(name)
            value = json.loads(old or empty)
            result = change(value)
            new = json.dumps(value)
            if new == (old or empty) or self.storage.replace(self.key(name), old, new):
                return result


class CommonState(State):
    """Values that all projects of a run history share, so that they outlast a project's name."""

    def key(self, name: str) -> str:
        return f"etl_assets/{name}"
