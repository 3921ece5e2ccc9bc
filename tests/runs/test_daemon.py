"""What the daemon would do, by evaluating its schedules and its sensor at chosen times."""

import datetime as dt
import os
import signal
import subprocess
import sys
import threading
import time
from zoneinfo import ZoneInfo

import dagster as dg
import pytest
from dagster._core import remote_origin
from dagster._core.scheduler.instigation import (
    InstigatorState,
    InstigatorStatus,
    InstigatorType,
    ScheduleInstigatorData,
    TickData,
    TickStatus,
)

import etl_assets
from etl_assets.features.feeds import arrivals
from etl_assets.orchestration import names
from etl_assets.orchestration.internals.tables import state_of
from etl_assets.orchestration.monitoring import calendar, sensor, triggers
from etl_assets.orchestration.monitoring.sensor import SensorTick
from etl_assets.orchestration.monitoring.triggers import Trigger
from etl_assets.orchestration.runs.report import report_of
from etl_assets.project.order.plan import Plan
from etl_assets.project.order.selection import job_plan
from etl_assets.service import heartbeats
from tests.feeds.drops import drop_table
from tests.runs.buttons import Buttons
from tests.runs.steps import sh, states
from tests.servers import eventually
from tests.site import pair_table, pairs_csv

BERLIN = ZoneInfo("Europe/Berlin")
SCHEDULE = InstigatorType.SCHEDULE
MINUTE, DAY = dt.timedelta(minutes=1), dt.timedelta(days=1)


def now():
    return dt.datetime.now(dt.UTC)


class Daemon:
    def __init__(self, site, history):
        self.site, self.history = site, history

    @property
    def defs(self):
        return etl_assets.load_definitions(self.site.folder)

    def switch(self, job, status=None, since=None):
        """Store the state of a job's schedule, or without `status` just make sure of one."""
        here = remote_origin.RegisteredCodeLocationOrigin("here")
        repository = remote_origin.RemoteRepositoryOrigin(here, "__repository__")
        origin = remote_origin.RemoteInstigatorOrigin(repository, f"{job}_schedule")
        data = ScheduleInstigatorData("* * * * *", since and since.timestamp())
        chosen = InstigatorStatus[status or "DECLARED_IN_CODE"]
        state, instance = InstigatorState(origin, SCHEDULE, chosen, data), self.history()
        if not instance.get_instigator_state(state.instigator_origin_id, state.selector_id):
            instance.add_instigator_state(state)
        elif status:
            instance.update_instigator_state(state)
        return state

    def preview(self, job, moment):
        schedule = self.defs.resolve_schedule_def(f"{job}_schedule")
        assert schedule.default_status == dg.DefaultScheduleStatus.RUNNING
        # Left open, its instance would be closed by the garbage collector, in some later test.
        with dg.build_schedule_context(self.history(), moment) as context:
            return schedule.evaluate_tick(context)

    def tick(self, job, moment):
        """Store a tick and evaluate it, as the scheduler does."""
        state = self.switch(job)
        about = (state.instigator_origin_id, state.instigator_name, SCHEDULE, TickStatus.STARTED)
        data = TickData(*about, moment.timestamp(), selector_id=state.selector_id)
        tick = self.history().create_tick(data)
        requests = self.preview(job, moment).run_requests
        self.history().update_tick(tick.with_status(TickStatus.SKIPPED))
        return requests

    def round(self, last=None, at=None):
        return self.result(last, at).run_requests

    def result(self, last=None, at=None):
        project = self.site.project
        jobs = {job: Trigger(job, job_plan(Plan(project), job)) for job in project.jobs}
        return SensorTick(self.history(), project, jobs, last, at or now() + MINUTE, print).result()

    def create(self, job, **keys):
        """A run as the daemon makes it, before any process has taken it up."""
        made = self.defs.resolve_job_def(job)
        tags = {**made.run_tags, names.TICK: now().isoformat(), names.DATE: str(now().date())}
        return self.history().create_run_for_job(made, **{"tags": tags} | keys)

    def start(self, request):
        job = self.defs.resolve_job_def(request.job_name)
        result = job.execute_in_process(
            request.run_config,
            self.history(),
            raise_on_error=False,
            asset_selection=request.asset_selection,
            tags={**job.run_tags, **request.tags},
        )
        return report_of(self.history(), self.site.project, result.run_id)


