"""Runs what dbt does with no gate: unchecked models, tests of no table, and a project's hooks."""

from typing import Any

from etl_assets.errors import EtlError, reworded
from etl_assets.features.dbt.data_tests import finding, run_as_dbt_does
from etl_assets.features.dbt.session import DbtSession, dbt_session, manifest_in
from etl_assets.ledger import Ledger
from etl_assets.project.dbt.steps import END
from etl_assets.project.dbt_manifest import Model, Test
from etl_assets.project.model.dbt import DbtSource, DbtTask, DbtTest
from etl_assets.run import Run
from etl_assets.tasks.execution import Execution
from etl_assets.tasks.runner import last_attempt


def perform(execution: Execution[DbtTask]) -> None:
    run, task, manifest = execution.run, execution.task, manifest_in(execution.run.project)
    model = manifest.models.get(task.dbt)
    test = next((each for each in manifest.tests if each.id == task.dbt), None)
    file = getattr(model or test, "file", "dbt_project.yml")
    is_refreshed = model and _is_refreshed(execution, model)
    if model and model.is_python and manifest.adapter == "duckdb":
        from etl_assets.features.dbt import python_models  # DuckDB is an extra.

        python_models.materialize(run, execution.engine, model, is_refreshed=bool(is_refreshed))
        return
    with run.connect(task) as engine, dbt_session(run.project, engine, file, run.log) as dbt:
        if test:
            _judge(run, dbt, test)
            return
        dbt.backend.use_dbt_settings(is_local=False)
        for schema in {each.place[0] for each in ([model] if model else manifest.models.values())}:
            engine.session.ensure_schema(schema)
        try:
            if model:
                dbt.open(model.id, {"full_refresh": True} if is_refreshed else {})
                dbt.ask("materialize", route=dbt.run)
            else:
                outcomes = _outcomes(execution) if task.dbt == END else {}
                dbt.open("")
                route = dbt.run if task.dbt == END else dbt.backend.run_at_start
                dbt.ask("run_project_hooks", task.dbt, outcomes, route=route)
        finally:
            dbt.backend.abandon_transaction()


def _is_refreshed(execution: Execution[DbtTask], model: Model) -> bool:
    """Tell whether an unchecked model is to be built from nothing.

    In dbt, a materialized view gets its new query because it is dropped with the tables that it
    reads. Here it outlives their swaps, so we compare the queries.
    """
    run, task = execution.run, execution.task
    if model.full_refresh is not None:
        return False
    if task.name in run.rebuild:
        return True
    if model.materialized != "materialized_view":
        return False
    with run.connect(task) as engine, dbt_session(run.project, engine, model.file) as dbt:
        dbt.backend.use_dbt_settings(is_local=False)
        with dbt.backend.testing():
            dbt.open(model.id)
            return not dbt.backend.is_stored_as(model.table, dbt.ask("compile"))


def _judge(run: Run, dbt: DbtSession, test: Test) -> None:
    status, _, message = run_as_dbt_does(dbt, test)
    said = reworded(finding(test, message), lambda text: f"dbt's test {test.name}: {text}")
    if status == "fail":
        raise EtlError(said)
    if status == "warn":
        run.warn(said)


def _outcomes(execution: Execution[DbtTask]) -> dict[str, Any]:
    """Give the status and the rows of each model that this run has built, and of its tests."""
    run, engine, found = execution.run, execution.engine, dict[str, Any]()
    ledger, manifest = Ledger.open(engine, run.project), manifest_in(run.project)
    published = {each.table_name: each for each in ledger.publications.ask(run_id=run.id).value}
    for table in run.project.tables.values():
        name = engine.catalog.resolve(table.relation)
        if not (isinstance(table.source, DbtSource) and str(name) in published):
            continue
        rows: int | None = published[str(name)].row_count
        if table.view:  # as each adapter reports a CREATE VIEW
            rows = -1 if manifest.adapter == "postgres" else None
        found[table.source.model.id] = ("success", rows)
        for verdict in ledger.verdicts.of(name) if table.checks else ():
            if isinstance(check := table.checks.get(verdict.check), DbtTest):
                status = "pass" if verdict.passed else "warn" if verdict.level == "warn" else "fail"
                found[check.test.id] = (status, int(verdict.value or 0))
    for task in run.project.tasks.values():
        if not (isinstance(task, DbtTask) and task.dbt in manifest.models):
            continue
        if attempt := last_attempt(run, task):
            status = "success" if attempt.state == "done" else "error"
            found[task.dbt] = (status, attempt.rows_affected)
    return found
