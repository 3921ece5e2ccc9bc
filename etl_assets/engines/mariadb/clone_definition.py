"""Gives a staged table the definition of the one it replaces, in one ALTER TABLE or none."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from etl_assets.engines.catalog import StoredColumn
from etl_assets.engines.mariadb import row_id, types
from etl_assets.engines.mariadb.definition import (
    ColumnDefinition,
    Definition,
    columns_in,
    definition_of,
)
from etl_assets.engines.mariadb.session import MariadbSession
from etl_assets.engines.plan import PublishPlan

_OUR_COMMENTS = {f" COMMENT '{comment}'" for comment in types.COMMENTS.values()}


def clone_definition(session: MariadbSession, plan: PublishPlan, old: Definition | None) -> None:
    """Give the staged table the old definition, in place of any parts of its own."""
    staged = definition_of(session, plan.request.staged)
    old = old or Definition(options=staged.options)
    actions = [
        *_columns(session, plan, staged, old),
        *_key(session, plan, staged, old),
        *_exchanged(session, "index", staged.indexes, _indexes(session, plan, old)),
        *_exchanged(session, "constraint", staged.checks, _surviving(plan, old.checks)),
        *_options(staged, old),
    ]
    partitions = ""
    if old.partitions != staged.partitions:
        partitions = old.partitions or "remove partitioning"
    if actions or partitions:
        table = session.table(plan.request.staged)
        session.execute(f"alter table {table} {', '.join(actions)} {partitions}")


def is_faithful(session: MariadbSession, plan: PublishPlan, old: Definition) -> bool:
    """Whether the server prints the clone as it prints the table, unless that is to change."""
    changes, columns = plan.changes, plan.current.columns if plan.current else {}
    loaded = plan.staged.loadable
    if (
        changes.alters_columns
        or changes.new_indexes
        or changes.old_indexes
        or plan.changes_key
        or plan.loosened
        or plan.tightened
        or [c.name for c in loaded] != [c.name for c in columns.values() if not c.generated]
        or any(c.type != columns[c.name].type for c in loaded if c.name in changes.owned.columns)
    ):
        return True
    return definition_of(session, plan.request.staged).text == old.text


def index_over(session: MariadbSession, name: str, columns: Sequence[StoredColumn]) -> str:
    """Write an index, in which long text is indexed by its beginning."""
    lengths = types.index_lengths(columns)
    parts = (
        session.quote(c.name) + (f"({lengths[c.name]})" if c.name in lengths else "")
        for c in columns
    )
    return f"KEY {session.quote(name)} ({','.join(parts)})"


def _row_id(
    session: MariadbSession, plan: PublishPlan, staged: Definition, old: Definition
) -> str | None:
    """Name the invisible key afterwards: the table's own, or ours if the server demands one."""
    if plan.changes.key:
        return None
    if old.row_id and old.row_id not in plan.staged.columns:
        return old.row_id
    return (staged.row_id or row_id.NAME) if session.server.key_policy else None


def _columns(
    session: MariadbSession, plan: PublishPlan, staged: Definition, old: Definition
) -> Iterator[str]:
    hidden = _row_id(session, plan, staged, old)
    loaded = [column.name for column in plan.staged.loadable]
    retyped = {column.name for column in plan.changes.retyped}
    before = plan.current.columns if plan.current else {}
    for name, column in staged.columns.items():
        if name == staged.row_id and hidden:
            continue
        if name not in loaded:
            yield f"drop column {session.quote(name)}"
            continue
        is_ours = name in plan.changes.owned.columns or name in retyped
        wanted = _column(column, old.columns.get(name), name in retyped, is_ours)
        if (wanted := wanted.requiring(name in plan.changes.required)) != column:
            yield f"modify {session.quote(name)} {wanted}"
    place = "first"
    if hidden and hidden != old.row_id and not staged.row_id:
        yield f"add column {session.quote(hidden)} {row_id.TYPE} first"
    for name, column in old.columns.items():
        generated = name in before and before[name].generated
        if generated or (name == hidden and not staged.row_id):
            yield f"add column {session.quote(name)} {column} {place}"
        elif name == hidden and (name, column, place) != _first_of(staged):
            ours = session.quote(staged.row_id or name)
            yield f"change {ours} {session.quote(name)} {column} {place}"
        if generated or name in loaded or name == hidden:
            place = f"after {session.quote(name)}"


def _first_of(table: Definition) -> tuple[str, ColumnDefinition, str]:
    return (*next(iter(table.columns.items())), "first")


def _column(
    new: ColumnDefinition, old: ColumnDefinition | None, retyped: bool, ours: bool
) -> ColumnDefinition:
    if not old:
        return replace(new, inherited=None)  # The table is about to take the old one's collation.
    if ours and (old.rest in _OUR_COMMENTS or (not old.rest and new.rest in _OUR_COMMENTS)):
        old = replace(old, rest=new.rest if new.rest in _OUR_COMMENTS else "")
    if retyped:
        return replace(
            old, type=new.type, collation=new.collation and (old.collation or new.collation)
        )
    return old


def _key(
    session: MariadbSession, plan: PublishPlan, staged: Definition, old: Definition
) -> Iterator[str]:
    hidden = _row_id(session, plan, staged, old)
    if hidden and staged.row_id:
        return
    key, current = (hidden,) if hidden else plan.changes.key, plan.current
    wanted = f"PRIMARY KEY ({','.join(map(session.quote, key))})" if key else ""
    wanted = old.key if key and current and current.key == key else wanted
    if wanted != staged.key:
        yield from ["drop primary key"] if staged.key else []
        yield from [f"add {wanted}"] if wanted else []


def _indexes(session: MariadbSession, plan: PublishPlan, old: Definition) -> dict[str, str]:
    changes, columns = plan.changes, plan.staged.columns
    wanted = _surviving(plan, old.indexes)
    retyped = {column.name for column in changes.retyped}
    for name, names in changes.owned.indexes.items():
        if name not in wanted or retyped.intersection(names):
            wanted[name] = index_over(session, name, [columns[each] for each in names])
    gone = set(changes.old_indexes) - set(changes.new_indexes)
    return {name: index for name, index in wanted.items() if name not in gone}


def _surviving(plan: PublishPlan, parts: Mapping[str, str]) -> dict[str, str]:
    """Keep the indexes and checks whose columns all stay."""
    dropped = {column.name for column in plan.changes.dropped}
    return {name: part for name, part in parts.items() if not dropped & columns_in(part)}


def _exchanged(
    session: MariadbSession, word: str, present: Mapping[str, str], wanted: Mapping[str, str]
) -> Iterator[str]:
    for name, part in present.items():
        if wanted.get(name) != part:
            yield f"drop {word} {session.quote(name)}"
    yield from (f"add {part}" for name, part in wanted.items() if present.get(name) != part)


def _options(staged: Definition, old: Definition) -> Iterator[str]:
    """List the table options that differ, since naming some of them rebuilds the table."""
    wanted = ({"COMMENT": "''"} if "COMMENT" in staged.options else {}) | old.options
    wanted |= {"AUTO_INCREMENT": old.next_number} if old.next_number else {}
    if changed := [f"{k}={v}" for k, v in wanted.items() if staged.options.get(k) != v]:
        yield " ".join(changed)
