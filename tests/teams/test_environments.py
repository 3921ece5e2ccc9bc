"""Environments: where reads go, and what is refused."""

import uuid

import pytest

from etl_assets.engines import connect
from etl_assets.errors import ProjectError
from etl_assets.features.environments import against_production, stale_reads
from etl_assets.operations.changed import changed_tables
from etl_assets.operations.prune import prune
from etl_assets.project.order.plan import Plan
from tests.servers import Database
from tests.site import everywhere, pair_table, pairs_csv
from tests.swap.scenes import act_as, role, stops


def sql(text, **keys):
    return {"source": {"sql": text}} | keys


class Dev:
    """An environment of the site. MySQL's schemas are the whole server's, so its name is new."""

    def __init__(self, site):
        self.site, self.schema = site, f"dev_{uuid.uuid4().hex[:8]}"

    def define(self, tables, **keys):
        environments = {"dev": {"schema": self.schema}}
        self.site.define(tables={"t": pair_table()} | tables, environments=environments, **keys)

    def rows(self, table, columns="*"):
        db = self.site.db
        if db.kind == "sqlite":
            second = Database(db.url.replace(".db", f".{self.schema}.db"))
            return second.rows(f'select {columns} from "{table}"')
        return db.rows(f"select {columns} from {self.schema}.{table.replace('.', '__')}")


@pytest.fixture
def dev(site):
    (made := Dev(site)).define({})
    site.write("t.csv", pairs_csv(2))
    site.publish()
    site.write("t.csv", pairs_csv(3, 10))
    site.environment = "dev"
    return made


@everywhere
def test_a_read_goes_to_what_is_built_here_and_else_to_production(site, db, dev):
    own = {"sqlite": "main", "duckdb": "main", "postgresql": "public"}.get(db.kind)
    own = own or db.url.rpartition("/")[2]
    query = (
        f"with u as (select n from t), t2 as (select {own}.t.n from {own}.t) "
        "select (select sum(n) from u) as a, (select sum(t.n) from t2 t) as b, 'from t' as c, "
        "(with t as (select 7 as n) select n from t) as d"
    )
    has_parent = {"c": {"references": "t.id", "column": "d", "level": "warn"}}
    dev.define(
        {
            "u": sql(query, view=True),
            "typed": sql("select sum(n) as d from t", columns={"d": "integer"}, checks=has_parent),
            "copy": {"source": {"table": "t", "where": "t.n in (select n from t)"}},
        }
    )

    def built():
        failed = [site.publish(name).failed for name in ("u", "typed", "copy")]
        return *dev.rows("u"), *dev.rows("typed"), *dev.rows("copy", "count(*)"), failed[1]

    assert built() == ((2, 2, "from t", 7), (2,), (2,), [])
    site.publish("t")
    assert built() == ((30, 30, "from t", 7), (30,), (3,), ["c"])
    assert db.value("select sum(n) from t") == 2
    assert [name for name in db.tables() if not name.startswith("_etl_")] == ["t"]


@pytest.mark.on("sqlite", "postgres", "duckdb")
def test_a_table_of_another_schema_stays_in_the_environment(site, db, dev):
    site.write("reading.py", "def rows(context):\n    yield from context.read('sales.t')\n")
    dev.define(
        {
            "sales.t": sql("select id from t"),
            "u": sql(
                "select count(*) as n from sales.t"
                if db.kind != "sqlite"
                else 'select count(*) as n from "sales.t"'
            ),
            "p": {"source": {"python": "reading:rows"}, "reads": ["sales.t"]},
        }
    )
    for name in ("sales.t", "u", "p"):
        site.publish(name)
    assert (dev.rows("sales.t"), dev.rows("u"), dev.rows("p")) == (
        [(1,), (2,)],
        [(2,)],
        [(1,), (2,)],
    )
    assert db.kind == "sqlite" or not db.rows("select 1 from pg_namespace where nspname = 'sales'")


@everywhere
def test_a_table_is_compared_with_productions(site, dev):
    with stops("not built in dev"):
        against_production(run := site.run(), run.project.tables["t"])
    assert changed_tables(site.run()) == set()
    dev.define({"t": pair_table(max_rejects=1), "new": sql("select 1 as n")})
    assert changed_tables(site.run()) == {"t", "new"}
    site.publish("t")
    site.publish("new")
    run = site.run()
    assert changed_tables(run) == set()
    found, new = (against_production(run, table) for table in run.project.tables.values())
    assert (str(found), found.columns) == ("1 added, 0 removed, 2 changed, 0 unchanged", {"n": 2})
    assert new.added == 1


def test_skip_unchanged_follows_production_until_the_table_is_built_here(site, dev):
    dev.define({"u": sql("select n from t", skip_unchanged=True)})

    def loads():
        return [bool(site.publish("u").publication) for _ in range(2)]

    assert loads() == [True, False]
    for site.environment in (None, "dev"):
        site.publish("t")
        site.environment = "dev"
        assert loads() == [True, False]


