"""Checks that need the whole load: on its count of rows, and on the staging table."""

import datetime as dt
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from etl_assets.checks.comparison import compared
from etl_assets.checks.staged import Staged
from etl_assets.checks.verdict import Verdict, could_not_run, count_verdict, verdict_of
from etl_assets.engines import program_variables
from etl_assets.engines.catalog import name_to_read
from etl_assets.engines.conditions import same
from etl_assets.engines.guarding import guarding_production
from etl_assets.engines.partners import Partners
from etl_assets.errors import DatabaseError, EtlError, counted, quoting, reworded, value_free
from etl_assets.programs import TEMPORARY_FAILURE, run_program
from etl_assets.project.model import checks as specs
from etl_assets.project.model.learning_checks import Fresh, MaxChange
from etl_assets.project.types import ColumnType, Name
from etl_assets.project.values import spell_duration
from etl_assets.registry import registry


def min_rows(name: str, check: specs.MinRows, staged: Staged) -> Verdict:
    finding = value_free(f"it has {counted(staged.rows, 'row')}; min_rows is {check.min_rows:,}.")
    return verdict_of(name, check, staged.rows >= check.min_rows, finding, staged.rows)


def max_rows(name: str, check: specs.MaxRows, staged: Staged) -> Verdict:
    finding = value_free(f"it has {counted(staged.rows, 'row')}; max_rows is {check.max_rows:,}.")
    return verdict_of(name, check, staged.rows <= check.max_rows, finding, staged.rows)


def max_change(name: str, check: MaxChange, staged: Staged) -> Verdict:
    changed, removed, unchanged = staged.changes(check.only) if staged.published else (0, 0, 0)
    touched, before, limit = changed + removed, changed + removed + unchanged, check.max_change
    share = touched / before if before else 0.0
    finding = value_free(
        f"it would change {changed:,} and remove {removed:,} of "
        f"{counted(before, 'published row')}, {share:.1%}; max_change is {limit}."
    )
    value = share if limit.is_share else touched
    return verdict_of(name, check, limit.allows(touched, before), finding, value)


def fresh(name: str, check: Fresh, staged: Staged) -> Verdict:
    """Check the age of the newest row, staged or staying. A past period is held to its own end."""
    session, zone, scope = staged.engine.session, staged.project.zone, staged.scope
    sides = [(session.table(staged.name), staged.engine.catalog.describe(staged.name))]
    if not scope.keeps_copy:
        sides.append((session.table(staged.target), staged.published))
    moments = [
        moment_of(value, table.columns[check.fresh].type, zone)
        for rows, table in sides
        if table and (rows == sides[0][0] or check.fresh in table.columns)
        if (value := staged.value(f"select max(s.{session.quote(check.fresh)}) from {rows} s"))
    ]
    if not moments:
        return verdict_of(name, check, False, value_free(f"no row has a value of {check.fresh}."))
    now = dt.datetime.now(zone)
    if staged.table.period:
        now = min(now, staged.run_binds["period_end_utc"].replace(tzinfo=dt.UTC))
    hours = max(0.0, (now.timestamp() - max(moments).timestamp()) / 3600)
    within = spell_duration(check.within)
    finding = quoting(
        f"its newest {check.fresh} is {hours:,.1f} hours old; within is {within}.",
        in_alert=f"its newest {check.fresh} is more than {within} old.",
    )
    return verdict_of(name, check, hours * 3600 <= check.within.total_seconds(), finding, hours)


def moment_of(value: Any, type: ColumnType | None, zone: dt.tzinfo) -> dt.datetime:
    """Make an instant of a value. A date lasts to its end, and a naive time is in `zone`."""
    if isinstance(value, str):  # as SQLite keeps them
        kind = dt.date if len(value) == len("2000-01-01") else dt.datetime
        with suppress(ValueError):
            value = kind.fromisoformat(value)
    if not isinstance(value, dt.date):
        raise EtlError.value_free("it needs a column of dates or timestamps.")
    if not isinstance(value, dt.datetime):
        return dt.datetime.combine(value, dt.time.max, zone)
    is_utc = type and type.name == "timestamptz"
    return value if value.tzinfo else value.replace(tzinfo=dt.UTC if is_utc else zone)


