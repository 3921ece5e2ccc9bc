"""`mode: append`: a load adds rows, and changes none but those of a corrected file."""

from collections.abc import Sequence
from dataclasses import dataclass

from etl_assets.engines.conditions import columns_of
from etl_assets.engines.scope import OPERATION, Scope, operation
from etl_assets.engines.session import Session
from etl_assets.errors import EtlError
from etl_assets.project.model.sources import FileSource
from etl_assets.project.types import Name
from etl_assets.publish.mode_context import ModeContext
from etl_assets.publish.outcome import Derived, Outcome


class Append(Scope):
    """The scope of an append, which replaces no row."""

    def replaced(self, session: Session, staged: Name) -> str:
        return "1 = 0"

    @property
    def may_remove(self) -> bool:
        return False


@dataclass(frozen=True)
class AppendCorrections(Scope):
    """The rows that name a file which this load has read again."""

    column: str
    files: Name
    load_id: int

    def replaced(self, session: Session, staged: Name) -> str:
        exact, column = session.dialect.sql.exact_text, f"t.{session.quote(self.column)}"
        path, load, replaces = columns_of(session, "f", ["path", "load_id", "replaces"])
        return (
            f"({column} is not null and {exact.format(value=column)} in "
            f"(select {exact.format(value=path)} from {session.table(self.files)} f "
            f"where {load} = {self.load_id:d} and {replaces} = 1))"
        )


class AppendUnseen(Append, Derived):
    """An append that adds a row which is not past the cursor only if it is new."""

    def __init__(self, basis: ModeContext, cursor: str) -> None:
        self.basis, self.source, self.cursor = basis, basis.outcome, cursor

    def derive(self, outcome: Outcome) -> None:
        cursor, staged, target = self.cursor, f"{outcome.staged} s", f"{outcome.target} t"
        if cursor not in outcome.before:
            outcome.add(outcome.loaded_row, staged)
            return
        theirs, ours = (
            outcome.ordered(cursor, v(cursor)) for v in (outcome.stored, outcome.loaded)
        )
        is_past = f"case when {ours} > (select max({theirs}) from {target}) then 1 else 0 end"
        if outcome.key:
            is_unseen = f"not exists (select 1 from {target} where {outcome.match()})"
            outcome.add(outcome.loaded_row, f"{staged} where {is_past} = 1 or {is_unseen}")
            return
        outcome.add(outcome.loaded_row, f"{staged} where {is_past} = 1")
        scratch = outcome.open_scratch()
        outcome.add(outcome.loaded_row, f"{staged} where {is_past} = 0", "S", scratch)
        for reread in (
            f"{theirs} >= (select min({ours}) from {staged})",
            f"{theirs} is null and exists (select 1 from {staged} where {ours} is null)",
        ):
            outcome.add(outcome.stored_row, f"{target} where {reread}", "T", scratch)
        self._add_surplus(outcome, scratch)

    def _add_surplus(self, outcome: Outcome, scratch: Name) -> None:
        """Add as many of each set of equal rows as the load has more than the table."""
        session, table = outcome.session, self.basis.table
        side = operation(session, "e")
        compared = [name for name in outcome.stored_row if name not in table.stamps]
        unmatched = _unmatched(outcome, session.table(scratch), compared)
        filled = "".join(
            f", count(case when {side} = 'T' then {value} end)"
            for value in columns_of(session, "e", compared)
        )
        every, lacked, *counts = session.rows(
            f"select count(*), count(case when {side} = 'T' then 1 end){filled} from {unmatched} e"
        )[0]
        if every == lacked:
            return
        if lacked and not self._is_next_delivery(outcome, every):
            # A column that the source has gained is NULL in the rows from before.
            known = [n for n, count in zip(compared, counts, strict=True) if count == lacked]
            if known != compared and not self.basis.full:
                unmatched = _unmatched(outcome, unmatched, [*known, self.cursor])
            self._require_no_correction(outcome, unmatched)
        values = {name: f"e.{session.quote(name)}" for name in outcome.columns}
        outcome.add(values, f"{unmatched} e where {side} = 'S'")

    def _is_next_delivery(self, outcome: Outcome, unmatched: int) -> bool:
        """Tell the file of a new date from a second reading of an old one."""
        source, session = self.basis.table.source, outcome.session
        if self.basis.full or not (isinstance(source, FileSource) and source.is_dated):
            return False
        repeats_none = unmatched == session.count(self.basis.scratch)
        return repeats_none and bool(session.count(self.basis.outcome))  # Some are past the cursor.

    def _require_no_correction(self, outcome: Outcome, unmatched: str) -> None:
        """Stop if a row that the table lacks may be a changed one that the load lacks."""
        session, table = outcome.session, self.basis.table
        side, alike = operation(session, "e"), ""
        if table.source.has_files and not self.basis.full:
            # A file need not have the earlier rows, so only one with the same cursor is suspect.
            alike = f"group by e.{session.quote(self.cursor)}"
        sides = f"select count(distinct {side}) as etl_sides from {unmatched} e {alike}"
        if session.value(f"select count(*) from ({sides}) d where etl_sides > 1"):
            raise EtlError.value_free(
                "rows that it has published have changed or gone at the source, and with no `key` "
                "they cannot be told from new ones, so some might be there twice. "
                f"Build it from nothing: etl-assets run {table.name} --rebuild"
            )


def _unmatched(outcome: Outcome, rows: str, compared: Sequence[str]) -> str:
    """Give SQL for the rows of each side that the other lacks, counting equal ones one by one."""
    session = outcome.session
    side, row = operation(session, "e"), outcome.digest("e", compared)
    names = ", ".join(columns_of(session, "e", [*outcome.columns, OPERATION.name]))
    counted = (
        f"select {names}, row_number() over (partition by {row}, {side} order by {side}) as etl_n, "
        f"count(*) over (partition by {row}) - count(*) over (partition by {row}, {side}) "
        f"as etl_others from {rows} e"
    )
    return f"(select {names} from ({counted}) e where etl_n > etl_others)"


def scope(basis: ModeContext) -> Scope:
    if basis.replaced_files and basis.table.file_column:
        return AppendCorrections(basis.table.file_column, *basis.replaced_files)
    cursor = basis.table.cursor
    return AppendUnseen(basis, cursor) if cursor and not basis.is_first else Append()
