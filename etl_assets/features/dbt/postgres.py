"""What running dbt's SQL takes on PostgreSQL."""

import datetime as dt
import json
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from functools import partial
from itertools import count
from typing import Any, cast

import psycopg

from etl_assets.engines.names import PREFIX, shorten
from etl_assets.engines.plan import PublishRequest, Refusal
from etl_assets.engines.postgres import locks, views
from etl_assets.engines.postgres.catalog import PostgresCatalog
from etl_assets.engines.postgres.clone_definition import as_written
from etl_assets.errors import DatabaseError, value_free
from etl_assets.features.dbt.backend import Action, Answer, Backend
from etl_assets.features.dbt.notes import Notes
from etl_assets.project.dbt.process import Link
from etl_assets.project.types import Name

_IDENTITY = "select current_database(), extract(epoch from pg_postmaster_start_time())::text"
"""Gives the same row over any two connections to one database, and over no others."""
_JSON_TYPES = (114, 3802)


class PostgresBackend(Backend):
    """A session with a PostgreSQL server."""

    exists_already = ("42710", "42P07", "42P16", "42723")
    not_read_only, temporary_schema = ("25006", "25001"), "pg_temp"
    placeholder, case_matters = "%s", True

    @property
    def _catalog(self) -> PostgresCatalog:
        return cast(PostgresCatalog, self.engine.catalog)

    def other_database(self, link: Link) -> str | None:
        info, target = self.session.raw.info, self.manifest.target
        host, port, database = (target.get(key) for key in ("host", "port", "database"))
        if (info.host, info.port, info.dbname) == (host, port, database):
            return None
        ours = [str(value) for value in self.run(_IDENTITY).rows[0]]
        is_same = ours[0] == database and link.ask("ask_directly", _IDENTITY) == ours
        return None if is_same else f"{database} on {host}:{port}"

    def run(self, sql: str) -> Answer:
        with self.session.translating(), self.session.raw.cursor() as cursor:
            cursor.execute(sql)
            while cursor.nextset():
                pass
            if cursor.description is None:
                return Answer(None, [], cursor.rowcount, cursor.statusmessage)
            columns = [(column.name, column.type_code) for column in cursor.description]
            rows = [
                tuple(_plain(value, type) for value, (_, type) in zip(row, columns, strict=True))
                for row in cursor.fetchall()
            ]
            return Answer(columns, rows, cursor.rowcount, cursor.statusmessage)

    def with_values(self, sql: str, values: Any) -> str:
        with self.session.translating(), psycopg.ClientCursor(self.session.raw) as cursor:
            return cursor.mogrify(sql, values)

    def use_dbt_settings(self, *, is_local: bool) -> None:
        wanted = "select set_config('timezone', null, %s), set_config('search_path', %s, %s)"
        values = [is_local, self.manifest.target.get("search_path") or None, is_local]
        self.run(self.with_values(wanted, values))

    def as_local(self, statement: str, assignment: str) -> str:
        return f"set local {assignment}"

    @contextmanager
    def reading_only(self) -> Iterator[None]:
        """Make the transaction read-only. A savepoint's end lifts that again."""
        session = self.session
        with session.transaction(), session.savepoint():
            session.execute("set local transaction_read_only = on")
            yield
            session.execute("release savepoint etl_assets")

    def create_temporary_view(self, name: str, spare_name: str, select: str) -> Name:
        self.run(f"create temporary view {self.session.quote(name)} as {select}")
        return Name(self.session.value("select pg_my_temp_schema()::regnamespace::text"), name)

    def create_like(self, name: Name, model: Name, *, is_unlogged: bool) -> None:
        session, kind = self.session, "unlogged table" if is_unlogged else "table"
        like = f"like {session.table(model)} including defaults including generated"
        with session.transaction():
            session.execute(f"create {kind} {session.table(name)} ({like})")
            for column, sequence in self.identities(model).items():
                # As text, the name ties this table to no sequence, which a rebuild may drop.
                number = self.with_values("nextval(%s::text)", [sequence])
                altering = f"alter table {session.table(name)} alter {session.quote(column)}"
                self.run(f"{altering} set default {number}")
            self.engine.staging.close_to_readers(name)

    def identities(self, table: Name) -> dict[str, str]:
        found = self._catalog.ask(
            table,
            "select attname, pg_get_serial_sequence(attrelid::regclass::text, attname) as sequence "
            "from pg_attribute where attrelid = @table and attidentity <> '' and not attisdropped",
        )
        return {row.attname: row.sequence for row in found}

    def naming_sequences(self, staging: Name, target: Name) -> list[str]:
        session, renames = self.session, []
        for sequence in self._catalog.sequences(staging):
            if sequence.owned and PREFIX in sequence.name:
                stem = f"{target.table}_{sequence.column}_seq"
                names = (shorten(session, f"{stem}{number or ''}") for number in count())
                free = next(n for n in names if not self._catalog.is_taken(Name(target.schema, n)))
                renaming = f"alter sequence if exists {sequence.name} rename to"
                renames.append(f"{renaming} {session.quote(free)}")
        return renames

    def rewriting_triggers(self, table: Name) -> list[str]:
        # The two lowest bits of the type stand for FOR EACH ROW and BEFORE.
        found = self._catalog.ask(
            table,
            "select tgname from pg_trigger "
            "where tgrelid = @table and tgtype & 3 = 3 and tgenabled in ('O', 'A') order by 1",
        )
        return [name for (name,) in found]

    def is_stored_as(self, view: Name, select: str) -> bool:
        """Have the server word both queries, which also spells out their stars."""
        with self.testing():
            self.run(f"create temporary view {PREFIX}query as\n{select}\n")
            stored = "pg_get_viewdef(to_regclass(:view))"
            same = f"select {stored} = pg_get_viewdef('pg_temp.{PREFIX}query'::regclass)"
            return self.session.value(same, view=self.session.table(view)) is not False

    def has_changed(self, table: Name, staging: Name, fingerprint: str) -> bool:
        session = self.session
        made = "select age(xmin) from pg_class where oid = cast(:staging as regclass)"
        newer = f"select from {session.table(table)} where age(xmin) between 0 and ({made})"
        return bool(session.value(f"select exists ({newer})", staging=session.table(staging)))

    def clearing(self, request: PublishRequest, own: Collection[Name]) -> list[Action]:
        """List the drops of foreign keys. The swap itself leaves the rest behind."""
        found = self._catalog.ask(
            request.target,
            "select nspname, relname, conname from pg_constraint "
            "join pg_class c on c.oid = conrelid join pg_namespace n on n.oid = relnamespace "
            "where contype = 'f' and @table in (conrelid, confrelid)",
        )
        session = self.session
        drops = [
            f"alter table {session.table(Name(schema, name))} drop constraint {session.quote(key)}"
            for schema, name, key in found
            if Name(schema, name) in (request.target, *own) or name.startswith(PREFIX)
        ]
        return [partial(self.run, statement) for statement in drops]

    def outwait_old_readers(self, request: PublishRequest) -> None:
        if not (
            request.view
            or locks.outwait_snapshots(self._catalog, request.staged, request.lock_wait)
        ):
            cause = "a transaction with an older snapshot did not end within lock_wait. End it."
            raise Refusal(request.target, value_free(cause), transient=True)

    def may_break_views(self, table: Name, columns: Sequence[str]) -> bool:
        return bool(self._catalog.views_needing(table, columns))

    @contextmanager
    def minding_views(
        self,
        request: PublishRequest,
        other_select: Callable[[Name], str | None],
        give_up: Callable[[Name, DatabaseError], None],
    ) -> Iterator[None]:
        """Drop all views over the request's table, and then make them again.

        One that no longer works is first tried with its `other_select`. dbt's materialized views
        are given up at once, since filling one would keep the table locked.
        """
        catalog, session = self._catalog, self._catalog.session
        models = self.manifest.models.values()
        stored = {model.table for model in models if model.materialized == "materialized_view"}
        family = views.family_of(catalog, request.target, expendable=stored)[1:]
        names = [Name(view.schema, view.name) for view in family]
        saved = [views.SavedRelation(catalog, name) for name in names]
        drops = [
            f"drop {'materialized view' if view.kind == 'm' else 'view'} {session.table(name)}"
            for name, view in zip(names, family, strict=True)
        ][::-1]
        attempt = session.savepoint()(lambda: locks.take(session, drops, locks.moment(session)))
        self.engine.publisher.retry_on_lock([request], attempt)
        yield
        for name, view, kept in zip(names, family, saved, strict=True):
            if view.kind == "m":
                give_up(name, DatabaseError("it is a materialized view."))
                continue
            selects = [as_written(view.definition), *filter(None, [other_select(name)])]
            for select in selects:
                try:
                    with session.savepoint():
                        session.execute(kept.creating(select))
                        kept.restore()
                    break
                except DatabaseError as error:
                    if error.transient:
                        raise
                    if select is selects[-1]:
                        give_up(name, error)

    def before_post_hooks(self, target: Name, notes: Notes) -> None:
        self.session.execute("set local lock_timeout to default")


def _plain(value: Any, type: int = 0) -> Any:
    if type in _JSON_TYPES and isinstance(value, str):
        return json.loads(value)
    if isinstance(value, list):
        return [_plain(each) for each in value]
    standard = str | int | float | bytes | Decimal | dt.date | dt.time | dt.timedelta | None
    return value if isinstance(value, standard) else str(value)
