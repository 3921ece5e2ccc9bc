"""Rows that hold every type at its edges, and a way to compare them with what a database keeps."""

import datetime as dt
import json
from decimal import Decimal
from uuid import UUID

import pyarrow as pa

from etl_assets import sources
from etl_assets.sources.context import Context
from etl_assets.sources.request import Request

SAMPLES = {
    "text": (pa.string(), ' \ufeffa "b",\r\n\\N 😀 ', ""),
    "varchar(3)": (pa.string(), "äö😀", "007"),
    "smallint": (pa.int16(), -(2**15), 2**15 - 1),
    "integer": (pa.int32(), -(2**31), 2**31 - 1),
    "bigint": (pa.int64(), 2**53 + 1, 2**63 - 1),
    "decimal(12,2)": (pa.decimal128(12, 2), Decimal("-9999999999.99"), Decimal("0.01")),
    "decimal(38,10)": (pa.decimal128(38, 10), Decimal(f"{'9' * 28}.{'9' * 10}"), Decimal("1e-10")),
    "double": (pa.float64(), 0.1 + 0.2, -1.7976931348623157e308),
    "boolean": (pa.bool_(), True, False),
    "date": (pa.date32(), dt.date(1000, 1, 1), dt.date(9999, 12, 31)),
    "time": (pa.time64("us"), dt.time(0), dt.time(23, 59, 59, 999999)),
    "timestamp": (
        pa.timestamp("us"),
        dt.datetime(1500, 3, 1),
        dt.datetime(2024, 3, 31, 2, 3, 4, 5),
    ),
    "timestamptz": (
        pa.timestamp("us", "Asia/Kolkata"),
        dt.datetime(1880, 1, 1, tzinfo=dt.UTC),
        dt.datetime(2024, 10, 27, 0, 30, 0, 250000, tzinfo=dt.UTC),
    ),
    "json": (pa.json_(), {"a": [1, None, "ü"]}, {"b": {}}),
    "uuid": (pa.uuid(), UUID(int=0), UUID("a3bb189e-8bf9-3888-9912-ace4e6543002")),
    "bytes": (pa.binary(), b"\x00\xff\\x", b""),
}
COLUMNS = {"id": "integer"} | {f"c{place}": type for place, type in enumerate(SAMPLES)}
ROWS = [
    (1, *(first for _, first, _ in SAMPLES.values())),
    (2, *(None for _ in SAMPLES)),
    (3, *(second for _, _, second in SAMPLES.values())),
]


def arrow_table():
    arrays = [pa.array([1, 2, 3], pa.int32())]
    for name, (type, first, second) in SAMPLES.items():
        spell = {"json": json.dumps, "uuid": lambda value: value.bytes}.get(name, lambda v: v)
        arrays.append(pa.array([spell(first), None, spell(second)], type))
    return pa.table(arrays, names=list(COLUMNS))


def random_row(rng, id):
    """The values that are meant, by column."""
    moment = dt.datetime(1905, 1, 1) + dt.timedelta(milliseconds=rng.randrange(6 * 10**12))
    words = ["a", "Ü", "😀", " ", "\n", "<&>", '"', "007", "1e5", "NA", ",", "\\"]
    row = [
        "".join(rng.choices(words, k=rng.randint(1, 6))),
        "".join(rng.choices("äb0", k=3)),
        *(rng.randrange(-limit + 1, limit) for limit in (2**15, 2**31, 10**15)),
        Decimal(rng.randrange(-(10**12) + 1, 10**12)).scaleb(-2),
        Decimal(f"{rng.randrange(10**38)}e-10"),
        float(f"{rng.randrange(-(10**15), 10**15)}e{rng.randint(-40, 40)}"),
        rng.random() < 0.5,
        moment.date(),
        moment.time(),
        moment,
        moment.replace(tzinfo=dt.UTC),
        {"k": [rng.choice(words), id]},
        UUID(int=rng.getrandbits(128)),
        rng.randbytes(rng.randint(1, 4)),
    ]
    return (id, *(None if rng.random() < 0.1 else value for value in row))


def stored(db, columns=COLUMNS, table="t"):
    """The table's rows, each value as the Python class of its declared type."""
    rows = db.rows(f"select {', '.join(columns)} from {table} order by id")
    return [tuple(map(_as_type, columns.values(), row)) for row in rows]


def _as_type(type, value):
    if value is None:
        return None
    match type.partition("(")[0]:
        case "decimal":
            return Decimal(str(value))
        case "boolean":
            return {0: False, 1: True}[value]
        case "date":
            return dt.date.fromisoformat(str(value))
        case "time" if isinstance(value, dt.timedelta):
            return (dt.datetime.min + value).time()
        case "time":
            return dt.time.fromisoformat(str(value))
        case "timestamp":
            return dt.datetime.fromisoformat(str(value))
        case "timestamptz":
            moment = dt.datetime.fromisoformat(str(value))
            return moment if moment.tzinfo else moment.replace(tzinfo=dt.UTC)
        case "json" if isinstance(value, str):
            return json.loads(value)
        case "uuid":
            return UUID(str(value))
    return value


def read(site, source, columns=None, connections=None, **keys):
    """What the source alone yields: its rows as one Arrow table, and its rejects."""
    table = {"source": source, **({"columns": columns} if columns else {}), **keys}
    site.define(connections, tables={"t": table})
    run = site.run()
    table = run.project.tables["t"]
    context = Context(run.project, table, run.binds(table), run.stop)
    chunks = list(sources.read(Request(run.project, table, context, run.stop, table.key)))
    rows = pa.Table.from_batches([chunk.rows for chunk in chunks])
    return rows, [reject for chunk in chunks for reject in chunk.rejects]


def tuples(rows):
    return [tuple(row.values()) for row in rows.to_pylist()]


def places(rejects):
    return [(reject.line, reject.column) for reject in rejects]
