"""An erased person is found nowhere, and does not come back."""

import datetime as dt
import os
import pwd
from dataclasses import replace

import pytest

from etl_assets.errors import DatabaseError
from etl_assets.ledger import Ledger
from etl_assets.operations import erase as erasing
from etl_assets.operations.erase import downstream, lifting, places
from etl_assets.pipeline.messages import readers_see
from tests.site import DAY, THOROUGH, everywhere
from tests.swap.scenes import approve, native, roll_back, stage_rows, stops, swap_staged
from tests.versions.scenes import (
    ANN,
    BO,
    KEY,
    PEOPLE,
    api,
    exported,
    hashed,
    holding,
    kept,
    people,
    publish_people,
)

SMALL = {"small": {"range": "n", "max": 5}}


def erase(site, column="email", value=ANN, name="t", dry_run=False):
    """Erase without opening the run history."""
    run = replace(site.run(), reason="asked")
    return erasing.erase(run, run.project.tables[name], column, value, dry_run=dry_run)


@everywhere
@pytest.mark.parametrize("mode", ["merge", *["replace"] * THOROUGH])
def test_every_kept_state_is_as_if_it_had_never_had_the_rows(site, db, mode):
    deletes = {"deletes": {"missing": True}} if mode == "merge" else {}
    site.define(versions=5, tables={"t": people(mode=mode, checks=SMALL, max_rejects=0, **deletes)})
    states = [
        [f"1,{ANN},1", f"2,{BO},1"],
        [f"1,{BO},2", f"2,{ANN},2", f"777123,{ANN},2"],
        [f"1,{BO},3", f"3,{ANN},3"],
    ]
    loads = [publish_people(site, *rows).publication.load_id for rows in states]
    assert publish_people(site, f"1,{BO},9", f"3,{ANN},9").failed == ["small"]
    planned = erase(site, dry_run=True)
    assert "t" in holding(site, ANN)
    assert erase(site).places == planned.places
    assert {each.place for each in planned.places} >= {"the table", "its samples"}
    assert holding(site, ANN) == holding(site, "777123", in_files=False) == []
    for load, rows in zip(loads, states, strict=True):
        assert exported(site, load)[1] == [row.split(",") for row in rows if ANN not in row]
    approve(site)
    assert db.rows("select * from t") == [(1, BO, 9)]
    loaded = publish_people(site, f"1,{BO},1", f"3,{ANN},x", f"4,{ANN},1").load
    assert (loaded.extracted, loaded.written, loaded.suppressed) == (3, 1, 2)
    roll_back(site)
    assert holding(site, ANN) == []


def test_a_feed_with_no_key_and_a_table_of_periods_can_still_be_rolled_back(site, db):
    columns = {"day": "date"} | PEOPLE
    feed = {"source": {"csv": "in/*.csv", "only_new": True}, "columns": columns, "mode": "append"}
    days = {
        "source": {"csv": "in/%d.csv"},
        "columns": columns,
        "period": {"column": "day", "every": "day"},
    }
    site.define(versions=3, tables={"t": feed, "u": days})
    for day in (DAY, DAY + dt.timedelta(days=1)):
        site.write(f"in/{day:%d}.csv", f"day,id,email,n\n{day},1,{ANN},1\n{day},2,{BO},1\n")
        site.publish(), site.publish("u", date=day), site.publish("u", date=day)
    for name in "tu":
        erase(site, "id", "01", name), roll_back(site, name)
    assert holding(site, ANN) == []
    assert (db.column("select id from t"), db.column("select id from u")) == ([2], [2, 2])


@native
def test_the_tables_that_are_built_from_it_are_rebuilt_and_lose_their_versions(site, db):
    def model(sql, **keys):
        return {"source": {"sql": sql}} | keys

    tables = {
        "t": people(),
        "v": model("select id as person, email from t", view=True),
        "past": model("select person, upper(email) as shout from v", key="person", mode="history"),
        "first_one": model("select email from t where id = 1"),
        "total": model("select count(id) as id from t", key="id", mode="merge"),
    }
    site.define(versions=3, tables=tables)
    for other in (BO, "cy@example.org"):
        publish_people(site, f"1,{ANN},1", f"2,{other},1")
        for name in list(tables)[1:]:
            site.publish(name)
    report = erase(site)
    assert (
        sorted(report.rebuilt) == ["first_one", "past"]
        and "approve total" in report.pending["total"]
    )
    assert holding(site, ANN) == holding(site, ANN.upper()) == []
    assert db.column("select person from past") == [2, 2]
    approve(site, "total")
    assert db.column("select id from total") == [1]
    assert kept(site, "first_one") == kept(site, "total") == [True, False, False]


