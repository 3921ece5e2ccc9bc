"""SQL Server."""

from etl_assets.dialects import STANDARD_QUOTING, Dialect, PrivateSchema, Statements

DIALECT = Dialect(
    "sqlserver",
    {"mssql": "mssql", "tsql": "mssql"},
    driver="pymssql",
    extra="mssql",
    connect_args={"pymssql": {"use_datetime2": True, "login_timeout": 30}},
    sqlglot="tsql",
    quoting=(r"\[(?:[^\]]|\]\])*\]", r"/\*(?:/\*.*?\*/|.)*?\*/", *STANDARD_QUOTING),
    default_schema="dbo",
    cte_sees="itself",
    has_row_values=False,
    writes_through_ctes=True,
    writes_through_aliases=True,
    transactional_ddl=True,
    runs_batches=True,
    type_names={
        "bit": "boolean",
        "timestamp": "bytes",
        "rowversion": "bytes",
        "money": "decimal(19,4)",
        "smallmoney": "decimal(10,4)",
    },
    continues_lines=True,
    key_characters=450,
    private_schema=PrivateSchema(
        move_table="alter schema {schema} transfer {old}",
        current_user="select quotename(user_name())",
        grant="grant create schema, create table to {user}",
        # A denial does not bind the schema's owner.
        create=["create schema {schema}", "deny select on schema::{schema} to public"],
    ),
    errors={"lock": ["1205", "1222", "40001"], "denied": ["229", "230", "262"]},
    transient_errors=(  # A lack of locks, a broken line, and Azure SQL's moves and throttling
        *("615", "926", "1204", "4060", "4221", "10053", "10054", "10060", "10928", "10929"),
        *("40143", "40197", "40501", "40540", "40613", "49918", "49919", "49920"),
    ),
    sql=Statements(
        replace_view="create or alter view",
        setup=["set ansi_null_dflt_on on", "set ansi_warnings on", "set nocount off"],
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
        describe_query=(
            "select system_type_name from sys.dm_exec_describe_first_result_set(:sql, null, 0) "
            "order by column_ordinal"
        ),
        routines=(
            "select object_name(object_id), definition from sys.sql_modules "
            "where objectproperty(object_id, 'IsView') = 0"
        ),
        triggers=(
            "select object_schema_name(parent_id), object_name(parent_id), "
            "object_definition(object_id) from sys.triggers where parent_class = 1"
        ),
        select_into=True,
        identity_insert="set identity_insert {table} {state}",
        generated_columns=(  # 189 is rowversion.
            "select name from sys.columns where object_id = object_id(:table) "
            "and (system_type_id = 189 or generated_always_type <> 0)"
        ),
        has_right=(  # A right to update some columns may be enough.
            "select has_perms_by_name(:table, 'OBJECT', :right) | case when exists (select 1 "
            "from sys.columns where object_id = object_id(:table) and :right = 'update' and "
            "has_perms_by_name(:table, 'OBJECT', 'UPDATE', name, 'COLUMN') = 1) then 1 else 0 end"
        ),
        folds_names="select case when N'a' = N'A' then 1 else 0 end",
        exact_text="cast(cast({value} as nvarchar(max)) as varbinary(max))",
        digest_part="coalesce(hashbytes('SHA2_256', cast({value} as varbinary(max))), 0x00)",
        digest_joiner=" + ",
        digest="hashbytes('SHA2_256', {parts})",
        update="update t set {sets} from {target} t join {staged} s on {match}",
        delete="delete t from {target} t where {where}",
        procedure="exec {routine} {arguments}",
        retype="alter column {column} {type}",
        restates_column=True,
        require="alter column {column} {type} not null",
        loosen="alter column {column} {type} null",
        analyze="update statistics {table}",
    ),
)
