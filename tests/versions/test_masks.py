"""A masked value reaches no table, reject, sample or message."""

import datetime as dt
from contextlib import nullcontext

import pyarrow as pa
import pytest

from etl_assets import Project
from etl_assets.errors import EtlError, ProjectError
from etl_assets.project.model.masks import Masks, looks_personal
from etl_assets.sources import hashes
from tests.site import DAY, THOROUGH, everywhere
from tests.swap.scenes import approve, native, roll_back, stops
from tests.versions.scenes import (
    ANN,
    BO,
    KEY,
    PEOPLE,
    api,
    hashed,
    holding,
    kept,
    people,
    publish_people,
)

HASH = {"email": "hash"}


def define(site, table, mask=HASH, key=KEY, others=None, **keys):
    site.define(mask=mask, mask_key=key, versions=5, tables={"t": table} | (others or {}), **keys)


@pytest.mark.parametrize("key", ["k", "ä" * 32, "k" * 65])
def test_a_hash_is_the_hmac_of_the_values_text(key):
    for values, texts in (
        (["Zoë", None, "", "Zoë"], ["Zoë", None, "", "Zoë"]),
        ([42, -1], ["42", "-1"]),
        ([DAY], ["2026-03-01"]),
        ([None], [None]),
    ):
        expected = [text if text is None else hashed(text, key) for text in texts]
        assert hashes.hashed(pa.array(values), key.encode()).to_pylist() == expected


def test_the_nearest_rule_wins_and_then_the_most_exact():
    project = {"*": "blank", "*mail*": "hash", "Email_Opt_In": "keep", "ssn": "drop"}
    masks = Masks([{"work_*": "keep"}, project], {"number": "SSN"})
    columns = ["EMAIL", "email_opt_in", "work_email", "other", "number"]
    assert masks.among(columns) == {"EMAIL": "hash", "other": "blank", "number": "drop"}


@pytest.mark.parametrize(
    ("keys", "mask", "said"),
    [
        ({}, {"id": "blank"}, "blank id, which `key` needs"),
        ({"mode": "merge", "cursor": "n"}, {"n": "hash"}, "hash n, which `cursor` needs"),
        ({"indexes": [["email"]]}, {"email": "drop"}, "`indexes` needs"),
        ({"checks": {"c": {"pattern": "email", "regex": ".*@.*"}}}, HASH, "the check c needs"),
        ({"mode": "merge", "deletes": {"when": "n = 1"}}, {"n": "blank"}, "`deletes` needs"),
        ({"source": {"sql": "select 1"}, "mask": HASH}, {}, "is made inside it"),
        ({}, {"email": "scramble"}, "expected 'keep', 'hash'"),
    ],
)
def test_a_mask_that_cannot_work_is_refused_by_its_line(site, keys, mask, said):
    define(site, people(**keys), mask)
    with pytest.raises(ProjectError, match=rf"etl.yaml:\d+.*{said}"):
        site.project  # noqa: B018


def test_a_hash_needs_a_key(site):
    define(site, people(), key=None)
    with pytest.raises(ProjectError, match="mask_key"):
        site.project  # noqa: B018
    define(site, people(), key="${NO_SUCH_KEY}")
    with stops("NO_SUCH_KEY"):
        publish_people(site, f"1,{ANN},1")


@pytest.mark.parametrize(
    ("source", "text"),
    [
        (
            {"csv": "t.x"},
            f"id,email,n,pin\n1,{ANN},x,PIN7\n2,{ANN}\n3,9,{ANN},PIN7\n4,{BO},1,PIN7\n",
        ),
        ({"csv": "t.x", "trailer": "END {rows}"}, f"id,email,n\n1,{BO},x\n2,{ANN},1\n"),
        (
            {"json": "t.x"},
            f'{{"id": 1, "email": "{ANN}", "n": "x", "pin": "PIN7"}}\n'
            f'{{"id": 2, "email": {{"a": "{ANN}"}}, "n": 1}}\n{{"email": "{ANN}"\n"{ANN}"\n',
        ),
    ],
    ids=["csv", "trailer", "json"],
)
def test_a_reject_holds_only_its_key(site, source, text):
    define(site, people(source=source))
    site.write("t.x", text)
    verdicts = site.publish().verdicts
    first = site.rejects()[0]
    assert (first.column, first.text) == ("n", "id=1") and "integer" in first.reason
    for value in (ANN, "PIN7"):
        assert value not in str(verdicts) and holding(site, value) == []


