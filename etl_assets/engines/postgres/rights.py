"""The grants that publishing a table needs, and those that our own tables must not have."""

from etl_assets.engines.postgres.catalog import PostgresCatalog, Records
from etl_assets.project.types import Name


def missing(catalog: PostgresCatalog, target: Name, work_schemas: set[str | None]) -> list[str]:
    found = catalog.find(target)
    homes = work_schemas | (set() if found else {target.schema})
    lacking = [right for schema in sorted(filter(None, homes)) for right in _make(catalog, schema)]
    if not found:
        return lacking
    if target.schema not in homes and not _on_schema(catalog, target.schema, "usage"):
        lacking.append(f"usage on schema {target.schema}")
    lacking += catalog.lacking_rights(target, ["select", "insert", "update", "delete"])
    if not _on_schema(catalog, target.schema, "usage"):
        return lacking  # and the rest cannot be asked
    referrers = dict.fromkeys(referrer.table for referrer in catalog.referrers(target))
    lacking += [
        f"select on {table}"
        for table in referrers
        if table != target and not catalog.may(table, "select")
    ]
    sequences = catalog.sequences(target)
    return lacking + [f"usage, update on sequence {s.name}" for s in sequences if not s.settable]


def _make(catalog: PostgresCatalog, schema: str) -> list[str]:
    """List the grants that our user lacks to make tables in a schema."""
    held = {right: _on_schema(catalog, schema, right) for right in ("usage", "create")}
    if held["usage"] is None:
        allowed = catalog.session.value(
            "select has_database_privilege(current_database(), 'create')"
        )
        return [] if allowed else [f"create on the database, to make schema {schema}"]
    rights = [right for right, has in held.items() if not has]
    return [f"{', '.join(rights)} on schema {schema}"] if rights else []


def _on_schema(catalog: PostgresCatalog, schema: str | None, right: str) -> bool | None:
    """Whether our user has a right on a schema, or None if there is no such schema."""
    sql = "select has_schema_privilege(oid, :right) from pg_namespace where nspname = :schema"
    return catalog.session.value(sql, schema=schema, right=right)


def revoking(table: str, grants: Records) -> list[str]:
    """List the statements that take others' rights on a table, and so on its columns."""
    others = dict.fromkeys(grant.grantee for grant in grants if not grant.to_owner)
    return [f"revoke all on {table} from {', '.join(others)}"] if others else []
