"""A Dagster instance that stores each event without the fields that only repeat its others.

They are a third of an op's event, in any storage. Dagster reads such events as it reads its own.
"""

from typing import Any

import dagster as dg
from dagster._core.execution.plan.handle import StepHandle
from dagster._core.instance.ref import InstanceRef


class LeanInstance(dg.DagsterInstance):
    """The `instance_class` of a run history whose dagster.yaml names none."""

    config_defaults = staticmethod(InstanceRef.config_defaults)

    @classmethod
    def config_schema(cls) -> dict[str, Any]:
        """Add no settings to dagster.yaml."""
        return {}

    def handle_new_event(self, event: dg.EventLogEntry, **options: Any) -> None:
        super().handle_new_event(_without_repeats(event), **options)


def _without_repeats(entry: dg.EventLogEntry) -> dg.EventLogEntry:
    if not (event := entry.dagster_event):
        return entry
    # The tags name the run, the job and the op once more, and Dagster never reads them.
    event = event._replace(logging_tags={})
    if event.node_handle and event.step_handle == StepHandle(event.node_handle):
        event = event._replace(step_handle=None)  # Reading the event makes it again.
    if entry.user_message == event.message:
        entry = entry._replace(user_message="")
    return entry._replace(dagster_event=event)