def test_a_table_with_no_masked_column_shows_the_declared_fields_of_a_reject(site):
    define(site, people(columns={"id": "integer", "n": "integer", "city": "text"}))
    site.write("t.csv", f"id,email,n,city\n1,{ANN},x,Oslo\n")
    site.publish()
    assert site.rejects()[0][3:] == ('"x" is not an integer', "id=1, city=Oslo")


def test_an_error_of_the_source_quotes_no_row(site):
    site.write("source.py", f"def rows(context):\n    yield {{'id': int('{ANN}')}}\n")
    site.write("t.csv", f"1,{ANN},1\n")
    for source, said in (
        ({"python": "source:rows"}, "ValueError at source.py:2"),
        ({"csv": "t.csv"}, "t.csv"),
    ):
        define(site, people(source=source))
        with pytest.raises(EtlError, match=said) as caught:
            site.publish()
        assert ANN not in str(caught.value)


def test_what_is_built_on_a_hash_does_not_hash_it_again(site, db):
    site.write("model.py", "def rows(context):\n    return context.read('t')\n")
    others = {
        "s": {"source": {"sql": "select * from t"}},
        "p": {"source": {"python": "model:rows"}, "reads": "t"},
    }
    define(site, people(), others=others)
    publish_people(site, f"1,{ANN},1"), site.publish("s"), site.publish("p")
    assert db.rows("select s.email, p.email from s, p") == [(hashed(ANN),) * 2]


@pytest.mark.on("postgres", *["mariadb"] * THOROUGH)
def test_a_copy_follows_its_source_by_a_hashed_key(site, db, postgres):
    erp = postgres.database()
    erp.execute(
        "create table t (id integer primary key, born date not null, password text, at timestamp)",
        "insert into t select i, '1961-07-23', 'hunter2', '2026-01-01' from generate_series(1,3) i",
    )
    each = {
        "mode": "merge",
        "cursor": "at",
        "deletes": {"missing": True},
        "mask": {"born": "blank"},
    }
    copy = {
        "from": "erp",
        "mask": {"id": "hash"},
        "each": each,
        "tables": {"t": {"mask": {"at": "keep"}}},
    }
    site.define({"erp": erp.url}, mask={"*PASS*": "drop"}, mask_key=KEY, copies={"erp": copy})
    assert api(site).discover()["erp"].tables[0].personal == ["password"]
    site.publish()
    erp.execute(
        "delete from t where id = 1", "insert into t values (4, '1961-07-23', 'x', '2020-01-01')"
    )
    site.publish()
    assert set(db.rows("select id, born from t")) == {(hashed(id), None) for id in "234"}
    assert holding(site, "hunter2") == holding(site, "1961") == []
    site.define({"erp": erp.url}, mask={"id": "drop"}, copies={"erp": {"from": "erp"}})
    with stops("drop id, which `key` needs"):
        site.publish()
    site.define(
        {"erp": erp.url},
        mask={"other": "drop"},
        tables={"u": {"source": {"table": "t", "connection": "erp", "where": "password::int > 0"}}},
    )
    with pytest.raises(EtlError, match="22P02") as caught:
        site.publish("u")
    assert "hunter2" not in str(caught.value)


