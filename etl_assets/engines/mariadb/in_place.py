"""Publishing in place, where no DDL may run inside the transaction."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from etl_assets.engines.catalog import StoredColumn
from etl_assets.engines.conditions import same
from etl_assets.engines.mariadb import rights, row_id
from etl_assets.engines.mariadb.clone_definition import index_over
from etl_assets.engines.mariadb.definition import definition_of
from etl_assets.engines.mariadb.staging import MariadbStaging
from etl_assets.engines.plan import PublishPlan, Refusal
from etl_assets.engines.publisher import Swap
from etl_assets.errors import counted, value_free


def objections(staging: MariadbStaging, plan: PublishPlan) -> list[str]:
    session = staging.session
    changes, current, target = plan.changes, plan.current, plan.request.target
    if not current:
        return []
    found, quote = [], session.quote
    early = _harmless(staging, plan)
    added, retyped = ([c for c in cs if c not in early] for cs in (changes.added, changes.retyped))
    actions = [f"add {quote(column.name)} {staging.column_type(column)}" for column in added]
    actions += [f"modify {quote(c.name)} {staging.column_type(c)}" for c in retyped]
    actions += [f"drop {quote(column.name)}" for column in changes.dropped]
    if current.key and current.key != changes.key:
        actions += ["drop primary key", *_successor(staging, plan)]
    if actions:
        found.append(
            f"it is published in place, since {plan.reason}, and MariaDB and MySQL cannot "
            "change columns or a key atomically in place. Change the table first: "
            f"alter table {session.table(target)} {', '.join(actions)}"
        )
    if (storage := staging.catalog.storage_engine(target)) != "InnoDB":
        found.append(
            f"it is published in place, since {plan.reason}, and {storage} has no "
            f"transactions. Convert it first: alter table {session.table(target)} engine InnoDB"
        )
    return found


def _harmless(staging: MariadbStaging, plan: PublishPlan) -> list[StoredColumn]:
    """List the columns that may come or grow ahead of the new rows, as the old rows stay."""
    changes = plan.changes
    found = [*changes.added, *(c for c in changes.retyped if c.name in plan.widened)]
    if plan.request.scope.is_whole or not found:
        return []
    return [] if rights.lacking(staging.session, plan.request.target, ["alter"]) else found


def widening(staging: MariadbStaging, plan: PublishPlan) -> list[str]:
    """List the actions of the ALTER TABLE that comes first of all."""
    session, columns = staging.session, _harmless(staging, plan)
    before = definition_of(session, plan.request.target).columns if columns else {}
    return [
        f"modify {session.quote(c.name)} {replace(before[c.name], type=c.native)}"
        if c.name in before
        else f"add {session.quote(c.name)} {staging.column_type(c)}"
        for c in columns
    ]


def _successor(staging: MariadbStaging, plan: PublishPlan) -> list[str]:
    """List the action that adds the next key at once, where a table must have one."""
    if not staging.session.server.key_policy:
        return []
    key = staging.session.quote(*plan.changes.key)
    return [f"add primary key ({key})" if key else f"add {row_id.COLUMN} first"]


def prepare(staging: MariadbStaging, plan: PublishPlan) -> None:
    """Run the DDL on our own tables that must come before the rows."""
    request, current = plan.request, plan.current
    if not current:
        return
    compared = _compared(staging, plan)
    for name in filter(None, (request.staged, request.scope.source)):
        staging.collate_like(name, request.target, compared)
    if plan.previous_columns:
        staging.drop(request.previous)
        staging.create(request.previous, plan.previous_columns)
        staging.collate_like(request.previous, request.target, request.scope.merge_key)
    key = [name for name in plan.changes.key if name in plan.staged.columns]
    if key and not (plan.staged.key or plan.staged.indexes):
        index = index_over(staging.session, "by_key", [plan.staged.columns[name] for name in key])
        staging.session.execute(f"alter table {staging.session.table(request.staged)} add {index}")


def _compared(staging: MariadbStaging, plan: PublishPlan) -> set[str]:
    """Name the columns by which the table's rows are matched with ours."""
    catalog, request = staging.catalog, plan.request
    return {
        *plan.changes.key,
        *request.scope.merge_key,
        *(name for each in catalog.referrers(request.target) for name in each.parent_columns),
        *(name for _, each in catalog.parents(request.target) for name in each.columns),
    }


