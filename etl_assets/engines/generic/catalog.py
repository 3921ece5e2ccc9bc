"""What SQLAlchemy's inspector says about tables."""

import warnings

import sqlalchemy as sa

from etl_assets.engines.catalog import Referrer, Stored, StoredColumn
from etl_assets.engines.generic import types
from etl_assets.engines.generic.session import GenericSession
from etl_assets.errors import EtlError
from etl_assets.project.types import Name

_SYSTEM = ("information_schema", "performance_schema", "mysql", "sys")


def describe(session: GenericSession, name: Name) -> Stored | None:
    with session.inspecting() as inspector, warnings.catch_warnings():
        warnings.simplefilter("ignore", sa.exc.SAWarning)  # about types that it does not know
        if not inspector.has_table(name.table, name.schema):
            return None
        if name.table in inspector.get_view_names(name.schema):
            raise EtlError(f"{name} exists already, and is not a table but a view.")
        columns = {}
        for found in inspector.get_columns(name.table, name.schema):
            native = types.spelled(found["type"], inspector.dialect)
            type = types.type_of(native, session.backend.type_names)
            columns[found["name"]] = StoredColumn(
                found["name"], native, type, not found["nullable"], "computed" in found
            )
        key = inspector.get_pk_constraint(name.table, name.schema)["constrained_columns"]
        indexes = {
            str(index["name"]): tuple(column or "" for column in index["column_names"])
            for index in inspector.get_indexes(name.table, name.schema)
            if not any(
                o.endswith("_where") and v for o, v in index.get("dialect_options", {}).items()
            )
        }
    return Stored(name, columns, tuple(key), indexes)


def has_identity(session: GenericSession, name: Name) -> bool:
    with session.inspecting() as inspector:
        return any("identity" in c for c in inspector.get_columns(name.table, name.schema))


def _schemas(inspector: sa.Inspector) -> list[str]:
    return [schema for schema in inspector.get_schema_names() if schema.lower() not in _SYSTEM]


def referrers(session: GenericSession, name: Name) -> list[Referrer]:
    with session.inspecting() as inspector:
        unnamed = {session.default_schema}  # A parent's schema is left out where it is implied.
        return [
            Referrer(
                Name(schema, table),
                tuple(key["constrained_columns"]),
                tuple(key["referred_columns"]),
            )
            for schema in _schemas(inspector)
            for (_, table), keys in inspector.get_multi_foreign_keys(schema).items()
            for key in keys
            if key["referred_table"] == name.table
            and name.schema in ({key["referred_schema"]} if key["referred_schema"] else unnamed)
        ]


def view_definitions(session: GenericSession) -> dict[Name, str]:
    with session.inspecting() as inspector:
        return {
            Name(schema, view): inspector.get_view_definition(view, schema)
            for schema in _schemas(inspector)
            for view in inspector.get_view_names(schema)
        }
