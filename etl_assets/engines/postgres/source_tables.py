"""What PostgreSQL's catalog says about the tables that a copy reads."""

from dataclasses import replace

from etl_assets.engines.catalog import SourceTable, StoredColumn
from etl_assets.engines.postgres.types import type_of
from etl_assets.engines.session import Session
from etl_assets.errors import DatabaseError, EtlError, ignoring
from etl_assets.project.types import Name

_READABLE = (
    "from pg_class c join pg_namespace n on n.oid = c.relnamespace "
    "where c.relkind in ('r', 'p', 'v', 'm', 'f')"
)
_NAMED = f"{_READABLE} and n.nspname = :schema and c.relname = :table"
# A domain has the type that it is based on, which may be another domain.
# From version 18, a NOT NULL that is NOT VALID leaves older NULLs in place.
_COLUMNS = """
with recursive typed(number, oid, size) as (
  select attnum, atttypid, atttypmod from pg_attribute
  where attrelid = :oid and attnum > 0 and not attisdropped
  union all
  select number, typbasetype, typtypmod from typed join pg_type using (oid) where typtype = 'd'
)
select a.attname::text, format_type(t.oid, t.size),
  a.attnotnull and not exists (
    select from pg_constraint k where k.conrelid = a.attrelid and k.contype = 'n'
    and not k.convalidated and a.attnum = any(k.conkey)),
  col_description(a.attrelid, a.attnum)
from typed t join pg_type y using (oid)
join pg_attribute a on a.attrelid = :oid and a.attnum = t.number
where y.typtype <> 'd' order by t.number
"""
_HIDES_ROWS = """
row_security_active(c.oid) and not coalesce((
  select bool_and(polpermissive) and bool_or(pg_get_expr(polqual, polrelid) = 'true')
  from pg_policy where polrelid = c.oid and polcmd in ('r', '*') and exists (
    select from unnest(polroles) r where case when r = 0 then true else pg_has_role(r, 'usage') end)
), false)
"""
_KEY = """
select a.attname::text from pg_constraint k, unnest(k.conkey) with ordinality u(number, place)
join pg_attribute a on a.attrelid = :oid and a.attnum = u.number
where k.conrelid = :oid and k.contype = 'p' order by u.place
"""
# Queries on the catalog see the snapshot, and functions the present: a table's file, and its
# partitions. A query reads the present ones.
# A partition that is newer than the snapshot shows no rows.
_CHANGED = f"""
with recursive reached(oid) as (
  select c.oid {_NAMED}
  union
  select next.oid from reached r, lateral (
    select inhrelid from pg_inherits where inhparent = r.oid
    union all
    select d.refobjid from pg_rewrite w join pg_class v on v.oid = w.ev_class
    join pg_depend d on d.classid = 'pg_rewrite'::regclass and d.objid = w.oid
    where v.oid = r.oid and v.relkind = 'v' and d.refclassid = 'pg_class'::regclass) next(oid)
)
select cast(:quoted as regclass)::oid not in (select oid from reached) or exists (
  select from reached join pg_class c using (oid)
  where c.relkind <> 'S' and c.relfilenode <> 0
    and c.relfilenode is distinct from pg_relation_filenode(c.oid)
  or c.relkind = 'p' and
    array(select inhrelid from pg_inherits where inhparent = c.oid order by 1) <>
    array(select relid::oid from pg_partition_tree(c.oid) where parentrelid = c.oid and (
      exists (select from pg_class k where k.oid = relid)) order by 1)
)
"""
# Having planned a query, we hold a lock on each table that it reads now.
_LOCKED = "select relation from pg_locks where pid = pg_backend_pid() and locktype = 'relation'"
_READS_OTHERS = f"""
select case c.relkind
  when 'r' then exists (
    select from pg_inherits where inhparent = c.oid and inhrelid not in ({_LOCKED}))
  when 'v' then exists (
    select from ({_LOCKED}) l where not exists (select from pg_class where oid = relation)
    and pg_partition_root(relation) is null
    and (pg_identify_object('pg_class'::regclass, relation, 0)).type = 'table')
  end {_NAMED}
"""


def names(session: Session) -> dict[Name, bool]:
    """List what can be copied. A wildcard reads a table that inherits through its parent."""
    rows = session.rows(
        "select n.nspname, c.relname, c.relkind in ('r', 'p') and not exists "
        f"(select from pg_inherits where inhrelid = c.oid) {_READABLE} "
        "and n.nspname !~ '^pg_' and n.nspname <> 'information_schema'"
    )
    return {Name(schema, table): is_implied for schema, table, is_implied in rows}


def describe(session: Session, name: Name) -> SourceTable | None:
    rows = session.rows(
        f"select c.oid::bigint, obj_description(c.oid, 'pg_class'), {_HIDES_ROWS}, "
        "c.relkind = 'r' and exists (select from pg_inherits where inhparent = c.oid) " + _NAMED,
        schema=name.schema,
        table=name.table,
    )
    if not rows:
        return None
    ((oid, comment, is_filtered, has_heirs),) = rows
    columns = session.rows(_COLUMNS, oid=oid)
    key = [] if has_heirs else [column for (column,) in session.rows(_KEY, oid=oid)]
    return SourceTable(
        {c[0]: StoredColumn(c[0], c[1], type_of(c[1]), c[2]) for c in columns},
        key,  # A parent's does not cover the rows of the tables that inherit from it.
        comment or "",
        {c[0]: c[3] for c in columns if c[3]},
        hides_rows=is_filtered,
    )


def corrected(session: Session, name: Name, table: SourceTable) -> SourceTable:
    """Add to the generic engine's description what SQLAlchemy does not tell.

    A server that only speaks PostgreSQL's protocol may lack its catalog.
    """
    ours = None
    with (
        ignoring(DatabaseError, during="reading PostgreSQL's catalog"),
        session.transaction(),
        session.savepoint(),
    ):
        ours = describe(session, name)
    if not ours:
        return table
    columns = {
        label: replace(column, required=ours.columns[label].required)
        for label, column in table.columns.items()
    }
    return replace(table, columns=columns, hides_rows=ours.hides_rows)


def require_in_snapshot(session: Session, name: Name) -> None:
    """Stop after TRUNCATE or a rewriting ALTER, since an older snapshot sees no rows.

    The same holds for each table under a view, and for a partition that has been detached.
    """
    session.execute(f"select from {session.table(name)} limit 0")  # Its lock keeps both away.
    binds = {"schema": name.schema, "table": name.table, "quoted": session.table(name)}
    if session.value(f"select ({_CHANGED}) or ({_READS_OTHERS})", **binds):
        raise EtlError.value_free(
            f"{name} was truncated, rewritten or replaced after the run's snapshot was taken, "
            "which so cannot show its rows. Run again."
        )
