"""What is failing now, so that its next success is told as a recovery, to those who heard."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from etl_assets.project.model.alert_routes import AlertRoute
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.service.results import RunResult, StepResult
from etl_assets.service.state import State

ENDED_WELL = ("success", "partial")


class Failure(NamedTuple):
    """An open failure of one step, or of one job under the name `job NAME`."""

    incident: str
    """The same for all that failed together, and for as long as one of them keeps failing.

    It is empty once a table loads again, while some of its `periods` are still to load.
    """
    steps: list[str]
    """The steps that it concerns. With none, it concerns every receiver."""
    because: str | None = None
    """The failed step because of which this one was skipped."""
    periods: Sequence[str] = ()
    """The table's periods that failed."""

    def reaches(self, project: ProjectSpec, route: AlertRoute) -> bool:
        """Tell whether a receiver hears of it. One that hears of the cause is spared the rest."""
        if self.because and route.covers(project.steps.get(self.because)):
            return False
        return not self.steps or any(route.covers(project.steps.get(n)) for n in self.steps)


Failures = Mapping[str, Failure]


@dataclass(frozen=True)
class IncidentUpdate:
    """The project's failures before and after one run or one missed deadline."""

    project: ProjectSpec
    before: Failures
    after: Failures
    new: Failures
    well: Set[str] = frozenset()

    def heard_by(self, route: AlertRoute) -> "IncidentUpdate":
        def heard(failures: Failures) -> Failures:
            return {n: each for n, each in failures.items() if each.reaches(self.project, route)}

        return replace(
            self, before=heard(self.before), after=heard(self.after), new=heard(self.new)
        )

    @property
    def recovered(self) -> list[str]:
        return sorted(self.before.keys() & self.well)

    @property
    def opens(self) -> str:
        return next((failure.incident for failure in self.new.values()), "")

    @property
    def closes(self) -> list[str]:
        was, still = ({t.incident for t in each.values()} for each in (self.before, self.after))
        return sorted(was - still - {""})


def awaits_review(step: StepResult) -> bool:
    """Tell whether a load passed every check but `review: always`, which is no incident."""
    return step.held and step.blocking_checks == ["review"]


def periods_in(project: ProjectSpec, report: RunResult, name: str) -> list[str]:
    """List the period that this run loads, if the step has periods."""
    table = project.tables.get(name)
    return [str(table.period_of(report.date)[0])] if table and table.period and report.date else []


def after_run(state: State, report: RunResult) -> IncidentUpdate:
    project = state.project
    if report.no_publish:
        return IncidentUpdate(project, {}, {}, {})
    if report.verify:  # A load neither causes nor mends what this finds.
        job = f"job {report.job}"
        differing = {} if report.ok else {job: Failure("", report.names("failed"))}
        return _update(state, report.run_id, differing, {job} if report.ok else set())
    failed = [name for name in report.names("failed") if not awaits_review(report.steps[name])]
    failed += report.names("cancelled") if report.died or report.cause else []
    new = {name: Failure("", [name], None, periods_in(project, report, name)) for name in failed}
    for name in report.names("skipped"):
        if (because := report.steps[name].because) in failed:
            new[name] = Failure("", [name], because, periods_in(project, report, name))
    well = set(report.names("success"))
    if report.job and report.status in ENDED_WELL:
        well.add(f"job {report.job}")
    elif report.job and report.status == "failed" and not report.steps:
        new[f"job {report.job}"] = Failure("", [])
    loaded = {name: periods_in(project, report, name) for name in well}
    return _update(state, report.run_id, new, well, loaded)


def after_delay(state: State, job: str, steps: list[str], topic: str) -> IncidentUpdate:
    return _update(state, topic, {f"job {job}": Failure("", steps)}, set())


def _update(
    state: State,
    event: str,
    new: Failures,
    well: set[str],
    loaded: Mapping[str, Sequence[str]] | None = None,
) -> IncidentUpdate:
    """Store the `new` failures, and end those of what is `well` and has `loaded` these periods."""
    project = state.project
    known = {*project.steps, *(f"job {job}" for job in project.jobs)}

    def change(stored: dict[str, Any]) -> IncidentUpdate:
        before = {n: Failure(*each) for n, each in stored.get("open", {}).items() if n in known}
        ongoing = (before[n].incident for n in new if n in before and before[n].incident)
        incident = next(ongoing, f"{project.name}/{event}")
        now = {name: failure._replace(incident=incident) for name, failure in new.items()}
        for name in now.keys() & before.keys():
            # A step that had failed and is now skipped has not recovered.
            because = now[name].because if before[name].because else None
            periods = sorted({*before[name].periods, *now[name].periods})
            now[name] = now[name]._replace(because=because, periods=periods)
        after = {n: each for n, each in before.items() if n not in well} | now
        told = set(well)
        for name in before.keys() & well:
            if left := [p for p in before[name].periods if p not in (loaded or {}).get(name, ())]:
                after[name] = before[name]._replace(incident="", periods=left)
                if not before[name].incident:  # The next news is that the last has loaded.
                    told.remove(name)
        stored["open"] = after
        return IncidentUpdate(project, before, after, now, told)

    return state.amend("incidents", change)
