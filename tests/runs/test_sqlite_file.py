"""The ops of a run share a connection to a SQLite file, and nobody else can tell."""

import pytest

from tests.servers import Database
from tests.site import pair_table, pairs_csv

pytestmark = pytest.mark.on("sqlite")
COPYING = """
import shutil

def rows(context):
    shutil.copy(context.folder / "warehouse.db", context.folder / "copy.db")
    yield {"id": 1}
"""


@pytest.mark.parametrize(
    "step",
    [
        {"tasks": {"backup": {"shell": ["cp", "warehouse.db", "copy.db"], "after": ["t"]}}},
        {"tables": {"backup": {"source": {"python": "copying:rows"}, "after": ["t"]}}},
    ],
)
def test_a_copy_of_the_file_within_a_run_has_what_was_published(site, cli, step):
    site.write("t.csv", pairs_csv(3)), site.write("copying.py", COPYING)
    site.define(**step | {"tables": {"t": pair_table(), **step.get("tables", {})}})
    cli("run")
    assert Database(f"sqlite:///{site.folder / 'copy.db'}").value("select count(*) from t") == 3
    assert not (site.folder / "warehouse.db-wal").exists()


def test_what_a_task_sets_does_not_reach_the_next_table(site, db, cli):
    sql = "select like('a', 'A') as n"
    tasks = {"setting": {"sql": "pragma case_sensitive_like = on"}}
    site.define(tasks=tasks, tables={"t": {"source": {"sql": sql}, "after": ["setting"]}})
    cli("run")
    assert db.column("select n from t") == [1]
