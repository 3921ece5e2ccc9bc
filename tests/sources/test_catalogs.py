"""Every type of every server goes to every engine. A value arrives equal, or is a reject.

Each value has a row of its own, and each type a column. The source's server judges what is equal.
"""

import re
from dataclasses import dataclass
from decimal import Decimal

import pytest
import sqlalchemy as sa

from tests.servers import Database
from tests.site import ENGINES
from tests.sources import catalog_samples as samples
from tests.sources.catalog_samples import Odd


@dataclass
class Cell:
    id: int
    column: str
    type: str
    sample: str


def cells_of(columns):
    triples = [(f"c{n}", type, v) for n, (type, values) in enumerate(columns) for v in values]
    return [Cell(id, *triple) for id, triple in enumerate(triples, 1)]


def definition(cells):
    return ", ".join(["id integer", *dict.fromkeys(f"{c.column} {c.type}" for c in cells)])


def require_covered(catalog, sampled, left_out):
    words = {re.match(r'"?(\w*)', type)[1] for type in sampled}
    unknown = {name.lower() for name in catalog} - words - {t.replace(" ", "_") for t in sampled}
    assert len(catalog) > 15
    assert [name for name in unknown if not re.fullmatch("|".join(left_out), name)] == []


class Postgres:
    def __init__(self, db):
        self.db = db
        catalog = db.column(
            "select typname from pg_type t where typtype in ('b', 'r', 'm') "
            "and not exists (select from pg_type where typarray = t.oid)"
        )
        require_covered(catalog, samples.POSTGRES, samples.POSTGRES_LEFT_OUT)
        arrays = [
            (f"{type}[]", [v.__class__(self._array(type, v)) for v in values])
            for type, values in samples.POSTGRES.items()
        ]
        shapes = ("int4[]", samples.POSTGRES_SHAPES)
        self.cells = cells_of([*samples.POSTGRES.items(), *arrays, shapes])
        inserts = (
            f"insert into s (id, {c.column}) values ({c.id}, $v${c.sample}$v$)" for c in self.cells
        )
        db.execute(*samples.POSTGRES_OWN, f"create table s ({definition(self.cells)})", *inserts)

    @staticmethod
    def _array(type, value):
        quoted = re.sub(r'(["\\])', r"\\\1", value)
        return f'{{"{quoted}"{";" if type == "box" else ","}NULL}}'

    def changed(self, arrived):
        with self.db.engine.connect() as connection:
            return [
                (cell, value)
                for cell, value in arrived
                if not connection.exec_driver_sql(*self._comparison(cell, value)).scalar()
            ]

    @staticmethod
    def _comparison(cell, value):
        text = f"\\x{value.hex()}" if isinstance(value, bytes) else str(value)
        back = f"cast(%s::text as {cell.type})"
        if cell.type.endswith("[]") and re.match(r"\[(?!\d+:)", text):
            back = f"(select v from json_to_record(%s::json) r(v {cell.type}))"
            text = f'{{"v": {text}}}'
            if cell.type.startswith(("json[", "jsonb[")):  # It would take a list for a dimension.
                back = (
                    "array(select nullif(e::text, 'null') from json_array_elements(%s::json -> 'v')"
                    f" e)::{cell.type}"
                )
        shown = "text[]" if cell.type == "bpchar[]" else "text"  # Both drop its padding.
        sql = f"select {back}::{shown} = {cell.column}::{shown} from s where id = {cell.id}"
        return sql, (text,)


class Mysql:
    def __init__(self, db):
        self.db, is_mariadb = db, "MariaDB" in db.value("select version()")
        types = samples.MARIADB if is_mariadb else samples.MYSQL
        # The server has no table of its types, but its plug-ins and its own tables name many.
        catalog = db.column(
            "select plugin_name from information_schema.plugins where plugin_type = 'DATA TYPE' "
            "union select data_type from information_schema.columns where table_schema = 'mysql'"
        )
        known = {*db.engine.dialect.ischema_names} - ({"uuid"} if not is_mariadb else set())
        require_covered({*catalog, *known}, types, samples.MYSQL_LEFT_OUT)
        self.cells = cells_of(types.items())
        db.execute(
            "set sql_mode = '', time_zone = '+00:00'",
            *(f"create table {name} ({definition(self.cells)})" for name in ("s", "back")),
            *(f"insert into s (id, {c.column}) values ({c.id}, {c.sample})" for c in self.cells),
        )

    def changed(self, arrived):
        with self.db.engine.connect() as connection:  # It commits nothing.
            connection.exec_driver_sql("set sql_mode = '', time_zone = '+00:00'")
            return [pair for pair in arrived if not self._is_equal(connection, *pair)]

    @staticmethod
    def _is_equal(connection, cell, value):
        name, id = cell.column, cell.id
        value = int(value) if cell.type.startswith(("bit", "year")) else value
        connection.exec_driver_sql(f"insert into back (id, {name}) values ({id}, %s)", (value,))
        same = f"s.{name} = back.{name}"
        if not cell.type.startswith(("float", "double")):
            same = f"cast(s.{name} as binary) = cast(back.{name} as binary)"
        sql = f"select {same} from s join back using (id) where id = {id}"
        return connection.exec_driver_sql(sql).scalar()


