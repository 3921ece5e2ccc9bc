"""What can be said of one run: when its assets are built, and in its run config."""

from dataclasses import dataclass
from typing import Any

import dagster as dg

from etl_assets.orchestration import names
from etl_assets.orchestration.runs.head_start import HeadStart
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.project.order.plan import Plan
from etl_assets.run import Approval

KEY = "etl_assets"


@dataclass(frozen=True)
class BuildOptions:
    """What assets are built from. `accept` is here, and not in the run config, so that nothing
    typed in the UI, and no re-execution from there, publishes a load that has not passed."""

    whole: Plan
    plan: Plan
    """The steps to build."""
    trial: bool = False
    accept: tuple[str, ...] = ()
    approval: Approval | None = None
    verify: bool = False
    """Whether its tables are only compared with their rebuilds."""
    variant: str = ""
    """Keeps op names apart, where a job needs its steps in an order of its own."""
    partitioned: bool = True
    """A job holds only one kind of partitions, so ours hold none, and report them as events."""
    declares_checks: bool = True
    """The command line's job only reports their results, which saves two events for each."""
    head_start: HeadStart | None = None
    """The load that began before the run, in this process."""

    def begun(self, table: str) -> HeadStart | None:
        """Return the table's load, if that has begun already and no op has taken it over."""
        start = self.head_start
        return start if start and start.table.name == table and not start.is_taken else None

    @property
    def project(self) -> ProjectSpec:
        return self.plan.project

    def op_keys(self, name: str) -> list[str]:
        return names.op_keys(self.project, name, self.variant, self.partitioned)


def _field(kind: Any, default: Any, description: str) -> dg.Field:
    return dg.Field(kind, default_value=default, description=description)


@dg.resource(
    description="The options of one run of etl-assets.",
    config_schema={
        "date": _field(
            str, "", "As 2026-03-01, or 2026-03-01T14. By default now, less a job's lag."
        ),
        "fail_fast": _field(bool, False, "The first failure cancels the run."),
        "full": _field(bool, False, "Incremental tables ignore their cursor."),
        "rebuild": _field([str], [], "Incremental tables to build from nothing."),
        "forward_only": _field([str], [], "Tables in which a change reaches new rows only."),
        "by": _field(str, "", "Who decides that, for the tables' history."),
        "reason": _field(str, "", "Why, for the tables' history."),
        "diff": _field(bool, False, "Report what each load would change."),
        "force": _field(bool, False, "Load also what skip_unchanged would leave."),
        "vars": _field(dg.Map(str, str), {}, "Other values for the project's vars, as text."),
        "rewind": _field(bool, False, "Dated tables may go back to an earlier date."),
        "alter": _field([str], [], "Tables whose columns may be dropped or retyped."),
        "withhold": _field([str], [], "Tasks that fail instead of running a second time."),
    },
)
def run_options(context: dg.InitResourceContext) -> dict[str, Any]:
    return dict(context.resource_config)


RESOURCES = {KEY: run_options}


def carried_on(project: ProjectSpec, run: dg.DagsterRun, given: dict[str, Any]) -> dict[str, Any]:
    """Add a run's options to those `given` for a run that goes on from it."""
    resources: Any = run.run_config.get("resources", {})
    stated, found = resources.get(KEY, {}).get("config", {}), dict(given)
    for flag in ("full", "diff", "force", "rewind", "fail_fast"):
        found[flag] = given.get(flag) or stated.get(flag, False)
    for text in ("by", "reason"):
        found[text] = given.get(text) or stated.get(text, "")
    for tables in ("alter", "rebuild", "forward_only"):
        earlier = [name for name in stated.get(tables, ()) if name in project.steps]
        found[tables] = sorted({*given.get(tables, ()), *earlier})
    found["rebuild"] = [n for n in found["rebuild"] if n not in given.get("forward_only", ())]
    overrides = {n: text for n, text in stated.get("vars", {}).items() if n in project.vars}
    return found | {"vars": overrides | given.get("vars", {})}


def run_config(**options: Any) -> dict[str, Any]:
    return {"resources": {KEY: {"config": options}}}
