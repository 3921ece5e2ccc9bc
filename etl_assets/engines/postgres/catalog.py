"""What PostgreSQL's catalog says about a table, and about what hangs on it."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from etl_assets.engines.catalog import (
    Catalog,
    ForeignKey,
    NotATable,
    SourceTable,
    StoredColumn,
    StoredTable,
)
from etl_assets.engines.postgres import row_security, source_tables
from etl_assets.engines.postgres.session import PostgresSession
from etl_assets.engines.postgres.types import type_of
from etl_assets.engines.replies import Reply
from etl_assets.project.types import Name

Records = Sequence[Any]

_KINDS = {"v": "view", "m": "materialized view", "f": "foreign table", "S": "sequence"}
_ROLE = "case {0} when 0 then 'public' else quote_ident(pg_get_userbyid({0})) end"


def _names(relation: str, numbers: str) -> str:
    """Write SQL for the names of these column numbers, in their order."""
    return (
        f"array(select a.attname::text from unnest({numbers}) with ordinality u(number, place) "
        f"join pg_attribute a on (a.attrelid, a.attnum) = ({relation}, u.number) order by u.place)"
    )


_DESCRIPTION = f"""
select c.relkind, c.relrowsecurity,
  (select json_agg(json_build_array(
      attname, format_type(atttypid, atttypmod), attnotnull, attgenerated <> '') order by attnum)
    from pg_attribute where attrelid = c.oid and attnum > 0 and not attisdropped),
  (select json_agg(json_build_array(x.relname, i.indisprimary,
      {_names("i.indrelid", "(i.indkey::int2[])[0:i.indnkeyatts - 1]")}))
    from pg_index i join pg_class x on x.oid = i.indexrelid
    where i.indrelid = c.oid and i.indpred is null and i.indexprs is null and i.indisvalid)
