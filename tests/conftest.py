"""A test that asks for `db` or `site` runs on SQLite, unless it is marked `on(...)`."""

import gc
import http.server
import json
import os
import threading
import zlib
from collections import defaultdict

import pytest
from alembic.script import ScriptDirectory
from hypothesis import settings

from etl_assets import secrets
from tests import servers
from tests.site import THOROUGH, Site

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

for name in ("DAGSTER_HOME", "DAGSTER_PG_URL", "ETL_ASSETS_PROJECT"):
    os.environ.pop(name, None)
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each process would compile the package anew
os.environ["DAGSTER_DISABLE_TELEMETRY"] = "1"
gc.set_threshold(100_000)  # as the command does
if (memory := servers.folder_in_memory()) and not os.statvfs(memory).f_flag & os.ST_NOEXEC:
    os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", str(memory))  # the parent of each tmp_path


def _read_migrations_once():
    """Or each new run history would import all of Dagster's migrations, three times over."""
    read, known = ScriptDirectory.from_config, {}

    def from_config(config):
        place = config.get_main_option("script_location")
        return known.get(place) or known.setdefault(place, read(config))

    ScriptDirectory.from_config = staticmethod(from_config)


_read_migrations_once()


OTHER_POSTGRES = ["postgres14", "postgres18"]
ON_EVERY_POSTGRES = [
    *("test_adoption.py", "test_columns.py", "test_doctor.py", "test_nothing_lost.py"),
    *("test_rollback.py", "test_postgres_definitions.py", "test_publications.py"),
]
LONG_ON_POSTGRES = ["test_adoption.py", "test_columns.py", "test_nothing_lost.py"]
ON_BOTH_MYSQLS = [
    *("test_mariadb_managed.py", "test_mariadb_definitions.py"),
    *("test_model.py", "test_readers.py", "test_migrations.py", "test_stored.py"),
    "test_simulation.py",
]


TAKING_TURNS = [
    *("checks", "feeds", "modes", "rebuilds", "review", "runs", "safety", "simulation", "swap"),
    *("sources", "teams", "versions"),
]
"""The folders whose tests are about the product's logic more than about an engine."""
DUCKDB_MEETS_EVERY = 8


def pytest_generate_tests(metafunc):
    if marker := metafunc.definition.get_closest_marker("on"):
        is_about_catalog = metafunc.definition.path.name in ON_EVERY_POSTGRES
        more = OTHER_POSTGRES if is_about_catalog and "postgres" in marker.args else []
        if metafunc.definition.path.name in LONG_ON_POSTGRES and not THOROUGH:
            more = more[1:]
        engines = [*marker.args, *more]
        if {"mariadb", "mysql"} <= set(engines) and not THOROUGH:
            engines = [each for each in engines if each != _spared(metafunc.definition)]
        metafunc.parametrize("engine", engines)


def _spared(test):
    """One engine serves MariaDB and MySQL, so most tests meet only one of them, by their name."""
    if test.path.name in ON_BOTH_MYSQLS:
        return None
    return "mysql" if zlib.crc32(test.name.encode()) % 4 else "mariadb"


def _out_of_turn(items):
    """Yield what CI leaves out of a test on several servers.

    Each case meets SQLite and one server by turns, and at one turn in a round no server. Each
    server meets at least one case of a test that is about the swap or is simulated, or that only
    servers can run.
    """
    tests, on_sqlite = defaultdict(lambda: defaultdict(list)), set()
    for item in items:
        if item.get_closest_marker("on") and item.path.parent.name in TAKING_TURNS:
            test, engine = (item.path, item.originalname), item.callspec.params["engine"]
            if engine not in servers.FILES:
                tests[test][engine].append(item)
            elif engine == "sqlite":
                on_sqlite.add(test)
    for (path, name), by_server in tests.items():
        first = zlib.crc32(name.encode()) // 4  # The rest has chosen between MariaDB and MySQL.
        meets_all = path.parent.name in ("swap", "simulation") or (path, name) not in on_sqlite
        places = len(by_server) + (not meets_all and len(by_server) > 1)
        for server, cases in enumerate(by_server.values()):
            turns = range(first, first + max(len(cases), len(by_server) if meets_all else 1))
            own = {turn % len(cases) for turn in turns if turn % places == server}
            yield from (item for case, item in enumerate(cases) if case not in own)