@pytest.fixture
def daemon(site, history):
    return Daemon(site, history)


@pytest.mark.parametrize("change", [dt.date(2026, 3, 29), dt.date(2026, 10, 25)])
@pytest.mark.parametrize("cron", ["30 2 * * *", "0 2 * * *", "15 0 * * *", "45 23 * * *"])
def test_each_day_has_one_tick_when_the_clocks_change(site, daemon, change, cron):
    jobs = {"night": {"schedule": cron, "lag": "1d"}}
    site.define(timezone="Europe/Berlin", tasks={"a": {}}, jobs=jobs)
    start, end = (dt.datetime.combine(change + days * DAY, dt.time(), BERLIN) for days in (-1, 2))
    ticks = calendar.ticks(site.project, "night", start, end)
    dates = [request.tags[names.DATE] for tick in ticks for request in daemon.tick("night", tick)]
    assert dates == [str(change + days * DAY) for days in (-2, -1, 0)]


def test_by_hand_a_jobs_date_is_today_less_its_lag(cli, site, daemon):
    site.define(timezone="Pacific/Kiritimati", tasks={"a": {}}, jobs={"night": {"lag": "2d"}})
    expected = str(site.project.today() - 2 * DAY)
    assert cli("run", "--job", "night")["date"] == expected
    assert daemon.start(dg.RunRequest(job_name="night")).date.isoformat() == expected


def test_a_tick_waits_until_its_file_has_arrived_and_settled(site, daemon):
    source = {"csv": "t.csv", "wait": "1h", "settle": "30s"}
    site.define(tables={"t": pair_table(source=source)}, jobs={"j": {"schedule": "* * * * *"}})
    tick = now().replace(hour=12)
    assert not daemon.tick("j", tick - MINUTE) + daemon.tick("j", tick)
    assert not daemon.round(at=tick)
    file = site.write("t.csv", pairs_csv(1))
    assert not daemon.round(at=tick)
    os.utime(file, (time.time() - 60,) * 2)
    (request,) = eventually(lambda: daemon.round(at=tick))
    assert states(daemon.start(request)) == {"t": "success"}
    assert not daemon.round(at=tick)


@pytest.fixture
def waiting(site, webhook):
    """A job that waits for t.csv."""
    table = pair_table(source={"csv": "t.csv", "wait": "1h", "settle": "0s"})
    jobs = {"j": {"schedule": "* * * * *", "due": "06:00"}}
    site.define(tables={"t": table}, jobs=jobs, alerts=[webhook.url])


@pytest.mark.usefixtures("waiting")
def test_a_preview_changes_nothing(cli, site, daemon, history, webhook):
    def stored():
        with history().run_storage.connect() as connection:
            return connection.exec_driver_sql("select key, value from kvs").all()

    daemon.tick("j", tick := now() - DAY - 90 * MINUTE)
    history().report_run_failed(daemon.create("j", tags=daemon.defs.resolve_job_def("j").run_tags))
    before = stored()
    for moment in tick, now(), now() + DAY:
        assert "waits for t.csv" in daemon.preview("j", moment).skip_message
    with dg.build_sensor_context(history(), (now() - DAY).isoformat()) as context:
        result = daemon.defs.resolve_sensor_def("test_watch").evaluate_tick(context)
    assert (result.run_requests, stored(), webhook) == ([], before, [])
    site.write("t.csv", pairs_csv(1))
    assert (cli("runs", "--waiting"), daemon.round()) == ([], [])


@pytest.mark.usefixtures("waiting")
@pytest.mark.parametrize("then", ["STOPPED", "RUNNING", "DECLARED_IN_CODE"])
def test_a_schedule_that_is_switched_off_drops_its_wait(cli, site, daemon, then):
    daemon.tick("j", now() - MINUTE)
    assert len(cli("runs", "--waiting")) == 1
    daemon.switch("j", "STOPPED")
    if then == "DECLARED_IN_CODE":  # A reset leaves no trace, so the sensor must have seen it.
        daemon.round()
    daemon.switch("j", then, now())
    site.write("t.csv", pairs_csv(1))
    assert (cli("runs", "--waiting"), daemon.round()) == ([], [])


