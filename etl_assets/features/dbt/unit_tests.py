"""Has dbt run one of its unit tests, in a transaction that is rolled back."""

import json
from collections import Counter
from typing import Any

from etl_assets.engines import connect
from etl_assets.engines.session import rolled_back
from etl_assets.features.dbt.session import dbt_session
from etl_assets.run import Run

Rows = list[dict[str, Any]]


def differences(run: Run, id: str) -> tuple[bool, Rows, Rows]:
    """Give whether it has passed, the expected rows that are missing, and the unexpected ones."""
    project = run.project
    with (
        connect(project, project.target or next(iter(project.connections)), run.stop) as engine,
        dbt_session(project, engine, id) as dbt,
        rolled_back(engine.session),
    ):
        dbt.backend.use_dbt_settings(is_local=True)
        dbt.open(id)
        diff = dbt.ask("unit_test")
    if not diff:
        return True, [], []
    actual, expected = (Counter(map(json.dumps, rows)) for rows in diff)
    missing, unexpected = (expected - actual).elements(), (actual - expected).elements()
    return False, list(map(json.loads, missing)), list(map(json.loads, unexpected))
