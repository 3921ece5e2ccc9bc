"""Tells a dead run from a slow one. Beats are kept with the run: the target may be locked."""

import json
import socket
import time
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, Literal

import psutil

from etl_assets.errors import ignoring
from etl_assets.service.state import State

EVERY = 5.0
DEAD_AFTER = 30.0
PREFIX = "etl_assets/beat/"

DRIVER = ""
"""Stands for the process that hands out the ops, where an op's key would."""


def beat(state: State, run_id: str, op: str, **extra: Any) -> None:
    me = psutil.Process()
    value = {"at": time.time(), "host": _host(), "pid": me.pid, "born": _birth(me), **extra}
    with ignoring(Exception, during="a heartbeat"):  # The next may get through.
        state.storage.write(_key(run_id, op), json.dumps(value))


def beats(state: State, run_id: str, ops: list[str]) -> dict[str, dict[str, Any]]:
    stored = state.storage.read(_key(run_id, op) for op in ops)
    return {op: json.loads(stored[_key(run_id, op)]) for op in ops if _key(run_id, op) in stored}


def cause_of_death(state: State, run_id: str, active_ops: Mapping[str, float]) -> str | None:
    """Say why a run counts as dead, if it does. Under a team's own executor only the ops beat."""
    found = beats(state, run_id, [DRIVER, *active_ops])
    driver = found.get(DRIVER)
    if driver and _liveness(driver) == "gone":
        return "its process is gone"
    last = {op: max(since, found.get(op, {}).get("at", 0)) for op, since in active_ops.items()}
    if driver:
        last = {DRIVER: driver["at"]} | ({} if driver["runs_ops"] else last)
    for op, moment in last.items():
        # C code can hold Python's lock, and so the beats, for any time.
        if time.time() - moment > DEAD_AFTER and _liveness(found.get(op, {})) != "alive":
            who = f"the worker of {op}" if op else "its process"
            return f"{who} has given no sign of life for {DEAD_AFTER:.0f}s"
    return None


def has_vanished(state: State, run_id: str) -> bool:
    """Tell whether a run's process never began, or is gone without having said so."""
    driver = beats(state, run_id, [DRIVER]).get(DRIVER, {})
    return not driver.get("is_last") and _liveness(driver) != "alive"


def _key(run_id: str, op: str) -> str:
    return f"{PREFIX}{run_id}/{op}"


@cache
def _host() -> str:
    """Identify this host's space of process ids, since containers may share a host name."""
    with ignoring(OSError, during="identifying the host"):
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{boot} {Path('/proc/self/ns/pid').readlink()}"
    return socket.gethostname()


def _birth(process: psutil.Process) -> float:
    """Return a process's start since the boot, which tells it from a later one with its id."""
    return process.create_time() - psutil.boot_time()


def _liveness(beat: Mapping[str, Any]) -> Literal["alive", "gone", "unknown"]:
    """Tell whether the process that beat is alive, as far as this host can see it."""
    if beat.get("host") != _host():
        return "unknown"
    try:
        process = psutil.Process(beat["pid"])
        if process.status() == psutil.STATUS_ZOMBIE:
            return "gone"
        is_same = abs(_birth(process) - beat["born"]) < 2
        return "alive" if is_same and process.status() != psutil.STATUS_STOPPED else "unknown"
    except psutil.Error as error:
        return "gone" if isinstance(error, psutil.NoSuchProcess) else "unknown"
