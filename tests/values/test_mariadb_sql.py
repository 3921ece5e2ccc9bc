"""Users' SQL on MariaDB and MySQL: whole results, the client's collation, the project's zone."""

import datetime as dt
from zoneinfo import ZoneInfo

import pytest

from etl_assets.errors import EtlError

pytestmark = pytest.mark.on("mariadb", "mysql", "generic-mariadb")

CUT = "select cast('12abc' as signed) as n"
# Around midnight in winter and in summer, and the same local time twice as the clocks go back.
INSTANTS = ["2026-01-01 22:30", "2026-07-01 22:30", "2026-10-25 00:30", "2026-10-25 01:30"]


def model(site, sql, timezone="UTC", **keys):
    site.db.execute("drop table if exists t")
    site.define(timezone=timezone, tables={"t": {"source": {"sql": sql}, **keys}})
    assert site.publish().publication
    return site.db.rows("select * from t order by 1")


def create_events(db):
    rows = ", ".join(f"({id}, '{at}')" for id, at in enumerate(INSTANTS, 1))
    db.execute(
        "set time_zone = '+00:00'",
        "create table events (id int primary key, at timestamp(6) null, f float)",
        f"insert into events (id, at) values {rows}",
    )


def test_group_concat_and_recursion_give_their_whole_result(site):
    ids = "with recursive n(id) as (select 1 union all select id + 1 from n where id < 3000)"
    sql = f"{ids} select count(*) as n, length(group_concat(repeat('x', 400))) as size from n"
    for keys in ({}, {"types": {"n": "integer"}}):
        assert model(site, sql, **keys) == [(3000, 3000 * 401 - 1)]


def test_a_warning_of_an_altered_value_stops_every_path(site, db):
    create_events(db)
    for sql, keys in (
        (CUT, {}),
        (CUT, {"types": {"n": "integer"}}),
        (f"{CUT}, f from events", {"types": {"n": "integer"}}),  # A FLOAT has it prepared.
    ):
        with pytest.raises(EtlError, match="12abc"):
            model(site, sql, **keys)
    checks = {"v": {"value": CUT, "equals": 12}, "e": {"expect": "cast('1x' as signed) = n"}}
    site.define(
        tables={"t": {"source": {"sql": "select 1 as n"}, "checks": checks}},
        tasks={
            "out": {"export": {"sql": CUT, "to": "out.csv"}},
            "write": {
                "sql": [
                    "insert into events (id) values (9)",
                    "insert ignore into events (id) values ('1x')",
                ]
            },
        },
    )
    assert site.publish().failed == ["v", "e"]
    for task in ("out", "write"):
        with pytest.raises(EtlError, match="cut or altered"):
            site.perform(task)
    assert db.value("select count(*) from events") == 4 and not (site.folder / "out.csv").exists()


def test_harmless_warnings_stop_nothing(site, db):
    create_events(db)
    script = [
        "create table if not exists events (id int)",
        "insert ignore into events (id) values (1), (5)",
    ]
    site.define(tasks={"write": {"sql": script}})
    site.perform("write")
    sql = "select count(*) as n, 1 / 0 as q, binary 'a' = 'A' as b from events"
    assert model(site, sql, types={"n": "integer"}) == [(5, None, 0)]


def test_text_compares_as_in_the_client_also_in_a_view_and_a_check(site, db):
    sql = "select count(*) as n from (select 'EU' as zone) z where zone = 'eu'"
    checks = {"same": {"value": sql, "equals": 1}}
    assert model(site, sql, checks=checks) == model(site, sql, types={"n": "integer"}) == [(1,)]
    assert model(site, sql, view=True) == db.rows(sql) == [(1,)]


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "Europe/Berlin"])
def test_sql_sees_local_times_and_a_timestamp_is_still_its_instant(site, db, zone):
    create_events(db)
    instants = [dt.datetime.fromisoformat(at) for at in INSTANTS]
    local = [at.replace(tzinfo=dt.UTC).astimezone(ZoneInfo(zone)) for at in instants]
    sql = (
        "select e.id, date(seen) as day, hour(seen), seen, f from (select *, at seen from events) e"
    )
    rows = model(site, sql, zone, types={"seen": "timestamptz"})
    assert [row[1:4] for row in rows] == [
        (there.date(), there.hour, at) for there, at in zip(local, instants, strict=True)
    ]
    late = f"select id from events where at between '{local[1]:%F %R}' and '{local[1]:%F %R}'"
    assert model(site, f"{late} or at = '{local[0]:%F %R}'", zone) == [(1,), (2,)]
    ((hours,),) = model(site, "select timestampdiff(hour, utc_timestamp(), now()) as h", zone)
    assert dt.timedelta(hours=hours) == dt.datetime.now(ZoneInfo(zone)).utcoffset()