@pytest.mark.on("sqlite", *["postgres", "mariadb", "duckdb"] * THOROUGH)
def test_it_reaches_each_environment(site, db, engine):
    tables = {"t": people(), "m": {"source": {"sql": "select email from t"}}}
    schemas = {name: f"{name}_{os.getpid()}" for name in ("own", "above", "unused")}
    environments = {name: {"schema": schema} for name, schema in schemas.items()}
    site.define(tables=tables, environments=environments | {"pr": {"schema": "pr_${NO_SUCH_PR}"}})
    publish_people(site, f"1,{ANN},1", f"2,{BO},1")
    for site.environment, name in (("own", "t"), ("own", "t"), ("above", "m")):
        site.publish(name)
    site.environment = None
    report = erase(site)
    assert report.rebuilt == ["m@above"] and "NO_SUCH_PR" in report.not_reached[-1]
    assert ("t", "the table", 1, "own") in [tuple(vars(each).values()) for each in report.places]
    site.environment = "own"
    assert site.publish().load.suppressed == 1
    for name, table in (("own", "t"), ("above", "m")) if engine != "sqlite" else ():
        assert db.column(f"select email from {schemas[name]}.{table}") == [BO]
    assert holding(site, ANN) == []


def test_an_environment_that_cannot_see_productions_ledger_has_its_own_record(site, db):
    site.define(tables={"t": people()}, environments={"dev": {"schema": "dev"}})
    for site.environment in ("dev", None):
        publish_people(site, f"1,{ANN},1", f"2,{BO},1")
    erase(site), erase(site, "id", "2")
    lifting.lift(site.run(), site.project.tables["t"], "id")
    db.execute("drop table _etl_format")
    site.environment = "dev"
    assert site.publish().load.suppressed == 1


@pytest.mark.parametrize(
    "keys", [{"skip_unchanged": True}, {"mode": "merge", "cursor": "id"}], ids=["skip", "cursor"]
)
def test_lifted_rows_come_back_to_a_table_that_reads_only_what_is_new(site, db, keys):
    query = f"select * from t {'where id > coalesce(:cursor, 0)' * ('cursor' in keys)}"
    site.define(tables={"t": people(), "m": {"source": {"sql": query}, "key": "id"} | keys})
    publish_people(site, f"1,{ANN},1", f"2,{BO},1"), site.publish("m"), erase(site, name="m")
    lifting.lift(site.run(), site.project.tables["m"], "email")
    site.publish("m")
    assert db.column("select id from m order by id") == [1, 2]
    assert site.publish("m").load.extracted == 0


@everywhere
def test_a_table_that_is_renamed_keeps_its_erasures(site):
    site.define(tables={"t": people()})
    publish_people(site, f"1,{ANN},1", f"2,{BO},1"), erase(site)
    site.define(tables={"u": people(), "other": people(source={"csv": "other.csv"})})
    site.write("other.csv", (site.folder / "t.csv").read_text())
    assert [site.publish(name).load.suppressed for name in ("u", "u", "other")] == [1, 1, 0]


def test_a_new_table_takes_the_erasures_of_those_with_its_source(site, db):
    site.define(tables={"t": people()})
    publish_people(site, f"1,{ANN},1", f"2,{BO},1"), erase(site)
    tables = {"t": {"source": {"sql": "select * from raw"}}, "moved": people(connection="other")}
    tables["raw"] = people(source={"csv": "./t.csv"}, mode="merge")
    tables["ids"] = {"source": {"csv": "t.csv"}, "columns": {"id": "integer"}}
    site.define({"other": "sqlite:///other.db", "unset": "${NOWHERE}"}, tables=tables)
    assert [site.publish(name).load.suppressed for name in ("raw", "moved")] == [1, 1]
    with stops("--lift email"):
        site.publish("ids")
    lifting.lift(site.run(), site.project.tables["ids"], "email")
    assert site.publish("ids").load.written == 2


def test_an_erasure_follows_its_field_to_another_column(site, db):
    site.define(tables={"t": people()})
    publish_people(site, f"3,{ANN},1", f"4,{BO},1"), erase(site, "id", "3")
    assert readers_see(site.run(), site.project.tables["t"]).endswith("less those erased since.")
    columns = {
        "person": {"type": "integer", "from": "id"},
        "id": {"type": "bigint", "meta": "line"},
    }
    site.define(tables={"t": {"source": {"csv": "t.csv"}, "columns": columns}})
    site.publish(alter=["t"])
    assert db.rows("select person, id from t") == [(4, 3)]
    assert lifting.lift(site.run(), site.project.tables["t"], "person") == 1


