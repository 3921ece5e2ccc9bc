"""dbt takes seconds to start and to parse, so tests share a project, and its two databases."""

import json
import shutil

import pytest

from tests import servers
from tests.dbt import scenes
from tests.site import THOROUGH, Site

VERSIONS = ["1.11", "1.10"] if THOROUGH else ["1.11"]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if scenes.HERE in item.path.parents:
            item.add_marker(pytest.mark.xdist_group("dbt"))


@pytest.fixture(scope="session", params=VERSIONS)
def python(request):
    return scenes.python_with_dbt(request.param)


@pytest.fixture(scope="session")
def oracle(python, tmp_path_factory):
    started = scenes.Oracle(python, tmp_path_factory.mktemp("oracle"))
    with started.process:
        yield started


class Shop(Site):
    """The project in `shop/`. `db` is ours to build, and `theirs` is dbt's."""

    def __init__(self, folder, python, db, theirs):
        super().__init__(folder, db)
        self.theirs, self.dbt_folder = theirs, folder / "shop"
        self.schema = "main" if db.kind == "duckdb" else "public"
        self.keys = {"project": "shop", "python": python, "unchecked": ["cached"]}
        self.keys["vars"] = {"begin": scenes.BEGIN}
        shutil.copytree(scenes.HERE / "shop", self.dbt_folder)
        scenes.write_profile(self.dbt_folder, "shop", ours=db, theirs=theirs)

    def define(self, **keys):
        super().define(**{"dbt": self.keys, **keys})

    def pass_day(self, day):
        for db in (self.db, self.theirs):
            db.execute(*scenes.DAYS[day])

    def dbt_build(self, oracle, *options, target="theirs"):
        own = ["--target", target, "--vars", json.dumps(self.keys["vars"])]
        return oracle.run(self.dbt_folder, "build", *own, *options)


@pytest.fixture
def engine():
    return "postgres"


@pytest.fixture(scope="session")
def _duckdb_shop(python, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dbt")
    ours, theirs = (servers.file_database("duckdb", folder, name) for name in ("ours", "theirs"))
    with Shop(folder, python, ours, theirs) as made:
        yield made


@pytest.fixture(scope="session")
def _postgres_shop(python, postgres, tmp_path_factory):
    ours, theirs = postgres.database(), postgres.database()
    if not ours.rows("select from pg_roles where rolname = 'shop_reader'"):
        ours.execute("create role shop_reader")
    for db in (ours, theirs):  # dbt's SQL runs in the server's zone, and not in the project's.
        db.execute(f"alter database {db.url.rpartition('/')[2]} set timezone = 'Asia/Tokyo'")
    with Shop(tmp_path_factory.mktemp("dbt"), python, ours, theirs) as made:
        yield made


@pytest.fixture
def shop(engine, python, request):
    """The shop on its first day, with nothing built."""
    made = request.getfixturevalue(f"_{engine}_shop")
    for db in (made.db, made.theirs):
        scenes.empty(db)
    made.environment = None
    made.define()
    made.pass_day(0)
    return made
