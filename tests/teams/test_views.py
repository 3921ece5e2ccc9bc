"""`view: true`: checked like a table, and published as a view."""

from contextlib import nullcontext

import pytest
import sqlalchemy as sa

from etl_assets.errors import ProjectError
from etl_assets.operations.doctor import examine
from etl_assets.project.order.plan import Plan
from tests.site import everywhere, pair_table, pairs_csv
from tests.swap.scenes import approve, role, roll_back, stops, watching

own_engines = pytest.mark.on("sqlite", "postgres", "mariadb", "mysql", "duckdb")


def view(sql, **keys):
    return {"source": {"sql": sql}, "view": True} | keys


def publish(site, name, options=None, **tables):
    site.define(tables={"t": pair_table()} | tables)
    return site.publish(name, **options or {})


def views(db):
    return sorted(sa.inspect(db.engine).get_view_names())


@pytest.fixture(autouse=True)
def _base(site):
    site.write("t.csv", pairs_csv(3))
    publish(site, "t")


@everywhere
def test_a_view_is_checked_published_and_rolled_back(site, db):
    some = {"some": {"min_rows": 1}, "steady": {"max_shrink": "50%"}}
    first = publish(site, "v", v=view("select id from t where id > 1; -- most")).publication
    assert (first.method, first.row_count, views(db)) == ("view", 2, ["v"])
    stopped = publish(site, "v", v=view("select id from t where id > 9", checks=some))
    assert (stopped.failed, db.value("select count(*) from v")) == (["not_empty", *some], 2)
    publish(site, "v", v=view("select id, n from t", checks=some))
    site.write("t.csv", pairs_csv(4))
    site.publish("t")
    assert db.value("select sum(n) from v") == 4
    assert [(f.method, f.problems) for f in examine(site.project, Plan(site.project))][1] == (
        "view",
        [],
    )
    publish(site, "v", v=view("select id, n from t where id = 1"))
    assert [roll_back(site, "v")["v"].row_count for _ in range(2)] == [4, 1]
    assert (views(db), [name for name in db.work_tables() if name.endswith("_v")]) == (["v"], [])


def test_a_held_view_is_compared_and_approved(site, db):
    publish(site, "v", v=view("select id, n * 1 as n from t", key="id"))
    changed = view("select id, n * 2 as n from t", key="id", checks={"calm": {"max_change": 1}})
    assert publish(site, "v", v=changed).verdicts["calm"].value == 3
    approve(site, "v")
    assert db.value("select sum(n) from v") == 6


def test_a_trial_reads_the_new_view_and_makes_none(site, db):
    site.define(
        tables={"t": pair_table(), "v": view("select id from t"), "u": view("select * from v")}
    )
    run = site.run(trial=True)
    assert [site.stage(name, run).load.written for name in "vu"] == [3, 3]
    assert views(db) == []


@own_engines
def test_readers_of_a_view_and_of_one_above_it_never_miss_it(site, db):
    above = view("select id from v")
    publish(site, "v", v=view("select id, n from t"), w=above)
    site.publish("w")
    with watching(lambda: db.value("select count(*) from w")) as seen:
        for columns in ("n, id", "1 as one, id", "id"):
            publish(site, "v", v=view(f"select {columns} from t"), w=above)
    assert seen == {3}


@own_engines
def test_a_column_that_our_views_need_goes_only_with_alter(site, db):
    models = {"v": view("select * from u"), "w": view("select n from v")}
    for name in "uvw":
        publish(site, name, u={"source": {"sql": "select id, n from t"}}, **models)
    with stops("n would be dropped, and the view .*w needs it.*--alter v"):
        publish(
            site,
            "v",
            u={"source": {"sql": "select id, n from t"}},
            **models | {"v": view("select id from u")},
        )
    narrow, warnings = {"source": {"sql": "select id from t"}}, []
    with stops("--alter u"):
        publish(site, "u", u=narrow, **models)
    publish(site, "u", {"alter": ["u"], "warn": warnings.append}, u=narrow, **models)
    assert (views(db), db.rows("select * from v where id = 1")) == (["v"], [(1,)])
    assert [text.split(":")[0] for text in warnings] == ["The view w is gone until it is run again"]


@everywhere
def test_a_table_becomes_a_view_with_alter_and_a_table_again(site, db, engine):
    sql = "select id from t"
    publish(site, "v", v={"source": {"sql": sql}})
    with stops("it is a table.*--alter v"):
        publish(site, "v", v=view(sql))
    publish(site, "v", {"alter": ["v"]}, v=view(sql))
    assert (views(db), "v" in db.tables()) == (["v"], False)
    with stops("no previous view"):
        roll_back(site, "v")
    assert publish(site, "v", v={"source": {"sql": sql}, "checks": {"c": {"max_rows": 1}}}).failed
    assert views(db) == ["v"]
    is_atomic = engine in ("sqlite", "duckdb", "postgres")
    if not is_atomic:
        with stops("it is a view.*--alter v"):
            publish(site, "v", v={"source": {"sql": sql}})
    publish(site, "v", {"alter": [] if is_atomic else ["v"]}, v={"source": {"sql": sql}})
    assert (views(db), db.value("select count(*) from v")) == ([], 3)


