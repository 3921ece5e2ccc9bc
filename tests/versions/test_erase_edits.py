"""An erased person does not come back when an edit gives a column's name to other values."""

import pytest

from etl_assets.operations.erase import erase
from etl_assets.operations.erase.renames import confirm
from etl_assets.project.fields import Fields
from tests.swap.scenes import roll_back, stops
from tests.versions.scenes import ANN, BO, PEOPLE, api, holding, people, publish_people

OTHER_ID = {"columns": PEOPLE | {"id": {"type": "integer", "from": "n"}}}


def model(site, sql, **keys):
    tables = {"t": people(**keys), "m": {"source": {"sql": sql}, "reads": []}}
    site.define(tables=tables | {"u": people(source={"csv": "u.csv"})})


def erase_first(site, name):
    erase(site.run(), site.project.tables[name], "id", "1", dry_run=False)


@pytest.fixture
def erased(site):
    model(site, "select * from t")
    publish_people(site, f"1,{ANN},2", f"2,{BO},1"), site.publish("m"), erase_first(site, "m")


def test_an_erasure_follows_its_field_through_a_query(site, db, erased):
    model(site, "select n as id, id as old_id, email from t")
    site.publish("m", alter=["m"])
    assert db.rows("select id, old_id, email from m") == [(1, 2, BO)]


def test_a_model_stops_if_the_table_above_reads_another_field(site, erased):
    model(site, "select * from t", **OTHER_ID)
    site.publish()
    with stops("erase m --confirm id"):
        site.publish("m")


def test_a_person_confirms_an_edit_and_the_earlier_definition_still_runs(site, db, erased):
    model(site, "select id + 0 as id, email, n from t")
    with stops("erase m --confirm id"):
        site.publish("m")
    assert api(site).confirm_erasures("m", "id", reason="the same") == 1
    assert api(site).history("m")[0].reason == "the same"
    for sql in ("select id + 0 as id, email, n from t", "select * from t"):
        model(site, sql)
        site.publish("m", force=True)
        assert db.column("select email from m") == [BO]


@pytest.mark.parametrize("is_edited_first", [False, True])
def test_a_file_table_stops_if_its_column_reads_another_field(site, db, is_edited_first):
    site.define(tables={"t": people()})
    publish_people(site, f"1,{ANN},2", f"2,{BO},1")
    if not is_edited_first:
        erase_first(site, "t")
    site.define(tables={"t": people(**OTHER_ID)})
    if is_edited_first:
        erase_first(site, "t")
    with stops("erase t --confirm id"):
        site.publish()
    site.define(tables={"t": people()})
    confirm(site.run(), site.project.tables["t"], "id")
    site.publish()
    assert db.column("select email from t") == [BO]


def test_the_order_of_columns_counts_where_a_file_has_no_header(site, db):
    def define(*names):
        source = {"csv": "t.csv", "header": False}
        columns = dict.fromkeys(names, "integer")
        site.define(
            tables={"t": {"source": source, "columns": columns, "mode": "merge", "key": "id"}}
        )

    site.write("t.csv", "1,2\n3,4\n")
    define("id", "n"), site.publish(), define("n", "id")
    assert site.publish().failed == ["rebuild"]  # It would lose the keys 1 and 3.
    site.publish(accept=["t.rebuild"])
    assert db.column("select id from t order by 1") == [2, 4]
    erase(site.run(), site.project.tables["t"], "id", "2", dry_run=False)
    define("id", "n"), site.publish(accept=["t.rebuild"])
    assert db.rows("select id, n from t") == [(3, 4)]


THREE_BRANCHES = """with recursive r as (
    select id, n from t union all select id, n from u union all select n, id from r where id < n
)"""
SAME = [
    ("select * from t", "select x.ID, upper(email) as email from t as x where n > 0"),
    (
        "select * from t",
        "with a as (select id as k, * from t) select k as id from (select * from a)",
    ),
    ("select * from t", "with a (id, e) as (select id, email from t) select * from a"),
    ("select t.* from t", "select t.id, u.n from t join u on u.n = t.id"),
    ("select id + 1 as id from t", "select (x.id+1) id -- next\n, n from t x"),
    ("select id from t union select n from u", "select id, 1 from t union all select n, 2 from u"),
    ("select id from elsewhere", "select e.id, n from main.elsewhere e"),
]
OTHER = [
    ("select * from t", "select n as id from t"),
    ("select * from t", "select * from (select n as id from t)"),
    ("select * from t", "with a (n, id) as (select id, n from t) select * from a"),
    ("select * from t", "select row_number() over (order by id) as id from t"),
    ("select t.id from t join u on u.n = t.id", "select u.id from t join u on u.n = t.id"),
    ("select id + 1 as id from t", "select id + 2 as id from t"),
    ("select id + 1 as id from t", "select n + 1 as id from t"),
    ("select id from t union select id from u", "select id from t union select n from u"),
    (
        "select * from t union select 1, '', n from u",
        "select * from t union select n, '', 1 from u",
    ),
    ("select (select max(id) from t) as id", "select (select max(id) from u) as id"),
    ("select * replace (n as id) from t", "select * replace (n + 1 as id) from t"),
    ("select id from (values (1, 2)) as v (id, n)", "select id from (values (1, 2)) as v (n, id)"),
    ("select a.id from t a join t b on a.n = b.id", "select b.id from t a join t b on a.n = b.id"),
    (f"{THREE_BRANCHES} select id from r", f"{THREE_BRANCHES} select n as id from r"),
    ("select id from ( t", "select n as id from ( t"),
]


