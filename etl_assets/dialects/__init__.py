"""What differs between databases, as data. The defaults are standard SQL, or do without."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any, Literal

from etl_assets.registry import registry

MOST_BINDS = 900
"""The number of values that every database takes in one statement."""

STANDARD_QUOTING = (r"'[^']*'", r'"[^"]*"', r"--[^\n]*", r"/\*.*?\*/")
POSTGRES_QUOTING = (
    r"(?<!\w)[eE]'(?:[^'\\]|\\.|'')*'",
    r"(?<![\w$])(?P<tag>\$(?:[^\W\d]\w*)?\$).*?(?P=tag)",
    r"/\*(?:/\*.*?\*/|.)*?\*/",
    *STANDARD_QUOTING,
)


@dataclass(frozen=True)
class PrivateSchema:
    """How a database whose grants cover whole schemas gets one that holds unpublished rows."""

    move_table: str
    """Moves the table {old} into {schema}, where it is {new}."""
    current_user: str
    """A query for our user's name, as GRANT takes it."""
    grant: str
    """Lets {user} make {schema}, and use it."""
    create: Sequence[str]
    """Make {schema} with {options}, closed to those who may read the whole database."""
    show_defaults: str | None = None
    """Shows the statement that made {schema}, from which the {options} are taken."""


@dataclass(frozen=True)
class Statements:
    """Templates for what SQLAlchemy has no words for."""

    setup: Sequence[str] = ()
    use_schema: str | None = None
    try_lock: str | None = None
    """A query that is true if it took the lock :name, or :number. Without it, a file is locked."""
    unlock: str = ""
    session_id: str | None = None
    kill: str = ""
    """Cancels the statement of session {id}, for a driver that cannot."""
    lock_table: str | None = None
    """Keeps other writers out until the transaction ends."""
    lock_timeout: str | None = None
    no_lock_timeout: str = ""
    describe_query: str | None = None
    """Gives the name of the type of each column of the query :sql."""
    changed_rows: str | None = None
    """A query for the last statement's changed rows, which a driver may not count after WITH."""
    select_into: bool = False
    identity_insert: str | None = None
    """Switches {state} the writing of an identity column, which then no UPDATE may set."""
    generated_columns: str | None = None
    """The columns of :table that only the database writes, beyond those that SQLAlchemy tells."""
    has_right: str | None = None
    """A query that gives 0 if our user lacks :right on :table."""
    folds_names: str | None = None
    """A query that is true if the names of tables ignore letter case."""
    snapshot: Sequence[str] = ()
    """Make a new transaction read-only, and have all its queries read this moment."""
    open_transactions: str = ""
    """A query for an id of each transaction that may yet write, its start in seconds if our user
    may see that, and whether it is the one that asks. `:mark` is unique to the asking."""
    writes_so_far: str = ""
    """A query whose last column adds up to a number that each write on the server raises."""
    read_only_option: tuple[str, str] | None = None
    """The option of a URL, and its value, with which a client's session may only read."""
    rehearsal: str | None = None
    """Fails in a read-only transaction if the query {sql} could write, and reads no row."""
    empty_temporary: str | None = None
    """Makes the temporary table {table} with the columns of {sql}, which it does not run."""
    routines: str | None = None
    """A query for the name and body of each function and procedure that users have written."""
    triggers: str | None = None
    """A query for a table's schema and name, and a statement that writing to it sets off."""
    partitions: str | None = None
    """The schema and name of each table whose rows are read through another."""
    instant: str = "{value}"
    """A date or timestamp, such that it compares as one. It may be NULL for a value that is not."""
    cast: str = "cast({value} as {type})"
    text_as_number: str = "cast({value} as decimal(38,10))"
    """A decimal that is kept as text, such that it compares and sorts as a number."""
    exact_text: str = "{value}"
    """Text, such that it compares byte by byte."""
    json_form: str = "{value}"
    """JSON as a text that the order of its members and its spacing do not change."""
    digest_part: str = "coalesce('=' || cast({value} as varchar(4000)), '-')"
    """A value of any type, or NULL, as a text that no other value of that type gives."""
    digest_joiner: str = " || '|' || "
    digest: str = "{parts}"
    update: str = (
        "merge into {target} t using {staged} s on ({match}) when matched then update set {sets}"
    )
    delete: str = "delete from {target} t where {where}"
    procedure: str | None = "call {routine}({arguments})"
    add_column: str = "add {column} {type}"
    retype: str = "alter column {column} set data type {type}"
    restates_column: bool = False
    """Whether altering a column resets the collation and NOT NULL that it does not repeat."""
    require: str = "alter column {column} set not null"
    loosen: str = "alter column {column} drop not null"
    replace_view: str = "create or replace view"
    analyze: str | None = None
    table_bytes: str | None = None
    """A query for the space that a table takes: :table, or :name in :schema."""