def unique(name: str, check: specs.Unique, staged: Staged) -> Verdict:
    failing, rows = staged.failing_where(_sharing(staged, check.unique))
    fault = value_free(f"share their {', '.join(check.unique)} with another row")
    return count_verdict(name, check, fault, failing, staged.rows, rows)


def key(staged: Staged, columns: Sequence[str], *, is_indexed: bool = False) -> Verdict:
    """Check that no key repeats, if possible by building the index that the table needs anyway."""
    proven = is_indexed or not columns or staged.engine.staging.index_key(staged.name, columns)
    if not (is_indexed or staged.scope.is_whole or staged.scope.source) and staged.published:
        # A planner that takes these few rows for many would scan the table to join them.
        staged.engine.staging.analyze(staged.name, columns=columns or None)
    if not columns:
        return verdict_of("key", None, True, "the table has no key.", 0, 0)
    # Rows of other periods stay, and may hold one of these keys.
    in_doubt = not proven or (
        not (staged.scope.is_whole or staged.scope.merge_key) and staged.published
    )
    shared = _sharing(staged, columns, among_staged=not proven and bool(staged.scope.source))
    failing, rows = staged.failing_where(shared) if in_doubt else (0, [])
    fault = f"share their {', '.join(columns)} with another row"
    if not proven and "latest" in staged.table.write_mode.takes:
        fault += ". To let the newest win, name the column that tells: `latest: COLUMN`"
    verdict = count_verdict("key", None, value_free(fault), failing, staged.rows, rows)
    return verdict if proven else replace(verdict, passed=False)


def _sharing(staged: Staged, columns: Sequence[str], *, among_staged: bool = False) -> str:
    """Give a FROM clause for the arriving rows that share these columns' values with another.

    It uses joins only, since SQLite scans a table once for each row of a correlated subquery.
    """
    session = staged.engine.session
    scope, names = staged.scope, session.quote(*columns)
    table = session.table(staged.name) if among_staged else scope.arriving(session, staged.name)
    if scope.ended_by:
        table = f"(select * from {table} v where {staged.live('v')})"
    shared = f"select {names} from {table} n group by {names} having count(*) > 1"
    current = None if scope.is_whole or among_staged else staged.published
    if current and all(column in current.columns for column in columns):
        shared += (
            f" union select {', '.join(f'n.{session.quote(column)}' for column in columns)} "
            f"from {table} n join {session.table(staged.target)} t "
            f"on {same(session, 't', 'n', columns)} "
            f"where {scope.live(session, 't', list(current.columns))} "
            f"and {scope.staying(session, staged.name)}"
        )
    return f"{table} s join ({shared}) d on {same(session, 's', 'd', columns)}"


def expect(name: str, check: specs.Expect, staged: Staged) -> Verdict:
    with staged.running(check.queries()[0]) as sql:
        failing, rows = staged.failing_where(f"({sql}) s")
    return count_verdict(
        name, check, value_free(f"break {check.expect.strip()}"), failing, staged.rows, rows
    )


def references(name: str, check: specs.References, staged: Staged) -> Verdict:
    engine = staged.engine
    # A table may reference itself, and then its new rows count.
    own = {staged.target: (staged.name, staged.scope)}
    known = Partners(staged.partners.staged | own)
    target = staged.project.find_table(check.parent, staged.table)[1]
    parent = known.relation(engine, target)
    column = engine.session.quote(check.column)
    parent_column = engine.session.quote(check.parent_column)
    if known.staging_of(engine, target) or not _is_key(staged, target, check.parent_column):
        parent = f"(select distinct k.{parent_column} from {parent} k)"
    failing, rows = replace(staged, partners=known).failing_where(
        f"{staged.scope.offered(engine.session, staged.name)} s left join {parent} p "
        f"on p.{parent_column} = s.{column} "
        f"where s.{column} is not null and p.{parent_column} is null"
    )
    fault = value_free(f"have a value of {check.column} that is not in {check.references}")
    return count_verdict(name, check, fault, failing, staged.rows, rows)


def _is_key(staged: Staged, table: Name, column: str) -> bool:
    """Tell whether the column is the table's key, and so is cheap to look up row by row."""
    try:
        described = staged.engine.catalog.describe(name_to_read(staged.engine.catalog, table))
    except DatabaseError:
        raise
    except EtlError:  # a view
        return False
    return bool(described and described.key == (column,))


