"""The commands on one table's ledger."""

import datetime as dt
from dataclasses import replace
from typing import TYPE_CHECKING

from etl_assets.api.base import ProjectBase
from etl_assets.api.results import RestoredTable, Rollback
from etl_assets.errors import EtlError, SwapInDoubt
from etl_assets.project.periods import day_of
from etl_assets.project.types import Name

if TYPE_CHECKING:
    from etl_assets.ledger import Ledger
    from etl_assets.ledger.files import LoadedFile
    from etl_assets.ledger.findings import Reject, StoredVerdict
    from etl_assets.ledger.periods import PeriodStatus
    from etl_assets.operations.history import HistoryEntry
    from etl_assets.operations.verify import Verification


class TableCommands(ProjectBase):
    """The methods of `Project` for one table's ledger."""

    def rejects(self, table: str, limit: int | None = None) -> list["Reject"]:
        """List the rows that the table's last load rejected."""

        def question(ledger: "Ledger", target: Name) -> list["Reject"]:
            load = ledger.loads.last_read(target)
            found = ledger.rejects.of(load, limit) if load else []
            if not found:
                ledger.require_loader()
            return found

        return self._ask(table, question)

    def checks(self, table: str, date: dt.date | None = None) -> list["StoredVerdict"]:
        """List the table's verdicts, newest date first, or those of one date or its period."""
        day = self.spec.table(table).period_of(self._run_date(date))[0] if date else None

        def question(ledger: "Ledger", target: Name) -> list["StoredVerdict"]:
            if not (found := ledger.verdicts.of(target)):
                ledger.require_loader()
            return found

        stored = self._ask(table, question)
        return [verdict for verdict in stored if day in (None, verdict.date, day_of(verdict.date))]

    def periods(self, table: str) -> list["PeriodStatus"]:
        """List the table's periods, oldest first: published, stale, failed or missing."""
        chosen = self.spec.table(table)
        from etl_assets.operations.stale_periods import periods_with_stale

        return periods_with_stale(self._reading_run(), chosen)

    def files(self, table: str) -> list["LoadedFile"]:
        """List the files that a table with `only_new` or `archive` holds, in name order."""
        return self._ask(table, lambda ledger, target: ledger.files.loaded(target))

    def history(self, table: str) -> list["HistoryEntry"]:
        """List the table's publications, and who has decided what, newest first."""
        chosen = self.spec.table(table)
        from etl_assets.operations.history import history_of

        return history_of(self._reading_run(), chosen)

    def rollback(
        self,
        table: str,
        *,
        to: int | None = None,
        alter: bool = False,
        by: str | None = None,
        reason: str | None = None,
    ) -> Rollback:
        """Put back a table's previous state, or that after the load `to`, with its partners'."""
        chosen, plan = self.spec.table(table), self._whole
        from etl_assets.operations.rollback import mending, rollback
        from etl_assets.operations.versions import rollback_to
        from etl_assets.pipeline import messages
        from etl_assets.run import SharedList

        run = self._signed_run(by, reason, alter=self.spec.tables if alter else ())
        try:
            run = replace(run, erasure_notes=SharedList(self._erasure_notes().read().copy))
        except EtlError as error:
            raise EtlError(
                f"{table}: not rolled back. {error} It shows whether erased rows would come back. "
                "To do without it, set DAGSTER_HOME to an empty folder, and DAGSTER_PG_URL to ''."
            ) from None
        try:
            restored = rollback_to(run, chosen, to) if to else rollback(run, chosen)
        except SwapInDoubt as error:
            raise EtlError(messages.in_doubt(run, chosen, str(error))) from None
        except EtlError as error:
            cause, readers = messages.sentence(str(error)), messages.readers_see(run, chosen)
            raise EtlError(f"{table}: not rolled back. {cause}\n{readers}") from None
        from etl_assets.api import running

        running.tell_of_rollback(run, plan, restored)
        after = plan.reach(restored, plan.followers) - set(restored)
        tables = {
            name: RestoredTable(each.row_count, **each.counts) for name, each in restored.items()
        }
        downstream = [name for name in plan.order if name in after]
        return Rollback(run.id, tables, downstream, mending(plan, downstream))

    def verify(self, *select: str) -> dict[str, "Verification"]:
        """Say what a rebuild would change in each of these tables. Nothing is published."""
        tables = (self.spec.tables.get(name) for name in self.plan(*select).order)
        from etl_assets.operations.verify import verification_of

        run = self._ad_hoc_run(known_plan=self._whole)
        return {t.name: verification_of(run, t) for t in tables if t and not t.view}
