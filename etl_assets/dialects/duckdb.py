"""DuckDB."""

from etl_assets.dialects import POSTGRES_QUOTING, Dialect, Statements

SCALARS = {
    "text": "VARCHAR",
    "varchar": "VARCHAR",  # It takes a length, and forgets it.
    "smallint": "SMALLINT",
    "integer": "INTEGER",
    "bigint": "BIGINT",
    "decimal": "DECIMAL({size},{scale})",
    "double": "DOUBLE",
    "boolean": "BOOLEAN",
    "date": "DATE",
    "time": "TIME",
    "timestamp": "TIMESTAMP",
    "timestamptz": "TIMESTAMP WITH TIME ZONE",
    "json": "JSON",
    "uuid": "UUID",
    "bytes": "BLOB",
    "numeric": "VARCHAR",  # Its own DECIMAL with no size rounds to three places.
    "interval": "INTERVAL",
}

# json_normalize would round numbers to doubles. So each first becomes a string that begins with a
# mark, and each string ends with one.
_NUMBERS_QUOTED = (
    r"""regexp_replace(cast({value} as varchar), '"((?:[^"\\]|\\.)*)"|(-?\d[-+.\deE]*)', """
    r"""'"\1\\u0001\2"', 'g')"""
)

DIALECT = Dialect(
    "duckdb",
    {"duckdb": "duckdb"},
    engine="duckdb",
    driver="duckdb",
    extra="duckdb",
    is_file=True,
    sqlglot="duckdb",
    quoting=POSTGRES_QUOTING,
    default_schema="main",
    database_is_qualifier=True,
    names_fields=True,
    functions_taking_sql=("query", "query_table", "histogram_values"),
    infers_bind_types=True,
    transactional_ddl=True,
    has_one_writer=True,
    types=SCALARS | {f"{name}[]": f"{native}[]" for name, native in SCALARS.items()},
    decimal_limits=(38, 38),
    stores_nan=True,
    has_loose_json=True,
    max_name=250,
    errors={"lock": ["FileInUse", "Conflict"], "read_only": ["ReadOnly"]},
    sql=Statements(
        snapshot=["begin transaction read only", "select count(*) from duckdb_schemas()"],
        read_only_option=("access_mode", "read_only"),
        rehearsal="select * from (\n{sql}\n) q limit 0",
        routines=(
            "select function_name, macro_definition from duckdb_functions() where not internal"
        ),
        triggers="select schema_name, table_name, sql from duckdb_triggers()",
        text_as_number="cast({value} as decimal(38,15))",
        exact_text='cast({value} as varchar) collate "binary"',
        json_form=f"json_normalize({_NUMBERS_QUOTED})",
        digest_part="cast({value} as varchar)",
        digest_joiner=", ",
        digest="sha256(to_json([{parts}]))",
        update="update {target} t set {sets} from {staged} s where {match}",
        procedure=None,
        table_bytes=(  # in whole blocks, though small tables share one
            "select greatest(count(distinct block_id), 1) * current_setting('default_block_size') "
            "from pragma_storage_info(:table)"
        ),
    ),
)
