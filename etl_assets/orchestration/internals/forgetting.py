"""Takes the values of some steps' rows out of the run history, once they are masked or erased.

Dagster has no call that changes an event, so this edits the JSON in its tables. A sample holds
whole rows, and any text may quote one. So all of them go, for these steps, and a report is left
with what its alert could say.
"""

import json
import shutil
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import dagster as dg
import sqlalchemy as sa

from etl_assets.ledger.forgetting import REMOVED
from etl_assets.orchestration import internals, names
from etl_assets.orchestration.internals.tables import runs_of_any_project
from etl_assets.project.model.spec import ProjectSpec

_EVENTS = sa.table("event_logs", *map(sa.column, ("id", "run_id", "dagster_event_type", "event")))
_CHECKS = sa.table("asset_check_executions", *map(sa.column, ("id", "evaluation_event")))
_EVALUATION = "ASSET_CHECK_EVALUATION"
_FAILURES = ("STEP_FAILURE", "STEP_UP_FOR_RETRY", "PIPELINE_FAILURE")
Json = dict[str, Any]


def forget_rows(
    instance: dg.DagsterInstance,
    project: ProjectSpec,
    steps: Collection[str],
    dry_run: bool = False,
) -> int:
    """Remove what may quote these steps' rows, and return the number of runs that had any."""
    events: Any = internals.sql_events(instance)
    changed = 0
    assets = [list(key.path) for step in steps for key in names.assets_of(project, step)]
    own = internals.run_ids(instance, dg.RunsFilter(tags=names.project_tag(project)))
    if not project.environment:  # A team's Dagster may have had it under other names too.
        own = runs_of_any_project(instance)
    forms = internals.run_ids(instance, dg.RunsFilter(job_name=names.own_name(project, "approve")))
    is_sharded = hasattr(events, "path_for_shard")  # SQLite has a file for each run, and an index.
    for id in dict.fromkeys([*own, *forms, ""]):
        if is_sharded and not Path(events.path_for_shard(id)).exists():
            continue
        scrubber = _Scrubber(project.name, steps, assets, takes_all=id in forms)
        with events.run_connection(id) as connection:
            count = scrubber.rewrite(connection, _EVENTS.c.event, _EVENTS.c.run_id == id, dry_run)
        if is_sharded and (count or scrubber.ops):  # The index repeats the run's own failure.
            with events.index_connection() as connection:
                scrubber.rewrite(connection, _EVENTS.c.event, _EVENTS.c.run_id == id, dry_run)
        changed += bool(count and id)
        if not dry_run and (count or scrubber.ops):
            _delete_output(instance, id)
            if is_sharded:
                _overwrite_deleted(events.path_for_shard(id))
    scrubber = _Scrubber(project.name, steps, assets)
    with events.index_connection() as connection:
        is_evaluation = _EVENTS.c.dagster_event_type == _EVALUATION
        scrubber.rewrite(connection, _EVENTS.c.event, is_evaluation, dry_run)
        result = _CHECKS.c.evaluation_event
        scrubber.rewrite(connection, result, result.is_not(None), dry_run)
    if is_sharded and not dry_run:
        _overwrite_deleted(events.path_for_shard("index"))
    return changed


def _delete_output(instance: dg.DagsterInstance, run_id: str) -> None:
    """Delete what a run printed, which the service captures and the command line does not."""
    run = instance.get_run_by_id(run_id)
    if run and run.is_finished:
        instance.compute_log_manager.delete_logs(prefix=[run_id])
        captured = Path(internals.folder_of(instance), "storage", run_id, "compute_logs")
        shutil.rmtree(captured, ignore_errors=True)


def _overwrite_deleted(file: str) -> None:
    """Write a SQLite file anew, so that neither its free pages nor its log keep the old text."""
    engine = sa.create_engine(
        f"sqlite:///{file}",
        poolclass=sa.NullPool,
        isolation_level="AUTOCOMMIT",
        connect_args={"timeout": 60},
    )
    with engine.connect() as connection:
        connection.exec_driver_sql("vacuum")
        connection.exec_driver_sql("pragma wal_checkpoint(truncate)")


