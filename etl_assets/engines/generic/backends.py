"""What SQLAlchemy has no words for, as data. The defaults are standard SQL, or do without."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Backend:
    driver: str | None = None
    """For a URL that names none."""
    connect_args: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """By driver."""
    setup: Sequence[str] = ()
    use_schema: str | None = None
    transactional_ddl: bool = False
    try_lock: str | None = None
    """A query that is true if it took the lock :name, or :number. Without it, a file is locked."""
    unlock: str = ""
    session_id: str | None = None
    kill: str = ""
    """For a driver that cannot cancel a statement."""
    lock_table: str | None = None
    """Keeps other writers out until the transaction ends."""
    lock_timeout: str | None = None
    no_lock_timeout: str = ""
    busy: tuple[str, ...] = ("40001",)
    """The codes of a lock timeout and a deadlock."""
    key_characters: int | None = None
    """How much text a key holds, if it cannot hold text of any length."""
    type_names: Mapping[str, str | None] = field(default_factory=dict)
    """The words that mean another type here than elsewhere."""
    describe_query: str | None = None
    """Gives the name of the type of each column of the query :sql."""
    select_into: bool = False
    identity_insert: str | None = None
    cast: str = "cast({value} as {type})"
    update: str = (
        "merge into {target} t using {staged} s on ({match}) when matched then update set {sets}"
    )
    delete: str = "delete from {target} t where {where}"
    procedure: str = "call {routine}({arguments})"
    add_column: str = "add {column} {type}"
    retype: str = "alter column {column} set data type {type}"
    require: str = "alter column {column} set not null"
    loosen: str = "alter column {column} drop not null"
    analyze: str | None = None


MSSQL = Backend(
    driver="pymssql",
    connect_args={"pymssql": {"use_datetime2": True, "login_timeout": 15}},
    setup=["set ansi_null_dflt_on on", "set ansi_warnings on"],
    transactional_ddl=True,
    try_lock=(
        "set nocount on; declare @taken int; exec @taken = sp_getapplock @Resource = :name, "
        "@LockMode = 'Exclusive', @LockOwner = 'Session', @LockTimeout = 0; set nocount off; "
        "select case when @taken >= 0 then 1 else 0 end"
    ),
    unlock="exec sp_releaseapplock @Resource = :name, @LockOwner = 'Session'",
    # Without row versioning, only this keeps a scan from seeing some old rows and some new.
    lock_table="select top 1 1 from {table} with (tablockx, holdlock)",
    lock_timeout="set lock_timeout {milliseconds}",
    no_lock_timeout="set lock_timeout -1",
    busy=("1205", "1222", "40001"),
    key_characters=450,
    type_names={
        "bit": "boolean",
        "timestamp": "bytes",
        "money": "decimal(19,4)",
        "smallmoney": "decimal(10,4)",
    },
    describe_query=(
        "select system_type_name from sys.dm_exec_describe_first_result_set(:sql, null, 0) "
        "order by column_ordinal"
    ),
    select_into=True,
    identity_insert="set identity_insert {table} on; {insert}; set identity_insert {table} off",
    update="update t set {sets} from {target} t join {staged} s on {match}",
    delete="delete t from {target} t where {where}",
    procedure="exec {routine} {arguments}",
    retype="alter column {column} {type}",
    require="alter column {column} {type} not null",
    loosen="alter column {column} {type} null",
    analyze="update statistics {table}",
)
POSTGRES = Backend(
    driver="psycopg",
    connect_args={"psycopg": {"connect_timeout": 15, "prepare_threshold": None}},
    use_schema="set search_path to {schema}",
    transactional_ddl=True,
    try_lock="select pg_try_advisory_lock(:number)",
    unlock="select pg_advisory_unlock(:number)",
    lock_table="lock table {table} in exclusive mode",
    lock_timeout="set lock_timeout = {milliseconds}",
    no_lock_timeout="set lock_timeout to default",
    busy=("40001", "40P01", "55P03"),
    update="update {target} t set {sets} from {staged} s where {match}",
    retype="alter column {column} type {type} using cast(cast({column} as text) as {type})",
    analyze="analyze {table}",
)
MYSQL = Backend(
    driver="pymysql",
    connect_args={"pymysql": {"charset": "utf8mb4"}},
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
    busy=("1205", "1213"),
    key_characters=700,
    cast="{value}",
    update="update {target} t join {staged} s on {match} set {qualified_sets}",
    delete="delete t from {target} t where {where}",
    require="modify {column} {type} not null",
    loosen="modify {column} {type} null",
    analyze="analyze table {table}",
)
BACKENDS = {"mssql": MSSQL, "postgresql": POSTGRES, "mysql": MYSQL, "mariadb": MYSQL}
