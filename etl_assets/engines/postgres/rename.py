"""Publishing by rename: the staged table gets the old one's definition, then takes its name."""

from collections.abc import Iterable, Sequence

from etl_assets.engines.plan import Refusal
from etl_assets.engines.postgres.catalog import PostgresCatalog, Records
from etl_assets.engines.postgres.clone_definition import TableClone, as_written
from etl_assets.engines.postgres.obstacles import dependents
from etl_assets.engines.postgres.rights import revoking
from etl_assets.errors import value_free
from etl_assets.project.types import Name


def lock_statements(
    catalog: PostgresCatalog, targets: Sequence[Name], views: Iterable[Records]
) -> list[str]:
    """List the statements that lock the tables' views and then the tables, as a reader would.

    LOCK on a view would lock all that it reads. Giving it the owner it has locks just the view.
    """
    owners = {view.name: view.owner for of_table in views for view in of_table}
    statements = [f"alter view {view} owner to {owner}" for view, owner in owners.items()]
    return statements + [
        f"lock {catalog.session.table(name)} in access exclusive mode" for name in targets
    ]


def exchange(catalog: PostgresCatalog, clones: Sequence[TableClone]) -> None:
    """Exchange the names, while readers wait. No statement takes longer for a larger table.

    Views and grants are read only now, because no lock of ours kept them from changing before.
    """
    targets = [clone.plan.request.target for clone in clones if clone.plan.current]
    with catalog.session.batch():
        attached = {name: dependents(catalog, name) for name in targets}
        grants_of = {name: catalog.grants(name) for name in targets}
        views_of = {name: catalog.views(name, defined=True) for name in targets}
    for name, new in attached.items():
        if new.value:  # A materialized view or a function can be made under the weaker lock.
            raise Refusal(name, value_free(f"{new.value[0]}, made just now."), transient=True)
    first, then, last = [], {}, []
    for clone in clones:
        request = clone.plan.request
        target = catalog.session.table(request.target)
        if clone.plan.current:
            aside = Name(request.target.schema, request.previous.table)
            grants = grants_of[request.target]
            first += _relocate(catalog, request.target, aside)
            first += _relocate(catalog, request.staged, request.target)
            for view in views_of[request.target]:
                options = f" with ({', '.join(view.options)})" if view.options else ""
                then[view.name] = (
                    f"create or replace view {view.name}{options} as {as_written(view.definition)}"
                )
            last += granting(catalog, target, grants, clone.plan.staged.columns)
            last += revoking(catalog.session.table(aside), grants)
            last += clone.handover(aside)
            last += _relocate(catalog, aside, request.previous)
        else:
            first += _relocate(catalog, request.staged, request.target)
            last += _default_grants(catalog, request.target)
        last += clone.naming()
    catalog.session.run_all([*first, *then.values(), *last])


def _relocate(catalog: PostgresCatalog, old: Name, new: Name) -> list[str]:
    """List the statements that move a table, under our prefix while it changes schema."""
    session, statements = catalog.session, []
    if old.schema != new.schema:
        statements.append(
            f"alter table {session.table(old)} set schema {session.quote(new.schema or '')}"
        )
    if old.table != new.table:
        moved = session.table(Name(new.schema, old.table))
        statements.append(f"alter table {moved} rename to {session.quote(new.table)}")
    return statements


def granting(
    catalog: PostgresCatalog, table: str, grants: Records, columns: Iterable[str]
) -> list[str]:
    owners = {g.grantee for g in grants if g.to_owner and not g.column}
    statements = [f"revoke all on {table} from {owner}" for owner in owners]
    rights: dict[tuple[str, bool], list[str]] = {}
    for grant in grants:
        if not grant.column or grant.column in columns:
            column = f" ({catalog.session.quote(grant.column)})" if grant.column else ""
            rights.setdefault((grant.grantee, grant.grantable), []).append(grant.privilege + column)
    return statements + [
        f"grant {', '.join(privileges)} on {table} to {grantee}"
        + (" with grant option" if grantable else "")
        for (grantee, grantable), privileges in rights.items()
    ]


def _default_grants(catalog: PostgresCatalog, target: Name) -> list[str]:
    """List the grants that ALTER DEFAULT PRIVILEGES would have given a new table."""
    grants = catalog.session.rows(
        "select case g.grantee when 0 then 'public' else quote_ident(pg_get_userbyid(g.grantee)) "
        "end as grantee, g.privilege_type as privilege, g.is_grantable as grantable, "
        "null as column, false as to_owner from pg_default_acl d, aclexplode(d.defaclacl) g "
        "where d.defaclobjtype = 'r' and pg_get_userbyid(d.defaclrole) = current_user "
        "and g.grantee <> d.defaclrole and d.defaclnamespace in (0, to_regnamespace(:schema))",
        schema=catalog.session.quote(target.schema or ""),
    )
    return granting(catalog, catalog.session.table(target), grants, ())
