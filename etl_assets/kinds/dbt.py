"""The tables and views of a dbt project, whose definition is dbt's to give anew in each build."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial

from etl_assets.engines.catalog import StoredTable
from etl_assets.engines.plan import PublishRequest, Refusal
from etl_assets.errors import DatabaseError, reworded, value_free
from etl_assets.features import documentation
from etl_assets.features.dbt.backend import Action, Backend
from etl_assets.features.dbt.deferred import run_deferred
from etl_assets.features.dbt.notes import Notes, notes_of
from etl_assets.features.dbt.session import backend_of, manifest_in
from etl_assets.features.environments import require_built_here
from etl_assets.kinds.table import TableKind
from etl_assets.ledger.loads import Load
from etl_assets.ledger.state import State
from etl_assets.pipeline.kind import ColumnLineage
from etl_assets.pipeline.staging_writer import StagingWriter
from etl_assets.project.model.dbt import DbtSource
from etl_assets.project.types import Name


@dataclass(frozen=True)
class _Request(PublishRequest):
    """A request, with the hooks that go with it."""

    notes: Notes = field(default_factory=Notes)


class DbtTableKind(TableKind):
    """Publishes what dbt has staged, together with its hooks, grants and comments."""

    @property
    def _source(self) -> DbtSource:
        assert isinstance(self.target.table.source, DbtSource)
        return self.target.table.source

    def published(self) -> StoredTable | None:
        """Describe the table. A view of its name counts as absent, whoever has made it."""
        if found := self.target.relation:
            require_built_here(self.target)
        return None if found and found.is_view else found

    def fill(self, writer: StagingWriter, load: Load) -> None:
        self.target.extractor.fill(writer, load)

    def request(self, request: PublishRequest, load: Load) -> PublishRequest:
        target, record = self.target, self.target.ledger.provenance.of(load.id)
        request = replace(request, moves_views=True, refill="")
        if load.state is State.RESTORING:  # The earlier rows get the key that the table has now.
            return replace(request, owned=replace(request.owned, key=()))
        notes, is_fresh = notes_of(record), notes_of(record).extent == "fresh"
        request = replace(
            _Request(**vars(request), notes=notes),
            key=request.key or (notes.primary_key if is_fresh else request.owned.key),
            as_staged=is_fresh,
            compared_by=self._source.matching_key if notes.is_key_unique else (),
            drops_columns=self._source.model.drops_columns
            or target.table.name in target.run.rebuild,
        )
        if not target.run.project.is_view(target.table):
            return request
        # A table that each build replaced has no row that the view would not have.
        was_replaced = notes_of(target.record).materialized not in ("incremental", "snapshot")
        view = (record and record.view) or ""
        return replace(request, view=view, alter=request.alter or was_replaced)

    @contextmanager
    def making_way(self, request: PublishRequest) -> Iterator[None]:
        """Surround the swap by its hooks, and move the views and keys that dbt would drop."""
        engine, relation = self.target.engine, self.target.relation
        backend = backend_of(engine, manifest_in(self.target.run.project))
        notes = getattr(request, "notes", Notes())
        replaces_view = bool(relation and relation.is_view and not request.view)
        staged = None
        if relation and request.scope.is_whole:
            staged = engine.catalog.describe(request.staged)
        needs_rename = self._needs_rename(request, staged) and bool(self._obstacles())
        moves_views = needs_rename or self._may_break_views(backend, request, staged)
        first: list[Action] = [partial(backend.run, statement) for statement in notes.before]
        if request.as_staged and relation and not relation.is_view:
            first += backend.clearing(request, self._own_relations())
        has_last = notes.after or notes.constraints
        if not (first or has_last or request.view or replaces_view or moves_views):
            yield
            return
        if first or replaces_view or moves_views:
            backend.outwait_old_readers(request)
        with backend.conversation(), engine.session.transaction():
            backend.use_dbt_settings(is_local=True)
            for action in first:
                action()
            with ExitStack() as stack:
                if moves_views:
                    give_up = partial(self._give_up, request)
                    stack.enter_context(backend.minding_views(request, self._select_of, give_up))
                if needs_rename:
                    self._require_rename(request)
                if replaces_view and engine.catalog.is_taken(request.target):
                    stack.enter_context(engine.publisher.replacing_view(request, ""))
                yield
            if has_last:
                backend.before_post_hooks(request.target, notes)
                run_deferred(self.target, backend, notes.after)

    def _needs_rename(self, request: PublishRequest, staged: StoredTable | None) -> bool:
        """Tell whether a publication in place would leave the columns in another order than dbt."""
        current, is_build = self.target.relation, isinstance(request, _Request)
        if not (current and staged and is_build) or current.is_view or request.view:
            return False
        staying = [name for name in current.columns if name in staged.columns]
        return request.method == "auto" and list(staged.columns)[: len(staying)] != staying

    def _obstacles(self) -> list[str]:
        assert self.target.relation
        return self.target.engine.publisher.obstacles(self.target.relation)

    def _require_rename(self, request: PublishRequest) -> None:
        if obstacles := self._obstacles():
            cause = (
                f"dbt would give its columns a new order, and we cannot, since {obstacles[0]}. "
                "To keep the old order, give it publish: in_place under `tables`."
            )
            raise Refusal(request.target, value_free(cause))

    def _may_break_views(
        self, backend: Backend, request: PublishRequest, staged: StoredTable | None
    ) -> bool:
        """Tell whether a view may read a column that is about to go, or to change its type."""
        relation = self.target.relation
        if not (relation and staged):
            return False
        new = {column.name: column.native for column in staged.columns.values()}
        changed = [c.name for c in relation.columns.values() if new.get(c.name) != c.native]
        return bool(changed and backend.may_break_views(request.target, changed))

    def _own_relations(self) -> set[Name]:
        manifest = manifest_in(self.target.run.project)
        stored = (Name(*test.failures_in) for test in manifest.tests if test.failures_in)
        return {*(model.table for model in manifest.models.values()), *stored}

    def _select_of(self, view: Name) -> str | None:
        """Give the SELECT as it was published, in which a star has not been spelled out."""
        record = self.target.ledger.provenance.standing(view)
        return record.view if record else None

    def _give_up(self, request: PublishRequest, view: Name, error: DatabaseError) -> None:
        """Leave a view of the dbt project to its own build, as dbt does. Any other stops this."""
        if view not in self._own_relations():
            start = f"the view {view} is not dbt's, and would no longer work"
            cause = reworded(error, lambda said: f"{start}: {said} Change or drop it first.")
            raise Refusal(request.target, cause)
        self.target.run.warn(
            value_free(f"The view {view} needs the old columns, and fails until it is run again.")
        )

    def document(self) -> ColumnLineage:
        """Write only the descriptions of our own keys. `persist_docs` decides about dbt's."""
        table, model = self.target.table, self._source.model
        own = {
            "description": None if table.description == model.description else table.description,
            "descriptions": dict(table.descriptions.items() - model.columns.items()),
        }
        if any(own.values()):
            documentation.write_comments(replace(self.target, table=table.model_copy(update=own)))
        return {}


class DbtViewKind(DbtTableKind):
    """Publishes the compiled query, once its rows have passed."""

    has_statistics = False

    def published(self) -> StoredTable | None:
        return self.target.relation
