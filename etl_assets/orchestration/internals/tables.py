"""What Dagster's run storage has no call for, in SQL on its tables."""

import datetime as dt
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import dagster as dg
import sqlalchemy as sa

from etl_assets.dialects import MOST_BINDS
from etl_assets.orchestration import internals
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.run import SharedList
from etl_assets.service.state import CommonState, State

_VALUES = sa.table("kvs", sa.column("key"), sa.column("value"))
_TAGS = sa.table("run_tags", *(sa.column(name, sa.Text) for name in ("run_id", "key", "value")))
_RUNS = sa.table(
    "runs",
    *(sa.column(name) for name in ("id", "run_id", "status")),
    *(sa.column(name, sa.DateTime) for name in ("create_timestamp", "update_timestamp")),
)
_CHECKS = sa.table(
    "asset_check_executions", *map(sa.column, ("id", "run_id", "asset_key", "check_name"))
)
_READ_VALUES = _VALUES.select().where(_VALUES.c.key.in_(sa.bindparam("keys", expanding=True)))
_RUN_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def runs(
    instance: dg.DagsterInstance, wanted: dg.RunsFilter, limit: int | None, rare: str
) -> Sequence[dg.RunRecord]:
    """Find runs, newest first, starting from the tag `rare`, whose values few runs share.

    Dagster's own query starts from any tag, such as the project's, which every run has.
    """
    if wanted != dg.RunsFilter(
        tags=wanted.tags, statuses=wanted.statuses, updated_after=wanted.updated_after
    ):
        return instance.get_run_records(wanted, limit)
    query, binds = _bound(wanted, limit, rare)
    with internals.sql_runs(instance).connect() as connection:
        ids = list(connection.scalars(query, binds))
    batches = (ids[start : start + MOST_BINDS] for start in range(0, len(ids), MOST_BINDS))
    return [r for some in batches for r in instance.get_run_records(dg.RunsFilter(run_ids=some))]


def tag_values(instance: dg.DagsterInstance, wanted: dg.RunsFilter, key: str) -> set[str]:
    """Collect one tag's values among some recent runs, without reading the runs."""
    query, binds = _bound(wanted, None, "")
    tag = _TAGS.alias("shown").c
    values = sa.select(tag.value).where(tag.run_id.in_(query.order_by(None)), tag.key + "" == key)
    with internals.sql_runs(instance).connect() as connection:
        return set(connection.scalars(values, binds))


def runs_of_any_project(instance: dg.DagsterInstance) -> list[str]:
    """List the ids of the runs that have a project's tag, under whichever prefix or environment."""
    is_ours = _TAGS.c.key.startswith("etl_assets.project/", autoescape=True)
    with internals.sql_runs(instance).connect() as connection:
        return list(connection.scalars(sa.select(_TAGS.c.run_id).where(is_ours).distinct()))


def _bound(wanted: dg.RunsFilter, limit: int | None, rare: str) -> tuple[Any, dict[str, Any]]:
    binds: dict[str, Any] = {f"tag{n}": value for n, value in enumerate(wanted.tags.values())}
    binds["statuses"] = [status.value for status in wanted.statuses or dg.DagsterRunStatus]
    if since := wanted.updated_after:
        binds["since"] = since.astimezone(dt.UTC).replace(tzinfo=None)
    return _query(tuple(wanted.tags), rare, bool(wanted.statuses), bool(since), limit), binds


@lru_cache(maxsize=64)
def _query(
    tags: tuple[str, ...], rare: str, by_status: bool, by_time: bool, limit: int | None
) -> sa.Executable:
    """Build the search for runs. Adding nothing to a column keeps the planner from its index."""
    run, tag, query = _RUNS.c, _TAGS.c, sa.select(_RUNS.c.run_id)
    for number, key in enumerate(tags):
        value = sa.bindparam(f"tag{number}", type_=sa.Text)
        if key == rare:
            tagged = sa.select(tag.run_id).where(tag.key == key, tag.value == value)
            query = query.where(run.run_id.in_(tagged))
        else:
            has_it = (tag.run_id == run.run_id, tag.key + "" == key, tag.value + "" == value)
            query = query.where(sa.exists().where(*has_it))
    if by_status or by_time:  # The index on the time begins with the status.
        query = query.where(run.status.in_(sa.bindparam("statuses", expanding=True)))
    if by_time:
        query = query.where(run.update_timestamp > sa.bindparam("since"))
    is_narrow = by_status or by_time or rare in tags
    return query.order_by((run.id + 0 if is_narrow else run.id).desc()).limit(limit)