from pg_class c join pg_namespace n on n.oid = c.relnamespace
where n.nspname = :schema and c.relname = :table
"""


def _stored(name: Name, description: Sequence[Any]) -> StoredTable:
    kind, has_row_security, *lists = description
    if kind not in "rp":
        raise NotATable(name, _KINDS.get(kind, "index or type"))
    columns, indexes = (json.loads(text or "[]") for text in lists)
    return StoredTable(
        name,
        {c[0]: StoredColumn(c[0], c[1], type_of(c[1]), c[2], c[3]) for c in columns},
        next((tuple(names) for _, primary, names in indexes if primary), ()),
        {index: tuple(names) for index, _, names in indexes},
        may_hide_rows=has_row_security,
    )


class PostgresCatalog(Catalog):
    """What pg_catalog says, which unlike information_schema hides nothing."""

    session: PostgresSession

    def find(self, name: Name) -> Any:
        """Find a relation. Unlike a cast to regclass, this needs no right to the schema."""
        rows = self.session.rows(
            "select c.oid::bigint, c.relkind, pg_has_role(c.relowner, 'usage') as owned "
            "from pg_class c join pg_namespace n on n.oid = c.relnamespace "
            "where n.nspname = :schema and c.relname = :table",
            schema=name.schema,
            table=name.table,
        )
        return rows[0] if rows else None

    def owns(self, name: Name) -> bool:
        found = self.find(name)
        return bool(found and found.owned)

    def ask(self, name: Name, sql: str, **binds: Any) -> Records:
        """Run a query in which `@table` is the table's oid."""
        sql = sql.replace("@table", "cast(:relation as regclass)")
        return self.session.rows(sql, relation=self.session.table(name), **binds)

    def describe(self, name: Name) -> StoredTable | None:
        return self.ask_table(name).value

    def ask_table(self, name: Name) -> Reply[StoredTable | None]:
        reply = self.session.ask(_DESCRIPTION, schema=name.schema, table=name.table)
        return reply.then(lambda rows: _stored(name, rows[0]) if rows else None)

    def source_names(self) -> dict[Name, bool]:
        return source_tables.names(self.session)

    def describe_source(self, name: Name) -> SourceTable | None:
        return source_tables.describe(self.session, name)

    def require_in_snapshot(self, name: Name) -> None:
        source_tables.require_in_snapshot(self.session, name)

    def is_taken(self, name: Name) -> bool:
        return self.find(name) is not None

    def referrers(self, name: Name) -> list[ForeignKey]:
        """List foreign keys, also those that reach the rows through a partition or a parent."""
        rows = self.ask(
            name,
            "with recursive family(oid) as (select cast(@table as oid) union "
            "select inhrelid from pg_inherits join family on inhparent = family.oid) "
            f"select n.nspname, c.relname, {_names('k.conrelid', 'k.conkey')}, "
            f"{_names('k.confrelid', 'k.confkey')} from pg_constraint k "
            "join pg_class c on c.oid = k.conrelid join pg_namespace n on n.oid = c.relnamespace "
            "where k.contype = 'f' and k.conparentid = 0 "
            "and to_jsonb(k) ->> 'conenforced' is distinct from 'false' and k.confrelid in "
            "(select oid from family union select relid from pg_partition_ancestors(@table)) "
            "order by k.oid",
        )
        return [ForeignKey(Name(s, table), tuple(own), tuple(its)) for s, table, own, its in rows]

    def view_definitions(self) -> dict[Name, str]:
        rows = self.session.rows(
            "select schemaname, viewname, definition from pg_views "
            "where schemaname not in ('pg_catalog', 'information_schema') "
            "union all select schemaname, matviewname, definition from pg_matviews"
        )
        return {Name(schema, name): sql for schema, name, sql in rows if sql}

    def views_needing(self, name: Name, columns: Sequence[str]) -> list[tuple[str, str]]:
        return [(view.name, c) for view in self.views(name) for c in columns if c in view.columns]

    def views(self, name: Name, *, defined: bool = False) -> Records:
        """List the views, materialized too, that read the table directly, with the columns used.

        Those that read another of them come first, the order in which readers lock them.
        """
        return self.ask(
            name,
            "select v.oid::regclass::text as name, v.reloptions as options, "
            "quote_ident(pg_get_userbyid(v.relowner)) as owner, "
            f"{'pg_get_viewdef(v.oid)' if defined else 'null'} as definition, "
            "array_agg(a.attname::text) as columns "
            "from pg_depend d join pg_rewrite r on r.oid = d.objid "
            "join pg_class v on v.oid = r.ev_class "
            "left join pg_attribute a on (a.attrelid, a.attnum) = (d.refobjid, d.refobjsubid) "
            "where d.classid = 'pg_rewrite'::regclass and d.refclassid = 'pg_class'::regclass "
            "and d.refobjid = @table and r.rulename = '_RETURN' "
            "group by v.oid, v.reloptions, v.relowner order by v.oid desc",
        )

    def indexes(self, name: Name) -> Records:
        """List a table's indexes. `body` is what follows the table's name in CREATE INDEX."""
        return self.ask(
            name,
            f"""
            select c.relname::text as name, i.indisunique as is_unique,
              i.indisclustered as clustered, i.indisvalid as valid, k.contype::text as kind,
              substr(pg_get_indexdef(c.oid), 1 + length(format('CREATE %sINDEX %I ON %I.%I ',
                case when i.indisunique then 'UNIQUE ' end, c.relname, n.nspname, t.relname)))
              as body, case when k.contype = 'x' then pg_get_constraintdef(k.oid) end as exclusion,
              concat(case when k.condeferrable then ' deferrable' end,
                     case when k.condeferred then ' initially deferred' end) as timing,
              obj_description(c.oid, 'pg_class') as comment,
              obj_description(k.oid, 'pg_constraint') as constraint_comment,
              {_names("i.indrelid", "i.indkey::int2[]")} || array(
                select a.attname::text from pg_depend d
                join pg_attribute a on (a.attrelid, a.attnum) = (d.refobjid, d.refobjsubid)
                where d.classid = 'pg_class'::regclass and d.objid = c.oid) as columns
            from pg_index i join pg_class c on c.oid = i.indexrelid
            join pg_class t on t.oid = i.indrelid join pg_namespace n on n.oid = t.relnamespace
            left join pg_constraint k
              on (k.conindid, k.conrelid) = (c.oid, t.oid) and k.contype in ('p', 'u', 'x')
            where i.indrelid = @table order by c.oid
            """,
        )

    def checks(self, name: Name) -> Records:
        return self.ask(
            name,
            "select conname::text as name, pg_get_constraintdef(oid) as definition, "
            "obj_description(oid, 'pg_constraint') as comment, "
            f"{_names('conrelid', 'conkey')} as columns "
            "from pg_constraint where conrelid = @table and contype = 'c' order by oid",
        )

    def not_nulls(self, name: Name) -> Records:
        """List the NOT NULL constraints, which have names from PostgreSQL 18 on."""
        sql = (
            "select conname::text as name, obj_description(oid, 'pg_constraint') as comment, "
            f"{_names('conrelid', 'conkey')} as columns "
            "from pg_constraint where conrelid = @table and contype = 'n'"
        )
        return self.ask(name, sql) if self.session.version >= 18 else []

    def may(self, name: Name, right: str) -> bool:
        """Whether our user has this right on a table, if there is one."""
        found, sql = self.find(name), "select has_table_privilege(cast(:oid as oid), :right)"
        return not found or bool(self.session.value(sql, oid=found.oid, right=right))

    def nullable(self, column: StoredColumn) -> StoredColumn:
        """Put the base type in place of a domain, which may refuse NULL."""
        native = column.native
        if not (column.type and native == self.native(column.type)):
            sql = (
                "with recursive t(id, size) as (select cast(to_regtype(:name) as oid), null::int "
                "union all select typbasetype, typtypmod from pg_type join t on oid = id "
                "where typtype = 'd') select format_type(id, size) from t join pg_type on oid = id "
                "where typtype <> 'd' and size is not null"
            )
            native = self.session.value(sql, name=native) or native
        return replace(column, native=native, required=False)

    def may_analyze(self, name: Name) -> bool:
        sql = (
            "select pg_has_role(datdba, 'usage') from pg_database "
            "where datname = current_database()"
        )
        if self.session.version >= 17 and self.may(name, "maintain"):
            return True
        return self.owns(name) or bool(self.session.value(sql))

    def lacking_rights(self, name: Name, rights: Sequence[str]) -> list[str]:
        lacked = [right for right in rights if not self.may(name, right)]
        return [f"{', '.join(lacked)} on {name}"] if lacked else []

    def column_details(self, name: Name) -> Records:
        return self.ask(
            name,
            "select a.attname::text as name, pg_get_expr(d.adbin, d.adrelid) as default, "
            "col_description(a.attrelid, a.attnum) as comment, "
            "nullif(a.attstattarget, -1) as statistics, a.attoptions as options "
            "from pg_attribute a "
            "left join pg_attrdef d on (d.adrelid, d.adnum) = (a.attrelid, a.attnum) "
            "where a.attrelid = @table and a.attnum > 0 and not a.attisdropped",
        )

    def table_details(self, name: Name) -> Records:
        return self.ask(
            name,
            "select quote_ident(pg_get_userbyid(relowner)) as owner, reloptions as options, "
            "obj_description(oid, 'pg_class') as comment from pg_class where oid = @table",
        )

    def sequences(self, name: Name) -> Records:
        """List the sequences that number the table's columns."""
        return self.ask(
            name,
            """
            select q.seqrelid::regclass::text as name, a.attname::text as column,
              bool_or(link.owned) as owned, q.seqincrement > 0 as rising, q.seqstart as start,
              has_sequence_privilege(q.seqrelid, 'update')
                and has_sequence_privilege(q.seqrelid, 'select, usage') as settable
            from (
              select objid as sequence, refobjsubid as number, true as owned from pg_depend
              where classid = 'pg_class'::regclass and refclassid = 'pg_class'::regclass
                and refobjid = @table
              union all
              select d.refobjid, f.adnum, false from pg_attrdef f
              join pg_depend d on (d.classid, d.objid) = ('pg_attrdef'::regclass, f.oid)
              where f.adrelid = @table and d.refclassid = 'pg_class'::regclass
            ) link join pg_sequence q on q.seqrelid = link.sequence
            join pg_attribute a on (a.attrelid, a.attnum) = (@table, link.number)
            group by q.seqrelid, a.attname, q.seqincrement, q.seqstart
            """,
        )

    def grants(self, name: Name) -> Records:
        """List a table's grants. There are none if it has only its owner's default rights."""
        return self.ask(
            name,
            f"""
            select {_ROLE.format("g.grantee")} as grantee, g.privilege_type as privilege,
              g.is_grantable as grantable, held.column, g.grantee = c.relowner as to_owner
            from pg_class c, lateral (
              select c.relacl as acl, null as column
              union all
              select attacl, attname::text from pg_attribute
              where attrelid = c.oid and not attisdropped
            ) held, aclexplode(held.acl) g
            where c.oid = @table
            """,
        )

    def require_visible(self, name: Name) -> None:
        row_security.require_visible(self.session, name)