def bad_rows(name: str, check: specs.BadRows, staged: Staged) -> Verdict:
    with staged.running(staged.project.sql_text(check.bad_rows)) as sql:
        failing, rows = staged.failing(sql)
    return count_verdict(
        name, check, value_free("were found by its query"), failing, staged.rows, rows
    )


def value(name: str, check: specs.Value, staged: Staged) -> Verdict:
    with staged.running(staged.project.sql_text(check.value)) as sql:
        found = staged.value(sql)
    return compared(name, check, found, staged)


def function(name: str, check: specs.FunctionCheck, staged: Staged) -> Verdict:
    sql, binds = _call(check.function, check.args, staged, procedure=False)
    with guarding_production(staged.engine.session, sql), staged.engine.session.transaction():
        rows = _called(staged, sql, binds)
    return compared(name, check, rows[0][0] if rows else None, staged)


def procedure(name: str, check: specs.Procedure, staged: Staged) -> Verdict:
    sql, binds = _call(check.procedure, check.args, staged, procedure=True)
    try:
        with guarding_production(staged.engine.session, sql):
            _called(staged, sql, binds)
    except DatabaseError as error:
        if error.transient:
            raise
        finding = reworded(error, lambda cause: f"{check.procedure} raised: {cause}")
        verdict = verdict_of(name, check, False, finding)
        return replace(verdict, message=" ".join(filter(None, (check.message, verdict.finding))))
    return verdict_of(name, check, True, f"{check.procedure} raised nothing.")


def _called(staged: Staged, sql: str, binds: dict[str, Any]) -> Sequence[Any]:
    with staged.engine.session.users_sql(sql, binds) as statement:
        return staged.engine.session.execute(statement, binds).rows


def _call(
    routine: str, arguments: Sequence[str], staged: Staged, *, procedure: bool
) -> tuple[str, dict[str, Any]]:
    """Give a routine's call and its binds. `@staged` and `@published` become the tables' names."""
    session = staged.engine.session
    named = {f":{name}": value for name, value in staged.run_binds.items()}
    named["@staged"] = session.table(staged.name)
    named["@published"] = session.table(staged.target)
    binds = {
        f"arg{number}": named.get(text, int(text) if re.fullmatch(r"0|-?[1-9]\d*", text) else text)
        for number, text in enumerate(arguments)
    }
    # A plain name is left bare, so that the database folds its case as it does in users' SQL.
    parts = (p if re.fullmatch(r"[^\W\d]\w*", p) else session.quote(p) for p in routine.split("."))
    call = session.dialect.sql.procedure if procedure else "select {routine}({arguments})"
    if not call:
        raise EtlError.value_free("this database has no procedures.")
    return call.format(routine=".".join(parts), arguments=", ".join(f":{b}" for b in binds)), binds


def shell(name: str, check: specs.ShellCheck, staged: Staged) -> Verdict:
    project, engine = staged.project, staged.engine
    date = staged.run_binds.get("run_hour") or staged.run_binds["run_date"]
    variables = program_variables(project, staged.table, date)
    parts = filter(None, (staged.name.schema, staged.name.table))
    variables["ETL_STAGED_TABLE"] = ".".join(
        part if re.fullmatch(r"[a-z_][a-z\d_]*", part) else engine.session.quote(part)
        for part in parts
    )
    engine.session.stand_aside()
    ended = run_program(check.shell, project.folder, variables, engine.session.stop)
    if ended.code == TEMPORARY_FAILURE and staged.may_retry:
        cause = reworded(ended.complaint, lambda complaint: f"check {name}: {complaint}")
        raise EtlError(cause, transient=True)
    if ended.code:
        return verdict_of(name, check, False, ended.complaint)
    return compared(name, check, ended.last_line or None, staged)


def audit(name: str, check: specs.Check, staged: Staged) -> Verdict:
    """Run a check. One that cannot run has failed, unless another attempt may get it to run."""
    try:
        return registry().checks[check.kind].work(name, check, staged)
    except EtlError as error:
        if error.transient and staged.may_retry:
            raise
        return could_not_run(name, check, error)
