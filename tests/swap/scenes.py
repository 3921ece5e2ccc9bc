"""What the tests of the swap set up again and again."""

import threading
import uuid
from contextlib import contextmanager

import pytest

from etl_assets.errors import EtlError
from etl_assets.operations.review import approval_of
from etl_assets.operations.rollback import rollback
from etl_assets.pipeline.publish import swap
from tests.site import pair_table, pairs_csv

postgres_only = pytest.mark.on("postgres")
native = pytest.mark.on("sqlite", "postgres", "duckdb")

STATE = "select count(*), min(n), max(n) from t"


def define(site, **keys):
    site.define(tables={"t": pair_table(**keys)})


def publish_rows(site, count, n, **options):
    """Publish t with this many rows of one value. Returns the publication."""
    site.write("t.csv", pairs_csv(count, n))
    return site.publish(**options).publication


def stage_rows(site, count, n, **options):
    """Load and check t. Returns the run, for `swap_staged`."""
    site.write("t.csv", pairs_csv(count, n))
    site.stage("t", run := site.run(**options))
    return run


def swap_staged(run, name="t"):
    return swap(run, [run.project.tables[each] for each in run.project.partners(name)])


def roll_back(site, name="t"):
    run = site.run()
    return rollback(run, run.project.tables[name])


def approving(site, name="t", load=None, partners=()):
    """The run that would publish the held load."""
    run = site.run()
    named = [run.project.tables[each] for each in (name, *partners)]
    held, approval, _ = approval_of(run, named, load, "finance", "it is right")
    return site.run(held.date, approval=approval)


def approve(site, name="t", load=None, partners=()):
    return swap_staged(approving(site, name, load, partners), name)


def count_min_max(db):
    return db.rows(STATE)[0]


def stops(match):
    return pytest.raises(EtlError, match=match)


def role(db, *grants):
    """A PostgreSQL user, and what it is granted."""
    name = f"user_{uuid.uuid4().hex[:10]}"
    db.execute(f"create role {name} login", *(f"grant {grant} to {name}" for grant in grants))
    return name


def act_as(site, user, **options):
    site.connection = {"url": site.db.url.replace("postgres@", f"{user}@")} | options


@contextmanager
def watching(read):
    """Call `read` again and again meanwhile. The set gathers its answers and its errors."""
    seen, ended = set(), threading.Event()

    def repeat():
        while not ended.wait(0.002):
            try:
                seen.add(read())
            except Exception as error:
                seen.add(repr(error))

    reader = threading.Thread(target=repeat)
    reader.start()
    try:
        yield seen
    finally:
        ended.set()
        reader.join()


PAGES = """
import pyarrow as pa

def rows(context):
    for page in range(12):
        yield pa.table({"id": range(page * 100, page * 100 + 100)})
"""


def define_pages(site, source=PAGES, **keys):
    site.write("pages.py", source)
    table = {"source": {"python": "pages:rows"}, "key": "id", "streams": 3, **keys}
    site.define(tables={"t": table})