def test_a_table_that_is_renamed_and_edited_stops_until_a_person_decides(site):
    site.define(tables={"t": people()})
    publish_people(site, f"1,{ANN},1", f"2,{BO},1"), erase(site)
    site.define(tables={"u": people(key="email")})
    with stops(r"erase u --inherit \S*t "):
        site.publish("u")
    assert api(site).settle_erasures("u", "t", inherit=True, reason="renamed") == 1
    assert site.publish("u").load.suppressed == 1
    erase(site, "id", "2", name="u")
    site.define(tables={"v": people(mode="merge")})
    with stops(r"erase v --retire \S*u "):
        site.publish("v")
    site.define(tables={"t": people(allow_empty=True)})
    with stops("Repeat each erase"):  # The old table of that name still has the second person.
        site.publish()
    with stops("may hold those rows"):
        api(site).settle_erasures("t", "u", inherit=True, reason="renamed back")
    erase(site, "id", "2")
    assert site.publish().load.suppressed == 2


def test_a_lift_holds_under_the_tables_next_name(site):
    site.define(tables={"t": people()})
    publish_people(site, f"1,{ANN},1", f"2,{BO},1"), erase(site)
    site.define(tables={"u": people()}), site.publish("u")
    lifting.lift(site.run(), site.project.tables["u"], "email")
    site.define(tables={"v": people()})
    assert site.publish("v").load.written == 2


def test_a_new_table_need_not_take_the_erasures_of_one_that_has_left(site):
    site.define(tables={"t": people(), "old": people(mode="merge")})
    publish_people(site, f"1,{ANN},1", f"2,{BO},1"), site.publish("old"), erase(site)
    site.define(tables={"u": people(key="email"), "old": people(mode="merge")})
    assert site.publish("old").load.suppressed == 0
    api(site).settle_erasures("u", "t", inherit=False, reason="another table")
    assert site.publish("u").load.written == 2


@pytest.mark.parametrize(
    ("before", "written", "erased", "after", "is_known"),
    [
        ("integer", "017", "17", "text", True),
        *[("integer", "17.0", "17", "decimal", True)] * THOROUGH,
        *[("uuid", "A" * 32, "a" * 32, "text", True)] * THOROUGH,
        ("text", "17", "17", "bigint", True),
        ("text", "017", "017", "integer", False),
        *[("date", "2026-03-01", "2026-03-01", "timestamp", False)] * THOROUGH,
    ],
)
def test_a_new_type_brings_no_erased_row_back(site, before, written, erased, after, is_known):
    site.define(tables={"t": people(columns=PEOPLE | {"n": before})})
    publish_people(site, f"1,{ANN},{written}", f"2,{BO},"), erase(site, "n", erased)
    site.define(tables={"t": people(columns=PEOPLE | {"n": after})})
    if is_known:
        assert site.publish().load.suppressed == 1
    else:
        with stops("now has another type"):
            site.publish()


def test_an_environment_stops_while_productions_erasures_are_out_of_reach(site, monkeypatch):
    def lose_connection(*_):
        raise DatabaseError("the connection was lost.", transient=True)

    site.define(tables={"t": people()}, environments={"dev": {"schema": "dev"}})
    publish_people(site, f"1,{ANN},1", f"2,{BO},1")
    erase(site)
    site.environment = "dev"
    monkeypatch.setattr(Ledger, "find", lose_connection)
    with pytest.raises(DatabaseError, match="connection was lost"):
        site.publish("t")
    assert holding(site, ANN) == []


def test_a_hashed_column_is_erased_by_its_clear_value_also_under_a_later_key(site, db):
    for key in (KEY, "another key"):
        site.define(mask_key=key, tables={"t": people(mask={"email": "hash"})})
        publish_people(site, f"1,{ANN},1", f"2,{BO},1")
        if key == KEY:
            erase(site)
        assert db.column("select email from t") == [hashed(BO, key)]
    assert holding(site, hashed(ANN)) == []


def test_a_model_leaves_out_what_was_erased_from_it(site, db):
    db.execute("create table app (id integer)", "insert into app values (1), (2)")
    site.define(tables={"t": {"source": {"sql": "select id from app"}}})
    site.publish(), erase(site, "ID", "1")
    assert site.publish().load.suppressed == 1 and db.column("select id from t") == [2]


