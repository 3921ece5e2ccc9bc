"""Writes a DuckDB file anew. Deleted rows otherwise stay in its row groups and free blocks."""

import os
import shutil
from contextlib import ExitStack, suppress
from pathlib import Path

from etl_assets.engines.duckdb.session import DuckdbSession
from etl_assets.engines.duckdb.spelling import literal
from etl_assets.errors import EtlError

_COPY = "_etl_anew"
_DEFINITIONS = " union all ".join(
    f"select database_name, schema_name, {what}, comment from duckdb_{kind}()"
    for kind, what in {
        "tables": "table_name",
        "views": "view_name",
        "indexes": "index_name",
        "sequences": "sequence_name",
        "triggers": "trigger_name",
        "columns": "concat_ws(' ', table_name, column_name, data_type, column_default)",
    }.items()
)


def write_anew(session: DuckdbSession) -> None:
    """Copy the database into a new file, which takes the old one's place while we hold both."""
    file, turn = session.file, session.turn
    fresh = file.with_name(f"{file.name}.anew")
    with ExitStack() as stack, session.connected() as connection:
        stack.enter_context(turn.changing)
        if turn.is_shared(connection):  # It would go on writing to the old file.
            raise EtlError.value_free(
                f"other code in this process has {file.name} open, which keeps the deleted rows "
                "in it. Close that connection, and erase again."
            )
        stack.callback(turn.close)
        stack.callback(_remove, fresh)
        _remove(fresh)
        _copy(session, fresh)
        shutil.copymode(file, fresh)
        with suppress(PermissionError):
            os.chown(fresh, file.stat().st_uid, file.stat().st_gid)
        fresh.replace(file)


def _copy(session: DuckdbSession, fresh: Path) -> None:
    ((own, tags),) = session.rows(
        "select database_name, tags from duckdb_databases() "
        "where database_name = current_database()"
    )
    version = literal(tags["storage_version"].rstrip("+"))  # so that the same clients can read it
    session.execute(f"attach {literal(str(fresh))} as {_COPY} (storage_version {version})")
    fresh.chmod(0o600)
    session.execute(f"copy from database {session.quote(own)} to {_COPY}")
    triggers = "select schema_name, sql from duckdb_triggers() where database_name = :own"
    for schema, statement in session.rows(triggers, own=own):  # The copy leaves them out.
        session.execute(f"use {_COPY}.{session.quote(schema)}")
        session.execute(statement)
    found = session.rows(_DEFINITIONS)
    old, new = ({tuple(row[1:]) for row in found if row[0] == name} for name in (own, _COPY))
    if lost := old - new:
        raise EtlError.value_free(
            f"the deleted rows are still in {session.file.name}, since DuckDB's copy of it lacks "
            f"{min(each[1] for each in lost)}. Drop that, and erase again."
        )
    for name in (session.quote(own), _COPY):
        session.execute(f"checkpoint {name}")


def _remove(file: Path) -> None:
    for each in (file, Path(f"{file}.wal")):
        each.unlink(missing_ok=True)