@pytest.mark.parametrize(("before", "after"), SAME + OTHER)
def test_a_columns_field_changes_with_its_values_and_not_with_the_layout(site, before, after):
    def field(sql):
        model(site, sql)
        return Fields(site.project).of(site.project.tables["m"], "id").text

    assert (field(before) == field(after)) == ((before, after) in SAME)


def test_a_rollback_above_does_not_bring_a_person_back_under_another_value(site, db):
    model(site, "select * from t", **OTHER_ID), publish_people(site, f"1,{ANN},2", f"2,{BO},1")
    model(site, "select * from t"), site.publish(), site.publish("m"), erase_first(site, "m")
    roll_back(site)
    with stops("erase m --confirm id"):
        site.publish("m")
    assert db.column("select email from m") == [BO]


def test_an_edit_above_that_has_not_run_stops_nothing(site, db, erased):
    model(site, "select * from t", **OTHER_ID), site.publish("m")
    assert db.column("select email from m") == [BO]


def test_a_version_and_a_held_load_that_read_another_field_are_dropped(site, db):
    site.define(tables={"t": people(**OTHER_ID)})
    publish_people(site, f"1,{ANN},2", f"2,{BO},1")
    site.define(tables={"t": people()}), site.publish()
    site.define(tables={"t": people(review="always", **OTHER_ID)}), site.publish()
    site.define(tables={"t": people()}), erase_first(site, "t")
    assert holding(site, ANN, in_files=False) == [] and db.column("select email from t") == [BO]


def test_a_column_that_was_renamed_since_the_last_run_is_found_by_its_field(site, db):
    site.define(tables={"t": people()}), publish_people(site, f"1,{ANN},2", f"2,{BO},1")
    renamed = {"number": {"type": "integer", "from": "id"}, "email": "text", "more": "integer"}
    site.define(tables={"t": people(columns=renamed, key="number")})
    with stops("no column more until its next run"):
        api(site).erase("t", "more", 1, reason="asked")
    api(site).erase("t", "number", 1, reason="asked")
    assert db.column("select email from t") == [BO]
    site.write("t.csv", f"id,email,more\n1,{ANN},2\n2,{BO},1\n"), site.publish(alter=["t"])
    assert db.column("select email from t") == [BO]


def test_an_environment_that_reads_another_field_is_left_to_do(site, db):
    keys = {"environments": {"dev": {"schema": "dev"}}}
    site.define(tables={"t": people()}, **keys), publish_people(site, f"1,{ANN},2", f"2,{BO},1")
    site.define(tables={"t": people(**OTHER_ID)}, **keys)
    site.environment = "dev"
    site.publish()
    site.define(tables={"t": people()}, **keys)
    assert "--env dev --drop" in api(site).erase("t", "id", 1, reason="asked").pending["t@dev"]


def test_a_past_that_read_another_field_is_reported(site):
    site.define(tables={"t": people(mode="history", key="email", **OTHER_ID)})
    publish_people(site, f"1,{ANN},2", f"2,{BO},1")
    site.define(tables={"t": people(mode="history", key="email")}), site.publish()
    left = api(site).erase("t", "id", 1, reason="asked", dry_run=True).not_reached
    assert any("was read from another field" in each for each in left)


def test_a_query_loads_although_its_columns_cannot_be_traced(site):
    site.connection = {"url": "duckdb:///own.duckdb"}
    site.write("t.csv", f"id,email,n\n1,{ANN},2\n"), model(site, "select 1"), site.publish()
    for sql in (
        "select id from (pivot t on n using count(*))",
        "select cardinality(map {t.id: t.n})::integer as id from t",
    ):
        model(site, sql)
        assert site.publish("m").load.written == 1


def test_a_column_that_cannot_be_traced_changes_with_any_that_it_may_read(site):
    def field(**keys):
        m = {"source": {"sql": "select id from ( t"}, "reads": ["t"]}
        site.define(tables={"t": people(**keys), "m": m})
        return Fields(site.project).of(site.project.tables["m"], "id").text

    assert field() == field(description="Words.") != field(**OTHER_ID)
