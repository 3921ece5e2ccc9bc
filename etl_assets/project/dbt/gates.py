"""Decides which tables each of dbt's tests holds back."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from etl_assets.project.dbt_manifest import Model, Place, Test


@dataclass
class Gates:
    """The tables that tests gate, and the order that this adds to the models' own."""

    models: Mapping[str, Model]
    unchecked: Collection[str]
    """The ids of the models that are tasks."""
    loaded: Mapping[Place, str]
    """The project's other tables, by their schema and name in lower case."""

    def __post_init__(self) -> None:
        self._waits = {id: set(model.parents) for id, model in self.models.items()}

    def of(self, test: Test) -> list[str]:
        """Name the tables of which this test is a check. With none, it is a task of its own."""
        named = [id for id in test.named if self._is_table(id)]
        if named and (last := self._last(test)):
            self._waits[last] |= test.parents.keys() - {last}
            return [self.models[last].name]
        if len(test.named) == 1 and (place := test.parents.get(test.named[0])):
            schema, name = place
            if test.named[0] not in self.models and (
                loaded := self.loaded.get((schema.lower(), name.lower()))
            ):
                return [loaded]
        # It is of sources, or of ephemeral or unchecked models. As in dbt, it stops their readers.
        return [self.models[id].name for id in self.readers(test) if self._is_table(id)]

    def readers(self, test: Test) -> list[str]:
        """Give the ids of the models that read all that a test names."""
        return [
            id
            for id, model in self.models.items()
            if test.named
            and all(each in model.parents or each in model.ephemerals for each in test.named)
        ]

    def _is_table(self, id: str) -> bool:
        return id in self.models and id not in self.unchecked

    def _last(self, test: Test) -> str | None:
        """Find a table that can be built after all else that the test reads, at best its own."""
        needed = [id for id in test.parents if id in self.models]
        above = self._above(needed) if needed[1:] else set()
        last = [id for id in needed if id not in above and self._is_table(id)]
        if test.attached_to in last:
            return test.attached_to
        # Holding a view holds no row back.
        stored = [id for id in last if self.models[id].materialized != "view"]
        return next(reversed(stored or last), None)

    def _above(self, ids: Collection[str]) -> set[str]:
        found: set[str] = set()
        pending = list(ids)
        while pending:
            new = self._waits.get(pending.pop(), set()) - found
            pending += new
            found |= new
        return found
