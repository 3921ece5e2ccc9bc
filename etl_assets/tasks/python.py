"""A function, given the context. A whole number that it returns is its rows_affected."""

import inspect

from etl_assets import stopping, usercode
from etl_assets.errors import EtlError
from etl_assets.project.model.tasks import PythonTask
from etl_assets.sources.context import Context
from etl_assets.tasks.execution import Execution


def perform(execution: Execution[PythonTask]) -> int | None:
    run, task, folder = execution.run, execution.task, execution.run.project.folder
    context = Context(
        run.project,
        task,
        run.binds(task),
        run.stop,
        run_id=run.id,
        log=run.log,
        vars=execution.vars,
        plan=run.whole,
    )

    def call() -> object:
        function = run.project.function(task.python)
        with usercode.blaming(task.python, folder):
            return function(context)

    result = stopping.call(call, run.stop)
    if inspect.isgenerator(result) or inspect.iscoroutine(result):
        result.close()
        raise EtlError.value_free(
            f"{task.python} did not run: a task is a plain function, without yield or async."
        )
    return result if type(result) is int else None
