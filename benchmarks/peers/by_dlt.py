"""Arrow batches to Parquet files, which ADBC copies in side by side."""

import os
import sys

import dlt
import pyarrow as pa
import pyarrow.csv

os.environ |= {"RUNTIME__DLTHUB_TELEMETRY": "false", "DATA_WRITER__FILE_MAX_ITEMS": "1000000"}
file, url = sys.argv[1:]
amounts = ("l_quantity", "l_extendedprice", "l_discount", "l_tax")
batches = pyarrow.csv.open_csv(
    file,
    pyarrow.csv.ReadOptions(block_size=8 << 20),
    convert_options=pyarrow.csv.ConvertOptions(
        column_types=dict.fromkeys(amounts, pa.decimal128(15, 2))
    ),
)
# It insists on a password, which the server does not ask for.
postgres = dlt.destinations.postgres(url.replace("@", ":unused@"))
pipeline = dlt.pipeline("bench", "dlt", destination=postgres, dataset_name="peers")
pipeline.run(
    (batch for batch in batches),
    table_name="by_dlt",
    write_disposition="replace",
    refresh="drop_sources",
    loader_file_format="parquet",
)
with pipeline.sql_client() as client:
    client.execute_sql("alter table by_dlt add primary key (l_orderkey, l_linenumber)")
    client.execute_sql("analyze by_dlt")
