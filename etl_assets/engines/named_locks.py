"""The part of a session that holds locks by name, so that runs take turns."""

import datetime as dt
import hashlib
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import TypeVar

import sqlalchemy as sa
from filelock import BaseFileLock, FileLock, Timeout

from etl_assets.engines.replies import Reply
from etl_assets.engines.settings import Settings
from etl_assets.engines.waiting import attempts
from etl_assets.errors import DatabaseError, EtlError, ignoring
from etl_assets.stopping import Stop

T = TypeVar("T")


class NamedLocks(ABC):
    """A session's locks. An engine with locks of its own overrides `try_lock` and `unlock`."""

    connection: sa.Connection

    def __init__(self, settings: Settings, stop: Stop) -> None:
        self.settings, self.stop = settings, stop
        self.default_schema = settings.schema
        self._lock_files: dict[str, BaseFileLock] = {}
        self._locks_to_end = ExitStack()

    @abstractmethod
    def batch(self) -> AbstractContextManager[None]: ...

    def try_lock(self, name: str) -> bool:
        """Take a lock that no other session can, and that ends with this one at the latest.

        By default it is a file's, which the system frees when its process dies.
        """
        lock = FileLock(self._lock_file(name), thread_local=False)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            return False
        self._lock_files[name] = lock
        return True

    def unlock(self, name: str) -> None:
        self._lock_files.pop(name).release()

    def _lock_file(self, name: str) -> Path:
        return Path(tempfile.gettempdir(), f"etl-assets-{self._lock_digest(name).hex()[:48]}.lock")

    def _lock_digest(self, name: str) -> bytes:
        ledger = self.settings.work_schema or self.default_schema
        return hashlib.sha256(f"{self.settings.url.database}\0{ledger}\0{name}".encode()).digest()

    def _ask_for_lock(self, name: str) -> Reply[bool]:
        return Reply(lambda: self.try_lock(name))

    @contextmanager
    def lock(self, name: str, wait: dt.timedelta | None = None) -> Iterator[bool]:
        """Hold a named lock. Yield False if `wait` runs out first, which None never does."""
        with self.lock_and_ask(name, lambda: True, wait) as is_held:
            yield bool(is_held)

    @contextmanager
    def lock_and_ask(
        self, name: str, ask: Callable[[], T], wait: dt.timedelta | None = None
    ) -> Iterator[T | None]:
        """Hold a named lock, and yield the replies that `ask` gives, or None if `wait` runs out.

        Each attempt is a batch, in which the queries of `ask` follow the request for the lock. So
        the replies of the attempt that succeeds show the database after the lock was had.
        """
        with ExitStack() as locks:
            yield self._take_lock(locks, name, ask, wait)

    def lock_to_end(
        self, name: str, wait: dt.timedelta | None = None, ask: Callable[[], object] = lambda: None
    ) -> bool:
        """Hold a named lock until the session ends. Each attempt calls `ask`, as above."""
        return bool(self._take_lock(self._locks_to_end, name, lambda: [ask()], wait))

    def _take_lock(
        self, locks: ExitStack, name: str, ask: Callable[[], T], wait: dt.timedelta | None
    ) -> T | None:
        for _ in attempts(self.stop, wait):
            with self.batch():
                is_held = self._ask_for_lock(name)
                replies = ask()
            if is_held.value:
                locks.callback(self._give_up_lock, name)
                return replies
        return None

    def _give_up_lock(self, name: str) -> None:
        if not (self.stop.fired or self.connection.invalidated):
            with ignoring(DatabaseError, during="giving up a lock"):
                self.unlock(name)


class LocksBesideFile(NamedLocks):
    """The locks of a database that is a file. They are files in a folder beside it."""

    _wait: dt.timedelta
    """How long a statement waits for the file."""

    @property
    @abstractmethod
    def file(self) -> Path: ...

    @contextmanager
    def lock_timeout(self, wait: dt.timedelta) -> Iterator[None]:
        usual, self._wait = self._wait, wait
        try:
            yield
        finally:
            self._wait = usual

    def _require_folder(self) -> None:
        if not self.file.parent.is_dir():
            raise EtlError.value_free(
                f"cannot create {self.file}: there is no folder {self.file.parent}."
            )

    def _lock_file(self, name: str) -> Path:
        (folder := Path(f"{self.file.resolve()}-locks")).mkdir(exist_ok=True)
        return folder / hashlib.sha256(name.encode()).hexdigest()[:24]

    def unlock(self, name: str) -> None:
        super().unlock(name)
        if name.startswith("load "):  # Its name is never used again.
            with ignoring(OSError, during="removing a lock's file"):
                self._lock_file(name).unlink()
