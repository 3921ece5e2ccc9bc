"""The write mode of incremental models and snapshots: the scope that their load has noted."""

from collections.abc import Sequence
from dataclasses import dataclass

from etl_assets.engines.scope import Scope
from etl_assets.engines.session import Session
from etl_assets.features.dbt.notes import notes_of
from etl_assets.project.model.dbt import DbtSource, column_named
from etl_assets.project.types import Name
from etl_assets.publish.mode_context import ModeContext
from etl_assets.publish.modes.append import Append
from etl_assets.publish.modes.merge import KeyedRows
from etl_assets.publish.modes.replace import WholeTable


@dataclass(frozen=True)
class OfferedKeys(Scope):
    """The rows that have a key which the new rows had. Such keys need not be unique."""

    keys: Name
    """A table of them, with the columns of `key_columns`."""
    unique_key: Sequence[str]

    def replaced(self, session: Session, staged: Name) -> str:
        return has_key_in(session, session.table(self.keys), self.unique_key)


def key_columns(session: Session, unique_key: Sequence[str]) -> dict[str, str]:
    """Give each part of the key of a row called t, by its name in a table of keys."""
    found = {}
    for number, expression in enumerate(unique_key):
        column = column_named(expression)
        found[f"_etl_{number}"] = f"t.{session.quote(column)}" if column else f"(\n{expression}\n)"
    return found


def has_key_in(session: Session, keys: str, unique_key: Sequence[str]) -> str:
    """Write that the key of a row called t is in a table of keys."""
    pairs = (f"k.{name} = {value}" for name, value in key_columns(session, unique_key).items())
    return f"exists (select 1 from {keys} k where {' and '.join(pairs)})"


def scope(basis: ModeContext) -> Scope:
    source = basis.table.source
    assert isinstance(source, DbtSource)
    if basis.is_first or not basis.ledger:
        return Append()
    match notes_of(basis.ledger.provenance.of(basis.load)).extent:
        case "keyed":
            return KeyedRows(source.matching_key)
        case "grouped":
            return OfferedKeys(basis.outcome, source.model.unique_key)
        case "appended":
            return Append()
    return WholeTable()
