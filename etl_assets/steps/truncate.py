"""The first op: clear what earlier loads left, and take this load's token."""

from etl_assets.engines.ledger.loads import Load
from etl_assets.project.footprints import uses_run_date
from etl_assets.project.steps import Table
from etl_assets.steps.gate import refuse_rewind
from etl_assets.steps.run import Run
from etl_assets.steps.target import targets
from etl_assets.steps.tidying import tidy


def truncate(run: Run, table: Table) -> Load:
    with targets(run, [table]) as (target,):
        tidy(target)
        if not run.trial and uses_run_date(run.project, table):
            refuse_rewind(target, run.date)
        return target.open_load()
