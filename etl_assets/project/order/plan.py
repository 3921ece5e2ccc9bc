"""The order of a run's steps, with the reason for each wait."""

import graphlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal

from etl_assets.errors import ProjectError
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.project.model.steps import Table
from etl_assets.project.model.tasks import Task
from etl_assets.project.order.dependencies import Dependencies, Relation


@dataclass(frozen=True)
class Edge:
    """One wait of `step` for `before`. A partner's load is awaited, not its publication."""

    before: str
    step: str
    kind: Literal["data", "control"]
    why: str
    checks_only: bool = False


class Plan:
    """Some steps of a project, and what each waits for among them.

    Steps in `done` do not run, but what followed them still follows what they waited for.
    """

    def __init__(
        self,
        project: ProjectSpec,
        names: Iterable[str] | None = None,
        done: Iterable[str] = (),
        dependencies: Dependencies | None = None,
    ) -> None:
        self.project = project
        self.dependencies = dependencies or Dependencies(project)
        chosen = set(project.steps if names is None else names)
        members = [name for name in project.steps if name in chosen]
        self._writers: dict[Relation, list[str]] = defaultdict(list)
        for name in members:
            for written in self.dependencies[name].writes:
                if self._writers[written] and name in project.tables:
                    message = f"this is the same table as {self._writers[written][0]}."
                    raise project.mistake(message, "tables", name)
                self._writers[written].append(name)
        self.waits: dict[str, dict[str, Edge]] = {name: {} for name in members}
        for name in members:
            for edge in self._edges_to(name):
                if edge.before in chosen:
                    self.waits[name].setdefault(edge.before, edge)
        self.order = self._sort()
        if shared := self._shared_tables():
            # A selection keeps the order of the whole, which steps that it lacks may have decided.
            whole = self if names is None else Plan(project, dependencies=self.dependencies)
            for written, tasks in shared.items():
                self._line_up(written, tasks if whole is self else whole.in_order(tasks))
            self.order = self._sort()
        self._pass_over(set(done))

    @property
    def edges(self) -> list[Edge]:
        return [edge for name in self.order for edge in self.waits[name].values()]

    def writers(self, table: Relation) -> list[str]:
        """Name the steps that write a table."""
        return self._writers.get(table, [])

    @cached_property
    def written_connections(self) -> set[str]:
        return {table.connection for table in self._writers}

    @cached_property
    def followers(self) -> dict[str, list[str]]:
        followers: dict[str, list[str]] = {name: [] for name in self.order}
        for edge in self.edges:
            followers[edge.before].append(edge.step)
        return followers

    @property
    def units(self) -> list[list[str]]:
        """The steps in order, with each `together` list as one."""
        lists = (self.project.partners(name) for name in self.order)
        return [list(unit) for unit in {unit[0]: unit for unit in lists}.values()]

    def warnings(self) -> Iterator[str]:
        """Say where the order may not be what its author has in mind."""
        for name in self.order:
            yield from (f"{name} {doubt}" for doubt in sorted(self.dependencies[name].doubts))

    def reach(self, names: Iterable[str], links: dict[str, Any]) -> set[str]:
        """Collect these steps and all that `links` lead to, with the partners of each."""
        found: set[str] = set()
        pending = list(names)
        while pending:
            if (name := pending.pop()) not in found:
                found.add(name)
                pending += [*links[name], *self.project.partners(name)]
        return found

    def in_order(self, names: list[str]) -> list[str]:
        return [name for name in self.order if name in names]

    def ancestors(self, name: str, *, of_rows: bool = False) -> set[str]:
        """Collect all that a step waits for. `of_rows` leaves out what only checks read."""
        found: set[str] = set()
        pending = [name]
        while pending:
            edges = self.waits[pending.pop()].values()
            pending += (new := {e.before for e in edges if not (of_rows and e.checks_only)} - found)
            found |= new
        return found

    def describe(self) -> dict[str, Any]:
        steps = {}
        for name in self.order:
            step, access = self.project.steps[name], self.dependencies[name]
            steps[name] = {
                "kind": step.role,
                "group": step.group,
                "reads": sorted(map(str, access.reads | access.check_reads)),
                "writes": sorted(map(str, access.writes)),
                "destructive": isinstance(step, Task) and step.destructive,
                "optional": isinstance(step, Table) and step.optional,
                "together": [other for other in self.project.partners(name) if other != name],
            }
        edges = [{"from": e.before, "to": e.step, "kind": e.kind, "why": e.why} for e in self.edges]
        return {"steps": steps, "edges": edges}

    def _edges_to(self, name: str) -> Iterator[Edge]:
        step, access = self.project.steps[name], self.dependencies[name]
        for before in step.after:
            yield Edge(before, name, "control", f"{name} says after: {before}")
        for written in sorted(access.writes - access.ignores):
            first = self._writers[written][0]  # Tables come before tasks.
            if isinstance(step, Task) and first in self.project.tables:
                yield Edge(first, name, "data", f"{name} writes {written}, once it is loaded")
        for objects, checks_only in ((access.reads, False), (access.check_reads, True)):
            for read in sorted(objects - access.ignores):
                writers = self._awaited(name, read)
                near = [w for w in writers if self.project.steps[w].group == step.group]
                why = f"{'a check of ' if checks_only else ''}{name} reads {read}"
                for writer in near or writers:
                    yield Edge(writer, name, "data", why, checks_only)

    def _awaited(self, name: str, read: Relation) -> list[str]:
        """List the writers that a reader waits for. If it also writes, most are left to `after`."""
        writers, dependencies = self._writers.get(read, []), self.dependencies
        if read not in dependencies[name].writes:
            return writers
        if read in dependencies.tables:
            return []
        steps = self.project.steps
        return [
            w for w in writers if read not in dependencies[w].reads and name not in steps[w].after
        ]

    def _shared_tables(self) -> dict[Relation, list[str]]:
        """Give each table whose rows depend on the order of several tasks, with those tasks."""
        found, tasks, dependencies = {}, self.project.tasks, self.dependencies
        for written, names in self._writers.items():
            acting = [name for name in names if name in tasks and tasks[name].kind != "virtual"]
            acting = [name for name in acting if written not in dependencies[name].ignores]
            if acting[1:] and not all(dependencies[name].only_adds for name in acting):
                found[written] = acting
        return found

    def _line_up(self, written: Relation, tasks: list[str]) -> None:
        """Have each task wait for the one before it, as far as their other waits allow."""
        above = {name: self.reach([name], self.waits) - {name} for name in tasks}
        last = None
        while above:
            name = next(name for name in above if above[name].isdisjoint(above))
            if last and last not in above[name]:
                why = f"both write {written}, and {last} is listed first"
                self.waits[name][last] = Edge(last, name, "control", why)
            del above[name]
            last = name

    def _sort(self) -> list[str]:
        """Order the steps. A `together` list is one node, within which only loads have an order."""
        partners = self.project.partners
        between: dict[str, dict[str, Edge]] = {partners(name)[0]: {} for name in self.waits}
        within: dict[str, dict[str, Edge]] = {name: {} for name in self.waits}
        for name, waits in self.waits.items():
            for before, edge in waits.items():
                if before not in partners(name):
                    between[partners(name)[0]][partners(before)[0]] = edge
                elif not edge.checks_only:
                    within[name][before] = edge
        rank = {name: index for index, name in enumerate(self._ordered(within))}
        units = self._ordered(between)
        return [name for unit in units for name in sorted(partners(unit), key=rank.__getitem__)]

    def _ordered(self, graph: dict[str, dict[str, Edge]]) -> list[str]:
        sorter = graphlib.TopologicalSorter(dict.fromkeys(graph, ()))
        for name, waits in graph.items():
            sorter.add(name, *waits)
        try:
            return list(sorter.static_order())
        except graphlib.CycleError as error:
            loop = error.args[1][::-1]
            edges = [graph[name][before] for name, before in pairwise(loop)]
            raise self._loop(edges) from None

    def _loop(self, edges: list[Edge]) -> ProjectError:
        lines = ["these steps wait for each other:"]
        for edge, following in zip(edges, [*edges[1:], edges[0]], strict=True):
            lines.append(f"  {edge.step} waits for {edge.before}: {edge.why}")
            if edge.before != following.step:
                lines.append(f"  {edge.before} is published together with {following.step}")
        lines.append("Break the loop with `ignore`, or by changing `after`.")
        first = self.project.steps[edges[0].step]
        return self.project.mistake("\n".join(lines), *self.project.place_of(first))

    def _pass_over(self, done: set[str]) -> None:
        for name in self.order:
            waits = self.waits[name]
            for gone in done.intersection(waits):
                why = f"{waits.pop(gone).why}, and {gone} counts as done"
                for before in self.waits[gone]:
                    waits.setdefault(before, Edge(before, name, "control", why))
        self.order = [name for name in self.order if name not in done]
        self.waits = {name: self.waits[name] for name in self.order}
