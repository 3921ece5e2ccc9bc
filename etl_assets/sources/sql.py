"""A SELECT, streamed from another database, or from the table's own to be held to its columns."""

from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from typing import cast

from etl_assets.engines import Engine, capabilities_of
from etl_assets.engines.guarding import guarding_production
from etl_assets.engines.partners import Partners
from etl_assets.engines.session import Binds
from etl_assets.errors import DatabaseError, reworded
from etl_assets.ledger.recorded_types import connect
from etl_assets.project.model.sources import SqlSource
from etl_assets.project.sql import statements
from etl_assets.sources import files, typed
from etl_assets.sources.request import Chunk, Request


def read(request: Request) -> Iterator[Chunk]:
    project, context, source = request.project, request.context, request.table.source
    source, home = cast(SqlSource, source), project.connection_of(request.table)
    connection = source.connection or home
    partners = context.partners if connection == home else Partners()
    with connect(
        project, connection, request.stop, read_only=True, run_id=context.run_id
    ) as engine:
        dialect = engine.session.dialect
        sql = partners.redirect(engine, statements.one(project.sql_text(source.sql), dialect))
        yield from chunks(request, engine, (sql, {**context.binds, **partners.binds}))


def chunks(
    request: Request, engine: Engine, *queries: tuple[str, Binds]
) -> Generator[Chunk, None, None]:
    """Yield the rows of queries that have the same columns, held to the table's columns."""
    project, dialect = request.project, engine.session.dialect
    connection, home = engine.session.settings.name, project.connection_of(request.table)
    # The generic engine keeps as plain text what PostgreSQL's own gives a type.
    is_native = capabilities_of(project, home).tells_text_types
    origin = typed.Origin(
        connection,
        naive_zone=None if dialect.has_zoned_type else "UTC",
        decimals_are_floats=not dialect.has_decimal_type,
        enforces_types=engine.capabilities.enforces_types,
        has_loose_json=dialect.has_loose_json,
        is_like_target=dialect.stores_nan and is_native and dialect is project.dialect_of(home),
    )

    def parts() -> Generator[typed.Part, None, None]:
        for sql, binds in queries:
            with (
                guarding_production(engine.session, sql),
                closing(engine.session.extract(sql, binds)) as batches,
            ):
                yield from (typed.Part(origin, rows) for rows in batches)

    with naming_the_source(engine), closing(parts()) as read:
        yield from files.paced(typed.chunks(request, read))


@contextmanager
def naming_the_source(engine: Engine) -> Iterator[None]:
    try:
        yield
    except DatabaseError as error:
        connection, database = engine.session.settings.name, engine.session.settings.url.database
        place = connection if database == connection else f"{connection} ({database})"
        error.args = (reworded(error, lambda cause: f"reading from {place}: {cause}"),)
        raise
