"""Finds the column that holds what an erasure was made by, after a table has been edited."""

from collections.abc import Sequence

from etl_assets.errors import EtlError
from etl_assets.ledger.erasures import Erased
from etl_assets.ledger.provenance import Provenance
from etl_assets.pipeline.inputs import Inputs
from etl_assets.pipeline.published_fields import PublishedFields
from etl_assets.pipeline.target import Target
from etl_assets.project.fields import Fields, as_own


class ErasedColumns:
    """Compares the field that each erasure has noted with those which a table reads now."""

    def __init__(self, target: Target) -> None:
        self._target, self._table = target, target.table.stated
        self._fields = PublishedFields(target, Inputs(target))
        self._defined = Fields(target.run.project, target.run.whole.dependencies)

    def field(self, column: str) -> str:
        """Name the field that the next load would read into a column."""
        return as_own(self._table, self._fields.of(self._table, column).text)

    def fields_in(self, record: Provenance | None, column: str) -> list[str]:
        """Name those that the rows of one of the table's records have there, the newest first."""
        terms = self._fields.in_record(self._table, record, column) if record else []
        return [as_own(self._table, each) for each in terms] or [self.field(column)]

    def published_field(self, column: str) -> str:
        return self.fields_in(self._target.record, column)[0]

    def followed(self, erased: Erased) -> Erased:
        """Move an erasure to the column that now reads its field, if its own column does not."""
        if self._holds(erased.column, erased):
            return erased
        readers = (each for each in self._fields.columns(self._table) if self._holds(each, erased))
        return erased._replace(column=next(readers, erased.column))

    def require_same(self, erased: Sequence[Erased]) -> None:
        """Stop if a column has kept its name and may hold other values."""
        name, declared = self._table.name, self._table.columns
        for each in erased:
            is_read = not declared or each.column in declared  # If not, reading the source stops.
            if is_read and not self._holds(each.column, each):
                raise EtlError.value_free(
                    f"rows were erased from it by {each.column}, which may no longer be read from "
                    f"the same field, so they could come back. {self._advice(name, each.column)}"
                )

    def _advice(self, name: str, column: str) -> str:
        if self._target.run.project.environment:
            return "Read the earlier field too, under any name. Only production can confirm that."
        return (
            f"If it has the same values as before: etl-assets erase {name} --confirm {column} "
            "--reason TEXT. If not, read the earlier field too, under any name. Or let them: "
            f"--lift {column}"
        )

    def _holds(self, column: str, erased: Erased) -> bool:
        if not erased.fields or self.field(column) in erased.fields:
            return True
        # The erasure may be from a table that read the source itself, as one above does now.
        term = self._fields.of(self._table, column)
        defined = self._defined.of(self._table, column)
        aliases = term.aliases | defined.aliases if defined.text == term.text else term.aliases
        return any((each, erased.source) in aliases for each in erased.fields)
