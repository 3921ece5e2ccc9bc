"""From `NAME`, `NAME+`, `+NAME`, `group:NAME` and `tag:NAME` to the plan of a run."""

from collections.abc import Iterable, Sequence

from etl_assets.errors import ProjectError, require_known
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.project.order.plan import Plan


def select(whole: Plan, terms: Sequence[str]) -> Plan:
    """Plan the steps that these terms select, with what runs along. No terms select all."""
    project = whole.project
    chosen = steps_named(whole, terms) if terms else set(project.steps)
    return Plan(project, chosen | project.companions(chosen), dependencies=whole.dependencies)


def steps_named(whole: Plan, terms: Sequence[str]) -> set[str]:
    """Collect the steps that these terms select, with their partners."""
    chosen: set[str] = set()
    for term in terms:
        named = _named(whole, term.strip("+"))
        chosen |= named
        if term.startswith("+"):
            chosen |= whole.reach(named, whole.waits)
        if term.endswith("+"):
            chosen |= whole.reach(named, whole.followers)
    return chosen


def job_plan(whole: Plan, name: str) -> Plan:
    job = whole.project.job(name)
    try:
        plan = select(whole, job.select)
    except ProjectError as error:
        raise whole.project.mistake(str(error), "jobs", name, "select") from None
    for before in job.after:
        if not is_hourly(whole, before) and is_hourly(whole, name):
            message = f"{name} runs for an hour and {before} for a day, so it would wait for ever."
            raise whole.project.mistake(message, "jobs", name, "after")
    return plan


def _named(whole: Plan, term: str) -> set[str]:
    project = whole.project
    if term.startswith("group:"):
        group = term.removeprefix("group:")
        require_known("group", group, dict.fromkeys(step.group for step in project.steps.values()))
        names = [name for name, step in project.steps.items() if step.group == group]
    elif term.startswith("tag:"):
        tag = term.removeprefix("tag:")
        require_known("tag", tag, sorted({t for step in project.steps.values() for t in step.tags}))
        names = [name for name, step in project.steps.items() if tag in step.tags]
    else:
        require_known("step", term, project.steps)
        names = [term]
    return {partner for name in names for partner in project.partners(name)}


def loads_hours(project: ProjectSpec, names: Iterable[str]) -> bool:
    tables = (project.tables.get(name) for name in names)
    return any(table and table.period and table.period.every == "hour" for table in tables)


def is_hourly(whole: Plan, job: str) -> bool:
    """Tell whether a job runs by the hour: it loads an hourly table, or follows a job that does."""
    project = whole.project
    return loads_hours(project, project.tables) and (
        loads_hours(project, select(whole, project.jobs[job].select).order)
        or any(is_hourly(whole, before) for before in project.jobs[job].after)
    )
