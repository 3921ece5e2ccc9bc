"""A job with `verify: true`, which has one op for each table and materializes nothing."""

from dataclasses import replace

import dagster as dg

from etl_assets.errors import EtlError, reworded
from etl_assets.operations.verify import verify
from etl_assets.orchestration import names
from etl_assets.orchestration.definitions.supervision import Supervisor
from etl_assets.orchestration.runs import options
from etl_assets.orchestration.runs.options import BuildOptions
from etl_assets.pipeline.messages import sentence
from etl_assets.project.model.steps import Table
from etl_assets.run import Run


def verifying_job(
    build: BuildOptions, name: str, executor: dg.ExecutorDefinition, description: str | None = None
) -> dg.JobDefinition:
    project, build = build.project, replace(build, verify=True, partitioned=False)
    tables = [project.tables[step] for step in build.plan.order if step in project.tables]
    ops = [_op(build, name, table) for table in tables if not table.view]
    return dg.GraphDefinition(
        names.job_name(project, name),
        description=description,
        node_defs=ops,
        dependencies={dg.NodeInvocation(op.name, op.tags["alias"]): {} for op in ops},
    ).to_job(
        resource_defs=options.RESOURCES,
        executor_def=executor,
        run_tags={names.JOB: name, names.VERIFY: "true", **names.project_tag(project)},
    )


def _op(build: BuildOptions, job: str, table: Table) -> dg.OpDefinition:
    def compare(run: Run) -> str:
        found = verify(run, table)
        if found.differs:
            changes = "; ".join([str(found), *found.schema])
            raise EtlError.value_free(
                f"it differs from its rebuild: {changes}.\n"
                f"See the rows: etl-assets verify {table.name}\nTo mend it: {found.mending(table)}"
            )
        return f"{table.name} equals its rebuild: {found}."

    def compute(context: dg.OpExecutionContext) -> None:
        op = Supervisor(context, build, [table], _not_verified)
        op.record(op.do(compare), {})

    alias = names.verifying_op(build.project, table.name)
    return dg.op(
        name=f"{alias}__{names.job_name(build.project, job)}",
        description="Compares the table with its rebuild.",
        required_resource_keys={options.KEY},
        tags={"alias": alias},
    )(compute)


def _not_verified(run: Run, table: Table, cause: str) -> str:
    return reworded(cause, lambda text: f"{table.name}: not verified. {sentence(text)}")
