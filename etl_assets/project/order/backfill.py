"""Which runs a backfill consists of."""

import datetime as dt
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from etl_assets.errors import ProjectError
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.project.order.plan import Plan
from etl_assets.project.order.upstream import relations_of, writers_among
from etl_assets.project.periods import SHORTEST_FIRST, PeriodSpec, in_order

_DAILY = PeriodSpec(column="", every="day")


def periods_among(project: ProjectSpec, steps: Iterable[str]) -> dict[str, PeriodSpec]:
    return {name: t.period for name in steps if (t := project.tables.get(name)) and t.period}


def default_steps(whole: Plan) -> list[str]:
    """Name the tables that have a period, the steps between them, and the tasks that edit them."""
    project = whole.project
    if not (periodic := periods_among(project, project.tables)):
        raise ProjectError("No table has a period. Name the steps to run once for each day.")
    above = {each for name in periodic for each in whole.ancestors(name, of_rows=True)}
    editing = writers_among(whole, relations_of(whole, periodic), project.tasks)
    return whole.in_order([*periodic, *editing, *whole.reach(periodic, whole.followers) & above])


def runs_between(
    project: ProjectSpec,
    steps: Sequence[str],
    first: dt.date,
    last: dt.date,
    gaps: Mapping[str, Collection[dt.date]] | None = None,
) -> Iterator[tuple[dt.date, list[str]]]:
    """Yield each run's date and steps, oldest first. With `gaps`, only those periods are loaded.

    The shortest period sets the pace. A longer one joins its last run, when its parts are in.
    Steps with no period join every run.
    """
    specs = periods_among(project, steps)
    kinds = {spec.every: spec for spec in specs.values()} or {"day": _DAILY}
    shortest = min(kinds, key=SHORTEST_FIRST.index)
    dates = list(kinds[shortest].between(first, last, project.zone))
    if shortest == "week" and len(kinds) > 1:  # Months and years begin within weeks.
        starts = (
            each for spec in kinds.values() for each in spec.between(first, last, project.zone)
        )
        dates = sorted({max(each, first, key=in_order) for each in starts})

    def is_due(name: str, place: int) -> bool:
        spec = specs[name]
        period = spec.bounds(dates[place])[0]
        if not spec.has_begun(period) or (gaps is not None and period not in gaps[name]):
            return False
        beside = place - 1 if spec.every == shortest else place + 1
        return not (0 <= beside < len(dates) and spec.bounds(dates[beside])[0] == period)

    for place, date in enumerate(dates):
        due = {name for name in specs if is_due(name, place)}
        if due or not specs:
            rests = {n for n in specs if due.isdisjoint(project.partners(n))}
            idle = {partner for name in rests for partner in project.partners(name)}
            yield date, [name for name in steps if name not in idle]