@pytest.mark.parametrize("source", ["sql", "table"])
def test_a_cursor_on_a_timestamp_skips_no_row(site, db, source):
    create_events(db)
    newer = "select * from events where at > coalesce(:cursor, '2000-01-01')"
    table = {"mode": "merge", "key": "id", "cursor": "at", "types": {"at": "timestamptz"}}
    table["source"] = {source: newer if source == "sql" else "events"}
    site.define(timezone="America/New_York", tables={"t": table})
    site.publish()
    db.execute("set time_zone = '+00:00'", "insert into events values (5, '2026-10-25 01:31', 0)")
    assert site.publish().load.extracted == (1 if source == "sql" else 2)
    assert db.value("select max(at) from t") == dt.datetime(2026, 10, 25, 1, 31)


def test_what_needs_the_zone_by_name_stops_until_the_server_has_it(site, db, host):
    create_events(db)
    db.execute("create view days as select id, date(at) as day, at from events where id < 3")
    sql, typed = "select day, at from days", {"at": "timestamptz"}
    with pytest.raises(EtlError, match="mysql_tzinfo_to_sql"):
        model(site, sql, "Europe/Paris", types=typed)
    site.connection["url"] += "?init_command=set+time_zone='%2B00:00'"
    assert [day.day for day, _ in model(site, sql, "Europe/Paris", types=typed)] == [1, 1]
    site.connection["url"] = db.url
    host.admin.execute(
        "replace into mysql.time_zone values (1, 'N')",
        "replace into mysql.time_zone_name values ('Europe/Rome', 1)",
        "replace into mysql.time_zone_transition_type values (1, 0, 3600, 0, 'CET'), "
        "(1, 1, 7200, 1, 'CEST')",
        "replace into mysql.time_zone_transition values (1, 1774746000, 1), (1, 1792890000, 0)",
    )
    assert model(site, sql, "Europe/Rome", types=typed) == [
        (dt.date(2026, 1, 1), dt.datetime(2026, 1, 1, 22, 30)),
        (dt.date(2026, 7, 2), dt.datetime(2026, 7, 1, 22, 30)),
    ]


def test_a_task_writes_local_times_and_keeps_a_zone_that_it_sets(site, db):
    create_events(db)
    script = [
        "replace into events (id, at) values (5, '2026-01-10 12:00'), (6, '2026-07-10 12:00')",
        "update events set at = '2026-07-10 13:00' where date(at) = '2026-07-02'",
        "set time_zone = '+05:00'",
        "insert into events (id, at) values (7, '2026-07-10 12:00')",
    ]
    site.define(timezone="Europe/Berlin", tasks={"write": {"sql": script}})
    site.perform("write")
    hours = "select floor(unix_timestamp(at) / 3600) % 24 from events where id in (2, 5, 6, 7)"
    assert db.column(hours) == [11, 11, 10, 7]


def test_a_date_in_utc_compares_rightly_with_what_is_computed_from_a_timestamp(site, db):
    create_events(db)
    db.execute("set time_zone = '+00:00'", "replace into events values (5, '2026-03-01 05:30', 0)")
    for condition in (
        "at - interval 1 minute between :period_start_utc and :period_start_utc + interval 1 hour",
        "at >= :period_start_utc and at < :period_end and (at < current_date or id = 5)",
    ):
        assert model(site, f"select id from events where {condition}", "America/New_York") == [(5,)]


def test_a_division_by_zero_gives_null_in_a_table_that_the_server_builds(site, db):
    create_events(db)
    assert model(site, "select id, 1 / (id - 1) as q from events where id = 1") == [(1, None)]


