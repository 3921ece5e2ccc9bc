"""A project that is stated in Python: as the text that YAML would hold, and as workers get it."""

import datetime as dt
import json
import re
import sys
from collections.abc import Callable, Mapping
from decimal import Decimal
from pathlib import Path, PurePath
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

import yaml

from etl_assets.errors import ProjectError
from etl_assets.project.dbt.parsing import with_types
from etl_assets.project.document import MAX_DEPTH, Document, Origin
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.project.reading.reader import validated
from etl_assets.project.values import Place, Quoted
from etl_assets.secrets import passwords_in

Functions = dict[str, Callable[..., Any]]


def build(keys: Mapping[str, Any], folder: Path, environment: str | None = None) -> ProjectSpec:
    functions: Functions = {}
    data = _stated(keys, (), functions)
    return validated(Origin(folder, Document(data), functions=functions, environment=environment))


def as_text(value: Any) -> str:
    """Spell one value, as it would be written in the project file or after --var."""
    if not isinstance(text := _stated(value, ("vars",), {}), str):
        raise ProjectError("A var is set to one value.")
    return str(text)


def _stated(value: Any, at: Place, functions: Functions) -> Any:
    """Spell a Python value as YAML would give it, so that both get the same fingerprint."""
    match value:
        case _ if len(at) > MAX_DEPTH:
            problem = f"nested more than {MAX_DEPTH} levels deep."
        case None:
            return value
        case str():
            return Quoted(value)
        case Mapping():
            return {str(k): _stated(v, (*at, str(k)), functions) for k, v in value.items()}
        case list() | tuple() | range() | set() | frozenset():
            items = [_stated(each, (*at, index), functions) for index, each in enumerate(value)]
            return sorted(items, key=str) if isinstance(value, set | frozenset) else items
        case bool():
            return str(value).lower()
        case Decimal():
            return f"{value:f}"
        case dt.timedelta():
            seconds = Decimal(value // dt.timedelta(microseconds=1)).scaleb(-6).normalize()
            return f"{seconds / 86400:f}d" if seconds % 86400 == 0 else f"{seconds:f}s"
        case dt.time() if not (value.second or value.microsecond):
            return value.isoformat("minutes")
        case int() | float() | dt.date() | dt.time() | PurePath() | UUID() | ZoneInfo():
            return str(value)
        case _ if callable(value) and at[-1] == "python":
            return _reference(value, functions)
        case _:
            problem = f"a value of type {type(value).__name__} cannot stand here."
    raise ProjectError(Origin(Path()).locate(at, problem))


def _reference(function: Callable[..., Any], functions: Functions) -> str:
    name = re.sub(r"\W", "", getattr(function, "__name__", type(function).__name__))
    reference = f"{_module_name(function)}:{name}"
    while functions.setdefault(reference, function) is not function:
        reference += "_"
    return reference


def _module_name(function: Callable[..., Any]) -> str:
    """Name a function's module, or its script, as another process would import it."""
    name = getattr(function, "__module__", None) or "python"
    if name in ("__main__", "__mp_main__") and hasattr(main := sys.modules[name], "__file__"):
        name = main.__spec__.name if main.__spec__ else Path(main.__file__ or "").stem
    return re.sub(r"[^\w.]", "_", name)


def packed(project: ProjectSpec, *, through_broker: bool) -> str:
    """Serialize a project for `unpacked`, or raise if a worker could not use it."""
    origin, roots = project.origin, []
    for reference, function in origin.functions.items():
        module, _, name = reference.partition(":")
        home = sys.modules.get(getattr(function, "__module__", ""))
        file = Path(getattr(home, "__file__", None) or "?")
        path = file.parent if file.stem == "__init__" else file.with_suffix("")
        if getattr(home, name, None) is not function or path.name != module.rpartition(".")[2]:
            raise ProjectError(
                f"Workers cannot import {reference}. Define it with def at the top level of a "
                "module or script whose name Python can import, or run with workers=1."
            )
        roots.append(str(path.absolute().parents[module.count(".")]))
    for name, connection in project.connections.items():
        if through_broker and any("${" not in each for each in passwords_in(connection.url)):
            raise ProjectError(
                f"The password of connection {name} would pass through the broker. Write its URL "
                "as ${VARIABLE}, and set that where the workers run."
            )
    # Workers send no alerts. They only mask those that users' code can find in the environment.
    typed = {name: var.model_dump() for name, var in project.vars.items()}  # JSON has no Quoted.
    pings = (job.ping or "" for job in project.jobs.values())
    urls = (*(route.url for route in project.alerts), *pings)
    data = origin.document.data | {
        "alerts": [url for url in urls if re.fullmatch(r"\$\{\w+\}", url)],
        "vars": typed,
        "jobs": {
            name: (job or {}) | {"ping": None}
            for name, job in (origin.document.data.get("jobs") or {}).items()
        },
    }
    if project.dbt:
        data["dbt"] = data["dbt"] | {"vars": yaml.safe_dump(with_types(project.dbt.vars))}
    return json.dumps([data, str(origin.folder), roots])


def unpacked(text: str, environment: str | None = None) -> ProjectSpec:
    data, folder, roots = json.loads(text)
    if data.get("dbt"):
        data["dbt"]["vars"] = _stated(yaml.safe_load(data["dbt"]["vars"]), ("dbt",), {})
    sys.path += [root for root in dict.fromkeys(roots) if root not in sys.path]
    return validated(Origin(Path(folder), Document(data), environment=environment))
