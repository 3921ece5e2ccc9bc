"""Has dbt parse its project, and keeps what that found until a file or a variable changes."""

import hashlib
import json
import os
import re
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import yaml

from etl_assets.errors import EtlError, ignoring
from etl_assets.project import environment
from etl_assets.project.dbt import process
from etl_assets.project.dbt.process import Invocation
from etl_assets.project.dbt_manifest import Manifest
from etl_assets.project.model.dbt import Dbt
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.project.values import Quoted
from etl_assets.secrets import protect
from etl_assets.stopping import Stop

PROJECT_FILE, PROFILES_FILE = "dbt_project.yml", "profiles.yml"
ENV_VAR = re.compile(r"""env_var\(\s*['"](\w+)['"]\s*(?:,\s*['"]?([^'")]*)['"]?\s*)?\)""")
_LOGIN_KEYS = ("host", "port", "user", "password", "pass", "dbname", "database")
_QUIET = (
    *("--no-send-anonymous-usage-stats", "--no-version-check", "--no-write-json"),
    *("--no-use-colors", "--log-level", "none", "--log-level-file", "none"),
)
_SILENCED = {"DO_NOT_TRACK": "1", "DBT_SEND_ANONYMOUS_USAGE_STATS": "false"}
_REFUSED_VARIABLES = re.compile(
    r"DBT_(ENGINE_)?(FULL_REFRESH|EMPTY|SAMPLE|DEFER|EVENT_TIME_START|EVENT_TIME_END|STORE_FAILURES)"
)

_invocations: dict[str, Invocation] = {}
"""The last one that was used, by its manifest's state."""


def manifest_of(spec: Dbt, folder: Path) -> Manifest:
    """Give the parsed project. dbt is started only if something has changed since it last was."""
    invocation = invocation_of(spec, folder)
    kept = invocation.log.with_name("manifest.json")
    with suppress(OSError, msgspec.MsgspecError):
        manifest = msgspec.json.decode(kept.read_bytes(), type=Manifest)
        if manifest.state == state_of(invocation, manifest.watched, manifest.variables):
            return manifest
    from etl_assets.project.dbt.nodes import summarized  # Jinja is slow to import.

    began, unknown_state = time.time_ns(), uuid.uuid4().hex
    with process.linked(invocation, unknown_state, Stop()) as link:
        found = link.ask("describe")
        profiles = profiles_file(spec, folder, invocation.variables)
        unset = _unset_logins(profiles, environment.variables(folder))
        manifest = summarized(found, invocation.variables, [str(profiles), *_own_code()], unset)
        state = state_of(invocation, manifest.watched, manifest.variables)
        manifest = msgspec.structs.replace(manifest, state=state)
        process.relabel(unknown_state, state)
    if not any(began < changed < time.time_ns() for _, _, changed in _files(manifest.watched)):
        with ignoring(OSError, during="keeping the parsed dbt project"):
            with tempfile.NamedTemporaryFile(dir=kept.parent, delete=False) as draft:
                draft.write(msgspec.json.encode(manifest))
            Path(draft.name).replace(kept)
    return manifest


def warm_up(project: ProjectSpec) -> None:
    """Have dbt start, if the project has it, while the run's own imports go on."""
    if project.dbt and (manifest := project.origin.dbt):
        with ignoring(EtlError, during="starting dbt early"):  # Its first step will tell.
            process.warm_up(invocation_for(project.dbt, project.folder, manifest), manifest.state)


def invocation_for(spec: Dbt, folder: Path, manifest: Manifest) -> Invocation:
    """Give the way to a process that has parsed just this manifest."""
    if manifest.state in _invocations and process.is_running(manifest.state):
        return _invocations[manifest.state]
    invocation = invocation_of(spec, folder)
    is_current = manifest.state == state_of(invocation, manifest.watched, manifest.variables)
    if not (is_current or process.is_running(manifest.state)):
        raise EtlError.value_free("the dbt project has changed since it was read. Run it again.")
    _invocations.clear()
    return _invocations.setdefault(manifest.state, invocation)


