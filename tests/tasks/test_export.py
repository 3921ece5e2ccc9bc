import csv
import datetime as dt
import threading
from decimal import Decimal

import openpyxl
import pyarrow.parquet as pq
import pytest

from etl_assets.atomic_file import replacing
from etl_assets.errors import EtlError
from etl_assets.project.order.plan import Plan
from etl_assets.stopping import Stop
from etl_assets.tasks.export import xlsx
from tests.site import everywhere

COLUMNS = {
    "id": "bigint", "t": "text", "d": "decimal(20,8)", "f": "double", "b": "boolean",
    "day": "date", "at": "timestamp", "z": "timestamptz",
}  # fmt: skip
ROWS = (
    "id,t,d,f,b,day,at,z\n"
    '1,"a,""b""\nü",0.00000001,0.30000000000000004,true,2024-02-29,2024-01-02 03:04:05,'
    "2024-01-02 03:04:05Z\n"
    "9007199254740993,007,123456789012.12345678,1.5,false,1850-01-01,2024-01-02 03:04:05.000006,\n"
    "3,,,,,,,\n"
)


def export(site, to, **keys):
    site.define(tasks={"send": {"export": {"to": to, **keys}}})
    return site.perform("send")


def typed(site):
    site.write("t.csv", ROWS)
    site.define(tables={"t": {"source": {"csv": "t.csv"}, "columns": COLUMNS}})
    assert site.publish().publication


def texts(site, *values):
    site.db.execute("create table t (n integer, v text)")
    site.db.execute(*(f"insert into t values ({n}, '{v}')" for n, v in enumerate(values)))


@everywhere
def test_a_csv_spells_every_value_exactly(site):
    typed(site)
    assert export(site, "out/%Y/t_%m-%d.csv", table="t") == 3
    assert (site.folder / "out/2026/t_03-01.csv").read_text() == ROWS


@everywhere
def test_parquet_keeps_types_and_values(site):
    typed(site)
    export(site, "t.parquet", sql="select * from t order by id")
    first, empty, last = pq.read_table(site.folder / "t.parquet").to_pylist()
    assert first["z"] == dt.datetime(2024, 1, 2, 3, 4, 5, tzinfo=dt.UTC)
    assert (first["b"], first["day"]) == (True, dt.date(2024, 2, 29))
    assert (last["id"], last["d"]) == (2**53 + 1, Decimal("123456789012.12345678"))
    assert set(empty.values()) == {3, None}


@everywhere
def test_what_a_cell_would_change_is_written_as_text(site):
    typed(site)
    export(site, "t.xlsx", sql="select * from t order by id")
    header, first, empty, last = openpyxl.load_workbook(site.folder / "t.xlsx").active.values
    moment = dt.datetime(2024, 1, 2, 3, 4, 5)
    assert header == tuple(COLUMNS)
    assert first == (1, 'a,"b"\nü', 1e-8, 0.1 + 0.2, True, dt.datetime(2024, 2, 29), moment, moment)
    assert last[:3] == ("9007199254740993", "007", "123456789012.12345678")
    assert last[5:7] == ("1850-01-01", "2024-01-02 03:04:05.000006")
    assert set(empty) == {3, None}


def test_text_never_becomes_a_formula_or_an_error_in_a_workbook(site):
    texts(site, "=1+1", "#N/A", " padded ", "bell\x07", "_x0041_")
    export(site, "t.xlsx", sql='select v as "=A2" from t')
    cells = openpyxl.load_workbook(site.folder / "t.xlsx").active["A"]
    assert {cell.data_type for cell in cells} == {"s"}
    stored = ["=A2", "=1+1", "#N/A", " padded ", "bell_x0007_", "_x005F_x0041_"]
    assert [cell.value for cell in cells] == stored


def test_a_csv_with_formulas_stops_until_it_is_said_who_reads_it(site):
    values = ["=1+1", "@SUM(A1)", "-2+3", "\t=1", "-5", "-", "a;=1"]
    texts(site, *values)

    def written(**keys):
        export(site, "t.csv", sql="select v, -n from t", **keys)
        with (site.folder / "t.csv").open() as file:
            return [row[0] for row in csv.reader(file)][1:]

    with pytest.raises(EtlError, match=r"Say escape_formulas: true .* or false"):
        written()
    assert not (site.folder / "t.csv").exists()
    escaped = [f"'{value}" for value in values[:4]] + values[4:]
    assert written(escape_formulas=True) == written(bom=True) == escaped
    assert written(escape_formulas=False) == written(escape_formulas=False, bom=True) == values


