"""The work of a period or a merge, as each database counts it, against the size of the table."""

import datetime as dt

import pytest
import sqlalchemy as sa

from tests.servers import eventually
from tests.site import DAY

ROWS = 40_000
COLUMNS = {"id": "integer", "at": "date", "n": "integer"}
CHECKS = {"once": {"unique": "id"}, "known": {"expect": "n = 1"}}
TABLES = {
    "period": {
        "period": {"column": "at", "every": "day"},
        "checks": CHECKS | {"steady": {"max_shrink": "50%"}},
    },
    "merge": {"mode": "merge", "cursor": "at", "checks": CHECKS},
}


def sqlite_meter(db, request):
    """Steps of its virtual machine, of which a scan takes several for each row."""
    ticks = []

    def attach(connection, _):
        connection.set_progress_handler(lambda: ticks.append(1), 100)

    sa.event.listen(sa.pool.Pool, "connect", attach)
    request.addfinalizer(lambda: sa.event.remove(sa.pool.Pool, "connect", attach))
    return lambda: 100 * len(ticks)


def postgres_meter(db, request):
    """Rows and index entries read. A session reports them as it ends."""
    others = (
        "select 1 from pg_stat_activity where datname = current_database() "
        "and pid <> pg_backend_pid()"
    )
    read = (
        "select sum(pg_stat_get_tuples_returned(oid)) from pg_class where oid = 't'::regclass "
        "or oid in (select indexrelid from pg_index where indrelid = 't'::regclass)"
    )

    def work():
        db.end_other_sessions()
        eventually(lambda: not db.rows(others))
        return db.value(read)

    return work


def mariadb_meter(db, request):
    db.execute("set global userstat = 1")
    return lambda: db.value(
        "select coalesce(sum(rows_read), 0) from information_schema.table_statistics "
        "where table_schema = database() and table_name = 't'"
    )


def mysql_meter(db, request):
    return lambda: db.value(
        "select coalesce(sum(count_read), 0) "
        "from performance_schema.table_io_waits_summary_by_table "
        "where object_schema = database() and object_name = 't'"
    )


METERS = {
    "sqlite": sqlite_meter,
    "postgres": postgres_meter,
    "mariadb": mariadb_meter,
    "mysql": mysql_meter,
}


@pytest.mark.on(*METERS)
@pytest.mark.parametrize("kind", TABLES)
def test_a_small_load_does_not_read_a_large_table(site, engine, kind, request):
    table = {"source": {"csv": "t.csv"}, "columns": COLUMNS, "key": "id"}
    site.define(tables={"t": table | TABLES[kind]})
    work = METERS[engine](site.db, request)

    def cost(date, ids):
        site.write("t.csv", "id,at,n\n" + "".join(f"{id},{date},1\n" for id in ids))
        assert site.publish(date=date).publication
        return work()

    cost(DAY, range(ROWS))
    tomorrow = DAY + dt.timedelta(days=1)
    before = cost(tomorrow, range(-10, 0))
    after = cost(tomorrow, range(-15, -5))
    assert 0 < after - before < ROWS / 2