@pytest.mark.usefixtures("waiting")
def test_a_late_job_says_that_its_schedule_is_off(daemon, webhook):
    daemon.switch("j", "STOPPED")
    six = dt.datetime(2026, 3, 2, 6, tzinfo=dt.UTC)
    daemon.round(six - 2 * DAY, six + MINUTE)
    (alert,) = webhook
    assert "not started, since its schedule is switched off" in alert["message"]


def test_a_run_from_the_graph_that_could_not_start_is_told_and_leaves_its_table_as_it_was(
    cli, site, daemon, history, webhook
):
    site.define(tables={"t": pair_table()}, alerts=[webhook.url])
    site.write("t.csv", pairs_csv(1))
    ui = Buttons(site, history())
    ui.materialize()
    run = history().create_run_for_job(ui.job, asset_selection=ui.graph.materializable_asset_keys)
    history().report_run_failed(run, "In whatever words.")
    assert ui.red() == ["staging/t", "t"]
    daemon.round()
    assert ([alert["title"] for alert in webhook], ui.red()) == (["test: a run died"], [])
    assert cli("runs")[0]["run_id"] == run.run_id


def test_when_the_wait_runs_out_only_that_table_fails(site, daemon):
    tables = {"late": pair_table(source={"csv": "late.csv", "wait": "1h"}), "t": pair_table()}
    site.define(tables=tables, jobs={"j": {"schedule": "0 * * * *"}})
    site.write("t.csv", pairs_csv(1))
    daemon.tick("j", tick := now())
    assert not daemon.round(at=tick + 59 * MINUTE)
    (request,) = daemon.round(at=tick + 60 * MINUTE)
    assert states(daemon.start(request)) == {"late": "failed", "t": "success"}


def test_a_job_follows_others_for_the_same_date_once(cli, site, daemon):
    jobs = {name: {"select": [name]} for name in "abc"}
    jobs["c"]["after"] = ["a", "b"]
    site.define(tasks={"a": {}, "b": sh("test -e mended"), "c": {}}, jobs=jobs)
    cli("run", "--job", "a", "--date", "2026-03-01")
    cli("run", "--job", "b", "--date", "2026-03-01", code=1)
    site.write("mended", "")
    cli("run", "--job", "b", "--date", "2026-03-02")
    assert not daemon.round()
    assert "comes after b" in cli("run", "--job", "c", "--date", "2026-03-01", code=2)["error"]
    cli("run", "--job", "b", "--date", "2026-03-01")
    (request,) = daemon.round()
    report = daemon.start(request)
    assert (report.job, str(report.date)) == ("c", "2026-03-01")
    assert not daemon.round()


def test_a_tick_waits_a_day_for_the_job_that_it_follows(cli, site, daemon, webhook):
    jobs = {"a": {}, "b": {"schedule": "0 3 * * *", "after": ["a"]}}
    site.define(tasks={"x": {}}, jobs=jobs, alerts=[webhook.url])
    daemon.tick("b", tick := now())
    assert not daemon.round()
    daemon.round(tick + DAY - MINUTE, tick + DAY + MINUTE)
    assert [alert["title"] for alert in webhook] == ["test: job b missed 1 date"]
    cli("run", "--job", "a", "--date", tick.date())
    assert [request.job_name for request in daemon.round()] == ["b"]


