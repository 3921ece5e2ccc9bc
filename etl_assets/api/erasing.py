"""The commands that erase a person's rows."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from etl_assets.api.base import ProjectBase
from etl_assets.errors import ProjectError, counted
from etl_assets.project.model.steps import Table
from etl_assets.project.types import Name

if TYPE_CHECKING:
    from etl_assets.operations.erase import ErasureReport
    from etl_assets.run import Run


class ErasureCommands(ProjectBase):
    """The methods of `Project` that erase rows."""

    def erase(
        self,
        table: str,
        column: str,
        value: object,
        *,
        reason: str,
        by: str | None = None,
        dry_run: bool = False,
    ) -> "ErasureReport":
        """Remove the rows with this value from all that is kept, and leave them out from now on.

        That includes each environment. If the report has tables `pending`, it is not done.
        """
        self._require_production("Erasures, which reach every environment,")
        chosen = self.spec.table(table)
        if not (str(value) and value is not None and (reason.strip() or dry_run)):
            raise ProjectError("An erasure needs a value, and a reason for the table's history.")
        from etl_assets.operations.erase import Cleared, checking, count_erased, environments, erase
        from etl_assets.operations.erase.downstream import built_from
        from etl_assets.orchestration import instance
        from etl_assets.orchestration.internals.forgetting import forget_rows
        from etl_assets.pipeline.erasure_tallies import note_erasure

        run = self._signed_run(by, reason, known_plan=self._whole)
        report = erase(run, chosen, column, str(value), dry_run=dry_run)
        if not dry_run:
            self._amend_tallies(note_erasure, chosen, count_erased(run, chosen))
        steps = [table, *built_from(self._whole, table), *checking(run, table)]
        for project in (self.spec, *environments(self.spec, [])):
            with instance.opened(project) as history:
                if runs := forget_rows(history, project, steps, dry_run):
                    place = f"the run history: samples and logs of {counted(runs, 'run')}"
                    report.places.append(Cleared(table, place, None, project.origin.environment))
        return report

    def lift_erasures(self, table: str, column: str, *, reason: str, by: str | None = None) -> int:
        """Let later loads bring again what was erased by this column. Returns how many values."""
        run, chosen = self._deciding(table, by, reason)
        from etl_assets.operations.erase.lifting import lift
        from etl_assets.pipeline.erasure_tallies import note_lift

        count = lift(run, chosen, column)
        self._amend_tallies(note_lift, chosen, count)
        return count

    def settle_erasures(
        self, table: str, former: str, *, inherit: bool, reason: str, by: str | None = None
    ) -> int:
        """Give a table the erasures of one that has left the project, or let it do without them.

        Returns how many values those are.
        """
        run, chosen = self._deciding(table, by, reason)
        from etl_assets.operations.erase import count_erased
        from etl_assets.operations.erase.renames import settle
        from etl_assets.orchestration import instance
        from etl_assets.orchestration.internals.tables import state_of
        from etl_assets.pipeline import erasure_tallies as tallies

        with instance.opened(self.spec) as history:
            noted = state_of(history, self.spec).get(tallies.KEY)
        own = tallies.concerning(noted, self.spec, chosen)
        count = settle(run, chosen, former, own, inherit=inherit)
        if inherit:
            self._amend_tallies(tallies.note_erasure, chosen, count_erased(run, chosen))
        else:
            self._amend_tallies(tallies.note_retirement, chosen, Name.parse(former).table)
        return count

    def _deciding(self, table: str, by: str | None, reason: str) -> tuple["Run", Table]:
        self._require_production("Erasures")
        chosen = self.spec.table(table)
        if not reason.strip():
            raise ProjectError("That needs a reason, for the table's history.")
        return self._signed_run(by, reason), chosen

    def _amend_tallies(self, note: Callable[..., None], table: Table, *more: object) -> None:
        """Apply a `note_` function of `erasure_tallies` to each environment's run history too."""
        from etl_assets.operations.erase import environments
        from etl_assets.orchestration import instance
        from etl_assets.orchestration.internals.tables import state_of
        from etl_assets.pipeline.erasure_tallies import KEY

        for project in (self.spec, *environments(self.spec, [])):
            with instance.opened(project) as history:
                state_of(history, project).amend(
                    KEY, lambda tallies: note(tallies, self.spec, table, *more)
                )
