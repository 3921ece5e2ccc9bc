"""Runs a table's SQL on given rows, and compares the result with the expected rows."""

import json
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any

import pyarrow as pa

from etl_assets.checks.verdict import plain
from etl_assets.engines import arrow
from etl_assets.errors import EtlError, ProjectError, ignoring, suggestion
from etl_assets.features.dbt.unit_tests import differences
from etl_assets.operations.fixtures import Fixtures, cell
from etl_assets.project.model.unit_tests import UnitTest
from etl_assets.project.types import ColumnType
from etl_assets.run import Run
from etl_assets.secrets import redact

Row = dict[str, Any]
_DIGITS = 12


@dataclass(frozen=True)
class TestResult:
    """The outcome of one of the project's `tests`."""

    __test__ = False  # for pytest, in a user's module that imports it

    name: str
    table: str
    passed: bool
    missing: list[Row] = field(default_factory=list)
    """Expected rows that the SQL did not give."""
    unexpected: list[Row] = field(default_factory=list)
    error: str | None = None
    """Why it could not run."""


def run_tests(run: Run, select: Sequence[str]) -> list[TestResult]:
    tests = run.project.tests
    of_dbt = run.project.origin.dbt.unit_tests if run.project.origin.dbt else {}
    known = dict.fromkeys([*tests, *(test.table for test in tests.values())])
    known |= dict.fromkeys(name for names in of_dbt.values() for name in names)
    for name in select:
        if name not in known:
            raise ProjectError(f'There is no test named or of "{name}". {suggestion(name, known)}')
    run.project.protect_secrets()
    chosen = (name for name, test in tests.items() if not select or {name, test.table} & {*select})
    return [_result(run, name, tests[name]) for name in chosen] + [
        _result_of_dbt(run, id, *names)
        for id, names in of_dbt.items()
        if not select or {*names} & {*select}
    ]


def _result_of_dbt(run: Run, id: str, name: str, model: str) -> TestResult:
    try:
        return TestResult(name, model, *differences(run, id))
    except EtlError as error:
        return TestResult(name, model, False, error=redact(str(error)))


def _result(run: Run, name: str, test: UnitTest) -> TestResult:
    run = replace(run, date=test.date or run.date, vars=test.vars)
    table = run.project.tables[test.table]
    with run.connect(table) as engine, engine.session.lock("tests"):
        fixtures = Fixtures(run, engine, test.given)
        fixtures.drop_all()
        try:
            missing, unexpected = _differences(run, test.expect, fixtures.result_of(table))
        except EtlError as error:
            return TestResult(name, table.name, False, error=redact(str(error)))
        finally:
            with ignoring(EtlError, during="dropping a test's tables"):
                fixtures.drop_all()
    return TestResult(name, table.name, not (missing or unexpected), missing, unexpected)


def _differences(
    run: Run, expected: Sequence[Mapping[str, Any]], batches: Sequence[pa.RecordBatch]
) -> tuple[list[Row], list[Row]]:
    """Compare the rows in any order, in the columns that the expected rows name."""
    types = {column.name: column.type for column in arrow.columns_of(batches[0].schema)}
    folded = {name.lower(): name for name in types}
    named = dict.fromkeys(label for row in expected for label in row)
    for label in named:
        if label.lower() not in folded:
            raise EtlError(f'it gives no column "{label}". {suggestion(label, types)}')
    compared = {label: folded[label.lower()] for label in named} or {n: n for n in types}

    def meant(stated: Any, type: ColumnType) -> Any:
        with suppress(ValueError):
            return cell(stated, type, run.project.zone)
        return stated  # It is not of that type, and so will be missed.

    wanted = [{n: meant(row.get(k), types[n]) for k, n in compared.items()} for row in expected]
    found = [{n: row[n] for n in compared.values()} for b in batches for row in b.to_pylist()]

    def surplus(rows: Sequence[Row], others: Sequence[Row]) -> list[Row]:
        left, extra = Counter(_identity(row, types) for row in others), []
        for row in rows:
            left[key := _identity(row, types)] -= 1
            extra += [{name: plain(value) for name, value in row.items()}] if left[key] < 0 else []
        return extra

    return surplus(wanted, found), surplus(found, wanted)


def _identity(row: Row, types: Mapping[str, ColumnType]) -> tuple[Hashable, ...]:
    return tuple(_comparable(value, types[name]) for name, value in row.items())


def _comparable(value: Any, type: ColumnType) -> Hashable:
    """Drop what depends on the engine: a float's last digits, and the spelling of JSON."""
    with suppress(ValueError, ArithmeticError):
        if isinstance(value, float):
            return f"{value + 0.0:.{_DIGITS}g}"
        if isinstance(value, str) and type.name == "numeric":
            return Decimal(value)
        if isinstance(value, str) and (type.name == "json" or type.is_array):
            return json.dumps(json.loads(value), sort_keys=True)
    return value