def test_a_missed_due_is_told_once_and_so_is_the_recovery(cli, site, daemon, webhook):
    jobs = {"night": {"schedule": "30 2 * * 1-5", "lag": "1d", "due": "06:00"}}
    site.define(timezone="Europe/Berlin", tasks={"a": {}}, jobs=jobs, alerts=[webhook.url])
    policy = daemon.defs.resolve_assets_def("a").get_asset_spec().freshness_policy
    assert (policy.deadline_cron, policy.timezone) == ("0 6 * * 1-5", "Europe/Berlin")

    def passing_six_on(day):
        six = dt.datetime(2026, 3, day, 6, tzinfo=BERLIN)
        for step in (-1, 0):
            daemon.round(six + step * MINUTE, six + (step + 1) * MINUTE)

    passing_six_on(1)  # a Sunday
    passing_six_on(2)
    assert [alert["title"] for alert in webhook] == ["test: job night is late"]
    assert "for 2026-03-01 it has not started" in webhook[0]["message"]
    cli("run", "--job", "night", "--date", "2026-03-02")
    passing_six_on(3)
    assert [alert["title"] for alert in webhook[1:]] == ["test: job night recovered"]


def test_a_late_job_names_what_it_waits_for(site, daemon, webhook):
    table = pair_table() | {"source": {"csv": "t_%m%d.csv", "wait": "9h"}}
    jobs = {"first": {}, "night": {"schedule": "30 2 * * *", "after": ["first"], "due": "06:00"}}
    site.define(tables={"t": table}, jobs=jobs, alerts=[webhook.url])
    six = dt.datetime(2026, 3, 2, 6, tzinfo=dt.UTC)
    daemon.round(six - MINUTE, six + MINUTE)
    assert "not started, and waits for job first, t_0302.csv." in webhook[0]["message"]


def test_dates_missed_while_the_daemon_was_down_are_named(cli, site, daemon, webhook):
    site.define(tasks={"a": {}}, jobs={"night": {"schedule": "30 2 * * *"}}, alerts=[webhook.url])
    cli("run", "--job", "night", "--date", "2026-03-03")
    down = dt.datetime(2026, 3, 1, 12, tzinfo=dt.UTC)
    daemon.round(down, down + 4 * DAY)
    (alert,) = webhook
    assert "did not run for 2026-03-02, 2026-03-04, because the daemon" in alert["message"]


def test_the_sensor_tells_of_a_run_from_the_ui_once(site, daemon, webhook):
    site.define(tasks={"a": sh("false")}, jobs={"j": {}}, alerts=[webhook.url])
    daemon.start(dg.RunRequest(job_name="j"))
    daemon.round(), daemon.round()
    assert [alert["title"] for alert in webhook] == ["test: a failed"]


def test_a_dead_scheduled_run_resumes_its_safe_steps_once(cli, site, daemon, history, webhook):
    tasks = {
        "done": sh("echo >> done.log"),
        "mail": sh("echo >> mail.log; sleep 300", after=["done"]),
        "then": {"after": ["mail"]},
        "z_safe": {"after": ["done"]},
    }
    site.define(tasks=tasks, jobs={"j": {}}, alerts=[webhook.url])
    run = site.start("run", "--job", "j")
    eventually((site.folder / "mail.log").exists)
    history().add_run_tags(cli("status")["run_id"], {names.TICK: now().isoformat()})
    assert (daemon.round(), webhook) == ([], [])
    run.kill()
    (request,) = daemon.round()
    assert [alert["title"] for alert in webhook] == ["test: a run died"]
    assert [each.run_key for each in daemon.round()] == [request.run_key]
    assert states(daemon.start(request)) == {
        "mail": "failed",
        "z_safe": "success",
        "then": "skipped",
    }
    assert [(site.folder / f"{name}.log").read_text() for name in ("done", "mail")] == ["\n", "\n"]
    assert "outcome is unknown" in cli("run", "--failed", code=2)["error"]


def test_silence_on_another_host_means_death_after_thirty_seconds(site, history, monkeypatch):
    site.define(tasks={"a": {}})
    state, start = state_of(history(), site.project), time.time()
    with monkeypatch.context() as elsewhere:
        elsewhere.setattr(heartbeats, "_host", lambda: "another host")
        heartbeats.beat(state, "run", heartbeats.DRIVER, runs_ops=False)

    def cause(after, ops):
        with monkeypatch.context() as later:
            later.setattr(time, "time", lambda: start + after)
            return heartbeats.cause_of_death(state, "run", ops)

    assert cause(29, {"load": start}) is None
    assert "the worker of load" in cause(10, {"load": start - 25})
    assert "its process has given no sign of life" in cause(32, {})
    heartbeats.beat(state, "run", heartbeats.DRIVER, runs_ops=True)
    assert cause(3600, {}) is None  # It is this process, which is plainly alive.


