"""Runs a user's program, without a shell, so that it never outlives its step."""

import os
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from etl_assets.errors import EtlError, quoting
from etl_assets.secrets import redact
from etl_assets.stopping import Stop

TEMPORARY_FAILURE = 75
KEPT_BYTES = 20_000
_GRACE = 5.0


@dataclass(frozen=True)
class ProgramResult:
    """A program's exit code and output."""

    program: str
    code: int
    stdout: str
    """The end of its output. `stderr` is cut likewise."""
    stderr: str

    @property
    def last_line(self) -> str:
        return self.stdout.strip().rpartition("\n")[2].strip()

    @property
    def complaint(self) -> str:
        how = f"exited with {self.code}" if self.code > 0 else f"got signal {-self.code}"
        said = "\n  ".join((self.stderr.strip() or self.stdout.strip()).splitlines()[-5:])
        ended = f"{self.program} {how}"
        return quoting(f"{ended}:\n  {said}" if said else f"{ended}.", in_alert=f"{ended}.")


def run_program(
    arguments: Sequence[str], folder: Path, variables: Mapping[str, str], stop: Stop
) -> ProgramResult:
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        try:
            process = subprocess.Popen(
                arguments,
                cwd=folder,
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )
        except OSError as error:
            raise EtlError.value_free(f"cannot start {arguments[0]}: {error.strerror}.") from None
        except ValueError:
            raise EtlError.value_free("an argument or a variable holds a NUL character.") from None
        with _guarded(process):
            while process.poll() is None:
                stop.sleep(0.01)
        return ProgramResult(
            Path(arguments[0]).name, process.returncode, _tail(stdout), _tail(stderr)
        )


@contextmanager
def _guarded(process: subprocess.Popen[bytes]) -> Iterator[None]:
    """End the program and its children if we are stopped, and even if we are killed.

    The guard waits on a pipe that only our death closes.
    """
    script = 'read _; kill -s KILL -- "-$0"'
    command = ["/bin/sh", "-c", script, str(process.pid)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as guard:
        try:
            yield
        except BaseException:
            for ending in (signal.SIGTERM, signal.SIGKILL):
                with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                    os.killpg(process.pid, ending)
                    process.wait(_GRACE)
            raise
        finally:
            guard.kill()


def _tail(stream: IO[bytes]) -> str:
    stream.seek(max(0, stream.seek(0, os.SEEK_END) - KEPT_BYTES))
    return redact(stream.read().decode(errors="replace"))
