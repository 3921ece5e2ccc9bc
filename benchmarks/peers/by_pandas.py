"""read_csv in chunks, or read_excel, then to_sql over ADBC, the fastest way that pandas offers."""

import sys

import pandas as pd
import pyarrow as pa
from adbc_driver_postgresql import dbapi

file, url, *exact = sys.argv[1:]
dates = ["l_shipdate", "l_commitdate", "l_receiptdate"]
if file.endswith(".xlsx"):
    frames = [pd.read_excel(file)]
elif exact:
    amounts = ["l_quantity", "l_extendedprice", "l_discount", "l_tax"]
    types = dict.fromkeys(amounts, pd.ArrowDtype(pa.decimal128(21, 2)))
    types |= dict.fromkeys(dates, pd.ArrowDtype(pa.date32()))
    frames = [pd.read_csv(file, engine="pyarrow", dtype_backend="pyarrow", dtype=types)]
else:
    frames = pd.read_csv(file, parse_dates=dates, chunksize=500_000)
with dbapi.connect(url) as connection, connection.cursor() as cursor:
    for number, frame in enumerate(frames):
        frame.to_sql(
            "by_pandas", connection, if_exists="append" if number else "replace", index=False
        )
    cursor.execute("alter table by_pandas add primary key (l_orderkey, l_linenumber)")
    cursor.execute("analyze by_pandas")
    connection.commit()
