"""Builds one model into its staging table, by dbt's macros and in its materialization's order."""

from collections.abc import Callable
from functools import partial
from typing import Any

from etl_assets.engines.names import shorten
from etl_assets.errors import EtlError
from etl_assets.features.dbt.hooks import Hooks
from etl_assets.features.dbt.notes import Notes
from etl_assets.features.dbt.session import DbtSession, place_of
from etl_assets.features.dbt.staged_rows import StagedRows, is_unique
from etl_assets.ledger.loads import Load
from etl_assets.pipeline.target import Target
from etl_assets.project.model.dbt import DbtSource
from etl_assets.project.types import Name


class Build:
    """One load of a model, a seed or a snapshot. If it `adds`, it builds on the published rows."""

    def __init__(self, target: Target, load: Load, dbt: DbtSession, *, adds: bool) -> None:
        assert isinstance(target.table.source, DbtSource)
        self._target, self._dbt, self._source = target, dbt, target.table.source
        self._model, self._engine, self._session = self._source.model, dbt.engine, dbt.session
        self._staging, self._load = target.work_name(load, "new"), load
        self._keys, self._scratch, spare = target.derived_names(load)
        self._is_rehearsal = bool(target.run.trial or target.run.project.environment)
        self._is_unlogged = bool(self._engine.publisher.publications_taking(self._staging.schema))
        self._rows = self._copy_of_published(self._staging) if adds else None
        self._is_created = False
        self.notes = Notes(self._model.materialized)
        self.view: str | None = None
        """The SELECT of a view."""
        self._count: int | None = None
        dbt.backend.use_dbt_settings(is_local=False)
        self._hooks = Hooks(
            dbt,
            target.name,
            self.notes,
            spare=spare,
            is_rehearsal=self._is_rehearsal,
            log=target.run.log,
        )

    def _copy_of_published(self, name: Name) -> StagedRows | None:
        backend, current = self._dbt.backend, self._target.current
        if not current or current.is_view:
            return None
        return StagedRows(backend, self._source, name, current, self._keys, self._is_unlogged)

    def carry_out(self) -> int:
        """Stage the rows, and return their number."""
        backend, model, hooks = self._dbt.backend, self._model, self._hooks
        self._session.ensure_schema(self._staging.schema)
        self._open()
        # A hook may change the rows that the model then reads from `this`.
        before = self._rows or self._copy_of_published(self._scratch)
        hooks.all_rows = before.take_all if before else hooks.all_rows
        batches = self._batches()
        sql = "" if model.materialized == "seed" else self._compile(batches[0])
        self._run_hooks("pre_hooks", False, hooks.before_build)
        with backend.building(is_rehearsal=self._is_rehearsal):
            if self._rows:
                self.notes.built_on = backend.fingerprint(self._target.name)
            self._run_hooks("pre_hooks", True, hooks.before_build)
            hooks.while_compiling(model.sql_header)
            self._stage(sql)
            for batch in batches[1:]:
                self._prepare_next_batch()
                self._stage(self._compile(batch))
            self._finish()
            if before and before is not self._rows and before.is_whole:
                self._engine.staging.drop(self._scratch)
        if self._count is None or hooks.has_written:
            return self._session.count(self._staging)
        return self._count

    def _open(self) -> None:
        dbt, model, target = self._dbt, self._model, self._target
        for id, rows in dbt.unpublished(model.parents, target.partners()).items():
            dbt.aim(id, rows)
        if target.run.project.environment:
            dbt.aim(model.id, target.name)
        settings: dict[str, Any] = {"sql_header": None}
        if model.materialized == "incremental" and target.current:
            reads_all = target.run.full and not self._source.ignores_rebuilds
            if reads_all and self._rows and not model.unique_key:
                raise EtlError.value_free(
                    "with no unique_key, --full would add its rows a second time. "
                    f"Build it from nothing: etl-assets run {target.table.name} --rebuild"
                )
            settings["full_refresh"] = reads_all or not self._rows
        dbt.open(model.id, settings)
        if self._is_rehearsal and "contract" in model.settings:
            dbt.ask("drop_foreign_keys")  # One would bind a table of production.

    def _batches(self) -> list[Any]:
        if not self._model.has_batches:
            return [None]
        target, record = self._target, self._target.record
        last = target.ledger.loads.get(record.load).started_at if record and record.load else None
        is_incremental = bool(self._rows) and (self._source.ignores_rebuilds or not target.run.full)
        if not (batches := self._dbt.ask("batches", is_incremental, last)):
            raise EtlError.value_free("it has no batch to build.")
        return list(batches)

    def _compile(self, batch: Any) -> str:
        return str(self._dbt.ask("compile", batch, route=self._hooks.while_compiling))

    def _prepare_next_batch(self) -> None:
        """Let the next batch find the earlier ones in `this`."""
        self._dbt.ask("stand_in_for_this", place_of(self._staging))
        self._hooks.all_rows = self._all_staged
        if "this" in self._model.code:
            self._hooks.stand_in = self._all_staged()

    def _all_staged(self) -> Name:
        return self._rows.take_all() if self._rows else self._staging

    def _run_hooks(
        self, key: str, in_transaction: bool, route: Callable[..., Any], **how: Any
    ) -> None:
        """Render and run hooks, one by one. `how` is for what their macros send while rendered."""
        if key.replace("_hooks", "-hook") not in self._model.settings:
            return
        for number in self._dbt.ask("hook_numbers", key, in_transaction):
            route(self._dbt.ask("render_hook", key, number, route=partial(route, **how)))

    def _stage(self, compiled: str) -> None:
        materialized, dbt = self._model.materialized, self._dbt
        if materialized == "seed":
            self._count = dbt.ask("create_seed", place_of(self._staging))
            self._engine.staging.close_to_readers(self._staging)
            return
        sql = self._guarded(self._hooks.redirected(compiled))
        if materialized == "view":
            self._stage_view(compiled, sql)
        elif materialized == "snapshot":
            self._stage_snapshot(sql)
        elif self._rows or self._is_created:
            self._merge(sql, "adapt_columns", "merge")
        else:
            self._create(sql)

    def _guarded(self, sql: str) -> str:
        """In an environment, run the query where it cannot write, and give one of its result."""
        if not self._session.settings.guards_production:
            return sql
        dbt = self._dbt
        dbt.run(f"drop table if exists {dbt.backend.temporary_schema}._etl_rows")
        dbt.run(f"create temporary table _etl_rows as (\n{sql}\n) with no data")
        dbt.run_reading(f"insert into _etl_rows (\n{sql}\n)")
        return "select * from _etl_rows"

    def _create(self, sql: str) -> None:
        self._count = self._dbt.ask("create", place_of(self._staging), sql, self._is_unlogged)
        self._engine.staging.close_to_readers(self._staging)
        self._is_created = True

    def _stage_view(self, compiled: str, sql: str) -> None:
        """Stage a view's rows if anything will read them, and otherwise only count them."""
        run, table, self.view = self._target.run, self._target.table, compiled
        if "contract" in self._model.settings:
            self._dbt.ask("check_contract", sql)
        rows = f"from (\n{sql}\n) v"
        is_read = table.checks or table.key or table.review == "always" or run.diff
        if is_read or self._is_rehearsal or "post-hook" in self._model.settings:
            self._engine.staging.build(self._staging, f"select * {rows}", {}, ())
        else:
            self._engine.staging.build(self._staging, f"select * {rows} where false", {}, ())
            self._count = self._dbt.run(f"select count(*) {rows}").rows[0][0]
        self.notes.before += self._dbt.statements(self._model.sql_header)

    def _stage_snapshot(self, sql: str) -> None:
        if not self._rows:
            self._create(self._dbt.ask("snapshot_query", sql, None))
            return
        past = self._staging if self._rows.is_whole else self._target.name
        changes = self._dbt.ask("snapshot_query", sql, place_of(past))
        self._merge(changes, "adapt_snapshot", "merge_snapshot")

    def _merge(self, sql: str, adapting: str, merging: str) -> None:
        """Have dbt write a query's rows into the staged ones, by these two requests."""
        dbt, rows, staging = self._dbt, self._rows, place_of(self._staging)
        new = Name(None, shorten(self._session, f"{self._staging.table}_rows"))
        dbt.ask("create", place_of(new), sql, False)
        if rows:
            rows.create()
        dbt.ask(adapting, place_of(new), staging)
        if rows and dbt.manifest.matches_nulls and rows.has_null_keys(new):
            rows.take_all()
        elif rows:
            rows.take_matching(new)
        dbt.ask(merging, place_of(new), staging)
        dbt.run(f"drop table {self._session.table(new)}")
        self._count = None

    def _finish(self) -> None:
        """Do what follows the rows in dbt: indexes, hooks, grants and comments."""
        dbt, model, hooks, notes = self._dbt, self._model, self._hooks, self.notes
        if "indexes" in model.settings and not (self._rows or self.view):
            dbt.ask("create_indexes", place_of(self._staging))
        if model.settings & {"post-hook", "grants", "persist_docs"}:
            dbt.ask("stand_in_for_this", place_of(self._staging))
        hooks.all_rows = self._all_staged
        hooks.takes_changes = not self.view
        after = partial(hooks.after_build, waiting=notes.after)
        self._run_hooks("post_hooks", True, after, is_asked=True)
        if model.settings & {"grants", "persist_docs"}:
            kind, exists = "view" if self.view else "table", bool(self._target.relation)
            dbt.ask("grant_and_comment", kind, exists, route=hooks.granting_and_commenting)
        afterwards = partial(hooks.after_build, waiting=notes.afterwards)
        self._run_hooks("post_hooks", False, afterwards, is_asked=True)
        if hooks.has_written and not self._rows:
            notes.after[:0] = dbt.backend.naming_sequences(self._staging, self._target.name)
        if self._is_rehearsal:
            notes.before, notes.after, notes.afterwards = [], [], []
        if self._rows:
            notes.extent = self._rows.extent()
            if notes.extent != "appended":
                self._require_no_trigger()
        elif "contract" in model.settings or self._source.matching_key:
            self._note_keys()
        if model.settings & {"contract", "indexes"}:
            dbt.backend.detach(self._staging, self._target.name, notes)

    def _require_no_trigger(self) -> None:
        """Stop if a trigger would shape the rows, since our statements are not those of dbt."""
        if triggers := self._dbt.backend.rewriting_triggers(self._target.name):
            raise EtlError.value_free(
                f"its trigger {triggers[0]} may change rows after their tests, and would not fire "
                "as it does in dbt. Drop it, or list the model under `unchecked`."
            )

    def _note_keys(self) -> None:
        engine, current, key = self._engine, self._target.current, self._source.matching_key
        staged = engine.catalog.describe(self._staging)
        assert staged
        self.notes.primary_key = list(staged.key)
        self.notes.is_key_unique = bool(key and current) and all(
            table
            and table.columns.keys() >= set(key)
            and is_unique(engine, table.name, self._source)
            for table in (staged, current)
        )
