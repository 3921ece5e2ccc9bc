"""The faults of the crash soak: a server is killed, or its disk fills, at some statement."""

import shutil
import subprocess
import tempfile
import threading
import time
import traceback
from collections import Counter
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import sqlalchemy as sa

from etl_assets.engines.mariadb import journal, locks
from etl_assets.operations.rollback import rollback
from etl_assets.operations.versions import rollback_to
from etl_assets.pipeline.cleanup import clean_up, sweep
from etl_assets.pipeline.finish import analyze
from etl_assets.pipeline.publish import swap
from tests.servers import eventually

KILL, RESTART, FULL = "killed", "killed and back at once", "disk full"
DISK_BYTES = 1 << 30
PATIENCE = 1.5
"""The seconds that a server may wait for room on its disk before it is killed."""
MOMENTS = {
    sweep: "cleanup",
    clean_up: "cleanup",
    locks.rename: "rename",
    journal.Entry.finish: "record",
    swap: "swap",
    rollback: "swap",
    rollback_to: "swap",
    analyze: "analyze",
}
"""A statement's moment is that of the first of these that it runs in, or else "load"."""


class Disk:
    """A small tmpfs of the soak's own."""

    def __init__(self, folder):
        self.folder = folder

    def fill(self, room):
        """Shrink it until about so many bytes are left."""
        # It is refused if the server has written meanwhile.
        used = partial(shutil.disk_usage, self.folder)
        eventually(lambda: not self._resize(used().used + room).returncode, seconds=5)

    def free(self):
        self._resize(DISK_BYTES).check_returncode()

    def _resize(self, size):
        command = ["mount", "-o", f"remount,size={size}", self.folder]
        return subprocess.run(command, capture_output=True, check=False)


@contextmanager
def small_disk():
    """Mount one on a temporary folder, which takes root."""
    with tempfile.TemporaryDirectory(prefix="etl-assets-") as folder:
        options = ["-t", "tmpfs", "-o", f"size={DISK_BYTES}"]
        subprocess.run(["mount", *options, "tmpfs", folder], check=True)
        try:
            yield Disk(Path(folder))
        finally:
            subprocess.run(["umount", folder], check=True)


class Fault:
    """Strikes at one of a moment's statements, and counts those of each moment.

    It mostly strikes a little late, so that the server is in the midst of that statement.
    """

    def __init__(self, server, disk, chance, kind=None, moment=None, position=None):
        self.kind, self.moment, self.counts = kind, moment, Counter()
        self.has_struck = self.has_waited = False
        self._server, self._disk, self._position = server, disk, position
        self._delay = chance.choice([0, 1, 1]) * 10 ** chance.uniform(-4, -1.8)
        self._room = chance.choice([0, 0, 0, chance.randrange(100_000)])
        self._striker = threading.Thread(target=self._strike)
        self._done, self._ended = threading.Event(), threading.Event()
        self._restarting = threading.RLock()
        self._is_due_back, self._is_recorded = kind == RESTART, False
        self._last_statement = time.monotonic()

    @contextmanager
    def armed(self):
        listeners = [
            ("before_cursor_execute", lambda _, __, sql, *___: self._before(sql.lstrip().lower())),
            ("commit", lambda _: self._before_commit()),
            ("do_connect", lambda *_: self._before_connecting()),
        ]
        for listener in listeners:
            sa.event.listen(sa.Engine, *listener)
        try:
            yield self
        finally:
            self._ended.set()
            if self.has_struck:
                self._striker.join()
            for listener in listeners:
                sa.event.remove(sa.Engine, *listener)

    def _before_commit(self):
        if self._is_recorded or self._moment() == "record":
            self._before("commit")

    def _before(self, statement):
        self._last_statement, moment = time.monotonic(), self._moment()
        if statement == "commit" and self._is_recorded:
            self._is_recorded = False
            moment = "commit" if moment == "swap" else moment
        elif statement.startswith("insert") and "_etl_publications" in statement:
            self._is_recorded = True
        if moment == "rename" and "rename table" not in statement:
            moment = "swap"
        if moment == "record" and not self.counts["rename"]:
            moment = "swap"
        if not self.has_struck and (moment, self.counts[moment]) == (self.moment, self._position):
            self.has_struck = True
            self._striker.start()
            if not self._delay or self.kind == FULL:
                self._done.wait()
        self.counts[moment] += 1

    def _moment(self):
        running = {frame.f_code for frame, _ in traceback.walk_stack(None)}
        return next((name for each, name in MOMENTS.items() if each.__code__ in running), "load")

    def _strike(self):
        if self.kind != FULL:
            time.sleep(self._delay)
            self._server.kill()
            self._done.set()
            return
        self._disk.fill(self._room)
        self._done.set()
        while not self._ended.wait(0.1):  # MariaDB and MySQL wait for room, a minute at a time.
            if time.monotonic() - self._last_statement > PATIENCE:
                self.has_waited = True
                self._server.kill()
                return

    def _before_connecting(self):
        """Have the server back for the first new connection, as after a quick restart."""
        if self.kind == RESTART and self.has_struck:
            self._done.wait()
            with self._restarting:
                if self._is_due_back:
                    self._is_due_back = False
                    self._server.start()

    def mend(self):
        """Free the disk, and start the server unless it is up. Returns whether it was down."""
        if self.kind == FULL:
            self._disk.free()
        if self._server.admin.is_up():
            return False
        self._server.kill()
        self._server.start()
        return True