def test_a_model_does_not_take_an_erased_row_back_under_a_mask_above_it(site, db):
    def load(mask, key=KEY):
        model = {"source": {"sql": "select id, email from t"}}
        site.define(mask_key=key, tables={"t": people(mask=mask), "m": model})
        publish_people(site, f"1,{ANN},1", f"2,{BO},1"), site.publish("m")
        return db.column("select id from m")

    load({}), erase(site, name="m")
    assert load({"email": "hash"}) == [2]
    with stops("Repeat those erasures"):
        load({"email": "hash"}, "another key")
    erase(site, name="m")
    assert load({"email": "hash"}, "another key") == [2]
    with stops("now blank"):
        load({"email": "blank"})
    assert api(site).lift_erasures("m", "email", reason="erased above") == 1


def test_the_earlier_periods_of_a_snapshot_keep_the_rows_of_their_time(site, db):
    daily = {"types": {"day": "date"}, "period": {"column": "day", "every": "day"}}
    snapshot = {"source": {"sql": "select :run_date as day, id, n from t"}} | daily
    total = {"source": {"sql": "select :run_date as day, sum(n) as n from t"}} | daily
    site.define(tables={"t": people(), "snapshot": snapshot, "total": total})
    for n in (1, 2):
        publish_people(site, f"1,{ANN},10", f"2,{BO},{n}")
        for name in ("snapshot", "total"):
            site.publish(name, date=DAY + dt.timedelta(days=n))
    pending = erase(site).pending
    assert db.rows("select id, n from snapshot order by day") == [(2, 1), (2, 2)]
    assert db.column("select n from total order by day") == [11, 2]
    assert list(pending) == ["total"] and "1 period of it" in pending["total"]


@pytest.mark.parametrize("key", [["id", "n"], []])
@pytest.mark.parametrize("source", [{"csv": "t.csv"}, {"sql": "select * from raw"}], ids=str)
def test_an_erased_row_still_delivers_its_group(site, db, key, source):
    table = people(key=key, mode="merge", deletes={"within": ["id"]}, source=source)
    site.define(tables={"raw": people(key=[]), "t": table})

    def publish(*rows):
        publish_people(site, *rows, name="raw"), site.publish()

    publish(f"1,{ANN},1", f"1,{BO},2", f"2,{BO},1", f"3,{BO},1"), erase(site)
    publish(f"1,{ANN},1", f"3,{BO},1")
    assert sorted(db.rows("select id, n from t")) == [(2, 1), (3, 1)]


def test_it_names_the_rows_that_the_value_cannot_find(site):
    for key in (KEY, "another key"):
        site.define(mask_key=key, tables={"t": people(mask={"email": "hash"})})
        publish_people(site, f"1,{ANN},1", f"2,{BO},1")
    by_key, by_hash, *_ = erase(site, dry_run=True).not_reached
    assert "erase t --where id=VALUE" in by_key and "another mask_key" in by_hash
    assert "source files" in erase(site, "id", "1", dry_run=True).not_reached[0]


def test_tombstones_and_cursors_forget_the_value(site, db):
    table = people(key="email", mode="merge", latest="n", deletes={"when": "id = 0"})
    site.define(tables={"t": table})
    publish_people(site, f"1,{ANN},1", f"2,{BO},1"), publish_people(site, f"0,{ANN},2")
    erase(site)
    assert holding(site, ANN) == []
    assert publish_people(site, f"0,{BO},2").publication and db.rows("select * from t") == []
    db.execute("create table app (id integer)", "insert into app values (1), (777123)")
    source = {"sql": "select id from app where :cursor is null or id >= :cursor"}
    by_cursor = {"source": source, "key": "id", "mode": "merge", "cursor": "id"}
    site.define(tables={"t": table, "u": by_cursor})
    site.publish("u"), site.publish("u"), erase(site, "id", "777123", "u")
    assert holding(site, "777123", in_files=False) == ["app"]


def test_a_load_that_has_read_the_rows_is_not_published(site, db):
    site.define(tables={"t": people(columns={"id": "integer", "n": "integer"})})
    stage_rows(site, 2, 1), site.publish()
    waiting = stage_rows(site, 2, 2)
    erase(site, "id", "1")
    with stops("no load of it has passed"):
        swap_staged(waiting)
    assert db.rows("select * from t") == [(2, 1)]


