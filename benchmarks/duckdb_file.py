"""A checked, atomic load of a CSV into a DuckDB file, against DuckDB's own COPY and dlt.

All three run on the DuckDB of this environment, replace the table of their turn before, and end
with its primary key.
"""

import os
import sys
from functools import partial

from benchmarks import lineitem
from benchmarks.lineitem import DEFINITIONS, KEY
from tests import servers

_BY_COPY = f"""
import sys, duckdb
with duckdb.connect("bare.duckdb", config={{"autoinstall_known_extensions": False}}) as db:
    db.execute("create or replace table lineitem ({DEFINITIONS})")
    db.execute("copy lineitem from ? (header)", [sys.argv[1]])
    db.execute("alter table lineitem add {KEY}")
"""
_REPEATED = """
import pyarrow.compute as pc
from pyarrow import csv

def rows(context):
    for turn in range(context.vars["times"]):
        for batch in csv.open_csv(context.vars["file"], csv.ReadOptions(block_size=4 << 20)):
            yield batch.set_column(0, "l_orderkey", pc.add(batch[0], turn << 32))
"""


def duckdb(track):
    file = lineitem.generated("csv", track.scale)
    track.define({"db": "duckdb:///ours.duckdb"}, {"lineitem": lineitem.table({"csv": file})})
    by_dlt = lineitem.HERE / "peers" / "duckdb_by_dlt.py"
    contenders = {
        "DuckDB's COPY and primary key": lambda: track.time(sys.executable, "-c", _BY_COPY, file),
        "etl-assets": lambda: track.etl("run"),
        "dlt, Arrow through Parquet": lambda: track.time(sys.executable, by_dlt, file),
    }
    cpu = {name: [] for name in contenders}

    def metered(name):
        before = sum(os.times()[2:4])
        cost = contenders[name]()
        cpu[name].append(sum(os.times()[2:4]) - before)
        return cost

    track.race("CSV to DuckDB", {name: partial(metered, name) for name in contenders})
    for name, seconds in cpu.items():
        print(f"  {name:<34}{' '.join(f'{each:.1f}' for each in seconds)} s of CPU")
    summary = "select count(*), sum(l_partkey), sum(l_tax) from {}lineitem"
    found = {
        tuple(servers.file_database("duckdb", track.folder, name).rows(summary.format(schema)))
        for name, schema in (("bare", ""), ("ours", ""), ("dlt", "peers."))
    }
    assert len(found) == 1, f"the tables differ: {found}"


def duckdb_memory(track):
    """The same rows once and ten times, each time under other keys."""
    (track.folder / "repeated.py").write_text(_REPEATED)
    file = str(lineitem.generated("csv", track.scale))

    def load(times):
        table = lineitem.table({"python": "repeated:rows"})
        url = f"duckdb:///times_{times}.duckdb"
        track.define({"db": url}, {"lineitem": table}, vars={"file": file, "times": times})
        return track.etl("run")

    contenders = {"once": lambda: load(1), "ten times": lambda: load(10)}
    track.race("Memory of a load into DuckDB", contenders, rounds=1)
