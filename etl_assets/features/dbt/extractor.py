"""The extractor of a dbt model, seed or snapshot, whose rows never leave the database."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

import msgspec

from etl_assets.errors import EtlError, value_free
from etl_assets.features.dbt.build import Build
from etl_assets.features.dbt.deferred import run_deferred
from etl_assets.features.dbt.notes import notes_of
from etl_assets.features.dbt.session import backend_of, dbt_session, manifest_in
from etl_assets.features.queries import QueryExtractor
from etl_assets.ledger.facts import Facts
from etl_assets.ledger.loads import Load
from etl_assets.ledger.provenance import Provenance
from etl_assets.pipeline.inputs import Inputs
from etl_assets.pipeline.rejects import Rejected
from etl_assets.pipeline.staging_writer import StagingWriter
from etl_assets.pipeline.target import staging_of
from etl_assets.planning.decisions import Offer
from etl_assets.project.model.dbt import DbtSource
from etl_assets.project.model.masks import Masks


class DbtExtractor(QueryExtractor):
    """Has dbt build the staging table."""

    _view: str | None = None

    @property
    def _source(self) -> DbtSource:
        return cast(DbtSource, self.target.table.source)

    @property
    def _connection(self) -> str:
        return self.target.run.project.connection_of(self.target.table)

    @contextmanager
    def plan(self, load: Load, record: Provenance | None, rejected: Rejected) -> Iterator[Offer]:
        target = self.target
        if self._source.keeps_past and target.record and target.current:
            self._mind_restatements(target.record)
        if target.rebuilds and self._source.ignores_rebuilds and not target.run.trial:
            target.run.log(f"{target.table.name} is not rebuilt, as dbt would not refresh it.")
        with super().plan(load, record, rejected) as offer:
            yield offer

    def _mind_restatements(self, record: Provenance) -> None:
        """Tell of the versions that a snapshot has taken of rows which are now taken back."""
        run, name = self.target.run, self.target.table.name
        if name in run.forward_only or run.trial:
            return
        for cause in Inputs(self.target).restatements(record):
            if cause.purges:
                raise EtlError.value_free(
                    f"{cause.reason}, and the snapshot may still have them. Remove them there by "
                    f"SQL, or drop it. Then: etl-assets run {shlex.quote(name)} --forward-only"
                )
            if cause.undoes:
                said = f"{name} keeps the versions that it took before {cause.reason}."
                run.warn(value_free(said))

    def fill(self, writer: StagingWriter, load: Load) -> None:
        target, run, model = self.target, self.target.run, self._source.model
        adds = target.table.is_incremental and bool(target.current)
        adds = adds and not target.ledger.facts.of(load.id).rebuilt
        if adds or model.settings & {"pre-hook", "post-hook"}:
            target.ledger.facts.store(load.id, Facts(has_scratch=True))
        # Hooks may change their session's settings, so they get one of their own.
        with (
            self._watching(own_writes=1),
            run.connect(target.table) as engine,
            dbt_session(run.project, engine, model.file, run.log) as dbt,
        ):
            build = Build(target, load, dbt, adds=adds)
            writer.written, writer.streamed = build.carry_out(), False
        writer.request.notes.update(build.notes.as_position())
        self._view = build.view if run.project.is_view(target.table) else None
        if model.materialized == "seed":
            self._require_unmasked(writer)
        if target.table.key or target.table.indexes:
            writer.require_named(self._staged_names(writer))
        self._check_in_place(writer)

    def _require_unmasked(self, writer: StagingWriter) -> None:
        masks = Masks([self.target.table.mask, self.target.run.project.mask])
        if masks and (masked := masks.among(self._staged_names(writer))):
            column = next(iter(masked))
            raise EtlError.value_free(
                f"the project masks {column}, and dbt loads a seed as it is. Load the file as a "
                f"table of your own, or give the seed mask: {{{column}: keep}} under `tables`."
            )

    def noted(self, record: Provenance, writer: StagingWriter) -> Provenance:
        return msgspec.structs.replace(super().noted(record, writer), view=self._view)

    def examine(self, writer: StagingWriter, load: Load) -> None:
        """Leave the rows as dbt has made them."""

    def before_outcome(self, load: Load) -> None:
        """Stop if the published rows are no longer those on which dbt has built."""
        target, record = self.target, self.target.ledger.provenance.of(load.id)
        is_outrun = not record or record.started_from != target.latest_id
        if load.run_id != target.run.id and notes_of(record).extent != "fresh" and not is_outrun:
            # dbt itself may have run since.
            backend = backend_of(target.engine, manifest_in(target.run.project))
            is_outrun = backend.has_changed(
                target.name, staging_of(load), notes_of(record).built_on
            )
        if is_outrun:
            raise EtlError.value_free("the table has changed since dbt built on it. Load it again.")

    def on_published(self) -> None:
        """Run the hooks that dbt runs outside a transaction."""
        target, run = self.target, self.target.run
        if "post-hook" not in self._source.model.settings:
            return
        latest = target.ledger.publications.latest(target.name)
        record = target.ledger.provenance.of(latest.load_id) if latest else None
        if latest and latest.run_id == run.id and (waiting := notes_of(record).afterwards):
            with run.connect(target.table) as engine:
                backend = backend_of(engine, manifest_in(run.project))
                with backend.conversation():
                    backend.use_dbt_settings(is_local=False)
                    run_deferred(target, backend, waiting)
