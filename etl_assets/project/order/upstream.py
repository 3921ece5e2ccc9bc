"""What a step's rows come from, also by way of the project's views and tasks."""

from collections.abc import Collection, Iterable

from etl_assets.project.model.steps import Table
from etl_assets.project.order.dependencies import Relation
from etl_assets.project.order.plan import Plan


def tasks_above(whole: Plan, name: str) -> set[str]:
    """Name the tasks that a step waits for, however indirectly."""
    tasks = whole.project.tasks
    return whole.ancestors(name) & tasks.keys() if tasks else set()


def behind(
    whole: Plan, relations: Iterable[Relation], tasks: Collection[str] = ()
) -> set[Relation]:
    """Add what views read, and what those of the `tasks` read that fill these tables."""
    dependencies, found, pending = whole.dependencies, set(), list(relations)
    while pending:
        if (relation := pending.pop()) not in found:
            found.add(relation)
            if (table := dependencies.tables.get(relation)) and table.view:
                pending += dependencies[table.name].reads
            for task in writers_among(whole, [relation], tasks):
                pending += read_by_task(whole, task)
    return found


def read_by_task(whole: Plan, name: str) -> set[Relation]:
    """Collect what a task may read. Nothing watches it, so each table under `after` counts."""
    access = whole.dependencies[name]
    return access.reads - access.ignores | relations_of(whole, whole.project.tasks[name].after)


def writers_among(whole: Plan, relations: Iterable[Relation], tasks: Collection[str]) -> set[str]:
    return {name for each in relations for name in whole.writers(each) if name in tasks}


def relations_of(whole: Plan, names: Iterable[str]) -> set[Relation]:
    """Give the relations of those of these steps that are tables."""
    tables = (name for name in names if name in whole.project.tables)
    return {each for name in tables for each in whole.dependencies[name].writes}


def tables_among(whole: Plan, relations: Iterable[Relation]) -> dict[str, Table]:
    known = whole.dependencies.tables
    return {known[each].name: known[each] for each in sorted(relations) if each in known}
