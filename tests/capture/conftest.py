"""A source database, `erp`, on a server that keeps a log."""

import pytest

from tests.capture import scenes


@pytest.fixture(scope="session")
def logging_mariadb():
    with scenes.logging_mariadb() as server:
        yield server


@pytest.fixture
def origin():
    return "postgres"


@pytest.fixture
def server(origin, request):
    return request.getfixturevalue(origin)


@pytest.fixture
def erp(server):
    yield (made := server.database())
    server.drop(made)


@pytest.fixture
def mirror(site, erp):
    return scenes.Mirror(site, erp)


@pytest.fixture
def shop(mirror, erp):
    """A copy of orders and items, once published. It holds a load in which some v is above 5."""
    scenes.create_shop(erp)
    mirror.define(tables={"orders": {"checks": {"small": {"range": "v", "max": 5}}}})
    assert not mirror.run().warnings
    return mirror
