"""How a kind of relation, such as a table or a view, is staged and published."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from typing import ClassVar, Generic

from etl_assets.engines.catalog import StoredTable
from etl_assets.engines.plan import PublishRequest
from etl_assets.ledger.loads import Load
from etl_assets.ledger.provenance import Provenance
from etl_assets.pipeline.extractor import T, W
from etl_assets.project.order.dependencies import Relation

ColumnLineage = dict[str, list[tuple[Relation, str]]]
"""For each column, the tables and columns that it is made from."""


class Kind(ABC, Generic[T, W]):
    """What one `Target`, a T, is published as. W is the `StagingWriter`."""

    has_statistics: ClassVar[bool] = True

    def __init__(self, target: T) -> None:
        self.target = target

    @abstractmethod
    def published(self) -> StoredTable | None:
        """Describe what readers see under the table's name, if that is of this kind."""

    def prepare(self) -> None:
        """Bring what is published in line with the project, where that cannot wait for a load."""

    @abstractmethod
    def fill(self, writer: W, load: Load) -> None:
        """Stage what the checks will look at."""

    def noted(self, record: Provenance) -> Provenance:
        """Add to the load's record what the swap needs beside the staged rows."""
        return record

    def request(self, request: PublishRequest, load: Load) -> PublishRequest:
        """Adapt the request that would publish the staged rows as a table."""
        return request

    @abstractmethod
    def making_way(self, request: PublishRequest) -> AbstractContextManager[None]:
        """Take out of the way, for the swap, what of the project's own would stop it."""

    @abstractmethod
    def document(self) -> ColumnLineage:
        """Write the descriptions of what was published, and trace its columns."""
