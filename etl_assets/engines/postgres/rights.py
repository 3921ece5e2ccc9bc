"""The grants that publishing a table needs."""

from etl_assets.engines.postgres import catalog
from etl_assets.engines.postgres.session import PostgresSession
from etl_assets.project.types import Name


def missing(session: PostgresSession, target: Name, work_schemas: set[str | None]) -> list[str]:
    found = catalog.find(session, target)
    homes = work_schemas | (set() if found else {target.schema})
    lacking = [right for schema in sorted(filter(None, homes)) for right in _make(session, schema)]
    if not found:
        return lacking
    if target.schema not in homes and not _on_schema(session, target.schema, "usage"):
        lacking.append(f"usage on schema {target.schema}")
    if rights := _on_table(session, target, "select", "insert", "update", "delete"):
        lacking.append(f"{', '.join(rights)} on {target}")
    if not _on_schema(session, target.schema, "usage"):
        return lacking  # and the rest cannot be asked
    referrers = dict.fromkeys(referrer.table for referrer in catalog.referrers(session, target))
    lacking += [
        f"select on {table}"
        for table in referrers
        if table != target and _on_table(session, table, "select")
    ]
    sequences = catalog.sequences(session, target)
    return lacking + [f"usage, update on sequence {s.name}" for s in sequences if not s.settable]


def _make(session: PostgresSession, schema: str) -> list[str]:
    """What is lacking to make tables in a schema."""
    held = {right: _on_schema(session, schema, right) for right in ("usage", "create")}
    if held["usage"] is None:
        allowed = session.value("select has_database_privilege(current_database(), 'create')")
        return [] if allowed else [f"create on the database, to make schema {schema}"]
    rights = [right for right, has in held.items() if not has]
    return [f"{', '.join(rights)} on schema {schema}"] if rights else []


def _on_schema(session: PostgresSession, schema: str | None, right: str) -> bool | None:
    """None if there is no such schema."""
    sql = "select has_schema_privilege(oid, :right) from pg_namespace where nspname = :schema"
    return session.value(sql, schema=schema, right=right)


def _on_table(session: PostgresSession, name: Name, *rights: str) -> list[str]:
    """Those of the rights that our user lacks."""
    found = catalog.find(session, name)
    sql = "select has_table_privilege(cast(:oid as oid), :right)"
    return [r for r in rights if found and not session.value(sql, oid=found.oid, right=r)]