@pytest.mark.parametrize("keys", [{}, {"types": {"id": "integer"}}])
def test_a_timestamp_that_is_mixed_with_other_times_is_the_local_time_of_its_day(site, db, keys):
    create_events(db)
    db.execute("alter table events add plain datetime", "delete from events where id > 2")
    local = [dt.datetime(2026, 1, 1, 23, 30), dt.datetime(2026, 7, 2, 0, 30)]
    values = [
        "coalesce(at, plain)",
        "ifnull(plain, at)",
        "coalesce(at, now())",
        "coalesce(at, '2000-01-01')",
        "greatest(at, cast('2000-01-01' as datetime))",
        "least(at, at)",
        "if(id > 0, at, plain)",
        "coalesce(plain, (select max(at) from events i where i.id = e.id))",
    ]
    columns = ", ".join(f"{value} as c{number}" for number, value in enumerate(values))
    rows = model(site, f"select id, {columns} from events e", "Europe/Berlin", **keys)
    assert [{str(value)[:19] for value in row[1:]} for row in rows] == [{str(at)} for at in local]
    union = "select id, at from events union all select id, plain from events where id = 0"
    assert model(site, union, "Europe/Berlin", **keys) == list(enumerate(local, 1))
    kept = "coalesce(at, at) a, case when id > 0 then at end b, nullif(at, null) c"
    kept += ", lag(at, 0) over (order by id) d, coalesce(at, plain) e, ifnull(at, '2000-01-01') f"
    types = dict.fromkeys("abcdef", "timestamptz")
    rows = model(site, f"select id, {kept} from events", "Europe/Berlin", types=types)
    assert set(rows[1][1:]) == {dt.datetime(2026, 7, 1, 22, 30)}


def define_ours(site, zone, sql="select 1 as n", ours=None, tasks=None, more=None, **keys):
    """Define `o`, with the instants of `events` in a timestamptz, and a model."""
    site.write("o.csv", "id,t\n" + "".join(f"{n},{at}Z\n" for n, at in enumerate(INSTANTS, 1)))
    table = {"source": {"csv": "o.csv"}, "columns": {"id": "integer", "t": "timestamptz"}}
    tables = {"o": table | (ours or {}), "t": {"source": {"sql": sql}, **keys}}
    site.define(timezone=zone, tables=tables | (more or {}), tasks=tasks or {})


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "Europe/Berlin"])
def test_our_timestamptz_is_an_instant_with_the_projects_day(site, db, zone):
    create_events(db)
    soon = "(select utc_timestamp() + interval 9 minute as t)"
    answers = {
        "select sum(o.id = e.id) * count(*) from events e join o on o.t = e.at": 16,
        "select id from o where date(t) = '2026-07-02'": 2,
        "select id from o where t >= '2026-07-02' and t < '2026-07-03'": 2,
        "select id from o where coalesce(t, '9999-12-31') between '2026-07-02' and '2026-07-03'": 2,
        "select id from o where case when id then t end between '2026-07-02' and '2026-07-03'": 2,
        "select id from o where (t, id) in (select max(t), max(id) from o)": 4,
        "select id from o where (id, t) in (select max(id), max(t) from o)": 4,
        "select id from o where t <= all (select t from o)": 1,
        "select count(nullif(t, t)) from o": 0,
        f"select t > current_timestamp and t > current_timestamp() from {soon} s": 1,
        "select hour(convert_tz(t, '+00:00', '+01:00')) from o where id = 1": 23,
        f"select t between now() and now() + interval 10 minute from {soon} s": 1,
        "select timestampdiff(hour, t, utc_timestamp()) - timestampdiff(hour, "
        "'2026-07-01 22:30', utc_timestamp()) from o where id = 2": 0,
    }
    columns = ", ".join(f"({sql}) as a{number}" for number, sql in enumerate(answers))
    write = ["update o set t = now() where id = 1", "update o set t = t + interval 1 hour"]
    define_ours(site, zone, f"select {columns}", tasks={"write": {"sql": write}})
    assert site.publish("o").publication and site.publish().publication
    assert dict(zip(answers, db.rows("select * from t")[0], strict=True)) == answers
    site.perform("write")
    assert (
        db.value(
            "select round(timestampdiff(minute, utc_timestamp(), max(t)) / 60) from o where id = 1"
        )
        == 1
    )


