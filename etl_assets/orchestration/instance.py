"""Where a project's run history lives."""

import errno
import logging
import os
import re
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import dagster as dg
import sqlalchemy as sa
import yaml
from filelock import FileLock

from etl_assets.engines.tls_urls import verifying
from etl_assets.errors import EtlError, ignoring
from etl_assets.orchestration import internals
from etl_assets.orchestration.internals.tables import follow_placement
from etl_assets.project import environment
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.secrets import protect_passwords, redact

POSTGRES = "DAGSTER_PG_URL"

_LOW_SPACE = 100 << 20
_FOLDERS_WITH_ROWS = ("history", "storage", "schedules")
_STORAGE_KEYS = {"storage", "run_storage", "event_log_storage", "schedule_storage"}
_DEFAULTS = {
    "instance_class": {
        "module": "etl_assets.orchestration.internals.lean_events",
        "class": "LeanInstance",
    },
    "telemetry": {"enabled": False},
    "nux": {"enabled": False},
    "python_logs": {"python_log_level": "INFO"},
    "retention": {"sensor": {"purge_after_days": {"skipped": 1, "failure": 30, "success": 90}}},
}
# Dagster's capture of standard output starts four more processes for each run.
_NO_CAPTURE = {
    "module": "dagster._core.storage.noop_compute_log_manager",
    "class": "NoOpComputeLogManager",
}

# Without a dagster.yaml our defaults apply, which is no cause for a warning.
logging.getLogger("dagster").addFilter(
    lambda record: not str(record.msg).startswith("No dagster instance configuration file")
)


class RunHistoryError(EtlError):
    """Dagster's storage has failed, so no report can say so."""


def prepare(project: ProjectSpec) -> Path:
    """Set the variables that Dagster's processes read, and return its home."""
    variables = environment.variables(project.folder)
    os.environ["DAGSTER_DISABLE_TELEMETRY"] = "1"
    if url := variables.get(POSTGRES):
        protect_passwords(url)
        # dagster-postgres works with psycopg2 only, which SQLAlchemy no longer assumes.
        url = re.sub(r"^postgres(ql)?(\+\w+)?:", "postgresql+psycopg2:", url)
        if re.search(r"\?.*(ssl|tls)", url, re.IGNORECASE):
            url = verifying(sa.make_url(url), POSTGRES).render_as_string(hide_password=False)
        os.environ[POSTGRES] = url
    stated = variables.get("DAGSTER_HOME")
    home = Path(stated).expanduser().absolute() if stated else project.folder / ".etl-assets"
    top = home
    if name := project.origin.environment:  # Nothing of its runs may count for production.
        home = home / "environments" / name
    if odd := re.search(r"\?|%[\da-fA-F]{2}", str(home)):  # Dagster pastes it into a URL.
        raise EtlError(f"Cannot keep run history in a path with {odd[0]} in it. Set DAGSTER_HOME.")
    try:
        home.mkdir(parents=True, exist_ok=True)
        if not stated and not (home / ".gitignore").exists():
            (home / ".gitignore").write_text("*\n")
        # A stated home may hold much else, so there only the folders with sample rows are closed.
        private = [home / name for name in _FOLDERS_WITH_ROWS] if stated else [top]
        for folder in private:
            folder.mkdir(mode=0o770, exist_ok=True)
            close_to_others(folder)
    except OSError as error:
        message = f"Cannot keep run history in {home}: {error.strerror}. Set DAGSTER_HOME."
        raise RunHistoryError(message) from None
    with ignoring(EtlError, OSError, during="closing .env"):  # It may be missing, or mounted.
        close_to_others(project.folder / ".env")
    return home


def close_history(instance: dg.DagsterInstance, run_id: str) -> None:
    """Close what a run's sample rows go into, also in an instance that we have not set up."""
    private = [Path(internals.folder_of(instance), name) for name in _FOLDERS_WITH_ROWS]
    folder = internals.event_folder(instance)
    if folder and set(private).isdisjoint(Path(folder).parents):  # It may hold much else.
        names = ("index", "event_log", run_id)
        private += [Path(folder, f"{name}.db{end}") for name in names for end in ("", "-wal")]
    for path in private:
        with suppress(FileNotFoundError):
            close_to_others(path)


def close_to_others(path: Path) -> None:
    """Take all rights to a file or folder from other users. Stop if they stay open.

    A group keeps its rights where it may write, which is how a team shares a service's files.
    """
    mode = stat.S_IMODE(path.stat().st_mode)
    closed = mode & ~stat.S_IRWXO
    if not mode & stat.S_IWGRP:
        closed &= ~stat.S_IRWXG
    if closed == mode:
        return
    try:
        path.chmod(closed)
    except OSError as error:
        if mode & stat.S_IRWXO:
            cause = f"{path} is open to every user of this machine ({error.strerror})."
            raise EtlError.value_free(f"{cause} As its owner, run: chmod o= {path}") from None


@contextmanager
def opened(project: ProjectSpec, *, capture_output: bool = False) -> Iterator[dg.DagsterInstance]:
    """Open the project's run history, with our defaults for what dagster.yaml leaves unset."""
    home = prepare(project)
    stated = _stated(home / "dagster.yaml")
    settings: dict[str, Any] = _DEFAULTS | ({} if capture_output else {"compute_logs": _NO_CAPTURE})
    if not _STORAGE_KEYS & stated:
        settings["storage"] = _storage(home, is_local=bool(project.environment))
    if "run_coordinator" not in stated:
        settings["run_queue"] = {"dequeue_interval_seconds": 1}  # Dagster's default is 5.
    overrides = {key: value for key, value in settings.items() if key not in stated}
    try:
        with FileLock(home / "opening.lock"):  # The first use sets the files up.
            instance = internals.instance_in(str(home), overrides)
    except Exception as error:
        raise _failure("open", home, error.__cause__ or error) from None
    try:
        with instance:
            follow_placement(instance, project)
            yield instance
    except Exception as error:
        if isinstance(error, EtlError) or not (cause := _storage_error(error)):
            raise
        raise _failure("write", home, cause) from None


def _storage_error(error: BaseException | None) -> BaseException | None:
    """Find a storage failure in an error's chain. The steps' own are EtlErrors by now."""
    while error:
        if isinstance(error, sa.exc.DBAPIError):
            return error.orig
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            return error
        error = error.__cause__ or error.__context__
    return None


def _failure(verb: str, home: Path, cause: BaseException) -> RunHistoryError:
    place = f"{POSTGRES} or {home}" if os.environ.get(POSTGRES) else home
    free = shutil.disk_usage(home).free
    space = f" Its disk has {free >> 20} MB free." if free < _LOW_SPACE else ""
    said = redact(" ".join(str(cause).split())).rstrip(".")
    return RunHistoryError(f"Cannot {verb} the run history in {place}: {said}.{space}")


def _stated(file: Path) -> set[str]:
    try:
        return set(yaml.safe_load(file.read_bytes()) or ()) if file.exists() else set()
    except (yaml.YAMLError, TypeError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{file}:{mark.line + 1}" if mark else file
        raise EtlError(f"{place}: Dagster's settings are not a YAML mapping.") from None


def _storage(home: Path, *, is_local: bool = False) -> dict[str, Any]:
    if os.environ.get(POSTGRES) and not is_local:
        return {"postgres": {"postgres_url": {"env": POSTGRES}}}
    kept = {"module": "etl_assets.orchestration.internals.storage", "class": "KeptSqliteStorage"}
    return {"custom": kept | {"config": {"base_dir": str(home)}}}
