"""With `approve_in_ui`: the jobs whose launchpads are forms to approve, discard and roll back."""

import getpass
from collections.abc import Callable
from typing import Any

import dagster as dg

from etl_assets.errors import EtlError
from etl_assets.orchestration import internals, names
from etl_assets.orchestration.internals.tables import erasure_notes_of
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.run import Run
from etl_assets.secrets import redact

Action = Callable[[dg.DagsterInstance, Run, dict[str, Any]], str]

_FIELDS = {
    "table": dg.Field(str),
    "load": dg.Field(int, description="Any other load is refused."),
    "by": dg.Field(str, default_value="", description="Your name, for the table's history."),
    "reason": dg.Field(str, default_value="", description="Why, for the table's history."),
}
_PARTNERS = dg.Field(
    [str],
    default_value=[],
    description="The tables published with it whose own failed checks you accept too.",
)


def job(project: ProjectSpec, action: str, description: str, act: Action) -> dg.JobDefinition:
    def compute(context: dg.OpExecutionContext) -> None:
        project.protect_secrets()
        form = context.op_config
        by, reason = form["by"].strip() or getpass.getuser(), form["reason"]
        id, notes = context.run.run_id, erasure_notes_of(context.instance, project)
        run = Run(project, id, project.today(), by=by, reason=reason, erasure_notes=notes)
        try:
            context.log.info(redact(act(context.instance, run, form)))
            return
        except EtlError as error:
            failure = dg.Failure(redact(str(error)), allow_retries=False)
        internals.without_traceback(context.log)
        raise failure  # outside the handler, since the error's chain may hold a password

    name = names.own_name(project, action)
    fields = _FIELDS | ({"partners": _PARTNERS} if action == "approve" else {})
    op = dg.op(name=f"{name}_op", config_schema=fields)(compute)

    @dg.job(name=name, description=description, executor_def=dg.in_process_executor)
    def form() -> None:
        op.alias(action)()

    return form
