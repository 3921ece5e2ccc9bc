"""How a kind of source takes part in a load."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

from etl_assets.ledger.loads import Load
from etl_assets.ledger.provenance import Provenance
from etl_assets.pipeline.rejects import Rejected
from etl_assets.planning.decisions import Offer
from etl_assets.project.model.steps import Table
from etl_assets.publish.mode_context import ModeContext

T = TypeVar("T")
W = TypeVar("W")


class IncrementFallsShort(Exception):
    """The signal that a load must begin again with all rows. Its text completes "because …"."""


class Extractor(ABC, Generic[T, W]):
    """One table's source, for as long as one op has the table's `Target`, a T, open.

    It has three moments. `plan` says what the source has, `fill` streams that into a
    `StagingWriter`, a W, and `on_published` follows the swap. The other methods refine these.
    """

    def __init__(self, target: T) -> None:
        self.target = target

    @contextmanager
    def plan(self, load: Load, record: Provenance | None, rejected: Rejected) -> Iterator[Offer]:
        """Open the source for this load. With a `record`, also say whether it is as it was then."""
        yield Offer()

    @abstractmethod
    def fill(self, writer: W, load: Load) -> None:
        """Write the source's rows into the load's staging table."""

    def on_published(self) -> None:
        """Tell the source that its rows are published. A crash may leave this to the next run."""

    def preview(self, record: Provenance | None) -> Offer:
        """Say what the source has, as `plan` does, without waiting or changing anything."""
        return Offer()

    def complete(self, table: Table) -> Table:
        """Add to the table's definition what only its source knows, such as its key."""
        return table

    def binds(self) -> dict[str, Any]:
        """Give the parameters that its SQL or Python gets beside the run's."""
        return {}

    def position(self) -> Any:
        """Give what must be as at the last load, beside its inputs, for this one to be skipped."""
        return None

    def noted(self, record: Provenance, writer: W) -> Provenance:
        """Add to the load's record what it has read."""
        return record

    def examine(self, writer: W, load: Load) -> None:
        """Look at the staged rows, and raise if they cannot stand for the source's."""

    def for_mode(self, load: Load, context: ModeContext) -> ModeContext:
        """Tell the write mode what else the load has staged."""
        return context

    def before_outcome(self, load: Load) -> None:
        """Make sure that this is still staged, before the mode works out its changes."""

    def after_outcome(self, writer: W, load: Load) -> None:
        """Look at what the load would change, and report on the source's own checks."""

    def is_rightly_empty(self, load: Load) -> bool:
        """Whether a load of no rows is right, although the table does not allow an empty source."""
        return False

    def require_agreement(self, partners: Sequence[T]) -> None:
        """Raise if this run's load cannot be published with those of its `together` list."""

    def is_still_new(self, load: Load) -> bool:
        """Whether the load brings anything that no other has. The table's lock is held."""
        return True

    def clean_up(self) -> None:
        """Forget what the ledger keeps about loads that will never be published."""

    @property
    def may_read_partners(self) -> bool:
        return True
