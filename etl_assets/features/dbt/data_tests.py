"""Runs dbt's data tests as checks, on the table as it would be published."""

from dataclasses import replace
from typing import Any

from etl_assets.checks.staged import Staged
from etl_assets.checks.verdict import SAMPLE_ROWS, Verdict, could_not_run, verdict_of
from etl_assets.engines.partners import Partners
from etl_assets.errors import DatabaseError, EtlError, ignoring, quoting, value_free
from etl_assets.features.dbt.as_published import AsPublished, StandIn
from etl_assets.features.dbt.session import DbtSession, dbt_session, place_of
from etl_assets.pipeline.target import Target
from etl_assets.project.dbt_manifest import Test
from etl_assets.project.model.dbt import DbtTest
from etl_assets.project.types import Name


def audit(name: str, check: DbtTest, staged: Staged) -> Verdict:
    """Give dbt's own verdict. As there, a test that cannot run is an error at any severity."""
    test = check.test
    partners = Partners(staged.partners.staged | {staged.target: (staged.name, staged.scope)})
    try:
        with dbt_session(staged.project, staged.engine, test.file) as dbt, dbt.backend.testing():
            dbt.backend.use_dbt_settings(is_local=True)
            dbt.open(test.id, {"store_failures": False})
            shown = _show_unpublished(dbt, test, staged, partners)
            sql = dbt.ask("compile", route=dbt.run_reading)
            shown.is_compiling = False
            status, failures, message = dbt.ask("test", route=dbt.run_reading)
            rows = [] if status == "pass" else _sample(dbt, dbt.rewritten(sql))
    except EtlError as error:
        if error.transient and staged.may_retry:
            raise
        return could_not_run(name, None, error)
    count = failures if test.counts_rows else None
    verdict = verdict_of(
        name, check, status == "pass", finding(test, message), failures, count, rows
    )
    return replace(verdict, level={"fail": "error", "warn": "warn"}.get(status, check.level))


def _show_unpublished(
    dbt: DbtSession, test: Test, staged: Staged, partners: Partners
) -> AsPublished:
    """Have the test find its unpublished parents under their own names."""
    resolve, project = dbt.engine.catalog.resolve, staged.project
    stand_ins = {}
    for id, rows in dbt.unpublished(test.parents, partners).items():
        name, model = Name(*test.parents[id]), dbt.manifest.models.get(id)
        is_own_view = resolve(name) == staged.target and project.is_view(staged.table)
        is_view = model.materialized == "view" if model else is_own_view
        stand_ins[name] = StandIn(rows, is_view)
        dbt.ask("render_as", id, place_of(rows), "view" if is_view else "table")
    shown = AsPublished(dbt.backend, test.name, stand_ins, is_compiling=True)
    dbt.rewrite = shown.rewritten
    return shown


def finding(test: Test, message: str) -> str:
    """Word dbt's message. What a `fail_calc` of the test's own has given may be a row's value."""
    said = f"{message[0].lower()}{message[1:]}." if message else "dbt's test has passed."
    return (
        value_free(said) if test.counts_rows else quoting(said, in_alert="dbt's test has failed.")
    )


def _sample(dbt: DbtSession, sql: str) -> list[dict[str, Any]]:
    with ignoring(DatabaseError, during="sampling a test's rows"):
        answer = dbt.run_reading(f"select * from (\n{sql}\n) s limit {SAMPLE_ROWS}")
        names = [name for name, _ in answer.description or ()]
        return [dict(zip(names, row, strict=True)) for row in answer.rows]
    return []


def store_failures(target: Target, check: DbtTest) -> None:
    """Have dbt store a test's failing rows, if it is told to, now that they are published."""
    run, test = target.run, check.test
    if test.failures_in and not run.project.environment:
        with (
            run.connect(target.table) as engine,
            dbt_session(run.project, engine, test.file) as dbt,
        ):
            run_as_dbt_does(dbt, test)


def run_as_dbt_does(dbt: DbtSession, test: Test) -> tuple[str, int, str]:
    """Run a test on the published tables, and give its status, its failures and its message."""
    dbt.backend.use_dbt_settings(is_local=False)
    if test.failures_in:
        dbt.session.ensure_schema(test.failures_in[0])
    dbt.open(test.id)
    dbt.rewrite = AsPublished(dbt.backend, test.name, {}).rewritten
    try:
        dbt.ask("compile", route=dbt.run)
        return dbt.ask("test", route=dbt.run)
    finally:
        dbt.backend.abandon_transaction()