class _Scrubber:
    """Rewrites events, in the order in which they were stored. A run's plan names its ops."""

    def __init__(
        self, project: str, steps: Collection[str], assets: list[list[str]], takes_all: bool = False
    ) -> None:
        """`assets` gains the keys that the steps had in these events."""
        self._project, self._steps = project, steps
        self._assets, self._takes_all = assets, takes_all
        self.ops: set[str] = set()

    def rewrite(self, connection: sa.Connection, column: Any, where: Any, dry_run: bool) -> int:
        """Scrub the events in a column, a page at a time, and return how many had to change."""
        table, count, last = column.table, 0, -1
        page = sa.select(table.c.id, column).where(where).order_by(table.c.id).limit(1000)
        while rows := connection.execute(page.where(table.c.id > last)).all():
            for last, text in rows:
                self._scrub(entry := json.loads(text))
                if entry != json.loads(text):
                    count += 1
                    if not dry_run:
                        new = {column.name: json.dumps(entry)}
                        connection.execute(table.update().where(table.c.id == last).values(new))
        return count

    def _scrub(self, entry: Json) -> None:
        event, is_own = (
            entry.get("dagster_event"),
            self._takes_all or entry.get("step_key") in self.ops,
        )
        kind = event and event["event_type_value"]
        quotes = is_own and (not event or kind in _FAILURES)
        quotes |= kind == "PIPELINE_FAILURE" and bool(self.ops)
        for node in _mappings(event):
            if node.get("__class__") == "AssetCheckEvaluation":
                path = node["asset_key"]["path"]
                if self.ops and path[-1] in self._steps and path not in self._assets:
                    self._assets.append(path)
                if path in self._assets:
                    quotes |= _scrub_check(node)
            elif str(node.get("project")).partition("@")[0] == self._project:
                planned = (each for each in node.get("plan", ()) if each["name"] in self._steps)
                self.ops.update(op for each in planned for op in each["ops"])
                own = [
                    facts for name, facts in node.get("steps", {}).items() if name in self._steps
                ]
                for facts in own:
                    quotes |= _scrub_facts(facts)
        if quotes:
            for node in [entry, *_mappings(event if kind in _FAILURES else None), event or {}]:
                for key in ("message", "user_message", "description"):
                    if node.get(key):
                        node[key] = REMOVED


def _mappings(node: Any) -> Iterator[Json]:
    """Yield each mapping within a piece of JSON, the outer ones first."""
    if isinstance(node, dict):
        yield node
        node = list(node.values())
    for each in node if isinstance(node, list) else ():
        yield from _mappings(each)


def _scrub_check(result: Json) -> bool:
    """Remove a result's rows. Returns whether its words went too, which its event repeats."""
    metadata = result["metadata"]
    quotes_value = "text" in metadata.get("value", {})
    for key in ("sample", "diff_rows"):  # A check that has passed has a sample of rejects.
        metadata.pop(key, None)
    if result["success"] and not quotes_value:
        return False
    for key in ("finding", *(["value"] if quotes_value else ())):
        metadata.pop(key, None)
    result["description"] = REMOVED
    return True


def _scrub_facts(facts: Json) -> bool:
    """Leave a step's facts only their wordings for alerts. Returns whether it has told of rows."""
    if facts.get("diff"):
        diff = json.loads(facts["diff"])
        facts["diff"] = json.dumps(diff | {"samples": {kind: [] for kind in diff["samples"]}})
    if "error" in facts:
        facts["error"] = facts.get("error_in_alert", REMOVED)
    if "warnings" in facts:
        wordings = [pair[1] for pair in facts.get("warnings_in_alert", ())] or [REMOVED]
        facts |= {"warnings": wordings, "warnings_in_alert": [[each, each] for each in wordings]}
    for path in facts.get("set_aside") or ():
        facts["set_aside"][path] = facts.get("set_aside_in_alert", {}).get(path, REMOVED)
    checks = facts.get("checks", ())
    quoting = [(n, c) for n, c in checks if not c["passed"] or isinstance(c["value"], str)]
    for name, check in quoting:
        check["finding"] = check["message"] = facts.get("findings_in_alert", {}).get(name, REMOVED)
        check["value"] = None if isinstance(check["value"], str) else check["value"]
    return bool(quoting or facts.keys() & {"error", "warnings", "diff"})
