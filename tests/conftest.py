"""A test that asks for `db` or `site` runs on SQLite, unless it is marked `on(...)`."""

import os

import pytest
from hypothesis import settings

from tests import servers
from tests.site import Site

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

for name in ("DAGSTER_HOME", "DAGSTER_PG_URL", "ETL_ASSETS_PROJECT"):
    os.environ.pop(name, None)
os.environ["DAGSTER_DISABLE_TELEMETRY"] = "1"


def pytest_generate_tests(metafunc):
    if marker := metafunc.definition.get_closest_marker("on"):
        metafunc.parametrize("engine", marker.args)


@pytest.fixture
def engine():
    return "sqlite"


@pytest.fixture(scope="session")
def postgres():
    with servers.postgres() as server:
        yield server


@pytest.fixture(scope="session")
def mariadb():
    with servers.mariadb() as server:
        yield server


@pytest.fixture(scope="session")
def external():
    with servers.external(os.environ["ETL_TEST_URL"]) as server:
        yield server


@pytest.fixture
def db(engine, request, tmp_path):
    if engine == "sqlite":
        return servers.Database(f"sqlite:///{tmp_path / 'warehouse.db'}")
    return request.getfixturevalue(engine.removeprefix("generic-")).database()


@pytest.fixture
def site(db, engine, tmp_path):
    with Site(tmp_path, db, generic=engine.startswith("generic")) as made:
        yield made