@everywhere
@pytest.mark.parametrize("mode", ["history", *["replace"] * THOROUGH])
def test_a_new_mask_reaches_all_that_was_published(site, db, mode):
    table = people(
        mode=mode, max_rejects=1, checks={"c": {"range": "n", "max": 0, "level": "warn"}}
    )
    model = {"m": {"source": {"sql": "select email from t"}}}
    define(site, table, {}, others=model)
    for n in (1, 2):
        publish_people(site, f"1,{ANN},{n}", f"2,{ANN},x"), site.publish("m")
    define(site, table, {"email": "hash", "id": "hash"}, others=model)
    with stops("a trial would match no") if mode == "history" else nullcontext():
        site.publish(trial=True)
    assert "t" in holding(site, ANN)
    assert publish_people(site, f"1,{ANN},2").publication and site.publish("m").publication
    assert set(db.rows("select id, email from t")) == {(hashed("1"), hashed(ANN))}
    assert db.value("select count(*) from t") == (2 if mode == "history" else 1)
    assert kept(site) == [True, True, False, False] and kept(site, "m") == [True, False, False]
    roll_back(site)
    assert holding(site, ANN, in_files=False) == []


@native
def test_a_new_mask_reaches_every_period_and_each_partner_at_once(site, db):
    columns = {"day": "date", "email": "text", "born": "date", "pin": "text"}
    table = {
        "source": {"csv": "t.csv"},
        "columns": columns,
        "period": {"column": "day", "every": "day"},
    }
    lists = {"others": {"u": table}, "together": [["t", "u"]]}
    define(site, table, {}, **lists)
    for day in (DAY, DAY + dt.timedelta(days=1)):
        site.write("t.csv", f"day,email,born,pin\n{day},{ANN},1961-07-23,PIN7\n")
        site.publish(date=day)
    define(site, table, {"email": "hash", "born": "blank", "pin": "drop"}, **lists)
    (site.folder / "t.csv").unlink()
    with stops("does not exist"):
        site.publish()
    assert [row[1:] for row in db.rows("select * from u")] == [(hashed(ANN), None)] * 2
    assert holding(site, ANN) == holding(site, "PIN7") == []
    assert [each.status for each in api(site).periods("t")] == ["published"] * 2
    with stops("went with a mask"):
        roll_back(site)
    define(site, table, {"email": "hash", "born": "blank", "pin": "drop"}, "another key", **lists)
    assert [each.status for each in api(site).periods("t")] == ["stale"] * 2


@pytest.mark.on("sqlite", "postgres", *["mariadb", "duckdb"] * THOROUGH)
def test_a_new_mask_reaches_the_past_of_a_history_that_is_built_on_it(site, db):
    history = {"source": {"sql": "select id, address, n from m"}, "key": "id", "mode": "history"}
    others = {"m": {"source": {"sql": "select id, email as address, n from t"}}, "h": history}
    for n, mask in ((1, {}), (2, {}), (3, HASH), (4, HASH)):
        define(site, people(), mask, others=others)
        publish_people(site, f"1,{ANN},{n}"), site.publish("m"), site.publish("h")
    assert sorted(db.rows("select n, address from h")) == [(n, hashed(ANN)) for n in (1, 2, 3, 4)]
    assert holding(site, ANN, in_files=False) == []
    assert [each.action for each in api(site).history("h")].count("mask") == 1


def test_a_history_that_has_computed_a_column_from_a_newly_masked_one_is_held_once(site, db):
    sql = "select id, address, 2 * n as twice from m"
    others = {
        "m": {"source": {"sql": "select id, lower(email) as address, n from t"}},
        "h": {"source": {"sql": sql}, "key": "id", "mode": "history"},
    }

    def load(n, mask):
        define(site, people(), mask, others=others)
        publish_people(site, f"1,{ANN},{n}"), site.publish("m")
        return site.publish("h")

    load(1, {})
    held = load(2, HASH)
    assert held.failed == ["rebuild"] and "keep address, which" in held.verdicts["rebuild"].finding
    approve(site, "h")
    assert load(3, HASH).publication and site.publish("h", rebuild=["h"]).publication
    assert sorted(db.column("select twice from h")) == [2, 4, 6]