def forget_runs(instance: dg.DagsterInstance, ids: Sequence[str], prefixes: Sequence[str]) -> None:
    """Delete what `delete_run` leaves of these runs, but for each check's latest result.

    That is their check results, which hold sample rows, and our values under these prefixes.
    """
    check, key = _CHECKS.c, _VALUES.c.key
    latest = sa.select(sa.func.max(check.id)).group_by(check.asset_key, check.check_name)
    with internals.sql_events(instance).index_connection() as connection:
        connection.execute(_CHECKS.delete().where(check.run_id.in_(ids), check.id.not_in(latest)))
    ours = (key.startswith(each, autoescape=True) for each in prefixes)
    with internals.sql_runs(instance).connect() as connection:
        every = connection.scalars(sa.select(key).where(sa.or_(*ours)))
        keys = [each for each in every if not set(_RUN_ID.findall(each)).isdisjoint(ids)]
        for start in range(0, len(keys), MOST_BINDS):
            connection.execute(_VALUES.delete().where(key.in_(keys[start : start + MOST_BINDS])))


def state_of(instance: dg.DagsterInstance, project: ProjectSpec) -> State:
    return State(_KeyValueTable(instance), project)


def erasure_notes_of(instance: dg.DagsterInstance, project: ProjectSpec) -> SharedList:
    state = CommonState(_KeyValueTable(instance), project)
    return SharedList(
        lambda: state.get("erasures") or [], lambda change: state.amend("erasures", change, "[]")
    )


def note_placement(instance: dg.DagsterInstance, project: ProjectSpec) -> None:
    """Store the project's `key_prefix`, for commands that open this run history."""
    if not project.environment:
        table, prefix = _KeyValueTable(instance), "/".join(project.origin.key_prefix)
        if table.read([key := _placement_key(project)]).get(key, "") != prefix:
            table.write(key, prefix)


def follow_placement(instance: dg.DagsterInstance, project: ProjectSpec) -> None:
    """Give the project the `key_prefix` that it has in this run history's Dagster."""
    key = _placement_key(project)
    prefix = _KeyValueTable(instance).read([key]).get(key, "")
    project.place_in_dagster(prefix.split("/") if prefix else (), prefix)


def _placement_key(project: ProjectSpec) -> str:
    return f"etl_assets/{project.name}/key_prefix/{project.folder.resolve().name}"


class _KeyValueTable:
    """The `Storage` of our own state: the run history's table of small values."""

    def __init__(self, instance: dg.DagsterInstance) -> None:
        self._instance = instance
        self._runs = internals.sql_runs(instance)

    def read(self, keys: Iterable[str]) -> Mapping[str, str]:
        with self._runs.connect() as connection:
            rows = connection.execute(_READ_VALUES, {"keys": list(keys)})
            return {row.key: row.value for row in rows}

    def write(self, key: str, text: str) -> None:
        self._runs.set_cursor_values({key: text})

    def replace(self, key: str, old: str | None, new: str) -> bool:
        update = _VALUES.update().where(_VALUES.c.key == key, _VALUES.c.value == old)
        statement = _VALUES.insert() if old is None else update
        try:
            with self._runs.connect() as connection:
                return bool(connection.execute(statement.values(key=key, value=new)).rowcount)
        except sa.exc.IntegrityError:
            return False

    def log(self, run_id: str, line: str, facts: Mapping[str, Any]) -> None:
        if run := self._instance.get_run_by_id(run_id):
            internals.tell(self._instance, run, line, facts)
