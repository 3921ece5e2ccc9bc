"""PostgreSQL."""

from etl_assets.dialects import POSTGRES_QUOTING, Dialect, Statements

SCALARS = {
    "text": "text",
    "varchar": "character varying({size})",
    "smallint": "smallint",
    "integer": "integer",
    "bigint": "bigint",
    "decimal": "numeric({size},{scale})",
    "double": "double precision",
    "boolean": "boolean",
    "date": "date",
    "time": "time without time zone",
    "timestamp": "timestamp without time zone",
    "timestamptz": "timestamp with time zone",
    "json": "json",
    "uuid": "uuid",
    "bytes": "bytea",
    "numeric": "numeric",
    "interval": "interval",
    "jsonb": "jsonb",
}

# A NUL, half of a surrogate pair, or an exponent that numeric cannot hold.
_BEYOND_JSONB = (
    r"\\u0000|\\ud[89ab]..(?!\\ud[c-f])|(?<!\\ud[89ab]..)\\ud[c-f]"
    r"|\de[-+]?\d\d\d\d+\s*([],}}]|\Z)"
)

# The snapshot's xmax follows the last transaction that has ended, and `age` counts on from there.
_XMAX = "pg_snapshot_xmax(pg_current_snapshot())"
_NEXT_ID = f"{_XMAX}::text::bigint + age({_XMAX}::xid)"
# Every transaction holds a lock on its virtual id, which any user may see. A standby has only the
# ids of the primary's writers.
_OPEN_TRANSACTIONS = f"""
select pid || ' ' || virtualxid,
    extract(epoch from case when pid = pg_backend_pid() then now() else xact_start end),
    pid = pg_backend_pid()
from pg_locks join pg_stat_activity using (pid)
where virtualxid = virtualtransaction and datname = current_database() and (
    pid = pg_backend_pid() or not pg_is_in_recovery() and usesysid is not null
    and (application_name not like 'etl-assets%' or backend_xid is not null))
union all
select gid, null, false from pg_prepared_xacts where database = current_database()
union all
select id::text, null, false
from generate_series(pg_snapshot_xmin(pg_current_snapshot())::text::bigint, {_NEXT_ID} - 1) id
where pg_is_in_recovery() and pg_xact_status(id::text::xid8) = 'in progress'
"""

DIALECT = Dialect(
    "postgres",
    {"postgresql": "postgresql", "postgres": "postgresql"},
    engine="postgres",
    driver="psycopg",
    connect_args={"psycopg": {"connect_timeout": 15, "prepare_threshold": None}},
    quoting=POSTGRES_QUOTING,
    default_schema="public",
    quotes_keep_case=True,
    infers_bind_types=True,
    transactional_ddl=True,
    types=SCALARS | {f"{name}[]": f"{native}[]" for name, native in SCALARS.items()},
    stores_nan=True,
    max_name=63,
    errors={
        "lock": ["40001", "40P01", "55P03"],
        "denied": ["42501"],
        "no_parent": ["23503"],
        "read_only": ["25006"],
        "full": ["53100"],
    },
    sql=Statements(
        use_schema="set search_path to {schema}",
        try_lock="select pg_try_advisory_lock(:number)",
        unlock="select pg_advisory_unlock(:number)",
        lock_table="lock table {table} in exclusive mode",
        lock_timeout="set lock_timeout = {milliseconds}",
        no_lock_timeout="set lock_timeout to default",
        snapshot=["set transaction isolation level repeatable read read only", "select 1"],
        open_transactions=_OPEN_TRANSACTIONS,
        writes_so_far=f"select {_NEXT_ID}",
        read_only_option=("options", "-cdefault_transaction_read_only=on"),
        empty_temporary="create temporary table {table} as\n{sql}\nwith no data",
        routines=(
            "select proname, pg_get_functiondef(p.oid) from pg_proc p "
            "join pg_namespace n on n.oid = pronamespace join pg_language l on l.oid = prolang "
            "where nspname not in ('pg_catalog', 'information_schema') and prokind in ('f', 'p') "
            "and lanname not in ('c', 'internal') and not exists (select from pg_depend "
            "where (classid, objid, deptype) = (p.tableoid, p.oid, 'e'))"
        ),
        triggers=(  # The rows of a partition are its parent's too, and the other way round.
            "select nspname, relname, body from (select tgrelid, tgfoid::regproc || '()' "
            "from pg_trigger where not tgisinternal union all select ev_class, "
            "pg_get_ruledef(oid) from pg_rewrite where ev_type <> '1' union all "
            "select inhrelid, 'into ' || inhparent::regclass from pg_inherits union all "
            "select inhparent, 'into ' || inhrelid::regclass from pg_inherits) t (id, body) "
            "join pg_class c on c.oid = id join pg_namespace n on n.oid = relnamespace "
            "where relkind in ('r', 'p', 'v')"
        ),
        partitions=(
            "select nspname, relname from pg_inherits join pg_class c on c.oid = inhrelid "
            "join pg_namespace n on n.oid = relnamespace"
        ),
        text_as_number="cast({value} as numeric)",
        exact_text='cast({value} as text) collate "C"',
        json_form=(
            f"case when cast({{value}} as text) ~* $${_BEYOND_JSONB}$$ "
            "then cast({value} as text) else cast(cast({value} as jsonb) as text) end"
        ),
        digest_part="cast({value} as text)",
        digest_joiner=", ",
        digest="sha256(convert_to(cast(row({parts}) as text), 'UTF8'))",
        update="update {target} t set {sets} from {staged} s where {match}",
        retype="alter column {column} type {type} using cast(cast({column} as text) as {type})",
        table_bytes="select pg_total_relation_size(cast(:table as regclass))",
        analyze="analyze {table}",
    ),
)
