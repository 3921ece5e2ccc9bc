"""What PostgreSQL's catalog says about how the log names a table's rows."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from etl_assets.engines import Engine
from etl_assets.features.capture.followers import digest, source_of
from etl_assets.project.model.steps import Table

_INDEXED = """
array(select attname::text from pg_index i, unnest(indkey) with ordinality k(number, place)
  join pg_attribute on attrelid = c.oid and attnum = number
  where indrelid = c.oid and place <= indnkeyatts and indisvalid and indimmediate and {which}
  order by place)
"""
# Renaming an enum's label, or changing a composite type, changes rows and logs nothing.
_TYPES = """
with recursive used(oid) as (
  select atttypid from pg_attribute where attrelid = c.oid and atttypid >= 16384
  union
  select next.oid from used join pg_type t using (oid), lateral (
    select typbasetype union all select typelem
    union all select atttypid from pg_attribute where attrelid = typrelid
    union all select rngsubtype from pg_range where rngtypid = t.oid) next(oid)
  where next.oid >= 16384)
select array(select enumtypid || enumlabel from pg_enum where enumtypid in (table used)
    order by oid)
  || array(select a.xmin::text from pg_type t join pg_attribute a on attrelid = typrelid
    where t.oid in (table used) order by t.oid, attnum)
"""
# A row of the catalog gets a new xmin with each change, also one that is taken back later.
_PARTS = f"""
with recursive parts(place, oid, link) as (
  select place, c.oid, null::text
  from unnest(cast(:schemas as text[]), cast(:names as text[]))
    with ordinality w(space, name, place)
  join pg_namespace n on nspname = space join pg_class c on relnamespace = n.oid and relname = name
  union all
  select place, inhrelid, i.xmin::text from parts join pg_inherits i on inhparent = parts.oid
)
select place, c.oid::bigint as oid, relkind::text as kind, relpersistence::text as persistence,
  relreplident::text as identity, greatest(reltuples, 0)::float8 as estimate,
  pg_has_role(relowner, 'usage') as is_ours,
  {_INDEXED.format(which="indisprimary")} as key,
  {_INDEXED.format(which="indisreplident")} as identity_index,
  array(select attname::text from pg_attribute
    where attrelid = c.oid and attgenerated <> '' and not attisdropped) as generated,
  md5(concat_ws('|', c.oid, relfilenode, link,
    array(select attnum || ' ' || xmin::text from pg_attribute
      where attrelid = c.oid and attnum > 0 order by attnum),
    array(select adbin::text from pg_attrdef join pg_attribute on attrelid = adrelid
      and attnum = adnum where adrelid = c.oid and attgenerated <> '' order by adnum),
    case when link is null then ({_TYPES}) end)) as shape
from parts join pg_class c using (oid) order by place, link is not null, c.oid
"""


@dataclass(frozen=True)
class LoggedTable:
    """A source table, with its partitions."""

    oid: int
    quoted: str
    parts: Sequence[int]
    """The tables under which the log has its rows."""
    columns: Sequence[str]
    """Those whose old values the log has for each update and delete."""
    shape: str
    """A digest of all that can change its rows with no trace in the log."""
    estimate: float
    is_ours: bool
    obstacle: str | None
    """Why it must be in no publication. In one, the application's updates might fail."""


def describe(engine: Engine, tables: Sequence[Table], version: int) -> dict[str, LoggedTable]:
    """Describe the source of each of these tables, unless it does not exist."""
    names = [engine.catalog.qualified(source_of(table).name) for table in tables]
    schemas, own = [name.schema for name in names], [name.table for name in names]
    parts = defaultdict(list)
    for row in engine.session.rows(_PARTS, schemas=schemas, names=own):
        parts[row.place - 1].append(row)
    return {
        tables[place].name: _logged(engine.session.table(names[place]), rows, version)
        for place, rows in parts.items()
    }


def _logged(quoted: str, parts: Sequence[Any], version: int) -> LoggedTable:
    root, leaves = parts[0], [part for part in parts if part.kind != "p"]
    named = [_naming_columns(leaf) for leaf in leaves] or [root.key]
    columns = [name for name in named[0] if all(name in others for others in named)]
    obstacle = None
    if any(leaf.kind != "r" for leaf in leaves) or (root.kind == "r" and len(parts) > 1):
        obstacle = "its source is no plain table"
    elif any(leaf.persistence != "p" for leaf in leaves):
        obstacle = "its source is unlogged"
    elif not (root.key and columns):
        obstacle = "its source has no replica identity"
    elif any(_has_generated_identity(leaf, version) for leaf in leaves):
        obstacle = "its source has a generated column in its replica identity"
    return LoggedTable(
        root.oid,
        quoted,
        [leaf.oid for leaf in leaves],
        columns,
        digest([part.shape for part in parts]),
        sum(leaf.estimate for leaf in leaves),
        root.is_ours,
        obstacle,
    )


def _naming_columns(part: Any) -> list[str]:
    by_identity = {"d": part.key, "f": part.key, "i": part.identity_index}
    return list(by_identity.get(part.identity, []))


def _has_generated_identity(part: Any, version: int) -> bool:
    """The log lacks generated columns. From version 18, an update that needs one there fails."""
    if part.identity == "f" and version >= 18:
        return bool(part.generated)
    return not set(part.generated).isdisjoint(_naming_columns(part))
