"""A run's report, derived from its event log: the same while it runs and ever after."""

import datetime as dt
import json
from dataclasses import dataclass, field
from typing import Any

import dagster as dg

from etl_assets.errors import quoting, reworded, value_free
from etl_assets.orchestration import internals, names
from etl_assets.orchestration.internals.tables import state_of
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.project.periods import read_date
from etl_assets.secrets import redact
from etl_assets.service import heartbeats
from etl_assets.service.results import CheckResult, RunResult, RunStatus, StepResult

Steps = dict[str, StepResult]
Kind = dg.DagsterEventType

_KINDS = (Kind.ENGINE_EVENT, Kind.STEP_START, Kind.STEP_RESTARTED, Kind.STEP_UP_FOR_RETRY,
          Kind.STEP_SUCCESS, Kind.STEP_FAILURE, Kind.RUN_FAILURE)  # fmt: skip
_STATED = ("error", "extracted", "written", "rejected", "rows_affected", "published", "withheld",
           "inserted", "updated", "deleted", "unchanged", "set_aside", "held",
           "rebuilt", "suppressed")  # fmt: skip
_CUT_OFF = "its run died before it had finished."


@dataclass
class _Op:
    """One op, as its events tell."""

    started: float
    state: str = "running"
    """Then retrying, succeeded or failed."""
    changed: float = 0.0
    attempted: float = 0.0
    retries: int = 0
    failure: str = ""
    explained: bool = False
    """Whether it said itself which of its steps it failed, or that it was stopped."""


