"""The commands that erase a person's rows."""

from typing import TYPE_CHECKING

from etl_assets.api.base import ProjectBase
from etl_assets.errors import ProjectError, counted
from etl_assets.project.model.steps import Table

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
        from etl_assets.operations.erase import Cleared, checking, environments, erase
        from etl_assets.operations.erase.downstream import built_from
        from etl_assets.orchestration import instance
        from etl_assets.orchestration.internals.forgetting import forget_rows

        run = self._signed_run(
            by, reason, known_plan=self._whole, erasure_notes=self._erasure_notes()
        )
        report = erase(run, chosen, column, str(value), dry_run=dry_run)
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

        return lift(run, chosen, column)

    def settle_erasures(
        self, table: str, former: str, *, inherit: bool, reason: str, by: str | None = None
    ) -> int:
        """Give a table the erasures of its former name or place, or let it do without them.

        Returns how many values those are.
        """
        run, chosen = self._deciding(table, by, reason)
        from etl_assets.operations.erase.renames import settle

        return settle(run, chosen, former, inherit=inherit)

    def confirm_erasures(
        self, table: str, column: str, *, reason: str, by: str | None = None
    ) -> int:
        """State that a column still has the values by which rows were erased, after an edit.

        Returns how many values were erased by it.
        """
        run, chosen = self._deciding(table, by, reason)
        from etl_assets.operations.erase.renames import confirm

        return confirm(run, chosen, column)

    def _deciding(self, table: str, by: str | None, reason: str) -> tuple["Run", Table]:
        self._require_production("Erasures")
        chosen = self.spec.table(table)
        if not reason.strip():
            raise ProjectError("That needs a reason, for the table's history.")
        return self._signed_run(by, reason, erasure_notes=self._erasure_notes()), chosen