def write_rows(staging: MariadbStaging, swap: Swap, plans: Sequence[PublishPlan]) -> None:
    """Keep the previous rows and write the new ones, within the caller's transaction."""
    nested = False
    for plan in plans:
        request = plan.request
        if referrers := staging.catalog.referrers(request.target):
            nested |= any(referrer.table == request.target for referrer in referrers)
            _lock_rows(staging, plan)
        if plan.previous_columns:
            swap.copy_previous(plan)
    if not nested:
        swap.write_rows(plans)
        return
    # InnoDB checks each row as it comes, and a row may come before the one that it references.
    with staging.session.variables(foreign_key_checks=0):
        swap.write_rows(plans)
    for plan in plans:
        _require_parents(staging, plan)


def _lock_rows(staging: MariadbStaging, plan: PublishPlan) -> None:
    """Lock the rows that go, so that nobody adds a reference to one after we have looked.

    A reference locks its row in the index that it points at, which may not be the primary one.
    """
    session, request, current = staging.session, plan.request, plan.current
    if not current or (request.scope.merge_key and not request.scope.removal):
        return
    where = request.scope.replaced(session, request.staged)
    wanted = {referrer.parent_columns for referrer in staging.catalog.referrers(request.target)}
    for index, columns in {"PRIMARY": current.key, **current.indexes}.items():
        if any(columns[: len(parents)] == parents for parents in wanted):
            hint = f"force index ({session.quote(index)})" if request.scope.is_whole else ""
            sql = f"select count(*) from {session.table(request.target)} t {hint} where {where}"
            session.execute(f"{sql} for update", request.scope.binds)


def _require_parents(staging: MariadbStaging, plan: PublishPlan) -> None:
    session, target = staging.session, plan.request.target
    for parent, key in staging.catalog.parents(target):
        given = " and ".join(f"t.{session.quote(name)} is not null" for name in key.columns)
        match = same(session, "t", "p", key.columns, key.parent_columns)
        found = f"select 1 from {session.table(parent)} p where {match} lock in share mode"
        if orphans := session.count(target, f"{given} and not exists ({found})"):
            rows, columns = counted(orphans, "row"), ", ".join(key.columns)
            cause = f"{rows} would have a value of {columns} that is not in {parent}."
            raise Refusal(target, value_free(cause))


def tightening(staging: MariadbStaging, plan: PublishPlan) -> Iterator[list[str]]:
    """Yield the actions of each ALTER TABLE that comes after the rows."""
    changes, session = plan.changes, staging.session
    columns = plan.current.columns if plan.current else {}
    keying = []
    if changes.key and plan.current and not plan.current.key:
        if hidden := staging.catalog.row_id(plan.request.target):
            keying = ["drop primary key", f"drop column {session.quote(hidden)}"]
        keying.append(f"add primary key ({session.quote(*changes.key)})")
    if session.server.key_policy:  # Until it has a key, the server may refuse any other change.
        yield keying
        keying = []
    yield [f"drop index {session.quote(name)}" for name in changes.old_indexes] + [
        f"add {index_over(session, name, [columns[each] for each in names])}"
        for name, names in changes.new_indexes.items()
    ]
    yield requiring(staging, plan, plan.tightened, True)
    yield keying


def requiring(
    staging: MariadbStaging, plan: PublishPlan, names: Sequence[str], required: bool
) -> list[str]:
    """List the actions that make these columns NOT NULL, or lift that."""
    columns = definition_of(staging.session, plan.request.target).columns if names else {}
    return [
        f"modify {staging.session.quote(name)} {columns[name].requiring(required)}"
        for name in names
    ]
