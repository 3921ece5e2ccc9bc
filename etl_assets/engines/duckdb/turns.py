"""Takes turns at DuckDB files with other processes, since only one may have a file open.

A session needs its file only during a transaction. Between two, the process closes the file if
another of ours waits, or if it has been idle for a moment. One turn covers all the files that a
project writes, so that no two processes each hold one and wait for the other.
"""

import datetime as dt
import fcntl
import os
import re
import shutil
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

import duckdb
import psutil

from etl_assets.engines import pools
from etl_assets.engines.waiting import attempts
from etl_assets.errors import DatabaseError, ignoring, logger
from etl_assets.project.values import spell_duration
from etl_assets.stopping import Stop

Connection = duckdb.DuckDBPyConnection

# All in seconds.
_POLL = 0.02
_SLICE = 0.5
"""How long a busy process keeps its turn while another waits."""
_LINGER = 1.0
"""How long an idle process keeps its turn while none does. Opening a file empties its cache."""
_BETWEEN_OPENINGS = 0.25
_TOLD_AFTER = 5.0

_turns: dict[Path, "Turn"] = {}


def turn_at(file: Path, written: Sequence[Path]) -> "Turn":
    """Find this process's turn at a file. `written` are all that its project writes."""
    first = min(written) if file in written else file
    turn = _turns.setdefault(first, Turn())
    if file in written:  # Nothing is made beside a file that is only read.
        turn.folder = Path(f"{first}-locks")
    return turn


