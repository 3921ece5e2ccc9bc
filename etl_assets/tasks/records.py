"""What a task's output is made from, so that an edit, rollback or erasure reaches its readers.

It reaches them once the task has run again. Until then, they can only read its earlier output.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import msgspec

from etl_assets.ledger import Ledger
from etl_assets.ledger.other_ledgers import ledger_in
from etl_assets.ledger.provenance import Input, Provenance, Restatement
from etl_assets.planning.rebuilds import Cause, of_new_input, restatement
from etl_assets.project.model.tasks import Task
from etl_assets.project.order import upstream
from etl_assets.project.row_definition import task_digest, task_vars, var_digests
from etl_assets.run import Run

_FIRST = Restatement(1, "")
"""The mark of a task that has taken nothing back since it was added."""


def label_of(run: Run, task: Task) -> str:
    """Name a task with its project, since projects may share a database."""
    return f"{run.project.name}/{task.name}"


def outputs_of(run: Run, names: Iterable[str], own: Ledger) -> dict[str, Input]:
    """Describe what these tasks have written last. An environment reads production's."""
    project, found = run.project, {}
    for task in (project.tasks[name] for name in sorted(names)):
        if task.kind == "virtual":
            continue
        connection, production = project.connection_of(task), bool(project.environment)
        with ledger_in(project, connection, own, production=production) as ledger:
            if record := ledger and ledger.tasks.standing(label_of(run, task)):
                found[task.name] = record.as_input(record.load or 0)
    return found


def restated_outputs(read: Mapping[str, Input], now: Mapping[str, Input]) -> Iterator[Cause]:
    """Say which tasks have taken back rows since their output was `read`, or have come or gone."""
    gone = {each.identity: name for name, each in read.items() if name not in now}
    for name, each in now.items():
        is_renamed = name not in read and gone.pop(each.identity, "") != ""
        if each.restated == _FIRST and name not in read:
            if not is_renamed:
                yield Cause(f"it now reads the output of the task {name}", is_of_reads=True)
        elif cause := restatement(
            f"the output of the task {name}", read.get(name), each, lambda load: True
        ):
            yield cause if name in read or not read else of_new_input(cause)
    for name in gone.values():
        yield Cause(f"it no longer reads the output of the task {name}", is_of_reads=True)


@dataclass(frozen=True)
class Draft:
    """What one attempt at a task reads, and how that differs from the last one that was done."""

    run: Run
    record: Provenance
    causes: list[Cause]

    def if_unfinished(self) -> Provenance | None:
        """Give the record for an attempt that fails or dies. It may have written all the same."""
        return self._marked(self.record.load or 0) if self.causes else None

    def finished(self, vars_read: Collection[str]) -> Provenance:
        """Give the final record. Its marks are new to a reader that has seen the unfinished one."""
        digests = var_digests(self.run.var_values, {*self.record.vars, *vars_read})
        return msgspec.structs.replace(self._marked((self.record.load or 0) + 1), vars=digests)

    def _marked(self, load: int) -> Provenance:
        record, causes = self.record, self.causes
        undoes, is_of_vars = all(c.undoes for c in causes), any(c.is_of_vars for c in causes)
        restated = Restatement(load, self.run.id, undoes, is_of_vars)
        return msgspec.structs.replace(
            record,
            load=load,
            restated=restated if causes else record.restated,
            last_purge=load if any(each.purges for each in causes) else record.last_purge,
        )


def draft_record(run: Run, task: Task, ledger: Ledger) -> Draft | None:
    """Note what a task is about to read.

    The record's `recipe` is a digest of its code, and its `identity` the last that readers minded.
    """
    whole, project, label = run.whole, run.project, label_of(run, task)
    if not whole.dependencies[task.name].writes:
        return None
    done, last = ledger.tasks.done(label, 1), ledger.tasks.standing(label)
    before = done[0].provenance if done else None
    above = upstream.tasks_above(whole, task.name)
    read = upstream.behind(whole, upstream.read_by_task(whole, task.name), above)
    inputs, causes = {}, []
    for name, table in upstream.tables_among(whole, read).items():
        with ledger_in(project, project.connection_of(table), ledger) as theirs:
            stored = theirs and theirs.engine.catalog.resolve(table.relation)
            if theirs and stored and (found := theirs.provenance.as_input(stored)):
                inputs[name], stands = found[0], partial(theirs.provenance.stands, stored)
                if before and name in before.inputs:
                    causes.append(restatement(name, before.inputs[name], inputs[name], stands))
    code = task_digest(project, task)
    record = Provenance(
        load=(last.load or 0) + 1 if last else 1,
        identity=code,
        recipe=code,
        position={"date": str(run.date), "writers": writers_beside(run, task)},
        vars=var_digests(run.var_values, task_vars(project, task)),
        inputs=inputs,
        tasks=outputs_of(run, upstream.writers_among(whole, read, above), ledger),
    )
    if not before:  # One that has run before format 5 is not new to its readers.
        restated = None if done else _FIRST
        return Draft(run, msgspec.structs.replace(record, restated=restated), [])
    is_edited = code != before.recipe and not task.forward_only
    causes += [Cause("it was edited")] if is_edited else []
    causes += (
        [Cause("a var has changed", is_of_vars=True)] if vars_differ(run, task, before) else []
    )
    causes += restated_outputs(before.tasks, record.tasks)
    if record.position["writers"] < before.position["writers"]:
        causes.append(Cause("a task that wrote its table is gone", is_of_reads=True))
    is_waived = task.forward_only and code != before.recipe
    record = msgspec.structs.replace(
        record,
        identity=code if is_edited else before.identity,
        vars=record.vars | var_digests(run.var_values, () if is_edited else before.vars),
        restated=before.restated,
        last_purge=before.last_purge,
    )
    return Draft(run, record, [c for c in causes if c and not (is_waived and c.is_of_reads)])


def writers_beside(run: Run, task: Task) -> int:
    """Count the tasks that write this one's tables. When one goes, its work is still in them."""
    written = run.whole.dependencies[task.name].writes
    return len(upstream.writers_among(run.whole, written, run.project.tasks))


def vars_differ(run: Run, task: Task, record: Provenance) -> bool:
    """Whether this run gives another value to a var that the task has read, and readers mind."""
    return not task.forward_only and record.vars != var_digests(run.var_values, record.vars)
