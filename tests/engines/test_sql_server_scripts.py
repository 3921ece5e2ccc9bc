"""What users' SQL and its binds become on the way to SQL Server. No server runs them here."""

import datetime as dt
from decimal import Decimal

import pytest

from etl_assets.dialects import postgres
from etl_assets.dialects.mssql import DIALECT
from etl_assets.engines.generic.reading import described
from etl_assets.errors import EtlError
from etl_assets.project.order.dependencies import Dependencies
from etl_assets.project.sql import statements
from etl_assets.project.sql.lineage import redirect, trace
from etl_assets.project.types import Name
from tests.engines.test_sql_server import RecordingSession

MERGE = "merge t using s on t.id = s.id when matched then update set n = s.n"
TRY = "begin try update t set n = 1; select 1; end try begin catch throw; end catch"
BLOCK = "if 1 = 1 begin select case when 1 = 1 then 1 end; select [end], t.end; end"
MOMENT = dt.datetime(2026, 3, 4, 5, 6, 7)


@pytest.mark.parametrize(
    "units",
    [
        ["alter table t add n int", "update t set n = 1"],
        [TRY, "select 2"],
        [BLOCK, "select 2"],
        ["if 1 = 1 select 1; else select 2", "select 3"],
        ["select 1", "declare @n int = 1; update t set n = @n; select @n"],
        ["insert into t default values; select 1; insert into u values (scope_identity())"],
        ["update t set n = 1; if @@rowcount = 0 insert into t values (1)"],
        ["again: delete top (9) from t; if exists (select 1 from t) goto again"],
        ["if 1 = 1 return; delete from t"],
        ["select 'declare' /* begin /* nested; */ ; */", "select @begin"],
        ["create proc p as begin declare @n int; return 1; end", "exec p"],
        ["create or alter procedure p as select 1; select 2"],
    ],
)
def test_a_script_is_cut_only_where_that_keeps_its_meaning(units):
    assert statements.split(";".join(units), DIALECT) == units


def test_go_may_have_a_count_and_a_comment():
    units = statements.split("select 1\nGO -- one\nselect 2\ngo 2 /* two */\ngo_on 3", DIALECT)
    words = [statements.code(unit, DIALECT).strip() for unit in units]
    assert words == ["select 1", "select 2", "select 2", "go_on 3"]


def test_go_ends_a_batch_and_merge_keeps_its_terminator():
    script = f"declare @n int; select '\ngo\n';\nGO\n{MERGE};{MERGE} -- last"
    assert [" ".join(unit.split()) for unit in statements.split(script, DIALECT)] == [
        "declare @n int; select ' go ';",
        f"{MERGE} ;",
        f"{MERGE} -- last ;",
    ]
    assert statements.split(script, DIALECT)[-1].endswith("\n;")
    assert trace(MERGE, DIALECT).writes == {Name(None, "t")}


def test_a_block_hides_neither_a_delete_nor_a_commit_and_is_no_query():
    assert trace("declare @n int = 1; delete t where n = @n", DIALECT).destroys == "DELETE"
    assert trace("if 1 = 1 begin update t set n = 1; commit; end", DIALECT).controls == "COMMIT"
    assert not trace(TRY, DIALECT).controls and trace(TRY, DIALECT).hidden
    with pytest.raises(EtlError, match="one statement"):
        statements.one("declare @n int = 1; select @n", DIALECT)


@pytest.mark.parametrize(
    ("value", "constant"),
    [
        (MOMENT.date(), "cast('20260304' as date)"),
        (MOMENT, "cast('2026-03-04T05:06:07.000' as datetime2(6))"),
        (MOMENT.replace(microsecond=123456), "cast('2026-03-04T05:06:07.123456' as datetime2(6))"),
        (MOMENT.replace(microsecond=7000), "'2026-03-04T05:06:07.007'"),
        (
            MOMENT.replace(tzinfo=dt.timezone(dt.timedelta(hours=2))),
            "cast('2026-03-04T03:06:07.000' as datetimeoffset(6))",
        ),
    ],
)
def test_a_time_means_the_same_in_every_language_and_for_datetime(value, constant):
    session = RecordingSession()
    session.execute("select ':at' where changed >= :at", {"at": value})
    assert session.sent == [f"select ':at' where changed >= {constant}"]


def test_a_procedure_gets_times_as_plain_constants():
    session = RecordingSession()
    session.execute("exec audit :day, :at", {"day": MOMENT.date(), "at": MOMENT})
    assert session.sent == ["exec audit '20260304', '2026-03-04T05:06:07.000'"]


def test_a_query_is_described_with_binds_of_their_own_types():
    session, binds = (
        RecordingSession(),
        {"a": MOMENT.date(), "b": "x", "c": -5, "d": Decimal("1.50")},
    )
    described(session, "select :a, :b, 1-:c, :d", binds)
    assert session.values[0]["sql"] == (
        "select cast('20260304' as date), cast(null as nvarchar(max)), 1-(-5), (1.50)"
    )


@pytest.mark.parametrize(
    ("error", "is_transient"),
    [
        (Exception((40613, b"Database 'x' on server 'y' is not currently available.")), True),
        (Exception(40501, b"The service is currently busy."), True),
        (Exception("HY000", "[HY000] Not currently available. (40613) (SQLDriverConnect)"), True),
        (Exception(1204, b"The instance cannot obtain a LOCK resource at this time."), True),
        (Exception((18456, b"Login failed for user 'x'.")), False),
    ],
)
def test_azures_passing_faults_are_transient(error, is_transient):
    session = RecordingSession()
    session.connection.invalidated = False
    assert session._classify(error)[1] == is_transient
    del session.connection
    assert session._classify(error)[1] == is_transient


@pytest.mark.parametrize("dialect", [DIALECT, postgres.DIALECT])
def test_a_table_of_another_database_is_not_taken_for_ours(dialect):
    ours = {Name("dbo", "orders"): "staged"}.get
    sql = "select erp.dbo.orders.id from erp.dbo.orders join DW.dbo.orders o on 1 = 1"
    assert redirect(sql, dialect, ours, "dw") == sql.replace("DW.dbo.orders", "staged")
    with pytest.raises(EtlError, match="may or may not be our database"):
        redirect(sql, dialect, ours)


def test_a_step_waits_only_for_the_table_of_its_own_database(site):
    def reading(name):
        return {"source": {"sql": f"select * from {name}"}, "connection": "dw"}

    tables = {"a": reading("erp.dbo.orders, erp..orders"), "b": reading("dw.dbo.orders, dw..lines")}
    site.define(connections={"dw": "mssql://loader@127.0.0.1/dw?encryption=require"}, tables=tables)
    found = Dependencies(site.project)
    assert {each.schema for each in found["a"].reads} == {"erp.dbo", "erp."}
    assert sorted(map(str, found["b"].reads)) == ["dw:lines", "dw:orders"]
