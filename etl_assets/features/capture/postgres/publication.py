"""The publication, which says whose changes the slot gives, and what the source must allow."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from etl_assets.engines.postgres.session import PostgresSession
from etl_assets.engines.session import Session
from etl_assets.errors import EtlError
from etl_assets.features.capture.postgres.tables import LoggedTable

_ABOUT = """
select current_setting('wal_level'), pg_is_in_recovery(), quote_ident(current_user),
  rolsuper or rolreplication or exists (
    select from pg_roles r where r.rolname = 'rds_replication' and pg_has_role(r.oid, 'member'))
from pg_roles where rolname = current_user
"""
_PUBLICATION = """
select oid::bigint, xmin::text, pg_has_role(pubowner, 'usage'), puballtables,
  pubinsert and pubupdate and pubdelete and not pubviaroot
from pg_publication where pubname = :name
"""
# Before version 15 there are no filters on rows and columns.
_MEMBERS = """
select prrelid::bigint, r.oid::bigint, format('%I.%I', nspname, relname),
  coalesce(to_jsonb(r) ->> 'prqual', to_jsonb(r) ->> 'prattrs') is not null
from pg_publication_rel r join pg_class c on c.oid = prrelid
join pg_namespace n on n.oid = relnamespace where prpubid = :oid
"""
_OPTIONS = "publish = 'insert, update, delete, truncate', publish_via_partition_root = false"


def require_settings(session: PostgresSession) -> None:
    """Stop unless the server keeps a logical log, and our user may read it."""
    ((level, is_standby, user, may_replicate),) = session.rows(_ABOUT)
    name, lacks = session.settings.name, []
    if is_standby or session.is_pooled:
        raise EtlError.value_free(
            f"changes: log needs a session of its own on the primary, and {name} leads to a "
            f"{'standby' if is_standby else 'pooler'}. Give it the primary's own address."
        )
    if level != "logical":
        lacks.append(
            f"Its wal_level is {level}. Run this, and restart the server:\n"
            "  alter system set wal_level = logical;\n"
            "On RDS and Aurora set rds.logical_replication = 1, on Cloud SQL "
            "cloudsql.logical_decoding = on, and on Azure the server parameter wal_level."
        )
    if not may_replicate:
        lacks.append(
            f"Our user may not read the log. Run:\n  alter role {user} replication;\n"
            f"On RDS and Aurora: grant rds_replication to {user};"
        )
    if lacks:
        raise EtlError.value_free("\n".join([f"the log of {name} cannot be followed.", *lacks]))


@dataclass(frozen=True)
class Publication:
    """A publication as the catalog has it."""

    oid: int
    is_ours: bool
    is_complete: bool
    """Whether it sends every kind of change, under each partition's own name."""
    members: Mapping[int, str]
    """For each table's oid, a text that changes whenever its changes may have gone unsent."""
    names: Mapping[int, str]
    filtered: frozenset[int]


def find(session: Session, name: str) -> Publication | None:
    if not (rows := session.rows(_PUBLICATION, name=name)):
        return None
    ((oid, version, is_ours, takes_all, is_complete),) = rows
    if takes_all:
        raise EtlError.value_free(
            "a publication for all tables makes updates fail where a table has no key. Run this "
            f"in {session.settings.name}, and then run again:\n  drop publication {name};"
        )
    members = session.rows(_MEMBERS, oid=oid)
    return Publication(
        oid,
        is_ours,
        is_complete,
        {table: f"{version}.{link}" for table, link, _, _ in members},
        {table: quoted for table, _, quoted, _ in members},
        frozenset(table for table, _, _, is_filtered in members if is_filtered),
    )


def statements(
    session: Session, name: str, found: Publication | None, tables: Iterable[LoggedTable]
) -> list[str]:
    """Give what makes the publication send just these tables, or stop if we may not run that."""
    described = {table.oid: table for table in tables}
    wanted = {oid: table for oid, table in described.items() if not table.obstacle}
    kept = found.members.keys() - found.filtered if found else set()
    added = [table for oid, table in wanted.items() if oid not in kept]
    listed = ", ".join(f"only {table.quoted}" for table in added)
    may_run = all(table.is_ours for table in added)
    if not found:
        needed = [f"create publication {name} for table {listed}"] if added else []
        may_run &= session.value("select has_database_privilege(current_database(), 'create')")
    else:
        # A table that has left the project does no harm there, unlike one that has lost its key.
        leaving = [oid for oid in found.members if oid not in wanted or oid in found.filtered]
        leaving = [oid for oid in leaving if found.is_ours or oid in described]
        changes = [f"drop table only {found.names[oid]}" for oid in leaving]
        changes += [f"add table {listed}"] if added else []
        changes += [] if found.is_complete else [f"set ({_OPTIONS})"]
        needed = [f"alter publication {name} {change}" for change in changes]
        may_run &= found.is_ours
    if needed and not may_run:
        raise EtlError.value_free(
            f"our user may not set up the publication in {session.settings.name}, which takes "
            "the owner of the tables with CREATE on the database. Have one run:\n"
            + "\n".join(f"  {statement};" for statement in needed)
        )
    return needed