def test_a_lone_null_is_still_a_row_and_a_bom_is_optional(site):
    export(site, "t.csv", sql="select null as v union all select 'x'", bom=True)
    assert (site.folder / "t.csv").read_bytes() == b'\xef\xbb\xbfv\n""\nx\n'


@pytest.mark.parametrize("to", ["t.csv", "t.xlsx", "t.parquet"])
def test_no_rows_give_a_header_and_a_failure_keeps_the_old_file(site, to):
    texts(site, "a")
    assert export(site, f"out/{to}", sql="select * from t where n < 0") == 0
    path = site.folder / "out" / to
    before = path.read_bytes()
    with pytest.raises(EtlError, match="nowhere"):
        export(site, f"out/{to}", table="nowhere")
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])


def test_the_limits_of_a_sheet_are_named(site, monkeypatch):
    texts(site, "x" * 32_767, "x" * 32_768)
    with pytest.raises(EtlError, match="v has 32,768 characters in row 2, and a cell holds 32,767"):
        export(site, "t.xlsx", table="t")
    monkeypatch.setattr(xlsx, "MAX_ROWS", 2)
    assert export(site, "t.xlsx", sql="select * from t where n = 0") == 1
    with pytest.raises(EtlError, match="a sheet holds 1 rows"):
        export(site, "t.xlsx", sql="select n from t")


@pytest.mark.on("postgres")
def test_a_column_that_widens_in_a_late_batch_stays_exact(site):
    sql = (
        "select case when n > 45000 then n + 0.125 when n > 25000 then n end as v "
        "from generate_series(1, 50000) n"
    )
    assert export(site, "t.parquet", sql=sql) == 50_000
    values = pq.read_table(site.folder / "t.parquet")["v"].to_pylist()
    assert (values[0], values[30_000], values[-1]) == (None, 30_001, Decimal("50000.125"))


@pytest.mark.on("postgres")
def test_a_column_that_comes_twice_is_named(site):
    with pytest.raises(EtlError, match="odd"):
        export(site, "t.csv", sql="select 1 as odd, 2 as odd")


@pytest.mark.on("postgres")
def test_what_only_postgres_has_is_written_as_it_spells_it(site):
    export(site, "t.csv", sql="select '-infinity'::date a, 'NaN'::numeric b, inet '::1' c")
    assert (site.folder / "t.csv").read_text().splitlines()[1] == "-infinity,NaN,::1"


def test_a_table_of_the_project_is_exported_from_its_own_connection(site):
    site.define(
        connections={"other": "sqlite:///other.db"},
        tables={"t": {"source": {"sql": "select :run_date as day"}, "connection": "other"}},
        tasks={"send": {"export": {"table": "T", "to": "t.csv"}}},
    )
    assert list(Plan(site.project).waits["send"]) == ["t"]
    site.publish()
    site.perform("send")
    assert (site.folder / "t.csv").read_text() == "day\n2026-03-01\n"


def test_a_replaced_file_keeps_its_permissions_and_a_crashed_draft_is_cleared(site):
    path = site.write("out/t.csv", "old")
    path.chmod(0o600)
    site.write("out/.t.csv.part", "left by a crash, and longer than the new file")
    export(site, "out/t.csv", sql="select 1 as n")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("n\n1\n", 0o600)
    assert list(path.parent.iterdir()) == [path]


def test_two_writers_of_one_file_take_turns(tmp_path):
    def second():
        with replacing(tmp_path / "f", Stop()) as file:
            file.write((tmp_path / "f").read_bytes() + b" second")

    with replacing(tmp_path / "f", Stop()) as file:
        (thread := threading.Thread(target=second)).start()
        thread.join(0.2)
        file.write(b"first")
    thread.join()
    assert (tmp_path / "f").read_bytes() == b"first second"