def _duckdb_out_of_turn(items):
    """Yield DuckDB's cases that CI leaves out.

    It meets all the tests about engines, and one case of a share of the others, by their names.
    """
    tests = defaultdict(list)
    for item in items:
        params = item.callspec.params if hasattr(item, "callspec") else {}
        is_about_engines = item.path.parent.name == "engines"
        if "duckdb" in (params.get("engine"), params.get("origin")) and not is_about_engines:
            tests[item.path, item.originalname].append(item)
    for (_, name), cases in tests.items():
        turn, is_spared = divmod(zlib.crc32(name.encode()), DUCKDB_MEETS_EVERY)
        yield from (c for at, c in enumerate(cases) if is_spared or at != turn % len(cases))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A server takes long to start, so one process runs all the tests of each but the commonest.

    Tests that mostly wait come first, and others run meanwhile.
    """
    left_out = set() if THOROUGH else {*_out_of_turn(items), *_duckdb_out_of_turn(items)}
    items[:] = [item for item in items if item not in left_out]
    for item in items:
        engine = item.callspec.params.get("engine", "") if hasattr(item, "callspec") else ""
        if (server := engine.removeprefix("generic-")) in ("mariadb", "mysql", *OTHER_POSTGRES):
            item.add_marker(pytest.mark.xdist_group(server))
    items.sort(key=lambda item: item.path.name not in ("test_celery.py", "test_ui.py"))
    gc.freeze()  # Or each collection would search all that imports and pytest have made.


@pytest.fixture(autouse=True)
def _environment_is_restored():
    """Also the secrets, which would be masked in the texts of later tests."""
    before, masked = dict(os.environ), secrets._secrets
    yield
    secrets._secrets = masked
    os.environ.clear()
    os.environ.update(before)


@pytest.fixture
def engine():
    return "sqlite"


@pytest.fixture(scope="session")
def postgres():
    with servers.postgres() as server:
        yield server


@pytest.fixture(scope="session")
def postgres14():
    with servers.postgres(version=14) as server:
        yield server


@pytest.fixture(scope="session")
def postgres18():
    with servers.postgres(version=18) as server:
        yield server


@pytest.fixture(scope="session")
def mariadb():
    with servers.mariadb() as server:
        yield server


@pytest.fixture(scope="session")
def mysql():
    with servers.mysql() as server:
        yield server


@pytest.fixture(scope="session")
def external():
    with servers.external(os.environ["ETL_TEST_URL"]) as server:
        yield server


@pytest.fixture
def host(engine, request):
    """The server that holds `db`."""
    return request.getfixturevalue(engine.removeprefix("generic-"))


@pytest.fixture
def db(engine, request, tmp_path):
    if engine in servers.FILES:
        yield servers.file_database(engine, tmp_path)
        return
    host = request.getfixturevalue("host")
    yield (made := host.database())
    host.drop(made)


@pytest.fixture
def site(db, engine, tmp_path):
    with Site(tmp_path, db, generic=engine.startswith("generic")) as made:
        yield made


@pytest.fixture
def webhook():
    """A list of the messages received, with the Apprise `url` that reaches it."""

    class Messages(list):
        url = ""

    class Receiver(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            messages.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

        def log_message(self, *_):
            pass

    messages = Messages()
    with http.server.HTTPServer(("127.0.0.1", 0), Receiver) as server:
        messages.url = f"json://127.0.0.1:{server.server_port}/secret-token"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield messages
        server.shutdown()