@pytest.mark.on("mariadb")
def test_sql_stops_where_our_timestamptz_cannot_be_brought_to_the_other_times_zone(site, db):
    create_events(db)
    define_ours(site, "Europe/Berlin")
    site.publish("o")
    db.execute("create table plain (t datetime)", "create view days as select date(t) d from o")
    for sql in (
        "select id from o join plain p on p.t = o.t",
        "select id from o join (select at as t from events) e using (t)",
        "select * from o union all select id, at from events",
        "select id from o where (id, t) in (select id, at from events)",
        "select * from days",
    ):
        define_ours(site, "Europe/Berlin", sql, reads=["o"])
        with pytest.raises(EtlError, match="run in UTC"):
            site.publish()


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "Europe/Berlin"])
def test_the_condition_of_deletes_sees_local_times(site, db, zone):
    when = "date(t) = '2026-07-02' or id = 1 and timestampdiff(minute, utc_timestamp(), now()) > 30"
    define_ours(site, zone, ours={"mode": "merge", "key": "id", "deletes": {"when": when}})
    site.publish("o")
    assert db.column("select id from o order by id") == [3, 4]


@pytest.mark.parametrize("keys", [{}, {"types": {"id": "integer"}}, {"view": True}])
def test_an_instant_that_a_model_passes_on_keeps_the_projects_day(site, db, keys):
    sql = (
        "select id, t as bare, max(t) as most, coalesce(t, '9999-12-31') as filled, "
        "case when id > 0 then t end as chosen from o where id = 2 group by id, t "
        "union all select id, t, t, t, t from o where id = 0"
    )
    days = "select date(bare) a, date(most) b, date(filled) c, date(chosen) d from t"
    define_ours(site, "Europe/Berlin", sql, more={"days": {"source": {"sql": days}}}, **keys)
    assert all(site.publish(name).publication for name in ("o", "t", "days"))
    assert db.rows("select * from days") == [(dt.date(2026, 7, 2),) * 4]


def test_an_instant_that_becomes_text_is_a_local_time(site, db):
    define_ours(site, "Asia/Tokyo", "select coalesce(t, '') as said from o where id = 2")
    assert site.publish("o").publication and site.publish().publication
    assert db.value("select said from t").startswith("2026-07-02 07:30")


def test_a_published_datetime_becomes_an_instant_with_its_next_load(site, db):
    days = {"days": {"source": {"sql": "select date(at) as d from t"}}}
    for value in ("cast('2000-01-01' as datetime(6))", "max(t)"):
        sql = f"select id, {value} as at from o where id = 2 group by id"
        define_ours(site, "Asia/Tokyo", sql, more=days, mode="merge", key="id")
        for name in ("o", "t", "days"):
            site.publish(name)
    assert db.value("select d from days") == dt.date(2026, 7, 2)


@pytest.mark.on("mariadb", "mysql")
def test_the_condition_of_deletes_compares_text_as_the_published_column_does(site, db):
    db.execute(
        "create table t (id int primary key, state varchar(9) collate utf8mb4_general_ci)",
        "insert into t values (1, 'open'), (2, 'open')",
    )
    site.write("t.csv", "id,state\n1,GONE\n2,OPEN\n")
    table = {"source": {"csv": "t.csv"}, "columns": {"id": "integer", "state": "varchar(9)"}}
    merging = {"mode": "merge", "key": "id", "deletes": {"when": "State = 'gone'"}}
    site.define(tables={"t": table | merging})
    assert site.publish().publication
    assert db.rows("select * from t") == [(2, "OPEN")]


def test_an_instant_of_an_earlier_release_is_local_where_declared_and_else_a_stop(site, db):
    site.write("a.csv", "at\n2026-03-01 22:30Z\n")
    tables = {
        "a": {"source": {"csv": "a.csv"}, "columns": {"at": "timestamptz"}},
        "b": {"source": {"sql": "select max(at) as at from a"}},
        **{f"{n}_day": {"source": {"sql": f"select date(at) as day from {n}"}} for n in "ab"},
    }
    site.define(timezone="Asia/Tokyo", tables=tables)
    site.publish("a"), site.publish("b")
    old = "json_set(json_remove(record, '$.text_types'), '$.has_text_types', false)"
    db.execute(f"update _etl_provenance set record = {old}", "alter table b modify at datetime(6)")
    with pytest.raises(EtlError, match=r"whether b\.at holds UTC\. Load b again"):
        site.publish("b_day")
    site.publish("a_day"), site.publish("b"), site.publish("b_day")
    assert db.column("select day(day) from a_day union all select day(day) from b_day") == [2, 2]
