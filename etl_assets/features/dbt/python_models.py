"""Has dbt run a Python model on DuckDB, which takes a connection of dbt's own to the file."""

from pathlib import Path
from typing import cast

from etl_assets.engines import Engine
from etl_assets.engines.duckdb.session import DuckdbSession
from etl_assets.engines.waiting import attempts
from etl_assets.errors import EtlError
from etl_assets.features.dbt.session import dbt_session
from etl_assets.project.dbt_manifest import Model
from etl_assets.run import Run


def materialize(run: Run, engine: Engine, model: Model, *, is_refreshed: bool) -> None:
    """Close the file and let dbt have it, within this process's turn, so that our workers wait."""
    session = cast(DuckdbSession, engine.session)
    settings, turn = session.settings, session.turn
    with dbt_session(run.project, engine, model.file, run.log, keeps_state=False) as dbt:
        dbt.open(model.id, {"full_refresh": True} if is_refreshed else {})
        for _ in attempts(session.stop, settings.lock_wait):
            session.ensure_schema(model.place[0])
            session.value("select 1")  # This waits for whoever has the file, and names them.
            session.stand_aside()
            # A turn covers all files, so one in memory holds it while the real one stays closed.
            nothing, wait = Path(":memory:"), settings.lock_wait
            try:
                with turn.using(
                    dbt, nothing, [False], settings.run_id, wait, session.stop, lambda *_: None
                ):
                    if dbt.ask("materialize_directly", dbt.manifest.extensions):
                        return
            finally:
                session.stand_aside()
    raise EtlError.value_free(
        f"dbt could not open {session.file.name} within lock_wait, as another process had it.",
        transient=True,
    )
