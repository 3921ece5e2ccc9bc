"""read_csv in chunks, or read_excel, then to_sql over ADBC, the fastest way that pandas offers."""

import sys

import pandas as pd
from adbc_driver_postgresql import dbapi

file, url = sys.argv[1:]
dates = ["l_shipdate", "l_commitdate", "l_receiptdate"]
if file.endswith(".xlsx"):
    frames = [pd.read_excel(file)]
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
