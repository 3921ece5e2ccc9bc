"""What others have hung on a table is still there after a swap."""

import pytest
import sqlalchemy as sa

from tests.site import everywhere, pair_table, pairs_csv
from tests.swap.scenes import (
    count_min_max,
    define,
    postgres_only,
    publish_rows,
    role,
    roll_back,
    stops,
)

DEFINITION = """
select pg_get_userbyid(relowner), relacl::text, reloptions::text, obj_description(c.oid),
  (select array_agg((attname, format_type(atttypid, atttypmod), attnotnull, attacl, attidentity,
     attstattarget, attoptions, col_description(c.oid, attnum), (select pg_get_expr(adbin, adrelid)
     from pg_attrdef where (adrelid, adnum) = (c.oid, attnum)))::text order by attnum)
   from pg_attribute where attrelid = c.oid and attnum > 0),
  (select array_agg((conname, pg_get_constraintdef(oid), obj_description(oid))::text
     order by conname) from pg_constraint where conrelid = c.oid),
  (select array_agg((pg_get_indexdef(indexrelid), indisclustered, obj_description(indexrelid))::text
     order by indexrelid::regclass::text) from pg_index where indrelid = c.oid),
  pg_get_serial_sequence('t', 'id')
from pg_class c where oid = 't'::regclass
"""


@everywhere
def test_nested_views_and_an_index_made_by_hand_survive(site, db):
    define(site)
    publish_rows(site, count=3, n=1)
    db.execute(
        "create view inner_view as select id, n from t",
        "create view outer_view as select n from inner_view",
        "create index by_hand on t (n, id)",
    )
    publish_rows(site, count=3, n=2), publish_rows(site, count=2, n=3)
    assert db.column("select n from outer_view") == [3, 3]
    assert "by_hand" in [index["name"] for index in sa.inspect(db.engine).get_indexes("t")]


@postgres_only
@pytest.mark.parametrize("work_schema", [None, "work"])
def test_a_rename_carries_over_the_whole_definition(site, db, work_schema):
    owner, reader = role(db, "create on schema public"), role(db)
    site.connection["work_schema"] = work_schema
    db.execute(
        "create table t (id serial constraint own_key primary key, n integer not null default 7"
        " constraint positive check (n > 0), constraint pair unique (id, n) deferrable,"
        " constraint apart exclude (id with =)) with (fillfactor = 80)",
        "create index by_hand on t ((n + 1) desc) include (id) where n > 0",
        f"alter table t owner to {owner}, cluster on own_key, alter n set statistics 7",
        "alter table t alter n set (n_distinct = 3)",
        f"grant select on t to {reader} with grant option",
        f"grant update (n) on t to {reader}",
        "grant select (id) on t to public",
        f"revoke truncate on t from {owner}",
        "comment on table t is 'it''s 100% :kept \\'",
        "comment on column t.n is 'a column'",
        "comment on index by_hand is 'an index'",
        "comment on constraint positive on t is 'a check'",
        "comment on constraint pair on t is 'a pair'",
    )
    before = db.rows(DEFINITION)
    define(site)
    for step in (
        lambda: publish_rows(site, count=3, n=1),
        lambda: publish_rows(site, count=3, n=2),
        lambda: roll_back(site)["t"],
    ):
        assert step().method == "rename"
        assert db.rows(DEFINITION) == before
    assert db.rows("insert into t default values returning id, n") == [(4, 7)]
    assert db.tables() == ["t"] or not work_schema


@postgres_only
def test_views_elsewhere_keep_their_options_grants_and_owner(site, db):
    define(site)
    publish_rows(site, count=3, n=1)
    owner = role(db, "select on t")
    db.execute(
        'create schema "Other"',
        'create view "Other".v with (security_barrier) as select id, n from t'
        " where n::text not like '%:x' with local check option",
        'create view grouped as select t.id, t.n from t join "Other".v using (id) group by t.id',
        'grant select on "Other".v to public',
        f'alter view "Other".v owner to {owner}',
    )
    facts = (
        "select relowner, relacl::text, array(select unnest(reloptions) order by 1),"
        " pg_get_viewdef(oid) from pg_class where relname = 'v'"
    )
    before = db.rows(facts)
    assert publish_rows(site, count=2, n=2).method == "rename"
    assert db.rows(facts) == before
    assert db.column('select n from "Other".v union all select n from grouped') == [2] * 4


TRIGGER = "create function f() returns trigger language plpgsql as 'begin return new; end';"


@postgres_only
@pytest.mark.parametrize(
    ("addition", "reason"),
    [
        ("create materialized view m as select n from t", "materialized view m"),
        ("alter table t enable row level security", "row security"),
        (f"{TRIGGER} create trigger g before insert on t execute function f()", "trigger g"),
        ("create publication p for table t", "publication"),
        ("create publication p for all tables", "publication"),
        ("create function f(t) returns int language sql as 'select 1'", "function f"),
        ("create table child (id integer references t)", "child"),
        (
            "create table parent as select generate_series(1, 9) id;"
            "alter table parent add primary key (id); alter table t add foreign key (n) references"
            " parent",
            "t_n_fkey",
        ),
        ("create statistics s on id, n from t", "statistics"),
        ("create rule r as on update to t do also notify changed", "rule r"),
        ("alter table t alter id add generated always as identity", "identity"),
        ("alter table t add double integer generated always as (n * 2) stored", "generated"),
        ("alter table t replica identity full", "replica identity"),
    ],
)
def test_what_a_rename_would_lose_is_kept_by_publishing_in_place(site, db, addition, reason):
    define(site)
    publish_rows(site, count=3, n=1)
    db.execute(addition)
    identity = db.value("select 't'::regclass::oid")
    publication = publish_rows(site, count=4, n=2)
    assert publication.method == "in_place" and reason in publication.reason
    assert (count_min_max(db), db.value("select 't'::regclass::oid")) == ((4, 2, 2), identity)


