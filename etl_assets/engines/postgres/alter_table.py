"""The statements that change a table's definition when it is published in place."""

from etl_assets.engines.plan import PublishPlan
from etl_assets.engines.postgres.catalog import PostgresCatalog
from etl_assets.engines.postgres.replication import rewrites
from etl_assets.project.types import Name


def columns(catalog: PostgresCatalog, plan: PublishPlan) -> list[str]:
    changes, quote = plan.changes, catalog.session.quote
    actions = [f"add {quote(c.name)} {c.native}" for c in changes.added]
    actions += [f"drop {quote(c.name)}" for c in changes.dropped]
    actions += [
        f"alter {quote(c.name)} type {c.native}"
        + (f" using cast({quote(c.name)} as text)::{c.native}" if c in rewrites(plan) else "")
        for c in changes.retyped
    ]
    return _altering(catalog, plan, actions)


def loosening(catalog: PostgresCatalog, plan: PublishPlan) -> list[str]:
    """List the statements that lift, before the new rows come, what those could break."""
    target, actions = plan.request.target, []
    if not catalog.owns(target):
        return []
    if plan.changes_key:
        keys = [index.name for index in catalog.indexes(target) if index.kind == "p"]
        actions += [f"drop constraint {catalog.session.quote(name)}" for name in keys]
    actions += [f"alter {catalog.session.quote(name)} drop not null" for name in plan.loosened]
    return _altering(catalog, plan, actions)


def tightening(catalog: PostgresCatalog, plan: PublishPlan) -> list[str]:
    """List the statements that add, once the old rows are gone, what those could break."""
    target, changes = plan.request.target, plan.changes
    if not catalog.owns(target):
        return []
    actions = [f"alter {catalog.session.quote(name)} set not null" for name in plan.tightened]
    if plan.changes_key and changes.key:
        actions.append(f"add primary key ({catalog.session.quote(*changes.key)})")
    return _altering(catalog, plan, actions) + [
        f"drop index if exists {catalog.session.table(Name(target.schema, name))}"
        for name in changes.old_indexes
    ]


def indexing(catalog: PostgresCatalog, plan: PublishPlan) -> list[str]:
    """List the statements that make indexes, which keep no reader waiting."""
    session, target = catalog.session, plan.request.target
    statements = [
        f"create index {session.quote(name)} on {session.table(target)} ({session.quote(*names)})"
        for name, names in plan.changes.new_indexes.items()
    ]
    if plan.request.as_staged:
        present = {(index.is_unique, index.body) for index in catalog.indexes(target)}
        statements += [
            f"create {'unique ' * index.is_unique}index on {session.table(target)} {index.body}"
            for index in catalog.indexes(plan.request.staged)
            if index.kind != "p" and (index.is_unique, index.body) not in present
        ]
    return statements if statements and catalog.owns(target) else []


def _altering(catalog: PostgresCatalog, plan: PublishPlan, actions: list[str]) -> list[str]:
    table = catalog.session.table(plan.request.target)
    return [f"alter table {table} {', '.join(actions)}"] if actions else []
