"""What a task's output is made from, so that an edit, rollback or erasure reaches its readers.

It reaches them once the task has run again. Until then, they can only read its earlier output.
"""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial

import msgspec

from etl_assets.ledger import Ledger
from etl_assets.ledger.other_ledgers import ledger_in
from etl_assets.ledger.provenance import Input, Provenance, Restatement
from etl_assets.planning.rebuilds import Cause, of_new_input, restatement
from etl_assets.project.model.tasks import Task
from etl_assets.project.order import upstream
from etl_assets.project.row_definition import task_digest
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
        is_renamed = name not in read and gone.pop(each.identity, None)
        if each.restated == _FIRST:
            if name not in read and not is_renamed:
                yield Cause(f"it now reads the output of the task {name}", is_of_reads=True)
        elif cause := restatement(
            f"the output of the task {name}", read.get(name), each, lambda load: True
        ):
            yield cause if name in read or not read else of_new_input(cause)
    for name in gone.values():
        yield Cause(f"it no longer reads the output of the task {name}", is_of_reads=True)


def new_record(run: Run, task: Task, ledger: Ledger) -> Provenance | None:
    """Note what a task is about to read. Its `identity` is a digest of its definition."""
    whole, project = run.whole, run.project
    if not whole.dependencies[task.name].writes:
        return None
    before = ledger.tasks.standing(label_of(run, task))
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
    record = Provenance(
        load=(before.load or 0) + 1 if before else 1,
        identity=task_digest(project, task),
        inputs=inputs,
        tasks=outputs_of(run, upstream.writers_among(whole, read, above), ledger),
    )
    if not before:  # One that has run before format 5 is not new to its readers.
        is_new = not ledger.tasks.was_ever_done(label_of(run, task))
        return msgspec.structs.replace(record, restated=_FIRST if is_new else None)
    causes += [Cause("it was edited")] if record.identity != before.identity else []
    causes += restated_outputs(before.tasks, record.tasks)
    return _marked(record, before, [each for each in causes if each], run.id)


def _marked(record: Provenance, before: Provenance, causes: list[Cause], run_id: str) -> Provenance:
    """Give a record the marks by which readers notice these causes, and the earlier ones."""
    undoes, is_of_vars = all(c.undoes for c in causes), any(c.is_of_vars for c in causes)
    restated = Restatement(record.load or 0, run_id, undoes, is_of_vars)
    return msgspec.structs.replace(
        record,
        restated=restated if causes else before.restated,
        last_purge=record.load if any(each.purges for each in causes) else before.last_purge,
    )
