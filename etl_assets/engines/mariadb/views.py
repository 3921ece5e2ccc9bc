"""Publishes a view by RENAME TABLE, so that the journal can tell whether it has happened."""

from dataclasses import replace

from etl_assets.engines.mariadb import journal, locks
from etl_assets.engines.mariadb.information_schema import ask
from etl_assets.engines.mariadb.staging import MariadbStaging
from etl_assets.engines.names import work_name
from etl_assets.engines.publisher import Publisher, Swap
from etl_assets.engines.session import Session
from etl_assets.errors import EtlError, ignoring
from etl_assets.project.types import Name


def publish(publisher: Publisher, staging: MariadbStaging, swap: Swap) -> None:
    """Swap a view in by a rename. Both spare names are in its database, which it cannot leave."""
    session, (plan,) = staging.session, swap.plan()
    target = plan.request.target
    new, old = (
        Name(target.schema, work_name(staging.session, f"view_{role}_{target.table}").table)
        for role in ("new", "old")
    )
    creating = create_verb(session, target)
    pairs = [(target, old), (new, target)] if plan.current else [(new, target)]
    listed = ", ".join(f"{session.table(a)} to {session.table(b)}" for a, b in pairs)

    def attempt() -> None:
        if staging.catalog.is_taken(new):  # A timeout may strike a statement that goes through.
            locks.rename(session, listed, when_free=False)

    session.ensure_schema(target.schema)
    _drop(staging, new, old)
    try:
        if session.exact_sql(plan.request.view) != plan.request.view:
            raise EtlError.value_free(
                "it takes a decimal with no size, which this database keeps as text, for a "
                "number. Cast that to a size, as in cast(amount as decimal(20,2))."
            )
        with session.users_sql():  # A view keeps the collation under which it was made.
            session.execute(f"{creating} {session.table(new)} as\n{plan.request.view}\n")
        with session.plain(), journal.Entry.opened(staging, swap.replay) as entry:
            entry.record_once_renamed(
                swap, [replace(plan, request=replace(plan.request, staged=new))]
            )
            publisher.retry_on_lock([plan.request], attempt)
    finally:
        with ignoring(EtlError, during="dropping a spare view"):
            _drop(staging, new, old)


def create_verb(session: Session, like: Name) -> str:
    """Give the words that make a view with the same SQL SECURITY as this one."""
    security = ask(session, like, "security_type", "views")
    is_invokers = security and security[0][0] == "INVOKER"
    return "create sql security invoker view" if is_invokers else "create view"


def _drop(staging: MariadbStaging, *names: Name) -> None:
    for name in names:
        if ask(staging.session, name, "1", "views"):
            staging.session.execute(f"drop view {staging.session.table(name)}")
        elif staging.catalog.is_taken(name):
            staging.drop(name)
