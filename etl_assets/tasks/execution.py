"""What each kind of task gets."""

from dataclasses import dataclass
from functools import cached_property
from typing import Generic, TypeVar

from etl_assets.engines import Engine
from etl_assets.ledger.tasks import Tasks
from etl_assets.project.model.tasks import Task
from etl_assets.project.order.binds import VarValues
from etl_assets.run import Run
from etl_assets.tasks.records import Draft

T = TypeVar("T", bound=Task)


@dataclass(frozen=True)
class Execution(Generic[T]):
    """One attempt at a task."""

    run: Run
    task: T
    engine: Engine
    """The session that holds the task's lock."""
    attempts: Tasks
    attempt: int
    draft: Draft | None = None
    """None if the task writes no table."""

    @cached_property
    def vars(self) -> VarValues:
        """The run's vars, which note those that are read."""
        return self.run.var_values

    def finish(self, rows: int | None, attempts: Tasks | None = None) -> None:
        """Record its completion, in the transaction that is open if there is one."""
        record = self.draft.finished(self.vars.read) if self.draft else None
        (attempts or self.attempts).finish(self.attempt, "done", rows, record)
