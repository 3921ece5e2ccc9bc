"""Rearranges a backfill's runs, so that each period is built after all that it reads."""

import datetime as dt
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from etl_assets.project.order.backfill import periods_among
from etl_assets.project.order.dependencies import uses_run_date
from etl_assets.project.order.plan import Plan
from etl_assets.project.order.upstream import relations_of
from etl_assets.project.periods import SHORTEST_FIRST, PeriodSpec, in_order

Runs = list[tuple[dt.date, list[str]]]


def arranged(
    whole: Plan,
    steps: Sequence[str],
    runs: Runs,
    repeats: Mapping[dt.date, Collection[str]],
    named: Collection[str],
) -> Runs:
    """Order the runs of the `steps`, with those that repeat tasks."""
    runs = _longer_first(whole, steps, _with_repeats(whole, steps, runs, repeats), repeats)
    return _edits_after_loads(whole, runs, repeats, named)


def _with_repeats(
    whole: Plan, steps: Sequence[str], runs: Runs, repeats: Mapping[dt.date, Collection[str]]
) -> Runs:
    """Add the dates for which tasks must run again. A period waits for the last of its own."""
    project, specs = whole.project, periods_among(whole.project, steps)
    tasks = {date: own for date, names in repeats.items() if (own := set(names) & set(steps))}
    if not tasks:
        return runs
    due = defaultdict[dt.date, set[str]](set)
    for date, names in runs:
        for name in specs.keys() & set(names):
            partners = [specs[each] for each in project.partners(name) if each in specs]
            alike = (d for d in tasks if all(s.bounds(d) == s.bounds(date) for s in partners))
            due[max([date, *alike], key=in_order)].update(project.partners(name))
    joining = set(steps) - {partner for name in specs for partner in project.partners(name)}
    found = []
    for date in sorted({*due, *tasks}, key=in_order):
        chosen = (
            due[date] | joining if due[date] else whole.reach(tasks[date], whole.waits) & joining
        )
        found.append((date, [name for name in steps if name in chosen]))
    return found


def _longer_first(whole: Plan, steps: Sequence[str], runs: Runs, kept: Collection[dt.date]) -> Runs:
    """Build a month before the days that read it, in a run of its own that keeps its date.

    A run that is left with no period is dropped, unless its date is `kept`.
    """
    specs = periods_among(whole.project, steps)
    if not (leading := _leading(whole, steps, specs)):
        return runs
    firsts = dict[tuple[str, dt.date], int]()
    leads = defaultdict[int, defaultdict[dt.date, set[str]]](lambda: defaultdict(set))
    rest = []
    for place, (date, names) in enumerate(runs):
        moved = set()
        for name, needs in leading.items():
            first = firsts.setdefault((name, specs[name].bounds(date)[0]), place)
            if name in names and first < place:
                leads[first][date] |= {name, *needs}
                moved.add(name)
        rest.append((date, [name for name in names if name not in moved]))
    found = []
    for place, (date, names) in enumerate(rest):
        for own in sorted(leads[place], key=in_order, reverse=True):  # A year ends after a month.
            found.append((own, [name for name in steps if name in leads[place][own]]))
        if date in kept or not specs.keys().isdisjoint(names):
            found.append((date, names))
    return found


def _edits_after_loads(
    whole: Plan, runs: Runs, repeats: Mapping[dt.date, Collection[str]], named: Collection[str]
) -> Runs:
    """Leave a task that edits period tables out of the runs in which those rest.

    Their rows have had the edit already. It stays if it is `named`, or must be repeated.
    """
    project = whole.project
    steps = {name for _, names in runs for name in names}
    periodic = relations_of(whole, periods_among(project, project.tables))
    writes = {name: whole.dependencies[name].writes for name in steps & project.tasks.keys()}
    edits = {name: own for name, own in writes.items() if own and own <= periodic}
    found = []
    for date, names in runs:
        loaded, wanted = relations_of(whole, names), {*named, *repeats.get(date, ())}
        idle = {name for name, own in edits.items() if own.isdisjoint(loaded)} - wanted
        found.append((date, [name for name in names if name not in idle]))
    return found


def _leading(
    whole: Plan, steps: Sequence[str], specs: Mapping[str, PeriodSpec]
) -> dict[str, set[str]]:
    """Find the tables that shorter periods or tasks read, and that can be built before those.

    Each comes with the tables with no period that it needs.
    """
    project, found = whole.project, dict[str, set[str]]()
    length = {name: SHORTEST_FIRST.index(spec.every) for name, spec in specs.items()}

    def can_lead(name: str, own: int) -> bool:
        table = project.tables.get(name)
        writers = [whole.writers(each) for each in whole.dependencies[name].writes]
        if not table or project.partners(name)[1:] or writers != [[name]]:
            return False
        return length[name] >= own if name in specs else not uses_run_date(project, table)

    for name, own in length.items():
        below = whole.reach([name], whole.followers).intersection(steps)
        above = whole.ancestors(name).intersection(steps)
        is_read_in_parts = any(n in project.tasks or length.get(n, own) < own for n in below)
        if is_read_in_parts and all(can_lead(each, own) for each in (name, *above)):
            found[name] = above - specs.keys()
    return found
