"""`init`: a new project, from the example, from a file, a database or a dbt project."""

import json
import re
import shutil
from pathlib import Path

from etl_assets.api import dbt_scaffold
from etl_assets.errors import ProjectError
from etl_assets.project.model.stores import KEYS_BY_SCHEME, scheme_of, without_credentials
from etl_assets.project.reading.lock_file import FILE_NAME as LOCK_FILE
from etl_assets.project.reading.reader import FILE_NAME
from etl_assets.project.reading.schema import json_schema

EXAMPLE = Path(__file__).parents[1] / "example"
_LEFT_BY_RUNS = shutil.ignore_patterns("__pycache__", ".etl-assets", "warehouse.db*", "out")
_SCHEMA = "etl.schema.json"
_FILE_STARTS = {"sqlite": rb"SQLite format 3\0", "duckdb": rb"(?s).{8}DUCK[\0-\x7f]\0"}
_HEAD = f"""# yaml-language-server: $schema={_SCHEMA}
name: %s
retention: {{runs: 90d}}   # Without it, runs and their logs are kept for good.
"""
_WAREHOUSE = """connections:
  warehouse: ${WAREHOUSE_URL:-sqlite:///warehouse.db}
"""
_COPY = """  source: ${SOURCE_URL}   # in .env

copies:
  source:
    from: source
    together: true
"""


def write_example(folder: Path) -> None:
    present = [entry.name for entry in EXAMPLE.iterdir()]
    _require_free(folder, *sorted(set(present) - _LEFT_BY_RUNS(EXAMPLE, present)))
    shutil.copytree(EXAMPLE, folder, ignore=_LEFT_BY_RUNS, dirs_exist_ok=True)
    _write_extras(folder)


def database_url(source: str) -> str | None:
    """Return a database's URL, with a file's path made absolute, or None for a file of rows."""
    if scheme_of(source) not in (None, *KEYS_BY_SCHEME):
        scheme, _, path = source.partition(":///")
        return f"{scheme}:///{Path(path).absolute()}" if scheme in _FILE_STARTS else source
    if not Path(source).is_file():
        return None
    with Path(source).open("rb") as file:
        start = file.read(16)
    for scheme, pattern in _FILE_STARTS.items():
        if re.match(pattern, start):
            return database_url(f"{scheme}:///{source}")
    return None


def write_for_file(folder: Path, source: str, encoding: str) -> None:
    from etl_assets.sources.inspect import propose_at

    _require_free(folder, FILE_NAME)
    if scheme_of(source) and without_credentials(source).partition("?")[0] != source:
        raise ProjectError("The URL may hold a secret. Make it one of `stores`, and use `inspect`.")
    proposal = propose_at(source, folder.absolute(), encoding, None)
    _write_project(folder, f"\n{proposal.text}")


def write_for_database(folder: Path, url: str) -> None:
    """Write a project that copies a database, if its tables are found. The URL goes in `.env`."""
    from dotenv import set_key

    from etl_assets.features.copies.discover import discover
    from etl_assets.project.reading.reader import read_project

    _require_free(folder, FILE_NAME, LOCK_FILE, ".env")
    before = set(folder.iterdir()) if folder.is_dir() else None
    try:
        _write_project(folder, _COPY)
        (folder / ".env").touch(0o600)
        set_key(folder / ".env", "SOURCE_URL", url)
        discover(read_project(folder, is_locked=False))
    except BaseException:
        for made in set(folder.iterdir()) - (before or set()):
            made.unlink()
        if before is None:
            folder.rmdir()
        raise


def write_for_dbt(folder: Path, project: Path) -> list[str]:
    """Write a project that runs a dbt project. Returns what is left for the user to set."""
    from dotenv import set_key

    _require_free(folder, FILE_NAME)
    proposal = dbt_scaffold.propose(project, folder)
    _write_project(folder, proposal.keys, connection="")
    for name, value in proposal.secrets.items():
        (folder / ".env").touch(0o600)
        set_key(folder / ".env", name, value)
    if proposal.secrets and ".env" not in (folder / ".gitignore").read_text().split():
        return [*proposal.advice, "Add .env to .gitignore: it holds the database's password."]
    return proposal.advice


def _require_free(folder: Path, *names: str) -> None:
    if taken := [name for name in (*names, _SCHEMA) if (folder / name).exists()]:
        raise ProjectError(f"{folder} has {', '.join(taken)} already. Choose another folder.")


def _write_project(folder: Path, rest: str, connection: str = _WAREHOUSE) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    name = re.sub(r"\W+", "_", folder.resolve().name).strip("_") or "project"
    (folder / FILE_NAME).write_text(_HEAD % json.dumps(name) + connection + rest, encoding="utf-8")
    _write_extras(folder)


def _write_extras(folder: Path) -> None:
    (folder / _SCHEMA).write_text(json.dumps(json_schema(), indent=1) + "\n")
    if not (folder / ".gitignore").exists():
        (folder / ".gitignore").write_text(".env\n__pycache__/\nout/\nwarehouse.*db*\n")