def invocation_of(spec: Dbt, folder: Path) -> Invocation:
    """Work out how dbt is started. It writes nothing into its own project."""
    project, variables = _path(spec.project, folder), environment.variables(folder)
    project = project.parent if project.name == PROJECT_FILE else project
    if not (project / PROJECT_FILE).is_file():
        raise EtlError.value_free(f"there is no {project / PROJECT_FILE}.")
    for name, value in variables.items():
        if _REFUSED_VARIABLES.fullmatch(name) and value.lower() not in ("", "0", "false"):
            raise EtlError.value_free(f"{name} is set, which we could not honour. Unset it.")
        if name.startswith("DBT_ENV_SECRET"):
            protect(value)
    profiles = profiles_file(spec, folder, variables)
    arguments = ["--project-dir", str(project), "--profiles-dir", str(profiles.parent), *_QUIET]
    if spec.target:
        arguments += ["--target", environment.resolve(spec.target, folder)]
    if spec.vars:
        arguments += ["--vars", yaml.safe_dump(with_types(spec.vars, folder))]
    for option, terms in (("--select", spec.select), ("--exclude", spec.exclude)):
        arguments += [option, *terms] if terms else []
    python = environment.resolve(spec.python or sys.executable, folder)
    python = str(folder / Path(python).expanduser()) if os.sep in python else python
    home = _home(folder, f"{project} {python}")
    arguments += ["--target-path", str(home), "--log-path", str(home)]
    # Parsing needs no login, so `validate` works where the secrets are not set.
    variables |= dict.fromkeys(_unset_logins(profiles, variables), "0") | _SILENCED
    return Invocation(python, project, arguments, variables, home / "process.log")


def profiles_file(spec: Dbt, folder: Path, variables: Mapping[str, str]) -> Path:
    """Find profiles.yml where dbt would."""
    if spec.profiles_dir:
        return _path(spec.profiles_dir, folder) / PROFILES_FILE
    project = _path(spec.project, folder)
    project = project.parent if project.name == PROJECT_FILE else project
    if stated := variables.get("DBT_ENGINE_PROFILES_DIR") or variables.get("DBT_PROFILES_DIR"):
        return project / stated / PROFILES_FILE
    own = project / PROFILES_FILE
    return own if own.exists() else Path.home() / ".dbt" / PROFILES_FILE


def with_types(value: Any, folder: Path | None = None) -> Any:
    """Give our reader's texts the types that dbt's would. With a `folder`, fill in variables."""
    if isinstance(value, dict):
        return {str(key): with_types(each, folder) for key, each in value.items()}
    if isinstance(value, list):
        return [with_types(each, folder) for each in value]
    if not isinstance(value, str):
        return value
    text = str(environment.resolve(value, folder) if folder else value)
    with suppress(yaml.YAMLError, ValueError):
        if not (isinstance(value, Quoted) or isinstance(yaml.safe_load(text), str | dict | list)):
            return yaml.safe_load(text)
    return text


def state_of(invocation: Invocation, watched: Sequence[str], variables: Sequence[str]) -> str:
    """Hash all that decides what dbt would parse now."""
    known = invocation.variables
    names = sorted({*variables, *(name for name in known if name.startswith("DBT_"))})
    values = [(name, known.get(name)) for name in names]
    parts = [invocation.python, invocation.arguments, values, sorted(_files(watched))]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def _files(paths: Sequence[str]) -> Iterator[tuple[str, int, int]]:
    """Yield each file at or below these paths, with its size and the time of its last change."""
    for path in paths:
        walk = os.walk(path, followlinks=True)
        for file in [path, *(f"{top}/{name}" for top, _, names in walk for name in names)]:
            with suppress(OSError):
                if (found := Path(file).stat()) and not Path(file).is_dir():
                    yield file, found.st_size, found.st_ctime_ns


def _own_code() -> list[str]:
    """List the modules that make a Manifest, so that an upgrade of ours parses anew."""
    return [str(file) for file in Path(__file__).parent.glob("*.py")]


def _unset_logins(profiles: Path, variables: Mapping[str, str]) -> list[str]:
    """Name the variables without a default that the profiles need to log in, and are not set."""
    names = []
    with suppress(OSError, ValueError, AttributeError, yaml.YAMLError):  # dbt says what is wrong.
        for profile in yaml.safe_load(profiles.read_text(encoding="utf-8")).values():
            for output in profile.get("outputs", {}).values():
                text = " ".join(str(output.get(key, "")) for key in _LOGIN_KEYS)
                names += [match[1] for match in ENV_VAR.finditer(text) if match[2] is None]
    return [name for name in names if name not in variables]


def _path(text: str, folder: Path) -> Path:
    return (folder / Path(environment.resolve(text, folder)).expanduser()).resolve()


def _home(folder: Path, label: str) -> Path:
    """Make the folder for what is parsed: beside the run history, unless we may not write there."""
    name = f"dbt-{hashlib.sha256(label.encode()).hexdigest()[:8]}"
    try:
        top = folder / ".etl-assets"
        top.mkdir(mode=0o770, exist_ok=True)
        if not (top / ".gitignore").exists():
            (top / ".gitignore").write_text("*\n")
        (top / name).mkdir(mode=0o770, exist_ok=True)
        if os.access(top / name, os.W_OK):
            return top / name
    except OSError:
        pass
    home = process.private_folder() / name
    home.mkdir(exist_ok=True)
    return home
