"""Arrow batches to Parquet files, which DuckDB reads."""

import os
import sys

os.environ |= {"RUNTIME__DLTHUB_TELEMETRY": "false", "DATA_WRITER__FILE_MAX_ITEMS": "1000000"}

import dlt
import duckdb
import pyarrow as pa
import pyarrow.csv

amounts = ("l_quantity", "l_extendedprice", "l_discount", "l_tax")
batches = pyarrow.csv.open_csv(
    sys.argv[1],
    pyarrow.csv.ReadOptions(block_size=8 << 20),
    convert_options=pyarrow.csv.ConvertOptions(
        column_types=dict.fromkeys(amounts, pa.decimal128(15, 2))
    ),
)
with duckdb.connect("dlt.duckdb", config={"autoinstall_known_extensions": False}) as db:
    destination = dlt.destinations.duckdb(db)
    pipeline = dlt.pipeline("bench", "pipelines", destination=destination, dataset_name="peers")
    pipeline.run(
        (batch for batch in batches),
        table_name="lineitem",
        write_disposition="replace",
        refresh="drop_sources",
        loader_file_format="parquet",
    )
    db.execute("alter table peers.lineitem add primary key (l_orderkey, l_linenumber)")
