"""No step is built from a table that it does not wait for."""

import pytest

from tests.site import everywhere, on_servers, pair_table, pairs_csv
from tests.swap.scenes import stops

READER = "def rows(context):\n    return list(context.read({!r}))\n"


def sql(text, **keys):
    return {"source": {"sql": text}} | keys


@pytest.fixture
def viewed(site, db):
    """The table t is published, and the view v shows it through another."""
    site.define(tables={"t": pair_table()})
    site.write("t.csv", pairs_csv(2))
    site.publish()
    db.execute("create view w as select id, n from t", "create view v as select id, n from w")


@everywhere
def test_a_table_behind_views_stops_its_reader_until_that_says_what_to_do(site, db, viewed):
    reading = sql("select id from v")
    tables = {
        "blind": reading,
        "copy": {"source": {"table": "v"}},
        "checked": sql("select 1 as id", checks={"c": {"bad_rows": "select * from v where n < 0"}}),
        **{key: reading | {key: ["t"]} for key in ("reads", "ignore", "after")},
    }
    export = {"export": {"table": "v", "to": "v.csv"}}
    site.define(tables={"t": pair_table()} | tables, tasks={"export": export})
    for name in ("blind", "copy", "checked"):
        with stops(f"{name} reads the view v, which hides the table t.*Add t to its `reads`"):
            site.publish(name)
    with stops("hides the table t"):
        site.perform("export")
    assert all(site.publish(name).publication for name in ("reads", "ignore", "after"))


def test_a_table_that_a_task_writes_counts_too(site, db):
    db.execute("create table log (n integer)", "create view v as select n from log")
    site.define(
        tables={"u": sql("select n from v")}, tasks={"note": {"sql": "insert into log values (1)"}}
    )
    with stops("hides the table log"):
        site.publish("u")


def test_a_partner_behind_a_view_is_refused_though_it_is_waited_for(site, viewed):
    tables = {"t": pair_table(), "u": sql("select id from v", reads=["t"])}
    site.define(tables=tables, together=[["t", "u"]])
    with stops("published together with it, and would get its old rows"):
        site.publish()


@on_servers
def test_a_table_behind_a_function_stops_its_reader(site, db, viewed):
    if db.kind == "mysql":
        db.execute(
            "create function total() returns int reads sql data return (select sum(n) from v)"
        )
    else:
        body = "begin return (select sum(n) from v); end"
        db.execute(f"create function total() returns int language plpgsql as '{body}'")
    calling = sql("select total() as n")
    checked = sql("select 1 as n", checks={"c": {"function": "total"}})
    site.define(
        tables={"t": pair_table(), "u": calling, "c": checked, "told": calling | {"reads": "t"}}
    )
    for name in ("u", "c"):
        with stops(rf"{name} calls total\(\), which reads the table t"):
            site.publish(name)
    assert site.publish("told").publication


@pytest.mark.on("postgres")
def test_a_function_whose_body_ends_in_the_tables_name_is_seen(site, db, viewed):
    db.execute("create function top() returns int language sql as $$select max(n) from public.t$$")
    site.define(tables={"t": pair_table(), "u": sql("select top() as n")})
    with stops("which reads the table t"):
        site.publish("u")


@everywhere
@pytest.mark.parametrize("read", ["t", "v"])
def test_a_second_connection_to_the_same_database_hides_nothing(site, viewed, read):
    blind = {"source": {"sql": f"select id from {read}", "connection": "same"}}
    tables = {"t": pair_table(), "blind": blind, "told": blind | {"reads": ["t"]}}
    site.define({"same": site.connection}, tables=tables)
    with stops("the table t, and does not wait for it"):
        site.publish("blind")
    assert site.publish("told").publication.row_count == 2


@pytest.mark.on("postgres")
def test_a_task_states_what_its_function_writes_for_another_step(site, db):
    body = "language sql as 'insert into log values (1) returning n'"
    db.execute("create table log (n integer)", f"create function note() returns int {body}")
    tables, task = {"u": sql("select n from log")}, {"sql": "select note()"}
    site.define(tables=tables, tasks={"note": task})
    with stops("writes the table log, so u does not wait for it. Add log to its `writes`"):
        site.perform("note")
    site.define(tables=tables, tasks={"note": task | {"writes": ["log"]}})
    site.perform("note")
    assert db.column("select n from log") == [1]


