"""The names of our own tables and schemas, within the length that a database allows."""

import hashlib

from etl_assets.engines.session import Session
from etl_assets.errors import EtlError
from etl_assets.project.types import Name

PREFIX = "_etl_"
_OWN_NAME_BYTES = 63


def _longest(session: Session) -> int:
    return session.dialect.max_name or session.connection.dialect.max_identifier_length


def require_short(session: Session, *names: str) -> None:
    """Stop at a name that the database would refuse, or cut in silence."""
    unit = "characters" if session.dialect.names_in_characters else "bytes"
    for name in names:
        if len(name.encode() if unit == "bytes" else name) > _longest(session):
            raise EtlError.value_free(f'"{name}" is longer than {_longest(session)} {unit}.')


def shorten(session: Session, name: str) -> str:
    """Fit a name of ours to the database, ending it with a digest if it has to be cut."""
    room = min(_longest(session), _OWN_NAME_BYTES)
    if len(name.encode()) <= room:
        return name
    start = name.encode()[: room - 9].decode(errors="ignore")
    return f"{start}_{hashlib.sha256(name.encode()).hexdigest()[:8]}"


def private_schema_of(session: Session) -> str | None:
    """Name the schema that keeps unpublished rows from readers, where only a schema can."""
    environment = session.settings.environment
    if (session.settings.work_schema and not environment) or not session.dialect.private_schema:
        return None
    return shorten(session, f"{PREFIX}{environment or session.default_schema}")


def ledger_name(session: Session, label: str) -> Name:
    """Name one of the ledger's tables that hold no value of any row."""
    schema = session.settings.work_schema or session.default_schema
    return Name(schema if session.dialect.has_schemas else None, f"{PREFIX}{label}")


def work_name(session: Session, label: str, beside: Name | None = None) -> Name:
    """Name one of our own tables that hold rows, such as the staging table of `beside`."""
    usual = beside.schema if beside else session.default_schema
    schema = private_schema_of(session) or session.settings.work_schema or usual
    return Name(schema if session.dialect.has_schemas else None, shorten(session, PREFIX + label))
