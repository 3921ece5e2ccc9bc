"""What the UI's buttons do and what its pages show, by the calls that its server makes."""

import asyncio
import re
from urllib.parse import parse_qs, urlsplit

import dagster as dg
import yaml
from dagster._core.asset_graph_view.asset_graph_view import AssetGraphView
from dagster._core.definitions.data_version import CachingStaleStatusResolver
from dagster._core.execution.api import create_execution_plan
from dagster._core.execution.plan.state import KnownExecutionState
from dagster._core.instance.runs.run_domain import RunDomain

from etl_assets.orchestration import internals
from etl_assets.orchestration.loading import definitions_of
from etl_assets.orchestration.runs.finalize import finalize
from etl_assets.orchestration.runs.partitions import reconcile_due

QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
SHOWN_AS = {"MATERIALIZED": "published", "FAILED": "failed"}


def key(name):
    return dg.AssetKey.from_user_string(name)


class Buttons:
    """Each button returns the report of its run."""

    def __init__(self, site, instance):
        self.project, self.instance = site.project, instance
        self.defs = definitions_of(self.project, standalone=True)
        self.graph = self.defs.resolve_asset_graph()

    def materialize(self, *names, partition=None, job=None, tags=None):
        whole = self.defs.resolve_implicit_global_asset_job_def()
        self.job = self.defs.resolve_job_def(job) if job else whole
        if names:
            self.job = self.job.get_subset(asset_selection=set(map(key, names)))
        return self.execute({"dagster/partition": partition} if partition else tags or {})

    def from_failure(self, report):
        parent = self.instance.get_run_by_id(report.run_id)
        ops, _ = KnownExecutionState.build_resume_retry_reexecution(self.instance, parent)
        return self.from_selected(report, *ops)

    def from_selected(self, report, *ops):
        parent = self.instance.get_run_by_id(report.run_id)
        known = KnownExecutionState.build_for_reexecution(self.instance, parent)
        plan = create_execution_plan(self.job, QUIET, step_keys_to_execute=ops, known_state=known)
        return self.execute(parent.tags, parent, plan)

    def from_asset_failure(self, report):
        parent = self.instance.get_run_by_id(report.run_id)
        plan = self.instance.get_execution_plan_snapshot(parent.execution_plan_snapshot_id)
        assets, checks = RunDomain(self.instance).get_keys_to_reexecute(parent.run_id, plan)
        self.job = self.job.get_subset(asset_selection=assets, asset_check_selection=checks)
        return self.execute(parent.tags, parent)

    def materialize_unsynced(self, _report=None):
        return self.materialize(*self.unsynced())

    def execute(self, tags, parent=None, plan=None):
        lineage = {"parent_run_id": parent.run_id, "root_run_id": parent.run_id} if parent else {}
        tags = {**self.job.run_tags, **tags}
        run = self.instance.create_run_for_job(self.job, plan, None, QUIET, tags=tags, **lineage)
        internals.execute(self.instance, run, self.job)
        return finalize(self.instance, self.project, run.run_id)

    def unsynced(self):
        view = AssetGraphView.for_test(self.defs, self.instance)
        resolver = CachingStaleStatusResolver(self.instance, self.graph, view)
        keys = self.graph.materializable_asset_keys
        return sorted(k.to_user_string() for k in keys if resolver.get_status(k).name != "FRESH")

    def shows_as_failed(self, name):
        """Whether its node is red, by the rules of the UI's `AssetNodeStatusContent`."""
        planned = self.instance.get_latest_planned_materialization_info(key(name))
        latest = self.instance.get_latest_materialization_event(key(name))
        record = planned and self.instance.get_run_record_by_id(planned.run_id)
        if record and record.dagster_run.is_failure:
            is_made = latest and latest.run_id == planned.run_id
            if not (is_made or (latest and latest.timestamp > record.end_time)):
                return True
        results = self.checks(name).values()
        return any(not r or (not r.passed and r.severity.name == "ERROR") for r in results)

    def red(self):
        names = (each.to_user_string() for each in self.graph.materializable_asset_keys)
        return sorted(filter(self.shows_as_failed, names))

    def checks(self, name):
        """Each check's result for the latest materialization, or None where it was not executed."""
        keys = [check for check in self.graph.asset_check_keys if check.asset_key == key(name)]
        found = self.instance.event_log_storage.get_latest_asset_check_execution_by_key(keys)
        view = AssetGraphView.for_test(self.defs, self.instance)
        return {
            check.name: None if record.status.name == "PLANNED" else record.evaluation
            for check, record in found.items()
            if asyncio.run(record.targets_latest_materialization(view))
        }

    def metadata(self, name):
        event = self.instance.get_latest_materialization_event(key(name))
        return {label: each.value for label, each in event.asset_materialization.metadata.items()}

    def submit(self, link, **fields):
        """Launch the form behind a Markdown link, with these fields filled in. It gives the run."""
        address = urlsplit(re.fullmatch(r".*?\]\(([^)]*)\).*", link, re.DOTALL)[1])
        config = yaml.safe_load(parse_qs(address.query)["config"][0])
        next(iter(config["ops"].values()))["config"].update(fields)
        job = self.defs.resolve_job_def(address.path.split("/")[2])
        return job.execute_in_process(config | QUIET, self.instance, raise_on_error=False)

    def partitions(self, name):
        """Those that are not missing."""
        definition = self.graph.get(key(name)).partitions_def
        keys = definition.get_partition_keys()
        found = self.instance.get_status_by_partition(key(name), keys, definition) or {}
        return {period: SHOWN_AS[status.name] for period, status in found.items() if status}

    def sensor_ticks(self):
        said = []
        reconcile_due(self.instance, self.project, said.append)
        return said