def add_trigger(db, table, statement):
    head = f"create trigger on_{table} after insert on {table} for each row"
    if db.kind == "postgresql":
        body = f"begin {statement}; return null; end"
        db.execute(f"create function on_{table}() returns trigger language plpgsql as '{body}'")
        db.execute(f"{head} execute function on_{table}()")
    elif db.kind == "duckdb":
        db.execute(f"{head.replace('row', 'statement')} {statement.replace('new.n', '1')}")
    else:
        db.execute(f"{head} begin {statement}; end")


@everywhere
def test_a_table_that_triggers_fill_stops_a_reader_that_does_not_wait_for_them(site, db, viewed):
    db.execute(*(f"create table {name} (n integer)" for name in ("log", "far")))
    db.execute("create view far_view as select n from far", "insert into log values (0)")
    add_trigger(db, "t", "insert into log values (new.n)")
    add_trigger(db, "log", "insert into far values (new.n)")
    tables = {"u": sql("select n from log"), "x": sql("select n from far_view")}
    site.define(tables={"t": pair_table(), "told": tables["u"] | {"reads": "t"}} | tables)
    for name in tables:
        with stops("the table t, and does not wait for it"):
            site.publish(name)
    assert site.publish("t").publication and site.publish("told").publication


@everywhere
def test_a_table_that_a_trigger_reads_stops_the_step_that_fires_it(site, db, viewed):
    db.execute(*(f"create table {name} (n integer)" for name in ("u", "log")))
    add_trigger(db, "u", "insert into log select t.n from u, t")
    table, task = sql("select 1 as n"), {"sql": "insert into u values (1)"}
    for keys, act in (("tables", site.publish), ("tasks", site.perform)):
        step = table if keys == "tables" else task
        steps = {"tables": {"t": pair_table()}, "tasks": {}}
        steps[keys]["u"] = step
        site.define(**steps)
        with stops("writes u, whose trigger reads the table t"):
            act("u")
    site.define(tables={"t": pair_table()}, tasks={"u": task | {"reads": "t"}})
    site.perform("u")
    assert db.column("select n from log") == [1, 1]


@pytest.mark.on("postgres")
def test_sql_that_is_built_at_run_time_needs_reads(site, db, viewed):
    body = "declare n int; begin execute 'select count(*) from ' || name into n; return n; end"
    db.execute(f"create function size(name text) returns int language plpgsql as $${body}$$")
    db.execute("create view sizes as select size('t') as n")
    queries = ["size('t')", "n from sizes", "query_to_xml('table t', true, true, '')::text as n"]
    for table in (sql(f"select {query}") for query in queries):
        site.define(tables={"t": pair_table(), "u": table})
        with stops("runs SQL that cannot be seen beforehand. List .* `reads`"):
            site.publish("u")
    site.define(tables={"t": pair_table(), "u": table | {"reads": "t"}})
    assert site.publish("u").publication
    site.define(tables={"u": table})
    assert site.publish("u").publication


@pytest.mark.on("postgres")
def test_a_partition_is_awaited_by_the_reader_of_its_parent(site, db):
    db.execute("create table whole (id int, n int) partition by range (id)")
    db.execute("create table t partition of whole default")
    site.define(tables={"t": pair_table(), "u": sql("select n from whole")})
    with stops("reads whole, which changes with the table t"):
        site.publish("u")


def test_a_check_that_cannot_be_parsed_does_not_judge_by_stale_rows(site, viewed):
    checks = {"odd": {"bad_rows": "select from t where ("}}
    site.define(tables={"t": pair_table(), "u": sql("select 1 as n", checks=checks)})
    with stops("has a check that reads the table t"):
        site.publish("u")


@pytest.mark.parametrize("read", ["t", "T", "warehouse:t", "v"])
def test_python_reads_only_what_it_waits_for(site, db, viewed, read):
    site.write("reader.py", READER.format(read))
    blind = {"source": {"python": "reader:rows"}}
    tables = {"t": pair_table(), "blind": blind, "told": blind | {"reads": ["t"]}}
    site.define(tables=tables, tasks={"task": {"python": "reader:rows"}})
    for step, act in (("blind", site.publish), ("task", site.perform)):
        with stops("the table t, and does not wait for it. Add t to its `reads`"):
            act(step)
    assert site.publish("told").publication.row_count == 2


def test_python_may_read_a_table_that_no_step_writes(site, db):
    db.execute("create table theirs as select 1 as n")
    site.write("reader.py", READER.format("theirs"))
    site.define(tables={"t": {"source": {"python": "reader:rows"}}})
    assert site.publish().publication.row_count == 1
