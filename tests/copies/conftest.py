"""A source database, `erp`, beside the site's own."""

import pytest

from tests import servers


@pytest.fixture
def origin():
    """The source's engine."""
    return "sqlite"


@pytest.fixture
def erp(origin, request, tmp_path):
    if origin == "sqlite":
        made = servers.Database(f"sqlite:///{tmp_path / 'erp.db'}")
        made.rows("pragma journal_mode = wal")
    elif origin == "duckdb":
        made = servers.file_database(origin, tmp_path, "erp")
    else:
        host = request.getfixturevalue(origin.removeprefix("generic-"))
        made = host.database()
        request.addfinalizer(lambda: host.drop(made))
    made.connection = {"url": made.url, "engine": "generic" if "generic" in origin else "auto"}
    return made
