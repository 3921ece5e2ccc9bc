"""Runs Dagster's code server, webserver and daemon, or a Celery worker, for one project."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from importlib.metadata import entry_points
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from etl_assets.errors import EtlError, ProjectError
from etl_assets.orchestration import instance, internals
from etl_assets.orchestration.broker import BROKER, broker_of
from etl_assets.orchestration.code_server import MODULE, SERVICE, CodeServer
from etl_assets.orchestration.definitions.executor import PRELOADED
from etl_assets.project.environment import PROJECT
from etl_assets.project.model.spec import ProjectSpec

_GRACE = 40.0


def serve(
    project: ProjectSpec, host: str, port: int, only: str | None, announce: Callable[[str], None]
) -> None:
    """Run the service until it is interrupted. All of its parts stop if one does."""
    if not project.origin.file:
        raise ProjectError(
            "The UI loads a project from its file. Put `defs = project.definitions()` in a "
            "module, and start that with: dagster dev -m MODULE"
        )
    try:
        socket.create_server((host, 0 if only == "daemon" else port)).close()
    except OSError as error:
        message = f"Cannot listen on {host}:{port}: {os.strerror(error.errno or 0)}. Try --port."
        raise EtlError(message) from None
    with ExitStack() as stack:
        history = stack.enter_context(instance.opened(project, capture_output=True))
        home = internals.folder_of(history)
        private = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="etl-assets-")))
        code = CodeServer(history, project.origin.file, private, announce)
        os.environ |= {PROJECT: str(code.file), "DAGSTER_HOME": home, SERVICE: str(code.notices)}
        common = ["--instance-ref", internals.reference_to(history), "--log-level", "warning"]
        serving = ["dagster", "code-server", "start", *common, "--socket", code.socket]
        serving += ["-m", MODULE, "--location-name", MODULE, "-d", str(project.folder)]
        common += ["-w", str(code.workspace())]
        commands = []
        if only != "webserver":
            try:
                stack.enter_context(FileLock(f"{home}/daemon.lock", blocking=False))
            except Timeout:
                message = (
                    "A daemon runs for this run history already. Stop it, or use --only webserver."
                )
                raise EtlError(message) from None
            commands.append(["dagster-daemon", "run", *common])
        if only != "daemon":
            listening = ["-h", host, "-p", str(port), "--dagster-log-level", "warning"]
            commands.append(["dagster-webserver", *common, *listening])
            announce(f"Dagster is starting at http://{host}:{port}. Stop it with Ctrl-C.")
        code.look()
        with _Processes() as processes:
            processes.start(serving)
            if processes.wait_until(code.answers):
                for command in commands:
                    processes.start(command)
                threading.Thread(target=code.follow, args=(processes.stop,), daemon=True).start()
                processes.wait_until(lambda: False)


def _in_this_environment(program: str, *arguments: str) -> list[str]:
    """Build a program's command line without the PATH, which lacks it after an install by pipx."""
    (entry,) = entry_points(group="console_scripts", name=program)
    code = f"from {entry.module} import {entry.attr} as main; main()"
    return [sys.executable, "-P", "-c", code, *arguments]


class _Processes:
    """The service's programs. They end with the block, the last started first."""

    def __init__(self) -> None:
        self._started: dict[str, subprocess.Popen[bytes]] = {}
        self.stop = threading.Event()

    def __enter__(self) -> Self:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda *_: self.stop.set())
        return self

    def start(self, command: Sequence[str]) -> None:
        line = _in_this_environment(*command)
        self._started[command[0]] = subprocess.Popen(line, stdin=subprocess.DEVNULL)

    def wait_until(self, condition: Callable[[], bool]) -> bool:
        """Return whether the condition came true before a signal. Raise if a program ends."""
        while not self.stop.wait(0.3):
            for name, process in self._started.items():
                if process.poll() is not None and not self.stop.wait(1):
                    raise EtlError(f"{name} has ended with {process.returncode}.")
            if condition():
                return True
        return False

    def __exit__(self, *_: object) -> None:
        self.stop.set()
        deadline = time.monotonic() + _GRACE
        for process in reversed(self._started.values()):
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(max(1, deadline - time.monotonic()))
            process.kill()


def work(project: ProjectSpec, concurrency: int) -> None:
    """Become a Celery worker that takes ops from the project's broker."""
    if not (broker := broker_of(project)):
        raise ProjectError(f"Set {BROKER}, as in redis://127.0.0.1:6379/0.")
    instance.prepare(project)
    # In the environment, since other users can read a command line.
    os.environ |= {
        PROJECT: str(project.origin.file or project.folder),
        SERVICE: "",
        "CELERY_BROKER_URL": broker,
        "CELERY_RESULT_BACKEND": broker,
    }
    command = ["celery", "-A", "dagster_celery.app", "worker", "--queues", "dagster"]
    # A process for each op, so that a changed project file or module is read anew.
    command += ["--concurrency", str(concurrency), "--max-tasks-per-child", "1"]
    command += ["--prefetch-multiplier", "1", "--hostname", f"etl-assets-{os.getpid()}@%h"]
    # Redis would hand an op that a busy worker has reserved for an hour to another one too.
    command += ["--disable-prefetch"] if broker.startswith(("redis", "sentinel")) else []
    command += ["--include", ",".join(PRELOADED)]
    os.execv(sys.executable, _in_this_environment(*command))