@postgres_only
def test_publish_rename_stops_rather_than_lose_something(site, db):
    define(site, publish="rename")
    publish_rows(site, count=3, n=1)
    db.execute("create materialized view m as select n from t")
    with stops("publish: rename.*materialized view m"):
        publish_rows(site, count=3, n=2)
    assert count_min_max(db) == (3, 1, 1)


@pytest.mark.on("sqlite")
@pytest.mark.parametrize("method", ["rename", "in_place"])
def test_triggers_on_and_about_a_table_survive_on_sqlite(site, db, method):
    define(site, publish=method)
    publish_rows(site, count=3, n=1)
    db.execute(
        "create table log (n)",
        "create table requests (n)",
        "create trigger logs after update on t begin insert into log values (new.n); end",
        "create trigger sets after insert on requests begin update t set n = new.n; end",
    )
    assert publish_rows(site, count=1, n=2).method == method
    db.execute("insert into requests values (8)")
    assert (count_min_max(db), db.column("select n from log")) == ((1, 8, 8), [8])


def add_child(db, action="cascade"):
    actions = db.on_delete(action)
    db.execute(
        f"create table child (t_id integer, foreign key (t_id) references t (id) {actions})",
        "insert into child values (3)",
    )


@everywhere
@pytest.mark.parametrize("action", ["cascade", "set null"])
def test_referenced_rows_are_neither_cascaded_nor_orphaned(site, db, action):
    define(site)
    publish_rows(site, count=4, n=1)
    add_child(db, action)
    publish_rows(site, count=3, n=2)
    with stops(r"1 row of \S*child"):
        publish_rows(site, count=2, n=3)
    assert (count_min_max(db), db.column("select t_id from child")) == ((3, 2, 2), [3])
    assert sa.inspect(db.engine).get_foreign_keys("child")[0]["referred_table"] == "t"


@everywhere
def test_a_referenced_value_that_passes_to_another_row_is_not_cascaded(site, db):
    db.execute(
        "create table t (id integer primary key, n integer unique)",
        f"create table child (n integer, foreign key (n) references t (n) {db.on_delete()})",
        "insert into t values (5, 1)",
        "insert into child values (1)",
    )
    define(site)
    with stops("child"):
        publish_rows(site, count=1, n=1)
    assert db.column("select n from child") == [1]


@everywhere
def test_rows_that_repeat_a_referenced_value_are_not_folded_into_one(site, db):
    db.execute(
        "create table t (id integer, n integer unique)",
        "create table child (n integer, foreign key (n) references t (n))",
        "insert into t values (1, 1)",
    )
    define(site, key=[])
    with stops(r"\(n\) is unique"):
        publish_rows(site, count=2, n=1)


@postgres_only
@pytest.mark.parametrize(("loaded", "referenced"), [("t", "part"), ("part", "t")])
def test_a_reference_through_a_partition_is_not_cascaded(site, db, loaded, referenced):
    db.execute(
        "create table t (id integer primary key, n integer) partition by range (id)",
        "create table part partition of t default",
        f"create table child (id integer references {referenced} on delete cascade)",
        "insert into t values (1, 1), (2, 1)",
        "insert into child values (2)",
    )
    site.define(tables={loaded: pair_table()})
    site.write("t.csv", pairs_csv(2, 2))
    site.publish(loaded)
    site.write("t.csv", pairs_csv(1, 3))
    with stops("child"):
        site.publish(loaded)
    assert (count_min_max(db), db.column("select id from child")) == ((2, 2, 2), [2])


@everywhere
def test_a_tables_own_foreign_key_still_holds(site, db):
    db.execute(
        "create table parent (id integer primary key)",
        "insert into parent values (1), (2)",
        "create table t (id int primary key, n int, foreign key (n) references parent (id))",
    )
    define(site)
    publish_rows(site, count=2, n=2)
    with stops("parent|the referenced table"):
        publish_rows(site, count=2, n=3)
    assert count_min_max(db) == (2, 2, 2)


@pytest.mark.on("sqlite", "postgres")  # DuckDB lets no row refer to one of the same INSERT.
def test_a_table_may_reference_itself(site, db):
    db.execute("create table t (id integer primary key, n integer references t on delete cascade)")
    define(site)
    publish_rows(site, count=4, n=4), publish_rows(site, count=2, n=1)
    assert count_min_max(db) == (2, 1, 1)


@postgres_only
def test_a_new_table_gets_default_privileges_but_our_own_tables_never_do(site, db):
    reader = role(db)
    db.execute(f"alter default privileges grant select on tables to {reader}")
    readable = (
        "select tablename from pg_tables where schemaname = 'public' and "
        f"has_any_column_privilege('{reader}', format('%I.%I', schemaname, tablename), 'select')"
    )
    copy = {"source": {"sql": "select * from t"}}
    for method in ("auto", "in_place"):
        site.define(tables={"t": pair_table(publish=method), "copy": copy})
        publish_rows(site, count=2, n=1), publish_rows(site, count=2, n=2)
        site.stage("t"), site.stage("copy")
        assert len(db.work_tables()) >= 3
        assert db.column(readable) == ["t"]
