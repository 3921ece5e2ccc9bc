"""What a load that follows a log would trip over, for `doctor`."""

from collections.abc import Mapping

from etl_assets.features.capture.followers import Follower
from etl_assets.features.capture.logs import log_for
from etl_assets.features.capture.positions import position_of
from etl_assets.ledger.provenance import Provenance
from etl_assets.project.order.plan import Plan
from etl_assets.run import Run


def log_warnings(
    plan: Plan, follower: Follower, records: Mapping[str, Provenance | None]
) -> list[str]:
    """List what is amiss with a follower's log, and raise what would stop its tables."""
    project = plan.project
    positions = (position_of(records.get(table.name)) for table in follower.tables)
    run = Run(project, "", project.today())
    return log_for(project, follower).inspect(run, list(filter(None, positions)))