def test_a_new_mask_reaches_each_period_of_a_table_that_is_built_on_it(site, db):
    daily = {"period": {"column": "day", "every": "day"}}
    table = {"source": {"csv": "t.csv"}, "columns": {"day": "date", "email": "text"}} | daily
    sql = "select day, email from t where day >= :period_start and day < :period_end"
    model = {"m": {"source": {"sql": sql}, "types": {"day": "date"}} | daily}
    for day, mask in ((DAY, {}), (DAY + dt.timedelta(days=1), {"email": "blank"})):
        define(site, table, mask, others=model)
        site.write("t.csv", f"day,email\n{day},{ANN}\n")
        site.publish(date=day), site.publish("m", date=day)
    assert db.column("select email from m") == [None, None]
    assert holding(site, ANN, in_files=False) == []
    assert [each.status for each in api(site).periods("m")] == ["stale", "published"]


def test_a_mask_that_comes_back_does_not_hash_a_historys_past_twice(site, db):
    for mask in (HASH, {}, HASH):
        define(site, people(mode="history"), mask)
        publish_people(site, f"1,{ANN},1")
    assert set(db.column("select email from t")) == {hashed(ANN)}


def test_another_key_rebuilds_the_table_and_a_rule_for_other_columns_does_not(site, db):
    def rebuilt():
        assert publish_people(site, f"1,{ANN},1").publication
        return api(site).history("t")[0].rebuilt

    define(site, people(mode="merge"))
    rebuilt()
    define(site, people(mode="merge"), HASH | {"phone": "drop"})
    assert not rebuilt()
    define(site, people(mode="merge"), key="another key")
    assert rebuilt() == "its mask has changed"
    assert db.column("select email from t") == [hashed(ANN, "another key")]


def test_a_new_mask_voids_a_held_load_and_drops_a_version_that_alone_has_the_column(site):
    define(site, people(), {})
    publish_people(site, f"1,{ANN},1")
    without = people(
        columns={"id": "integer", "n": "integer"}, checks={"c": {"range": "n", "max": 5}}
    )
    define(site, without, {})
    publish_people(site, f"1,{ANN},2"), publish_people(site, f"1,{ANN},9")
    define(site, without)
    with stops("definition has changed"):
        approve(site)
    publish_people(site, f"1,{ANN},3")
    assert holding(site, ANN, in_files=False) == []


def test_a_new_mask_clears_the_run_history(site):
    table = people(checks={"c": {"range": "n", "max": 0, "level": "warn"}})
    site.write("t.csv", f"id,email,n\n1,{ANN},1\n")
    for mask in ({}, HASH):
        define(site, table, mask)
        assert api(site).run(diff=True).ok
        assert bool(holding(site, ANN)) == (not mask)
    assert holding(site, KEY) == []


def test_inspect_names_the_columns_that_look_personal(site):
    doubts = Project.inspect(site.write("t.csv", "id,E-Mail\n1,a@b.c\n")).doubts
    assert [keys for keys, text in doubts if "personal" in text] == [("columns", "e_mail")]
    names = ["lastName", "DOB", "client_ip", "address_id", "shipped", "name", *PEOPLE]
    assert list(filter(looks_personal, names)) == ["lastName", "DOB", "client_ip", "email"]


def test_a_new_mask_clears_the_samples_of_another_tables_check(site):
    check = {"bad_rows": "select email from t", "level": "warn"}
    others = {"o": {"source": {"sql": "select 1 as n"}, "checks": {"listed": check}}}
    define(site, people(), {}, others=others)
    publish_people(site, f"1,{ANN},1"), site.publish("o")
    assert "_etl_verdicts" in holding(site, ANN, in_files=False)
    define(site, people(), HASH, others=others), site.publish()
    assert holding(site, ANN, in_files=False) == []