def test_a_job_starts_once_for_each_version_of_a_settled_file(site, daemon, webhook):
    table = drop_table(source={"settle": "1h", "bad_files": "set_aside"})
    site.define(tables={"t": table}, jobs={"feed": {"on_files": True}}, alerts=[webhook.url])
    assert daemon.round() == []
    paths = [site.write("s_1.csv", "v\n1\n"), site.write("s_2.csv", "other\n2\n")]
    assert daemon.round() == []
    for path in paths:
        os.utime(path, (1e9, 1e9))
    (request,) = daemon.round()
    assert [again.run_key for again in daemon.round()] == [request.run_key]
    report = daemon.start(request)
    assert (report.status, list(report.steps["t"].set_aside)) == ("partial", ["s_2.csv"])
    assert [(f.path, f.run_id) for f in etl_assets.Project.load(site.folder).files("t")] == [
        ("s_1.csv", report.run_id)
    ]
    os.utime(paths[0], (2e8, 2e8))
    assert daemon.round() == []
    assert [alert["title"] for alert in webhook] == ["test: a file of t was set aside"]
    os.utime(site.write("s_2.csv", "v\n2\n"), (1e9, 1e9))
    (request,) = daemon.round()
    site.publish()
    step = daemon.start(request).steps["t"]
    assert (step.status, step.published, step.unchanged) == ("success", False, True)


def test_a_waiting_tick_says_what_for_and_until_when(cli, site, daemon):
    source = {"csv": "t.csv", "wait": "2h", "settle": "0s"}
    jobs = {"j": {"schedule": "* * * * *"}, "k": {"schedule": "* * * * *", "after": "j"}}
    site.define(timezone="Asia/Tokyo", tables={"t": pair_table(source=source)}, jobs=jobs)
    tick = now().astimezone(site.project.zone)
    said = f"waits for t.csv until {tick + 120 * MINUTE:%Y-%m-%d %H:%M} JST, and then starts"
    assert said in daemon.preview("j", tick).skip_message
    daemon.tick("j", tick), daemon.tick("k", tick)
    for text in (daemon.result().skip_reason.skip_message, cli.text("status"), cli.text("runs")):
        assert said in text and "waits for job j until" in text and "then gives up" in text
    (wait,) = cli("runs", "--waiting", "--job", "j")
    assert (wait["waits_for"], cli("status")["waiting"][0], cli("runs")) == (["t.csv"], wait, [])
    site.write("t.csv", pairs_csv(1))
    (request,) = eventually(daemon.round)
    assert request.tags["dagster/schedule_name"] == "j_schedule"
    daemon.start(request)
    assert [wait["job"] for wait in cli("status")["waiting"]] == ["k"]
    assert len(daemon.tick("j", tick + MINUTE)) == 1  # With its file there, it waits for no sensor.


@pytest.mark.parametrize(("written", "seen", "runs"), [(-43, 17, 1), (-43, -5, 0), (10, 50, 0)])
def test_a_tick_between_adding_a_job_and_reading_it_is_made_up_once(
    site, daemon, written, seen, runs
):
    """The seconds count from the tick. One that comes after the reading is the scheduler's."""
    tick = now().replace(second=0, microsecond=0) - MINUTE
    site.define(tasks={"a": {}}, jobs={"new": {"schedule": f"{tick.minute} {tick.hour} * * *"}})
    os.utime(site.folder / "etl.yaml", (tick.timestamp() + written,) * 2)
    daemon.switch("new", since=tick + dt.timedelta(seconds=seen))
    assert len([daemon.start(request) for request in daemon.round()]) == runs
    assert daemon.round() == []