class Turn:
    """The files that this process has open, and the sessions that are using them."""

    def __init__(self) -> None:
        self.folder: Path | None = None
        """Holds `turn`, locked by the process that has the files, and `waiting`, by the others."""
        self.sessions: set[object] = set()
        self.changing = threading.RLock()
        self._users: set[object] = set()
        self._open: dict[Path, tuple[Connection, bool]] = {}
        """Each file's first connection, and whether it may only read."""
        self._connections: dict[object, Connection] = {}
        self._held = ExitStack()
        self._began = self._used = self._not_before = 0.0
        self._holder, self._holder_since, self._refused_at = "", 0.0, 0.0
        """Who is in the way, as a process id, a run's id and a mark of that one turn."""
        self._checked: set[Path] = set()

    @contextmanager
    def using(
        self,
        user: object,
        file: Path,
        modes: Sequence[bool],
        run_id: str,
        wait: dt.timedelta,
        stop: Stop,
        set_up: Callable[[Connection, str | None], None],
    ) -> Iterator[Connection]:
        """Yield the user's own connection to the file, which stays open meanwhile.

        `modes` says whether to open it read-only, in the order in which that is tried. `set_up`
        gets each new connection, with a folder to spill to if it is the file's first.
        """
        with ExitStack() as queueing:
            is_queued = is_told = False
            for _ in attempts(stop, None, _POLL):
                with self.changing:
                    if self._try_to_open(file, modes, run_id, set_up):
                        if user not in self._connections:
                            set_up(connection := self._open[file][0].cursor(), None)
                            self._connections[user] = connection
                        self._users.add(user)
                        break
                    waited = self._refused_at - self._holder_since if self._holder else 0
                    is_queued = is_queued or self._queue(queueing)
                if run_id and self._holder.split()[1:2] == [run_id]:
                    continue  # Another worker of this run, which will get done.
                if waited >= wait.total_seconds() and time.monotonic() - self._refused_at < _SLICE:
                    raise self._refusal(file, wait)
                if waited > _TOLD_AFTER and not is_told:
                    logger.warning("Waiting for %s, which %s has open.", file.name, self._who())
                    is_told = True
        try:
            yield self._connections[user]
        finally:
            with self.changing:
                self._users.discard(user)
                self._used = time.monotonic()
                if self._used - self._began > _SLICE:
                    self._give_way()

    def _try_to_open(
        self,
        file: Path,
        modes: Sequence[bool],
        run_id: str,
        set_up: Callable[[Connection, str | None], None],
    ) -> bool:
        if file in self._open:
            if self._open[file][1] in modes:
                return True
            if not self.close():
                return self._refused(str(os.getpid()))
        if time.monotonic() < self._not_before:
            return False
        with ExitStack() as taken:
            note = None if self._open else self._lock_file(taken, "turn")
            if note and not _locks(note, fcntl.LOCK_EX):
                return self._refused(note.read() or self._holder or "0")
            if note:
                note.truncate(0)  # A process that was killed has left its own.
            if not (opened := self._connect(file, modes)):
                self._not_before = time.monotonic() + _BETWEEN_OPENINGS
                return False
            if note and self.folder:
                print(os.getpid(), run_id or "-", uuid.uuid4().hex, file=note, flush=True)
                taken.callback(note.truncate, 0)
                for left in self.folder.glob("spill-*"):
                    shutil.rmtree(left, ignore_errors=True)
            spill = tempfile.mkdtemp(prefix="spill-", dir=self.folder if note else None)
            taken.callback(shutil.rmtree, spill, ignore_errors=True)
            taken.callback(opened[0].close)
            set_up(opened[0], spill)
            if not self._open:
                self._began = self._used = time.monotonic()
                threading.Thread(target=self._watch, args=[self._began], daemon=True).start()
            self._held.push(taken.pop_all())
        self._open[file], self._holder = opened, ""
        return True

    def _connect(self, file: Path, modes: Sequence[bool]) -> tuple[Connection, bool] | None:
        """Open a file with no options, so that users' code in this process can open it too."""
        for is_read_only in modes:
            try:
                if file not in self._checked and file.exists():
                    _require_duckdb(file)
                    self._checked.add(file)
                return duckdb.connect(file, read_only=is_read_only), is_read_only
            except (duckdb.ConnectionException, duckdb.ResourceInUseException):
                holder = str(os.getpid())
            except duckdb.IOException as error:
                if "Could not set lock" not in str(error) and (is_read_only or True not in modes):
                    raise
                holder = "".join(re.findall(r"\(PID (\d+)\)", str(error))) or "0"
                if is_read_only:  # Whoever keeps readers out keeps writers out too.
                    break
        self._refused(holder)
        return None

    def _refused(self, holder: str) -> bool:
        """Note who is in the way. A wait that follows another at once goes on counting."""
        now = time.monotonic()
        if holder != self._holder or now - self._refused_at > 2 * _LINGER:
            self._holder, self._holder_since = holder, now
        self._refused_at = now
        return False

    def _who(self) -> str:
        process, run, *_ = *self._holder.split(), "", ""
        if process == str(os.getpid()):
            return "other code in this process"
        if process in ("", "0"):  # It is in another container.
            return "another process"
        name = "etl-assets" if run else ""
        with ignoring(psutil.Error, during="naming a process"):
            name = name or psutil.Process(int(process)).name()  # Its arguments may hold secrets.
        about = ", ".join(filter(None, (name, f"run {run[:8]}" if len(run) > 1 else "")))
        return f"process {process} ({about})" if about else f"process {process}"

    def _refusal(self, file: Path, wait: dt.timedelta) -> DatabaseError:
        error = DatabaseError.value_free(
            f"{self._who()} has had {file.name} open for {spell_duration(wait)}, and DuckDB takes "
            "one process at a time. Close it there, or raise lock_wait.",
            transient=True,
        )
        error.code, error.kind = "FileInUse", "lock"
        return error

    def _lock_file(self, stack: ExitStack, name: str) -> IO[str] | None:
        """Open one of the files in `folder`. A user who may only read does without."""
        with suppress(OSError):
            if self.folder:
                self.folder.mkdir(exist_ok=True)
                file = stack.enter_context((self.folder / name).open("a+"))
                stack.callback(fcntl.flock, file, fcntl.LOCK_UN)  # A fork may have it open too.
                file.seek(0)
                return file
        return None

    def _queue(self, stack: ExitStack) -> bool:
        """Show the process that has the turn that this one waits, until the stack is closed."""
        with ExitStack() as attempt:
            flag = self._lock_file(attempt, "waiting")
            if flag and not _locks(flag, fcntl.LOCK_SH):
                return False
            stack.push(attempt.pop_all())
        return True

    def _give_way(self) -> None:
        with ExitStack() as stack:
            flag = self._lock_file(stack, "waiting")
            is_wanted = flag and not _locks(flag, fcntl.LOCK_EX)
        if is_wanted and self._open and self.close():
            self._not_before = time.monotonic() + 3 * _POLL

    def _watch(self, began: float) -> None:
        """End this turn once it has been idle for long enough."""
        while True:
            time.sleep(5 * _POLL)
            with self.changing:
                if not self._open or self._began != began:
                    return
                idle = 0 if self._users else time.monotonic() - self._used
                if idle > _LINGER:
                    self.close()
                elif idle > 5 * _POLL:
                    self._give_way()

    def is_shared(self, connection: Connection) -> bool:
        """Whether anyone but the owner of this connection is using its file in this process."""
        ((count,),) = connection.execute("from duckdb_connection_count()").fetchall()
        return len(self._users) > 1 or count > len(self._connections) + 1

    def leave(self, session: object, *, keeps_open: bool) -> None:
        """Forget a session that has ended. The last closes the files, unless more will follow."""
        with self.changing:
            self.sessions.discard(session)
            self._users.discard(session)
            self.disconnect(session)
            if not (self.sessions or keeps_open):
                self.close()

    def disconnect(self, user: object) -> None:
        """Close a user's own connection. It gets a new one when it next needs one."""
        with self.changing:
            if connection := self._connections.pop(user, None):
                connection.close()

    def close(self) -> bool:
        """Close the files, and give up the turn. False if a transaction is open."""
        with self.changing:
            if self._users:
                return False
            with ignoring(duckdb.Error, OSError, during="closing a DuckDB file"), self._held:
                self._open.clear()
                while self._connections:
                    self._connections.popitem()[1].close()
            return True


def _locks(file: IO[str], kind: int) -> bool:
    with suppress(BlockingIOError):
        fcntl.flock(file, kind | fcntl.LOCK_NB)
        return True
    return False


def _require_duckdb(file: Path) -> None:
    """Raise for a file of another kind, for which DuckDB would download an extension.

    Reading its first bytes would not do: closing any handle frees this process's lock on it.
    """
    with suppress(duckdb.ConnectionException, duckdb.ResourceInUseException):  # It is open here.
        duckdb.connect(f"duckdb:{file}", True, {"autoinstall_known_extensions": False}).close()


@pools.when_files_close
def _close_unused() -> None:
    for turn in list(_turns.values()):
        if not turn.sessions:
            turn.close()


os.register_at_fork(after_in_child=_turns.clear)