@dataclass
class RunTracker:
    """Follows one run. Each `refresh` reads only the events that are new."""

    instance: dg.DagsterInstance
    project: ProjectSpec
    run_id: str
    _cursor: str | None = None
    _plan: list[dict[str, Any]] = field(default_factory=list)
    _ops: dict[str, _Op] = field(default_factory=dict)
    _facts: dict[str, dict[str, Any]] = field(default_factory=dict)
    _run_facts: dict[str, Any] = field(default_factory=dict)
    _failure: str | None = None

    def refresh(self) -> RunResult:
        # The run is read first, so that one that has ended has all of its events.
        (record,) = self.instance.get_run_records(dg.RunsFilter(run_ids=[self.run_id]))
        entries, self._cursor = internals.events_after(
            self.instance, self.run_id, self._cursor, _KINDS
        )
        for entry in entries:
            self._read(entry)
        run = record.dagster_run
        steps = self._steps(run)
        starts = [record.start_time, *(facts.get("began_at") for facts in self._facts.values())]
        return RunResult(
            run_id=self.run_id,
            status=self._status(run, steps),
            date=date_of(run),
            job=run.tags.get(names.JOB),
            no_publish=names.TRIAL in run.tags,
            started_at=_moment(min(filter(None, starts), default=None)),
            finished_at=_moment(record.end_time),
            died=self._run_facts.get("died"),
            cause=self._cause(steps),
            steps=steps,
            verify=names.VERIFY in run.tags,
        )

    @property
    def active_ops(self) -> dict[str, float]:
        """Each op that is running, with the time since which it has been."""
        return {key: op.changed for key, op in self._ops.items() if op.state == "running"}

    def ops_of(self, step: str) -> list[str]:
        return next((each["ops"] for each in self._plan if each["name"] == step), [])

    def activity(self, step: str) -> tuple[str, int]:
        """Tell what a running step is doing, and how many rows that has read."""
        active = [op for op in self.ops_of(step) if op in self.active_ops]
        if not active:
            return "", 0
        beats = heartbeats.beats(state_of(self.instance, self.project), self.run_id, active)
        return _phase(active[0]), beats.get(active[0], {}).get("rows", 0)

    def _read(self, entry: dg.EventLogEntry) -> None:
        event, key = entry.get_dagster_event(), entry.step_key or ""
        if event.event_type == Kind.ENGINE_EVENT:
            self._note(internals.facts_of(event), key)
            return
        if event.event_type == Kind.RUN_FAILURE:
            self._failure = reworded(internals.failure_of_run(event), redact)
            return
        op = self._ops.setdefault(key, _Op(entry.timestamp))
        op.changed = entry.timestamp
        op.retries += event.event_type == Kind.STEP_RESTARTED
        op.state = {
            Kind.STEP_UP_FOR_RETRY: "retrying",
            Kind.STEP_SUCCESS: "succeeded",
            Kind.STEP_FAILURE: "failed",
        }.get(event.event_type, "running")
        op.attempted = entry.timestamp if op.state == "running" else op.attempted
        if op.state == "failed":
            op.failure = reworded(internals.failure_of(event), redact)

    def _note(self, facts: dict[str, Any], key: str) -> None:
        if facts.get("project") != self.project.scoped_name:
            return
        self._plan = self._plan or facts.get("plan", [])
        self._run_facts = facts.get("run", {}) | self._run_facts
        for name, new in facts.get("steps", {}).items():
            known, new = self._facts.setdefault(name, {}), _with_alert_wordings(new)
            warnings = [*known.get("warnings", ()), *new.get("warnings", ())]
            known |= new | {"warnings": warnings}
        if (op := self._ops.get(key)) and (ending := facts.get("ending")):
            op.explained = True
            if ending == "declined" and not op.retries:
                op.started = 0.0

    def _steps(self, run: dg.DagsterRun) -> Steps:
        steps = {each["name"]: self._step(each, run) for each in self._plan}
        waits = {each["name"]: each["waits"] for each in self._plan}
        for each in self._plan:
            step, partners = steps[each["name"]], each["partners"]
            if step.status != "waiting":
                continue
            # A list begins when what any of its tables waits for has succeeded.
            before = [*each["waits"], *(name for p in partners for name in waits[p]), *partners]
            halted_by = self._run_facts.get("halted_by")
            roots = (
                steps[name].because or (steps[name].status == "cancelled" and halted_by) or name
                for name in before
                if steps[name].status in ("failed", "skipped", "cancelled")
            )
            root = next(roots, None)
            if not root and run.is_finished and not step.started_at:
                root = halted_by
            if root:
                step.status, step.because = "skipped", root
            elif run.is_finished or step.started_at:
                self._unfinished(each["name"], step, run)
            else:
                unmet = (name for name in each["waits"] if steps[name].status != "success")
                step.waiting_for = {name: each["waits"][name] for name in unmet}
        return steps

    def _step(self, planned: dict[str, Any], run: dg.DagsterRun) -> StepResult:
        """Build a step's result from its own ops. Between two of them it counts as waiting."""
        facts = self._facts.get(planned["name"], {})
        ops = [op for key in planned["ops"] if (op := self._ops.get(key)) and op.started]
        crashed = [op.failure for op in ops if op.state == "failed" and not op.explained]
        step = StepResult(
            planned["kind"],
            "waiting",
            started_at=_moment(
                facts.get("began_at") or min((op.started for op in ops), default=None)
            ),
            finished_at=_moment(max((op.changed for op in ops), default=None)),
            seconds=self._seconds(planned["ops"], facts),
            retries=sum(op.retries for op in ops),
            checks={name: CheckResult(**check) for name, check in facts.get("checks", ())},
            warnings=list(dict.fromkeys(facts.get("warnings", ()))),
            diff=json.loads(facts.get("diff", "null")),
            optional=planned["optional"],
            **{key: facts[key] for key in _STATED if key in facts},
        )
        if step.error or facts.get("cancelled"):
            step.status = "failed" if step.error else "cancelled"
        elif sum(op.state == "succeeded" for op in ops) == len(planned["ops"]):
            step.status = "success"
        elif crashed and run.status != dg.DagsterRunStatus.CANCELED:
            whole = " Readers see the last data that passed." if step.kind == "table" else ""
            step.status = "failed"
            step.error = reworded(crashed[0], lambda cause: f"{planned['name']}: {cause}{whole}")
        elif any(op.state in ("running", "retrying") for op in ops):
            self._unfinished(planned["name"], step, run)
        return step

    def _seconds(self, keys: list[str], facts: dict[str, Any]) -> dict[str, float]:
        """Time each op's last attempt. A load counts its head start, and not its audits."""
        found, checking = {}, facts.get("check_seconds")
        for key in keys:
            if (op := self._ops.get(key)) and op.started and op.state in ("succeeded", "failed"):
                found[phase := _phase(key)] = op.changed - op.attempted
                if phase == "load" and "began_at" in facts and not op.retries:
                    found["load"] = op.changed - facts["began_at"]
                if phase == "load" and checking is not None:
                    found |= {"load": max(0.0, found["load"] - checking), "check": checking}
        return {phase: round(seconds, 3) for phase, seconds in found.items()}

    def _unfinished(self, name: str, step: StepResult, run: dg.DagsterRun) -> None:
        stopped = run.status == dg.DagsterRunStatus.CANCELED or "halted_by" in self._run_facts
        if not run.is_finished:
            step.status, step.finished_at = "running", None
        elif stopped or not step.started_at:
            step.status = "cancelled"
        else:
            step.status, step.error = "failed", value_free(f"{name}: {_CUT_OFF}")

    def _cause(self, steps: Steps) -> str | None:
        """Return dagster's reason for the failure, where nothing else in the report gives one."""
        if "died" in self._run_facts or "halted_by" in self._run_facts:
            return None
        unfinished = any(
            step.status == "cancelled" or step.error == f"{name}: {_CUT_OFF}"
            for name, step in steps.items()
        )
        return self._failure if unfinished or not steps else None

    def _status(self, run: dg.DagsterRun, steps: Steps) -> RunStatus:
        if not run.is_finished:
            return "running"
        if run.status == dg.DagsterRunStatus.CANCELED:
            return "cancelled"
        failed = [step for step in steps.values() if step.status == "failed"]
        unfinished = any(step.status == "cancelled" for step in steps.values())
        if "died" in self._run_facts or unfinished or any(not step.optional for step in failed):
            return "failed"
        if not steps and run.status == dg.DagsterRunStatus.FAILURE:
            return "failed"
        left_out = any(step.rejected or step.set_aside for step in steps.values())
        return "partial" if failed or left_out else "success"


