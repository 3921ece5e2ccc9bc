"""`init --from dbt_project.yml`: the keys for a dbt project, with its profile's connection.

It reads the profile by itself, so that it works before dbt's interpreter is known.
"""

import json
import os
import re
import shutil
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import quote

import yaml

from etl_assets.errors import ProjectError
from etl_assets.project.dbt.parsing import ENV_VAR, PROJECT_FILE, profiles_file
from etl_assets.project.dbt.steps import DIALECTS
from etl_assets.project.model.dbt import Dbt

_PASSWORD = "WAREHOUSE_PASSWORD"
_VARIABLE = re.compile(rf"\{{\{{\s*{ENV_VAR.pattern}\s*(?:\|\s*\w+\s*)*\}}\}}")
_OPTIONS = ("sslmode", "sslcert", "sslkey", "sslrootcert")


@dataclass
class DbtProposal:
    """What `init` writes for a dbt project."""

    keys: str = ""
    secrets: dict[str, str] = field(default_factory=dict)
    """The variables for `.env`."""
    advice: list[str] = field(default_factory=list)
    """What is left for the user to set."""


def dbt_project_at(source: str) -> Path | None:
    """Give the folder of the dbt project that a path names, if it names one."""
    path = Path(source)
    if path.name == PROJECT_FILE:
        return path.parent
    return path if (path / PROJECT_FILE).is_file() else None


def propose(project: Path, folder: Path) -> DbtProposal:
    """Word the keys of a project in `folder` for this dbt project."""
    found, profiles = (
        DbtProposal(),
        profiles_file(Dbt(project=str(project)), Path.cwd(), os.environ),
    )
    name = _now(_read(project / PROJECT_FILE).get("profile"))
    profile = _read(profiles).get(name)
    try:
        output = profile["outputs"][_now(profile.get("target", "default"))]  # type: ignore[index, union-attr]
    except (KeyError, TypeError, AttributeError):
        raise ProjectError(f'{profiles} has no profile "{name}" with a default target.') from None
    if (adapter := _now(output.get("type"))) not in DIALECTS:
        raise ProjectError(f"dbt's {adapter} adapter is not supported, only {', '.join(DIALECTS)}.")
    if adapter == "duckdb":
        url, dialect, usual = _file_url(output, project, folder, found), "duckdb", "main"
    else:
        url, dialect, usual = _url(output, found), "postgresql", "public"
    schema = _translated(output.get("schema", usual))
    lines = [
        "connections:",
        "  warehouse:",
        f"    url: {json.dumps(url)}",
        f"    dialect: {dialect}",
    ]
    lines += [f"    schema: {json.dumps(schema)}"] if "{{" not in schema else []
    keys = {"project": os.path.relpath(project.resolve(), folder.resolve())}
    if profiles.parent not in (project.resolve(), Path.home() / ".dbt"):
        keys["profiles_dir"] = os.path.relpath(profiles.parent, folder.resolve())
    if python := _interpreter(project, found):
        keys["python"] = python
    lines += ["", "dbt:", *(f"  {key}: {json.dumps(value)}" for key, value in keys.items())]
    found.keys = "\n".join(lines) + "\n"
    return found


def _read(file: Path) -> dict[str, Any]:
    try:
        data = yaml.safe_load(file.read_text(encoding="utf-8"))
    except OSError as error:
        advice = "" if file.name == PROJECT_FILE else " Set DBT_PROFILES_DIR to its folder."
        raise ProjectError(f"Cannot read {file}: {error.strerror}.{advice}") from None
    except (yaml.YAMLError, ValueError):  # Its words may quote a password.
        data = None
    if not isinstance(data, dict):
        raise ProjectError(f"{file} is not valid YAML with keys and values.")
    return data


def _now(value: Any) -> str:
    """Give a setting as its variables make it now."""
    return _VARIABLE.sub(lambda match: os.environ.get(match[1], match[2] or ""), str(value))


def _translated(value: Any) -> str:
    """Write dbt's `env_var` as ${NAME}."""

    def reference(match: re.Match[str]) -> str:
        return f"${{{match[1]}}}" if match[2] is None else f"${{{match[1]}:-{match[2]}}}"

    return _VARIABLE.sub(reference, str(value))


def _escaped(value: Any) -> str:
    text = _translated(value)
    return text if "${" in text or "{{" in text else quote(text, safe="")


def _file_url(output: dict[str, Any], project: Path, folder: Path, found: DbtProposal) -> str:
    """Give the URL of a DuckDB profile's file, whose path starts from dbt's project."""
    stated = output.get("path", ":memory:")
    path = _translated(stated)
    if "{{" in path or "{%" in path:
        found.advice.append("Set WAREHOUSE_URL, in .env, to the database of dbt's profile.")
        return "${WAREHOUSE_URL}"
    if re.match(r":memory:|\w{2,}:", _now(stated)):
        raise ProjectError("The `path` in dbt's profile must be a local DuckDB file.")
    start = os.path.relpath(project.resolve(), folder.resolve())
    if Path(_now(stated)).is_absolute():
        start = ""
    return f"duckdb:///{Path(start, Path(path).expanduser())}"


def _url(output: dict[str, Any], found: DbtProposal) -> str:
    stated = output.get("password", output.get("pass")) or ""
    password = _translated(stated)
    # A URL takes a variable's value as it is, so one that needs escaping is stored escaped.
    if (
        password
        and "{{" not in password
        and ("${" not in password or _escaped(_now(stated)) != _now(stated))
    ):
        found.secrets[_PASSWORD], password = quote(_now(stated), safe=""), f"${{{_PASSWORD}}}"
    options = {key: _escaped(output[key]) for key in _OPTIONS if output.get(key)}
    if output.get("role"):
        options["options"] = f"-crole%3D{_escaped(output['role'])}"
    host, port = _translated(output.get("host", "localhost")), _translated(output.get("port", 5432))
    address = f"[{host}]:{port}" if ":" in host and "${" not in host else f"{host}:{port}"
    if host.startswith("/"):
        address, options = "", {"host": host, "port": port, **options}
    login = _escaped(output.get("user", "")) + (f":{password}" if password else "")
    database = _translated(output.get("dbname", output.get("database", "")))
    query = "&".join(f"{key}={value}" for key, value in options.items())
    url = f"postgresql://{login}@{address}/{database}{f'?{query}' if query else ''}"
    if "{{" in url or "{%" in url:
        found.advice.append("Set WAREHOUSE_URL, in .env, to the database of dbt's profile.")
        return "${WAREHOUSE_URL}"
    return url


def _interpreter(project: Path, found: DbtProposal) -> str | None:
    """Find an interpreter that has dbt. None is our own."""
    if find_spec("dbt") and find_spec("dbt.cli"):
        return None
    programs = [shutil.which("dbt"), *(project / name / "bin/dbt" for name in (".venv", "venv"))]
    for program in (Path(each).resolve() for each in programs if each):
        if program.exists() and program.with_name("python").exists():
            return f"${{DBT_PYTHON:-{program.with_name('python')}}}"
    if not os.environ.get("DBT_PYTHON"):
        found.advice.append("Set DBT_PYTHON, in .env, to the Python interpreter that has dbt.")
    return "${DBT_PYTHON}"