@pytest.mark.on("postgres", "postgres18")
def test_what_hangs_on_a_view_survives_new_columns_and_its_becoming_a_table(site, db):
    publish(site, "v", v=view("select id, n from t"))
    db.execute(
        "alter view v set (security_barrier)",
        "comment on view v is 'theirs'",
        "create view outer_view with (security_barrier) as select id from v",
        "comment on column outer_view.id is 'kept'",
    )
    reader = role(db, "select on v", "select (id) on outer_view")
    state = (
        f"select has_table_privilege('{reader}', 'v', 'select'), obj_description('v'::regclass), "
        f"has_column_privilege('{reader}', 'outer_view', 'id', 'select'), "
        "col_description('outer_view'::regclass, 1), (select count(*) from outer_view), "
        "(select count(*) from pg_class where relname !~ '^pg_' "
        "and 'security_barrier=true' = any(reloptions))"
    )
    for columns in ("id, n, 1 as more", "n, id"):
        publish(site, "v", v=view(f"select {columns} from t"))
        assert db.rows(state) == [(True, "theirs", True, "kept", 3, 2)]
    publish(site, "v", v={"source": {"sql": "select n, id from t"}})
    assert db.rows(state) == [(True, "theirs", True, "kept", 3, 1)]


@pytest.mark.on("postgres")
def test_a_view_is_not_made_anew_beneath_what_we_could_not_put_back(site, db):
    publish(site, "v", v=view("select id, n from t"))
    db.execute("create materialized view m as select id from v")
    with stops("public.m, which is a materialized view"):
        publish(site, "v", v=view("select n, id from t"))
    assert db.value("select count(*) from m") == 3


@pytest.mark.on("mariadb")
def test_a_view_whose_run_dies_after_the_rename_is_still_recorded(site, db, monkeypatch):
    from etl_assets.engines.mariadb import locks

    def dying(*arguments, **options):
        rename(*arguments, **options)
        db.end_other_sessions()

    publish(site, "v", v=view("select id from t"))
    rename = locks.rename
    monkeypatch.setattr(locks, "rename", dying)
    publish(site, "v", v=view("select id from t where id = 1"))
    assert [each.row_count for each in site.history("v")] == [1, 3]
    monkeypatch.undo()
    site.publish("v")
    assert views(db) == ["v"]


def test_a_table_does_not_take_the_place_of_someone_elses_view(site, db):
    db.execute("create view v as select 1 as id")
    with stops("not a table but a view"):
        publish(site, "v", {"alter": ["v"]}, v={"source": {"sql": "select id from t"}})


def test_a_step_that_waits_for_the_task_which_makes_a_view_is_not_stopped(site):
    make = {"sql": ["create view v as select id from t"]}
    reader = {"source": {"sql": "select id from v"}}
    site.define(tables={"t": pair_table(), "u": reader}, tasks={"make": make})
    site.write("t.csv", pairs_csv(1))
    site.publish(), site.perform("make")
    assert site.publish("u").publication.row_count == 1


@pytest.mark.parametrize(
    ("keys", "more", "said"),
    [
        (pair_table(view=True), {}, "a view needs a sql source"),
        (view("select 1 as n", indexes=[["n"]]), {}, "takes no indexes"),
        (view("select 1 as n", key="n", mode="merge"), {}, "takes no mode"),
        (view("select 1 as n", key="n", max_rejects=1), {}, "still show the rejected rows"),
        (view("select 1 as n"), {"together": [["t", "v"]]}, "cannot be published together"),
        (view("select :run_date as day"), {}, "cannot use :run_date"),
        (view("select :floor as n"), {"vars": {"floor": 1}}, "cannot use :floor"),
        (view("select * from v"), {}, "cannot read itself"),
    ],
)
def test_what_a_view_cannot_do_is_refused_beforehand(site, keys, more, said):
    site.define(tables={"t": pair_table(), "v": keys}, **more)
    with pytest.raises(ProjectError, match=said):
        Plan(site.project)


@pytest.mark.on("sqlite", "postgres", "mariadb", "duckdb")
def test_a_view_that_alter_makes_anew_loses_nothing_that_was_added_to_it(site, db, engine):
    above = view("select * from u")
    for name in "uv":
        publish(site, name, u={"source": {"sql": "select id, n from t"}}, v=above)
    addition, sign = {
        "sqlite": (
            "create trigger kept instead of delete on v begin select 1; end",
            "select count(*) from sqlite_master where name = 'kept'",
        ),
        "postgres": (
            "create rule kept as on delete to v do instead nothing",
            "select count(*) from pg_rules where rulename = 'kept'",
        ),
        "duckdb": (
            "comment on view v is 'kept'",
            "select count(*) from duckdb_views() where comment = 'kept'",
        ),
        "mariadb": (
            "alter sql security invoker view v as select * from u",
            "select count(*) from information_schema.views "
            "where table_schema = database() and security_type = 'INVOKER'",
        ),
    }[engine]
    db.execute(addition)
    with stops("has a trigger, rule or default") if engine == "postgres" else nullcontext():
        publish(site, "u", {"alter": ["u"]}, u={"source": {"sql": "select id from t"}}, v=above)
    assert db.value(sign) == 1
