"""MariaDB and MySQL."""

from etl_assets.dialects import Dialect, PrivateSchema, Statements


def _text(text: str) -> str:
    """Write a constant that means the same in every SQL mode."""
    return f"convert(x'{text.encode().hex()}' using utf8mb4)"


def _either(mariadb: str, mysql: str) -> str:
    """Write SQL in which each server takes the other's part for a comment."""
    return f"/*M! {mariadb} */ /*!80000 {mysql} */"


# Both servers would round or respell numbers, so these first become strings, marked by a NUL.
_NEXT_NUMBER = _text(r'\G((?:"(?:[^"\\]++|\\.)*+"|[^-"0-9]++)*+)([-0-9][-+.eE0-9]*+)')
_AS_STRING = _either(_text(r'\1"\\u0000\2"'), _text(r'$1"\\u0000$2"'))
_JSON = "convert({value} using utf8mb4)"
_JSON_FORM = (
    f"case when length({_JSON}) < {_either('16000000', '100000')} and json_valid({_JSON}) then "
    f"convert(/*M!100700 json_normalize */ /*M! ( */ /*!80000 cast( */ "
    f"regexp_replace({_JSON}, {_NEXT_NUMBER}, {_AS_STRING}) /*!80000 as json */) "
    f"using utf8mb4) else {_JSON} end"
)

DIALECT = Dialect(
    "mysql",
    {"mysql": "mysql", "mariadb": "mariadb"},
    engine="mariadb",
    driver="pymysql",
    extra="mariadb",
    connect_args={"pymysql": {"charset": "utf8mb4"}},
    sqlglot="mysql",
    quoting=(
        r"'(?:[^'\\]|\\.)*'",
        r'"(?:[^"\\]|\\.)*"',
        r"`[^`]*`",
        r"(?:#|--(?=\s))[^\n]*",
        r"/\*.*?\*/",
    ),
    default_schema=None,
    has_dual=True,
    writes_through_aliases=True,
    types={
        "text": "longtext",
        "varchar": "varchar({size})",
        "smallint": "smallint",
        "integer": "int",
        "bigint": "bigint",
        "decimal": "decimal({size},{scale})",
        "double": "double",
        "boolean": "tinyint(1)",
        "date": "date",
        "time": "time(6)",
        "timestamp": "datetime(6)",
        "timestamptz": "datetime(6)",
        # MariaDB's own uuid refuses some bit patterns, its json deep nesting; MySQL's rewrites it.
        "json": "longtext",
        "uuid": "char(36)",
        "bytes": "longblob",
        "numeric": "longtext",
        "interval": "longtext",
        "array": "longtext",
    },
    has_zoned_type=False,
    max_name=64,
    names_in_characters=True,
    key_characters=700,
    private_schema=PrivateSchema(
        move_table="rename table {old} to {new}",
        current_user=(
            "select concat(quote(regexp_replace(current_user(), '@[^@]*$', '')), '@', "
            "quote(substring_index(current_user(), '@', -1)))"
        ),
        create=["create database if not exists {schema} {options}"],
        show_defaults="show create database {schema}",
        grant=(
            "grant select, insert, update, delete, create, drop, alter, index "
            "on {schema}.* to {user}"
        ),
    ),
    errors={
        "lock": ["1205", "1213"],
        "denied": ["1044", "1142", "1143", "1227", "1370"],
        "no_parent": ["1216", "1452"],
        "read_only": ["1792"],
        "full": ["1021", "1114"],
    },
    sql=Statements(
        setup=[
            "set time_zone = '+00:00', sql_mode = concat(@@sql_mode, ',STRICT_ALL_TABLES')",
            "set session transaction isolation level read committed",
        ],
        use_schema="use {schema}",
        try_lock="select get_lock(:name, 0)",
        unlock="select release_lock(:name)",
        session_id="select connection_id()",
        kill="kill query {id}",
        lock_table="select count(*) from {table} for update",
        lock_timeout="set lock_wait_timeout = 1, innodb_lock_wait_timeout = 1",
        no_lock_timeout="set lock_wait_timeout = default, innodb_lock_wait_timeout = default",
        snapshot=[
            "set transaction isolation level repeatable read",
            "start transaction with consistent snapshot, read only",
        ],
        open_transactions=(
            "select concat(trx_mysql_thread_id, ' ', trx_started), to_seconds(trx_started), "
            "locate(:mark, trx_query) > 0 from information_schema.innodb_trx "
            "where trx_lock_structs > 0 or trx_rows_modified > 0 or locate(:mark, trx_query) > 0"
        ),
        writes_so_far=(
            "show global status where variable_name in ('Com_insert', 'Com_insert_select', "
            "'Com_update', 'Com_update_multi', 'Com_replace', 'Com_replace_select', 'Com_load', "
            "'Com_create_table')"
        ),
        read_only_option=("init_command", "set session transaction read only"),
        rehearsal="select 1 from (\n{sql}\n) etl_rows limit 0",
        routines=(
            "select routine_name, routine_definition from information_schema.routines "
            "where routine_schema not in ('mysql', 'sys')"
        ),
        triggers=(
            "select event_object_schema, event_object_table, action_statement "
            "from information_schema.triggers"
        ),
        cast="{value}",  # Storing converts it, and CAST knows few of the types.
        text_as_number="cast({value} as decimal(65,30))",
        exact_text="cast(convert({value} using utf8mb4) as binary)",
        json_form=_JSON_FORM,
        digest_part="coalesce(sha2({value}, 256), '-')",
        digest_joiner=", ",
        digest="sha2(concat({parts}), 256)",
        update="update {target} t join {staged} s on {match} set {qualified_sets}",
        delete="delete t from {target} t where {where}",
        require="modify {column} {type} not null",
        loosen="modify {column} {type} null",
        table_bytes=(
            "select data_length + index_length from information_schema.tables "
            "where table_schema = :schema and table_name = :name"
        ),
        analyze="analyze table {table}",
    ),
)
