"""`mode: replace`: a load stands for the whole table, or for one period of it."""

from etl_assets.engines.scope import Scope
from etl_assets.engines.session import Session
from etl_assets.project.types import Name
from etl_assets.publish.mode_context import ModeContext
from etl_assets.publish.modes.period import Period


class WholeTable(Scope):
    """Every row."""

    is_whole = keeps_copy = True

    def replaced(self, session: Session, staged: Name) -> str:
        return "1 = 1"


class RebuiltTable(WholeTable):
    """Every row of an incremental table, which gives way to the rows of a `first` load."""

    def __init__(self, first: Scope) -> None:
        self.first, self.source, self.ended_by = first, first.source, first.ended_by

    def offered(self, session: Session, staged: Name) -> str:
        return self.first.offered(session, staged)


def scope(basis: ModeContext) -> Scope:
    period = basis.table.period
    return Period(period.column, *basis.bounds) if period else WholeTable()