class Sqlite:
    def __init__(self, db):
        self.db = db
        require_covered(db.engine.dialect.ischema_names, samples.SQLITE, samples.SQLITE_LEFT_OUT)
        pure = list(samples.SQLITE.items())
        mixed = [
            (type, [*values, *samples.STRAYS[:end]]) for type, values in pure for end in (3, 6)
        ]
        self.cells = cells_of(pure + mixed)
        db.execute(
            f"create table s ({definition(self.cells)})",
            *(f"insert into s (id, {c.column}) values ({c.id}, {c.sample})" for c in self.cells),
        )

    def changed(self, arrived):
        with self.db.engine.connect() as connection:
            connection.connection.driver_connection.text_factory = bytes
            return [pair for pair in arrived if not self._is_equal(connection, *pair)]

    @staticmethod
    def _is_equal(connection, cell, value):
        sql = f"select {cell.column} from s where id = {cell.id}"
        if isinstance(own := connection.exec_driver_sql(sql).scalar(), bytes):
            return own == (value if isinstance(value, bytes) else str(value).encode())
        text = value.decode() if isinstance(value, bytes) else value
        return Decimal(str(own)) == (text if isinstance(text, int) else Decimal(str(text)))


@pytest.fixture(scope="module")
def filled():
    """Each server's source is filled once."""
    return {}


@pytest.fixture(params=[*ENGINES[:5], "generic-mariadb"])
def source(request, filled, tmp_path_factory):
    """The filled database, and its connection."""
    if (server := request.param.removeprefix("generic-")) not in filled:
        if server == "sqlite":
            filled[server] = Sqlite(Database(f"sqlite:///{tmp_path_factory.mktemp('s')}/s.db"))
        else:
            db = request.getfixturevalue(server).database()
            filled[server] = Postgres(db) if server == "postgres" else Mysql(db)
    engine = {"engine": "generic"} if server != request.param else {}
    return filled[server], {"url": filled[server].db.url} | engine


def published(db, as_text):
    """By id. On PostgreSQL, what its driver would change or refuse is read as text."""
    columns = {c["name"]: c["type"] for c in sa.inspect(db.engine).get_columns("t")}
    if db.kind == "duckdb" and as_text:
        return published_by_duckdb(db, columns)
    listed = (
        f"{name}::text"
        if db.kind == "postgresql" and (as_text or isinstance(type, sa.JSON | sa.Uuid))
        else name
        for name, type in columns.items()
    )
    rows = db.rows(f"select {', '.join(listed)} from t")
    return {int(row[0]): dict(zip(columns, row, strict=True)) for row in rows}


def published_by_duckdb(db, columns):
    """By id, as texts that PostgreSQL reads."""

    def text(name, type):
        if type == "JSON[]":
            elements = f"list_transform({name}, lambda e: coalesce(e::text, 'null'))"
            return f"'[' || array_to_string({elements}, ',') || ']'"
        if type.endswith("[]"):
            return f"to_json(list_transform({name}, lambda e: {text('e', type[:-2])}))"
        return rf"'\x' || hex({name})" if type == "BLOB" else f"{name}::text"

    rows = db.rows(f"select {', '.join(text(n, str(type)) for n, type in columns.items())} from t")
    return {int(row[0]): dict(zip(columns, row, strict=True)) for row in rows}


@pytest.mark.xdist_group("mariadb")
@pytest.mark.on(*ENGINES)
def test_each_value_of_each_type_arrives_equal_or_is_a_reject(site, db, engine, source):
    origin, connection = source
    table = {"source": {"sql": "select * from s order by id", "connection": "erp"}}
    if engine == "duckdb" and isinstance(origin, Postgres):  # Its arrays have one dimension.
        table["types"] = {origin.cells[-1].column: "text"}
    site.define({"erp": connection}, tables={"t": table | {"max_rejects": len(origin.cells)}})
    assert not site.publish().failed
    rejects = {reject.line: reject for reject in site.rejects()}
    rows = published(db, as_text=isinstance(origin, Postgres))
    assert sorted([*rows, *rejects]) == [cell.id for cell in origin.cells]

    is_alike = engine == "postgres" and isinstance(origin, Postgres) and "engine" not in connection
    lost = [(cell, rejects[cell.id]) for cell in origin.cells if cell.id in rejects]
    assert [pair for pair in lost if is_alike or not isinstance(pair[0].sample, Odd)] == []
    assert all(cell.column == reject.column for cell, reject in lost)
    arrived = [(cell, rows[cell.id][cell.column]) for cell in origin.cells if cell.id in rows]
    assert origin.changed(arrived) == []
    assert {sum(value is not None for value in row.values()) for row in rows.values()} == {2}
