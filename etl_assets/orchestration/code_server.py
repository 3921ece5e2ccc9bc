"""The one process from which the webserver and the daemon get the project, and when it reloads.

Since they share it, the UI's Reload counts for both.
"""

import datetime as dt
import json
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import dagster as dg

from etl_assets.errors import ignoring
from etl_assets.orchestration import internals
from etl_assets.orchestration.monitoring.triggers import Trigger
from etl_assets.project.order.plan import Plan
from etl_assets.project.order.selection import job_plan
from etl_assets.secrets import redact
from etl_assets.service import last_valid

MODULE = "etl_assets.definitions"
SERVICE = "ETL_ASSETS_SERVICE"
"""Set in the processes of the service. It names the file that says what jobs wait for, if any."""

_SHORTEST_PAUSE, _LONGEST_PAUSE = 5.0, 60.0
_PAUSE_FACTOR = 50
"""How many times longer than a look the pause after it is, so that a large project costs little."""
_RENEWED_AFTER = 3600.0
"""Seconds. A thread that waits for a stalled store ends only with its process."""


def noted_waits() -> dict[str, list[str]]:
    """Read what the service has last seen each job waiting for."""
    with suppress(OSError, ValueError):  # A worker has no such file, and a run may outlive it.
        return dict(json.loads(Path(os.environ[SERVICE]).read_text()))
    return {}


@dataclass
class CodeServer:
    """Has `dagster code-server` show the project's files, and the jobs' waits, as they are now."""

    history: dg.DagsterInstance
    file: Path
    private: Path
    """A folder that only our user can enter."""
    announce: Callable[[str], None]
    _kept: str = ""
    _mistake: str | None = None

    @property
    def socket(self) -> str:
        return str(self.private / "code")

    @property
    def notices(self) -> Path:
        return self.private / "waits.json"

    def workspace(self) -> Path:
        """Write the file that leads the webserver and the daemon here."""
        server = {"socket": self.socket, "location_name": MODULE}
        file = self.private / "workspace.yaml"
        file.write_text(json.dumps({"load_from": [{"grpc_server": server}]}))
        return file

    def answers(self) -> bool:
        return internals.code_server_answers(self.socket)

    def look(self) -> bool:
        """Read the files and the waits. Keep a valid project, and tell whether anything is new."""
        if self._kept and not last_valid.is_kept(self.file):  # A deployment has a new folder.
            last_valid.keep(self.file, self._kept)
        whole, stated = last_valid.read(self.file)
        mistake, waits = whole.project.origin.mistake, json.dumps(self._waits(whole))
        if stated != self._kept:
            last_valid.keep(self.file, stated)
        if mistake and mistake != self._mistake:
            self.announce(redact(f"{mistake}\nThe last valid project runs until that is mended."))
        elif self._mistake and not mistake:
            self.announce("The project is valid again.")
        is_new = (stated, mistake) != (self._kept, self._mistake)
        self._kept, self._mistake = stated, mistake
        if self.notices.exists() and self.notices.read_text() == waits:
            return is_new
        self.notices.write_text(waits)
        return True

    def follow(self, stop: threading.Event) -> None:
        """Reload after each change, and if the server has died, until `stop` is set."""
        pause, loaded_at, is_due = _SHORTEST_PAUSE, time.monotonic(), False
        while not stop.wait(pause):
            began = time.thread_time()
            with ignoring(Exception, during="reading the project"):
                is_due |= self.look()
            pause = (time.thread_time() - began) * _PAUSE_FACTOR
            pause = min(max(pause, _SHORTEST_PAUSE), _LONGEST_PAUSE)
            with ignoring(Exception, during="reloading the project"):
                is_old = time.monotonic() - loaded_at > _RENEWED_AFTER
                if (is_due or is_old or not self.answers()) and not stop.is_set():
                    internals.reload_code_server(self.history, self.socket)
                    loaded_at, is_due = time.monotonic(), False

    def _waits(self, whole: Plan) -> dict[str, list[str]]:
        project, now, found = whole.project, dt.datetime.now(dt.UTC), {}
        with ignoring(Exception, during="reading the waits"):  # Run history may be down.
            for job in project.jobs:
                waits = Trigger(job, job_plan(whole, job)).waits(self.history, now)
                found[job] = [wait.describe(project.zone) for wait in waits if wait.waits_for]
        return {job: lines for job, lines in found.items() if lines}
