"""Excel against pandas, a database copy against psql, and memory at ten times the rows.

    python -m benchmarks.sources [excel] [copy] [memory] [--rows 6000000] [--rounds 3]

Every contender is a whole process, and they take turns. The rows are TPC-H's lineitem.
"""

import argparse
import itertools
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import yaml

from tests import servers

ROWS_AT_SCALE_ONE = 6_000_000
WORKBOOK_ROWS = 200_000
KEY = ["l_orderkey", "l_linenumber"]
CHECKS = {
    "quantity": {"range": "l_quantity", "min": 1, "max": 50},
    "flag": {"allowed": "l_returnflag", "values": ["A", "N", "R"]},
    "shipped": {"not_null": "l_shipdate"},
    "mode": {"pattern": "l_shipmode", "regex": "[A-Z ]+"},
    "enough": {"min_rows": 1000},
}
WORKBOOK_COLUMNS = {
    "l_orderkey": "bigint",
    "l_linenumber": "integer",
    "l_quantity": "decimal(15,2)",
    "l_extendedprice": "decimal(15,2)",
    "l_returnflag": "text",
    "l_shipdate": "date",
    "l_shipmode": "text",
    "l_comment": "text",
}
# These run apart, since a child's peak memory starts from its parent's.
ONE_ROW_GROUP = """
import pyarrow.parquet as pq
rows = pq.read_table("lineitem.parquet")
pq.write_table(rows, "lineitem.parquet", row_group_size=len(rows))
"""
WORKBOOK = f"""
import pyarrow.parquet as pq, xlsxwriter
rows = pq.read_table("lineitem.parquet", columns={list(WORKBOOK_COLUMNS)})[:{WORKBOOK_ROWS}]
with xlsxwriter.Workbook("lineitem.xlsx", {{"default_date_format": "yyyy-mm-dd"}}) as book:
    sheet = book.add_worksheet()
    sheet.write_row(0, 0, rows.column_names)
    for number, row in enumerate(rows.to_pylist(), 1):
        sheet.write_row(number, 0, row.values())
"""
PANDAS = """
import sys, pandas, sqlalchemy
engine = sqlalchemy.create_engine(sys.argv[1].replace("://", "+psycopg://"))
pandas.read_excel("lineitem.xlsx").to_sql("by_pandas", engine, if_exists="replace", index=False)
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def measured(folder, command):
    with tempfile.TemporaryFile("w+") as output:
        start = time.monotonic()
        process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            output.seek(0)
            sys.exit(output.read())
    return Cost(time.monotonic() - start, usage.ru_maxrss / 1024)


class Bench:
    """A folder with lineitem.parquet, and two databases."""

    def __init__(self, server, folder, rows):
        self.folder, self.origin, self.target = folder, server.database(), server.database()
        folder.mkdir()
        generator = Path(sys.executable).with_name("tpchgen-cli")
        scale = str(rows / ROWS_AT_SCALE_ONE)
        measured(folder, [generator, "parquet", "-s", scale, "--tables", "lineitem"])
        self.python(ONE_ROW_GROUP)
        checked = {"key": KEY, "checks": CHECKS}
        parquet = {"source": {"parquet": "lineitem.parquet"}}
        copy = {"source": {"sql": "select * from lineitem", "connection": "origin"}}
        tables = {
            "lineitem": parquet | {"connection": "origin"},
            "from_parquet": parquet | checked,
            "from_database": copy | checked,
            "from_excel": {"source": {"excel": "lineitem.xlsx"}, "columns": WORKBOOK_COLUMNS}
            | checked,
        }
        connections = {"target": self.target.url, "origin": self.origin.url}
        project = {"name": "sources", "connections": connections, "tables": tables}
        (folder / "etl.yaml").write_text(yaml.safe_dump(project, sort_keys=False))

    def python(self, code, *arguments):
        return measured(self.folder, [sys.executable, "-c", code, *arguments])

    def load(self, table):
        return measured(self.folder, [sys.executable, "-m", "etl_assets", "run", table])

    def pipe(self):
        self.target.execute("drop table if exists by_psql")
        steps = [
            "create table by_psql (like from_database)",
            "copy by_psql from stdin (freeze)",
            f"alter table by_psql add primary key ({', '.join(KEY)})",
            "analyze by_psql",
        ]
        out = ["psql", "-X", self.origin.url, "-c", "copy lineitem to stdout"]
        into = ["psql", "-X1", "-vON_ERROR_STOP=1", self.target.url, *(f"-c{s}" for s in steps)]
        return measured(self.folder, ["sh", "-c", f"{shlex.join(out)} | {shlex.join(into)}"])


def race(title, rounds, ours, theirs):
    pairs = [(ours().seconds, theirs().seconds) for _ in range(rounds)]
    ratio = statistics.median(mine / other for mine, other in pairs)
    shown = ", ".join(f"{mine:.1f} s to {other:.1f} s" for mine, other in pairs)
    print(f"{title}: {ratio:.2f} ({shown})", flush=True)


def excel(new, options):
    bench = new(WORKBOOK_ROWS * 1.1)
    bench.python(WORKBOOK)
    race(
        f"A workbook of {WORKBOOK_ROWS:,} rows, to read_excel and to_sql",
        options.rounds,
        lambda: bench.load("from_excel"),
        lambda: bench.python(PANDAS, bench.target.url),
    )


def copy(new, options):
    bench = new(options.rows)
    bench.load("lineitem")
    race(
        f"PostgreSQL to PostgreSQL, {options.rows:,} rows, to psql piped into psql",
        options.rounds,
        lambda: bench.load("from_database"),
        bench.pipe,
    )


def memory(new, options):
    benches = [new(options.rows // 10), new(options.rows)]
    for bench in benches:
        bench.load("lineitem")
    for table in ("from_parquet", "from_database"):
        few, many = (bench.load(table).megabytes for bench in benches)
        print(
            f"Peak memory {table}, at ten times the rows: {many / few:.2f} ({many:.0f} MB to {few:.0f} MB)"
        )


def main():
    trials = {trial.__name__: trial for trial in (excel, copy, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trials", nargs="*", help=f"of {', '.join(trials)}; by default all")
    parser.add_argument("--rows", type=int, default=ROWS_AT_SCALE_ONE)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    if unknown := set(options.trials) - trials.keys():
        parser.error(f"there is no trial {min(unknown)}")
    with tempfile.TemporaryDirectory() as home, servers.postgres("max_wal_size=8GB") as server:
        folders = (Path(home, str(number)) for number in itertools.count())
        for name in options.trials or trials:
            trials[name](lambda rows: Bench(server, next(folders), rows), options)


if __name__ == "__main__":
    main()