@pytest.mark.parametrize(
    "step",
    [(places, "end_loads"), (places, "recount"), (downstream, "rebuild")],
    ids=lambda step: step[1],
)
def test_an_erasure_that_was_cut_off_is_finished_by_the_same_command(site, db, monkeypatch, step):
    model = {
        "source": {"sql": "select id, upper(email) as shout from t"},
        "key": "id",
        "mode": "merge",
    }
    site.define(tables={"t": people(), "m": model})
    for n in (1, 2):
        publish_people(site, f"1,{ANN},{n}", f"2,{BO},1"), site.publish("m")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(*step, lambda *_, **__: 1 / 0)
        erase(site)
    assert not erase(site).pending
    assert holding(site, ANN) == holding(site, ANN.upper()) == []


def test_a_table_stops_if_it_can_no_longer_tell_the_erased_rows(site, db):
    site.define(tables={"t": people()})
    publish_people(site, f"1,{ANN},1", f"2,{BO},1"), erase(site)
    site.define(tables={"t": people(columns={"id": "integer"})})
    with stops("erase t --lift email"):
        site.publish()
    site.define(tables={"t": people(mask={"email": "drop"})})
    assert site.publish().load.suppressed == 1
    assert api(site).lift_erasures("t", "email", reason="a mistake") == 1
    assert site.publish().load.written == 2


@pytest.mark.parametrize(
    ("column", "value", "said"),
    [
        ("mail", "x", 'Did you mean "email"'),
        ("id", "x", "not an integer"),
        ("n", "1", "Name its key"),
    ],
)
def test_an_erasure_that_could_find_nothing_says_why(site, column, value, said):
    site.define(tables={"t": people(mask={"n": "blank"})})
    publish_people(site, f"1,{ANN},1")
    with stops(said):
        erase(site, column, value)


def test_the_run_history_forgets_the_rows_and_each_override_is_on_record(site):
    site.define(tables={"t": people(checks=SMALL, max_rejects=1)})
    project, signed = api(site), {"by": "Dee", "reason": "why"}
    site.write("t.csv", f"id,email,n\n1,{ANN},9\n2,{BO},1\n1,{ANN},x\n")
    refused = project.run(diff=True)
    project.discard("t", **signed)
    project.run(accept="t.small", alter="t", rewind=True, **signed)
    project.run()
    project.approve("t", **signed)
    project.rollback("t", **signed)
    assert ANN in refused.steps["t"].error
    output = site.cli("erase", "t", "--where", "id=1", "--by", "Dee", "--reason", "why").output
    assert "the run history" in output and "its source files: t.csv" in output
    assert holding(site, ANN) == []
    assert "small" in project.status(refused.run_id).steps["t"].error
    history, login = project.history("t"), pwd.getpwuid(os.getuid()).pw_name
    assert [each.action for each in history] == [
        "erase",
        "rollback",
        "publish",
        "publish",
        "discard",
    ]
    assert {(each.by, each.reason, each.login) for each in history} == {("Dee", "why", login)}
    assert history[3].overrides == ["--accept", "--alter", "--rewind"]


def test_the_text_value_of_a_check_goes_also_if_it_passed(site):
    site.define(tables={"t": people(checks={"least": {"value": "select min(email) from @staged"}})})
    site.write("t.csv", f"id,email,n\n1,{ANN},1\n2,{BO},1\n")
    api(site).run()
    api(site).erase("t", "id", 1, reason="asked")
    assert holding(site, ANN) == []


def test_a_table_that_once_read_the_erased_one_loses_its_versions(site):
    for sql in ("select id, email from t", "select 1 as id, 'none' as email"):
        site.define(tables={"t": people(), "m": {"source": {"sql": sql}}})
        publish_people(site, f"1,{ANN},1", f"2,{BO},1"), site.publish("m")
    erase(site)
    assert holding(site, ANN) == []


def test_it_names_joined_rows_and_tables_that_have_left_the_project(site):
    sql = "select t.id, boss.email from t left join t boss on boss.id = t.n"
    tables = {"t": people(), "h": {"source": {"sql": sql}, "key": "id", "mode": "history"}}
    site.define(tables=tables | {"gone": {"source": {"sql": "select email from t"}}})
    publish_people(site, f"1,{ANN},1", f"2,{BO},1"), site.publish("h"), site.publish("gone")
    site.define(tables=tables)
    named = "\n".join(erase(site, "id", "1", dry_run=True).not_reached)
    assert "the past of h has taken into other rows" in named and "files: gone" in named


def test_a_table_stops_if_new_decimal_places_disguise_an_erased_number(site):
    site.define(tables={"t": people()})
    publish_people(site, f"1,{ANN},1", f"2,{BO},1"), erase(site, "id", "1")
    site.define(tables={"t": people(columns=PEOPLE | {"id": "decimal(9,2)"})})
    with stops("now has decimal places"):
        site.publish()
