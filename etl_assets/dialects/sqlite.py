"""SQLite."""

from etl_assets.dialects import STANDARD_QUOTING, Dialect, Statements

_BUSY = ("BUSY", "BUSY_RECOVERY", "BUSY_SNAPSHOT", "BUSY_TIMEOUT", "LOCKED", "LOCKED_SHAREDCACHE")

DIALECT = Dialect(
    "sqlite",
    {"sqlite": "sqlite"},
    engine="sqlite",
    is_file=True,
    sqlglot="sqlite",
    quoting=(r"`[^`]*`", r"\[[^\]]*\]", *STANDARD_QUOTING),
    default_schema="main",
    has_schemas=False,
    has_truncate=False,
    cte_sees="all",
    in_takes_table=True,
    transactional_ddl=True,
    has_one_writer=True,
    # A column's affinity follows from words in its type. Without TEXT, '123' would be a number.
    types={
        "text": "TEXT",
        "varchar": "VARCHAR({size})",
        "smallint": "SMALLINT",
        "integer": "INTEGER",
        "bigint": "BIGINT",
        "decimal": "DECIMAL_REAL({size},{scale})",
        "double": "DOUBLE",
        "boolean": "BOOLEAN",
        "date": "DATE",
        "time": "TIME",
        "timestamp": "TIMESTAMP",
        "timestamptz": "TIMESTAMPTZ",
        "json": "JSON_TEXT",
        "uuid": "UUID_TEXT",
        "bytes": "BLOB",
        "numeric": "DECIMAL_REAL",
        "interval": "DURATION_TEXT",  # INT anywhere in a name would overrule TEXT.
        "array": "TEXT_ARRAY_OF_{element}",
    },
    has_zoned_type=False,
    has_decimal_type=False,
    max_name=250,
    errors={
        "lock": [f"SQLITE_{name}" for name in _BUSY],
        "no_parent": ["SQLITE_CONSTRAINT_FOREIGNKEY"],
    },
    sql=Statements(
        changed_rows="select changes()",
        triggers="select null, tbl_name, sql from sqlite_master where type = 'trigger'",
        snapshot=["begin", "select count(*) from sqlite_master"],
        instant="julianday({value})",  # Text may have a T, an offset, or no time.
        cast="{value}",  # The column's affinity converts it.
        text_as_number="(cast({value} as text) collate etl_decimal)",
        exact_text="{value} collate binary",
        json_form="etl_json_form({value})",
        digest_part="quote({value})",
        update="update {target} as t set {sets} from {staged} s where {match}",
        delete="delete from {target} as t where {where}",
        table_bytes="select sum(pgsize) from dbstat where name = :name",
        procedure=None,
    ),
)