@dataclass(frozen=True, eq=False)
class Dialect:
    """One kind of database: how it is reached, how its SQL reads, and what it can store."""

    name: str
    """Shown as the kind of its assets."""
    schemes: Mapping[str, str]
    """The schemes of its URLs, each with SQLAlchemy's name for the database."""
    engine: str = "generic"
    driver: str | None = None
    """The driver for a URL that names none."""
    extra: str | None = None
    """The extra of this package that installs the driver."""
    connect_args: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """The default options of each driver."""
    is_file: bool = False
    """Whether its URL names a file, whose path starts from the project's folder."""

    sqlglot: str = "postgres"
    quoting: Sequence[str] = STANDARD_QUOTING
    """Patterns of its strings, quoted names and comments."""
    default_schema: str | None = ""
    """The usual schema, or None where the URL's database is the schema."""
    has_schemas: bool = True
    database_is_qualifier: bool = False
    """Whether `shop.orders` names a table in the usual schema of the database `shop`."""
    has_dual: bool = False
    has_truncate: bool = True
    quotes_keep_case: bool = False
    cte_sees: Literal["earlier", "itself", "all"] = "earlier"
    """The CTEs of its WITH that a CTE can name, short of RECURSIVE."""
    writes_through_ctes: bool = False
    writes_through_aliases: bool = False
    """Whether it takes `DELETE o FROM orders o`."""
    in_takes_table: bool = False
    names_fields: bool = False
    """Whether bare words name the fields of JSON, whose letter case counts."""
    functions_taking_sql: Sequence[str] = ()
    """Built-in functions that get a query, or a table's name, as text."""
    has_row_values: bool = True
    """Whether it takes `(a, b) IN (…)`."""
    infers_bind_types: bool = False
    transactional_ddl: bool = False
    has_one_writer: bool = False
    """Whether rows commit in the order in which they are written."""
    runs_batches: bool = False
    """Whether it takes T-SQL's scripts, with blocks, variables and GO."""

    types: Mapping[str, str] = field(default_factory=dict)
    """Our type names to its own, as its catalog spells them. The generic engine asks SQLAlchemy."""
    type_names: Mapping[str, str | None] = field(default_factory=dict)
    """The words that mean another type here than elsewhere."""
    has_zoned_type: bool = True
    has_decimal_type: bool = True
    decimal_limits: tuple[int, int] = (65, 30)
    """The most digits of a decimal, and the most of them after its point."""
    has_loose_json: bool = False
    """Whether its JSON may hold what the standard does not allow, such as NaN."""
    stores_nan: bool = False
    max_name: int | None = None
    """The longest name, in bytes unless `names_in_characters`. By default, SQLAlchemy's."""
    names_in_characters: bool = False
    continues_lines: bool = False
    """Whether a backslash and the line break after it vanish from a string constant."""
    key_characters: int | None = None
    """How much text a key holds, if it cannot hold text of any length."""

    private_schema: PrivateSchema | None = None

    errors: Mapping[str, Sequence[str]] = field(default_factory=lambda: {"lock": ["40001"]})
    """The codes of each kind of DatabaseError."""
    transient_errors: Sequence[str] = ()
    """The codes of other errors that pass by themselves."""
    sql: Statements = Statements()

    def database_name(self, stated: str | None) -> str | None:
        """Give the name by which SQL knows a URL's database. A file's ends at its first dot."""
        if not (stated and self.is_file and self.has_schemas):
            return stated or None
        name = PurePath(stated).name.lstrip(".").partition(".")[0]
        return f"{name}_db" if name in ("main", "system", "temp") else name


UNKNOWN = Dialect("", {}, quoting=POSTGRES_QUOTING, default_schema="public", quotes_keep_case=True)
"""The dialect of a URL that is not set or not known. Its SQL is read as PostgreSQL's."""


def of_scheme(scheme: str) -> Dialect:
    return registry().dialects.get(scheme, UNKNOWN)
