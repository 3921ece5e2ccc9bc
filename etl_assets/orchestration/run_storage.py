"""What Dagster's run storage has no call for, in SQL on its tables.

A storage that is not SQL gets the nearest public call.
"""

import datetime as dt
import json
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, TypeVar

import dagster as dg
import sqlalchemy as sa

from etl_assets.orchestration import internals

T = TypeVar("T")

VALUES = sa.table("kvs", sa.column("key"), sa.column("value"))
_TAGS = sa.table("run_tags", *(sa.column(name, sa.Text) for name in ("run_id", "key", "value")))
_RUNS = sa.table(
    "runs",
    *(sa.column(name) for name in ("id", "run_id", "status")),
    *(sa.column(name, sa.DateTime) for name in ("create_timestamp", "update_timestamp")),
)
MOST_BINDS = 900


def runs(
    instance: dg.DagsterInstance, wanted: dg.RunsFilter, limit: int | None, rare: str
) -> Sequence[dg.RunRecord]:
    """Newest first, at a cost that follows their number. Few runs share a value of the tag `rare`.

    Dagster's own query starts from any tag, such as the project's, which every run has.
    """
    connect = getattr(instance.run_storage, "connect", None)
    if not connect or wanted != dg.RunsFilter(
        tags=wanted.tags, statuses=wanted.statuses, updated_after=wanted.updated_after
    ):
        return instance.get_run_records(wanted, limit)
    query, binds = _bound(wanted, limit, rare)
    with connect() as connection:
        ids = list(connection.scalars(query, binds))
    batches = (ids[start : start + MOST_BINDS] for start in range(0, len(ids), MOST_BINDS))
    return [r for some in batches for r in instance.get_run_records(dg.RunsFilter(run_ids=some))]


def tag_values(instance: dg.DagsterInstance, wanted: dg.RunsFilter, key: str) -> set[str]:
    """Those of one tag among some recent runs, which are not read."""
    if not (connect := getattr(instance.run_storage, "connect", None)):
        return {run.tags[key] for run in instance.get_runs(wanted) if key in run.tags}
    (query, binds), tag = _bound(wanted, None, ""), _TAGS.alias("shown").c
    values = sa.select(tag.value).where(tag.run_id.in_(query.order_by(None)), tag.key + "" == key)
    with connect() as connection:
        return set(connection.scalars(values, binds))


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
    """Adding nothing to a column keeps the planner from its index."""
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


def schedule_starts(instance: dg.DagsterInstance) -> dict[str, dt.datetime]:
    """When the daemon first saw each schedule that nobody has switched on or off."""
    return {
        state.instigator_name: dt.datetime.fromtimestamp(start, dt.UTC)
        for state in instance.all_instigator_state()
        if state.status.name == "DECLARED_IN_CODE"
        and (start := getattr(state.instigator_data, "start_timestamp", None))
    }


def stored(instance: dg.DagsterInstance, key: str) -> Any:
    """A JSON value, or an empty mapping."""
    return json.loads(internals.recall(instance, [key]).get(key, "{}"))


def amend(
    instance: dg.DagsterInstance, key: str, change: Callable[[Any], T], empty: str = "{}"
) -> T:
    """Has `change` alter a stored value in place, as one atomic step among all hosts.

    It is called again if another process has come between.
    """
    while True:
        old = internals.recall(instance, [key]).get(key)
        result = change(value := json.loads(old or empty))
        if (new := json.dumps(value)) == (old or empty) or _replace(instance, key, old, new):
            return result


def _replace(instance: dg.DagsterInstance, key: str, old: str | None, new: str) -> bool:
    if not (connect := getattr(instance.run_storage, "connect", None)):
        internals.remember(instance, key, new)
        return True
    update = VALUES.update().where(VALUES.c.key == key, VALUES.c.value == old)
    statement = VALUES.insert() if old is None else update
    try:
        with connect() as connection:
            return bool(connection.execute(statement.values(key=key, value=new)).rowcount)
    except sa.exc.IntegrityError:
        return False