def report_of(instance: dg.DagsterInstance, project: ProjectSpec, run_id: str) -> RunResult:
    return RunTracker(instance, project, run_id).refresh()


def date_of(run: dg.DagsterRun) -> dt.date | None:
    """Read a run's date. There is none before its first op, or if the tag was mistyped."""
    try:
        return read_date(run.tags.get(names.DATE, ""))
    except ValueError:
        return None


def _with_alert_wordings(facts: dict[str, Any]) -> dict[str, Any]:
    """Make each stored text a `Message` again, if its wording for alerts was stored with it."""
    facts = dict(facts)
    if "error_in_alert" in facts:
        facts["error"] = quoting(facts["error"], in_alert=facts["error_in_alert"])
    if pairs := facts.get("warnings_in_alert"):
        facts["warnings"] = [quoting(text, in_alert=wording) for text, wording in pairs]
    if wordings := facts.get("set_aside_in_alert"):
        reasons = facts["set_aside"].items()
        facts["set_aside"] = {path: quoting(why, in_alert=wordings[path]) for path, why in reasons}
    if wordings := facts.get("findings_in_alert"):
        facts["checks"] = checks = [(name, dict(check)) for name, check in facts["checks"]]
        for name, check in checks:
            if name in wordings:
                check["finding"] = quoting(check["finding"], in_alert=wordings[name])
    return facts


def _phase(op_key: str) -> str:
    return op_key.rpartition(".")[2].partition("_")[0]


def _moment(timestamp: float | None) -> dt.datetime | None:
    return None if timestamp is None else dt.datetime.fromtimestamp(timestamp, dt.UTC)
