"""A table, which holds the rows that were staged."""

from contextlib import AbstractContextManager

from etl_assets.engines.catalog import NotATable, StoredTable
from etl_assets.engines.plan import PublishRequest
from etl_assets.features import documentation
from etl_assets.features.environments import require_built_here
from etl_assets.kinds import own_views
from etl_assets.kinds.masked import mask_published
from etl_assets.kinds.passed_on import note_computed_columns, require_erased_known
from etl_assets.ledger.loads import Load
from etl_assets.pipeline.kind import ColumnLineage, Kind
from etl_assets.pipeline.staging_writer import StagingWriter
from etl_assets.pipeline.target import Target


class TableKind(Kind[Target, StagingWriter]):
    """Publishes the staged rows."""

    def published(self) -> StoredTable | None:
        """Describe the table. A view of ours that is to become this table counts as absent."""
        target = self.target
        if not (found := target.relation):
            return None
        require_built_here(target)
        if not found.is_view:
            return found
        if not own_views.published_view(target):
            raise NotATable(target.name, "view")
        return None

    def prepare(self) -> None:
        mask_published(self.target)

    def fill(self, writer: StagingWriter, load: Load) -> None:
        require_erased_known(self.target, writer.request.erased)
        note_computed_columns(self.target, load)
        self.target.extractor.fill(writer, load)

    def making_way(self, request: PublishRequest) -> AbstractContextManager[None]:
        return own_views.making_way(self.target, request)

    def document(self) -> ColumnLineage:
        documentation.write_comments(self.target)
        return documentation.column_lineage(self.target) if self.target.latest else {}