def test_an_environment_has_its_own_values_of_vars(site, dev):
    environments = {"dev": {"schema": dev.schema, "vars": {"n": 2}}}
    site.define(tables={"u": sql("select :n as n")}, vars={"n": 1}, environments=environments)
    site.publish("u")
    assert dev.rows("u") == [(2,)]


@pytest.mark.on("postgres")
def test_sql_that_might_read_past_the_environment_is_refused(site, db, dev):
    db.execute("create view theirs as select * from t")
    odd = "select n from t where n operator(pg_catalog.>) all (table t limit 0) for key share of"
    hidden = {"a": sql("select n from theirs", reads=["t"]), "c": sql("select 1 as n", reads=["t"])}
    dev.define(hidden | {"b": sql(odd, reads=[])})
    site.publish("a")
    site.publish("t")
    with stops("hides the table t, and would get production's rows"):
        site.publish("a")
    with stops("reads t in a way that its SQL does not show"):
        site.publish("c")
    with stops("cannot be led to the rows that it must read"):
        site.publish("b")


@pytest.mark.on("postgres", "mariadb")
def test_a_routine_that_a_check_calls_cannot_write(site, db, dev):
    body = "language sql as 'delete from t'" if db.kind == "postgresql" else "delete from t"
    db.execute(f"create procedure purge_all() {body}")
    dev.define({"u": sql("select 1 as n", checks={"c": {"procedure": "purge_all"}}, ignore="t")})
    assert site.publish("u").failed == ["c"]
    assert db.value("select count(*) from t") == 2


@pytest.mark.on("postgres")
def test_an_environment_cannot_have_a_schema_that_is_or_would_become_productions(site, db, dev):
    user = role(db, f"create on database {db.url.rpartition('/')[2]}")
    db.execute("create schema raw", "create table raw.t (id integer, n integer)")
    for dev.schema, said in (("${OWN:-public}", "production has"), ("raw", "has not built it")):
        dev.define({})
        with stops(said):
            site.publish()
    act_as(site, user)
    dev.schema = user
    dev.define({})
    with stops(f"looks for production's tables in {user}"):
        site.publish()


def test_no_task_runs(site, dev):
    dev.define({}, tasks={"mend": {"sql": ["update t set n = 0"]}})
    with stops("no task runs in the environment dev"):
        site.perform("mend")


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"environments": {"qa": {"schema": "qa"}}}, 'no environment "dev". Choose from: qa.'),
        ({"environments": {"../x": {"schema": "x"}}}, "made of letters"),
        ({"environments": {"dev": {"schema": "Sales"}}}, "production has this schema"),
        ({"environments": {"dev": {"schema": "x", "vars": {"n": 1}}}}, 'no var "n"'),
        ({"tables": {"a.b": sql("select 1"), "a__b": sql("select 1")}}, "the name of a.b"),
    ],
)
def test_a_wrong_environment_is_refused_beforehand(site, keys, said):
    usual = {"tables": {"sales.t": pair_table()}, "environments": {"dev": {"schema": "dev"}}}
    site.define(**usual | keys)
    site.environment = "dev"
    with pytest.raises(ProjectError, match=said):
        site.run()


def test_a_table_that_has_failed_here_is_selected_until_it_passes(site, dev):
    tables = {"u": sql("select n from t", checks={"c": {"range": "n", "max": 5}})}
    dev.define(tables)
    site.environment = None
    site.publish("u")
    site.environment = "dev"
    site.publish("t")
    assert (site.publish("u").failed, changed_tables(site.run())) == (["c"], {"u"})


def test_a_read_that_hides_a_table_built_here_is_a_warning(site, dev):
    tables = {"v": sql("select * from t", view=True), "u": sql("select * from v, made")}
    dev.define(tables, tasks={"make": {"sql": ["create view made as select 1 as one from t"]}})

    def warned():
        run = site.run()
        found = stale_reads(run, run.project.tables["u"], Plan(run.project))
        return [text.split()[3] for text in found]

    assert warned() == []
    site.publish("t")
    assert warned() == ["make", "v"]
    site.publish("v")
    assert warned() == ["make"]


def test_pruning_leaves_a_database_in_which_the_environment_has_no_table(site, dev):
    mart, other = {"mart": "sqlite:///mart.db"}, Database(f"sqlite:///{site.folder}/mart.db")
    dev.define({"u": sql("select 1 as n", connection="mart")}, connections=mart)
    site.environment = None
    site.publish("u"), site.publish("u")
    dev.define({}, connections=mart)
    site.environment = "dev"
    assert (prune(site.run(), drop_orphans=True)[1], len(other.work_tables())) == ([], 1)
    with stops("only reads that"), connect(site.project, "mart"):
        pass