def test_a_silent_receiver_and_a_stalled_store_hold_up_no_job_and_repeat_no_alert(
    cli, site, daemon, receivers, monkeypatch
):
    (silent := receivers()).status, chat, stall = None, receivers(), threading.Event()
    monkeypatch.setattr(arrivals, "has_arrived", lambda *_: stall.wait() and False)
    monkeypatch.setattr(triggers, "LOOKING", 0.3)
    monkeypatch.setattr(sensor, "_SENDING", 1.0)
    jobs = {f"late{n}": {"select": "t", "due": "06:00"} for n in range(4)}
    jobs |= {"first": {"select": "a"}, "then": {"select": "a", "after": "first"}}
    table = pair_table(source={"csv": "t.csv", "wait": "1h"})
    site.define(
        tables={"t": table}, tasks={"a": {}}, jobs=jobs, alerts=[silent.url + "?rto=99", chat.url]
    )
    cli("run", "--job", "first")
    for _ in range(2):  # as after a tick that Dagster has dropped
        assert [request.job_name for request in daemon.round(now() - DAY + 2 * MINUTE)] == ["then"]
    stall.set()
    eventually(lambda: daemon.round() and len(chat) >= 4)
    assert sorted(chat.titles) == [f"test: job late{n} is late" for n in range(4)]


def test_a_run_that_dies_while_starting_is_ended_and_resumed(site, daemon, webhook, monkeypatch):
    site.define(tasks={"a": {}}, jobs={"j": {}}, alerts=[webhook.url])
    starting = {"status": dg.DagsterRunStatus.STARTING}
    runs = [daemon.create("j", **starting)]
    # From the asset graph, and so without our tags.
    runs.append(daemon.create("j", tags={}, **starting, asset_selection={dg.AssetKey("a")}))
    assert (daemon.round(), webhook) == ([], [])
    later = time.time() + 181
    with monkeypatch.context() as then:
        then.setattr(time, "time", lambda: later)
        (request,) = daemon.round()
    assert all(daemon.history().get_run_by_id(run.run_id).is_failure for run in runs)
    assert [alert["title"] for alert in webhook] == ["test: a run died"] * len(runs)
    assert "did not start within 180s" in webhook[0]["message"]
    assert states(daemon.start(request)) == {"a": "success"}


def test_a_run_whose_process_dagster_finds_gone_is_resumed(site, daemon, history):
    site.define(tasks={"a": {}}, jobs={"j": {}})
    history().report_run_failed(run := daemon.create("j"))
    (request,) = daemon.round()
    assert request.tags[names.RESUMES] == run.run_id


@pytest.mark.parametrize("by", ["the service", "a person"])
def test_a_scheduled_run_is_resumed_unless_a_person_stopped_it(cli, site, daemon, webhook, by):
    tasks = {"a": sh("test -e begun || (touch begun; sleep 300)", retry_safe=True)}
    site.define(tasks=tasks, jobs={"j": {}}, alerts=[webhook.url])
    run = site.start("run", "--job", "j")
    eventually((site.folder / "begun").exists)
    run_id = cli("status")["run_id"]
    daemon.history().add_run_tags(run_id, {names.TICK: now().isoformat()})
    cli("cancel", run_id) if by == "a person" else run.process.send_signal(signal.SIGTERM)
    run.wait(None)
    resumed = [states(daemon.start(request)) for request in daemon.round()]
    if by == "a person":
        assert (resumed, webhook) == ([], [])
    else:
        assert resumed == [{"a": "success"}] and "stopped with the service" in webhook[0]["message"]


def test_the_terminal_of_the_service_gets_one_line_for_a_failed_check(site):
    site.define(tables={"t": pair_table(checks={"small": {"range": "n", "max": 5}})})
    site.write("t.csv", pairs_csv(1, 9))
    script = (
        "import logging; from etl_assets.definitions import defs; "
        "defs.resolve_implicit_global_asset_job_def().execute_in_process("
        "{'loggers': {'console': {'config': {'log_level': 'INFO'}}}}, raise_on_error=False); "
        "logging.getLogger('dagster.code_server').warning('No heartbeat received in 20 seconds')"
    )
    ended = subprocess.run(
        [sys.executable, "-c", script], cwd=site.folder, capture_output=True, text=True
    )
    (line,) = ended.stderr.splitlines()
    assert "t: not published. Check small failed" in line
