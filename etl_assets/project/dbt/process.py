"""Starts dbt's process, or finds the one that the run has, and talks to it.

A run's workers share one process, since dbt takes seconds to start. They find it by the name of its
socket, which says whose it is and what it has parsed. It ends when that owner does.
"""

import json
import multiprocessing
import os
import pickle
import socket
import stat
import subprocess
import tempfile
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from etl_assets.errors import EtlError
from etl_assets.secrets import redact
from etl_assets.stopping import Stop

SERVER = Path(__file__).with_name("server.py")
_POLL = 0.1

_started: list[subprocess.Popen[bytes]] = []


class DbtError(EtlError):
    """What dbt has refused, in its own words."""


@dataclass(frozen=True)
class Invocation:
    """How dbt is started."""

    python: str
    folder: Path
    arguments: Sequence[str]
    variables: Mapping[str, str]
    log: Path
    """The file that gets whatever the process prints."""


def _ignore(_: object) -> None:
    pass


def _refuse(sql: str, values: object, is_lookup: bool) -> None:
    raise EtlError.value_free("dbt has asked for a database while it only parses.")


@dataclass
class Link:
    """One conversation with dbt's process, whose `Job` has the requests."""

    connection: Connection
    invocation: Invocation
    stop: Stop
    execute: Callable[[str, Any, bool], Any] = _refuse
    """Runs one of dbt's statements with its values, and returns what a cursor would have."""
    log: Callable[[str], None] = _ignore

    def ask(self, request: str, *arguments: Any) -> Any:
        """Make a request, and run the statements that dbt sends until it answers."""
        self._send((request, arguments))
        refusal: EtlError | None = None
        while True:
            kind, value = self._receive()
            if kind == "done":
                return value
            if kind == "error":
                raise DbtError(redact(value), transient=bool(refusal and refusal.transient))
            if kind == "log":
                self.log(value)
                continue
            try:
                answer: tuple[str | None, Any] = (None, self.execute(*value))
            except EtlError as error:
                answer, refusal = (str.__str__(str(error)), None), error
            self._send(answer)

    def _send(self, message: Any) -> None:
        with suppress(OSError):  # The next read says that it has ended.
            self.connection.send_bytes(pickle.dumps(message, 4))

    def _receive(self) -> Any:
        try:
            while not self.connection.poll(_POLL):
                self.stop.check()
            return pickle.loads(self.connection.recv_bytes())
        except (EOFError, OSError):
            said = ""
            with suppress(OSError):
                said = "\n  ".join(self.invocation.log.read_text().splitlines()[-5:])
            raise DbtError(redact(f"dbt's process has ended. {said}"), transient=True) from None


@contextmanager
def linked(invocation: Invocation, state: str, stop: Stop) -> Iterator[Link]:
    """Talk to the process that has parsed the project in this state, or to a new one."""
    with _connection(invocation, state) as connection:
        yield Link(connection, invocation, stop)


def warm_up(invocation: Invocation, state: str) -> None:
    """Start the process, if there is none, without waiting for it."""
    _connection(invocation, state).close()


def is_running(state: str) -> bool:
    return _address(state).exists()


def relabel(old_state: str, state: str) -> None:
    """Have the process that was started for one state found under another."""
    with suppress(FileExistsError):
        os.link(_address(old_state), _address(state))


def _connection(invocation: Invocation, state: str) -> Connection:
    address = _address(state)
    for _ in range(3):
        with socket.socket(socket.AF_UNIX) as client:
            try:
                client.connect(str(address))
                return Connection(client.detach())
            except ConnectionRefusedError:  # Its process was killed.
                address.unlink(missing_ok=True)
            except FileNotFoundError:
                pass
        _start(invocation, address)
    raise DbtError(f"dbt's process does not stay up. What it printed is in {invocation.log}.")


def _start(invocation: Invocation, address: Path) -> None:
    """Start a process that listens at this address, unless another worker is quicker."""
    own_name = address.with_name(uuid.uuid4().hex[:12])
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(own_name))
        listener.listen(128)  # Callers queue here while dbt starts.
        try:
            os.link(own_name, address)
        except FileExistsError:
            own_name.unlink()
            return
        _dismiss_earlier()
        arguments = [SERVER, str(listener.fileno()), own_name, str(_owner())]
        try:
            with invocation.log.open("wb") as log:
                process = subprocess.Popen(
                    [invocation.python, *map(str, arguments)],
                    cwd=invocation.folder,
                    env=invocation.variables,
                    stdin=subprocess.PIPE,
                    stdout=log,
                    stderr=log,
                    pass_fds=[listener.fileno()],
                    start_new_session=True,
                )
        except OSError as error:
            own_name.unlink()
            address.unlink()
            raise DbtError.value_free(
                f"cannot start {invocation.python}: {error.strerror}. Set `python` to an "
                "interpreter that has dbt."
            ) from None
    _started.append(process)
    assert process.stdin
    with suppress(BrokenPipeError), process.stdin:  # Unlike arguments, no other user sees these.
        process.stdin.write(json.dumps(invocation.arguments).encode())


def _dismiss_earlier() -> None:
    """Have the processes that this one has started end, once they have no caller."""
    _started[:] = [process for process in _started if process.poll() is None]
    for process in _started:
        process.terminate()


def _owner() -> int:
    """Give the process with which dbt's ends: this one or, in a worker, the run's."""
    parent = multiprocessing.parent_process()
    return parent.pid if parent and parent.pid else os.getpid()


def _address(state: str) -> Path:
    return private_folder() / f"{_owner()}-{state[:16]}"


def private_folder() -> Path:
    """Make a temporary folder that only our user can enter, and that each run finds."""
    folder = Path(tempfile.gettempdir(), f"etl-assets-dbt-{os.getuid()}")
    if len(bytes(folder)) > 70:  # A socket's path has about 100 bytes.
        folder = Path("/tmp", folder.name)
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if found.st_uid != os.getuid() or not stat.S_ISDIR(found.st_mode) or found.st_mode & 0o077:
        raise EtlError.value_free(f"{folder} is open to other users. Remove it, or set TMPDIR.")
    return folder
