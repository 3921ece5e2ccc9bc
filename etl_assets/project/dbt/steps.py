"""Adds a dbt project's nodes to a project's data, as tables, checks and tasks."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from etl_assets.errors import EtlError, ProjectError, suggestion
from etl_assets.project import environment
from etl_assets.project.dbt.gates import Gates
from etl_assets.project.dbt.parsing import manifest_of
from etl_assets.project.dbt_manifest import Manifest, Model, Place, Test
from etl_assets.project.document import Line, Origin
from etl_assets.project.model.checks import BUILT_IN, REBUILD, SHRINK
from etl_assets.project.model.dbt import Dbt, DbtSource, DbtTask, DbtTest, names_of
from etl_assets.project.model.sources import REPEATED_FILE
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.project.types import Name
from etl_assets.project.values import Mistake
from etl_assets.registry import registry

START, END = "on-run-start", "on-run-end"
DIALECTS = {"postgres": "postgres", "duckdb": "duckdb"}
"""Our dialect for each of dbt's adapters that is supported."""
_USUAL_SCHEMAS = {"postgres": "public", "duckdb": "main"}
_ADDING_UP = ("checks", "descriptions", "reads", "after", "tags", "owners")
_OUR_KEYS = (
    *_ADDING_UP,
    *("description", "group", "ignore", "retry", "timeout", "key", "indexes", "mask"),
    *("allow_empty", "optional", "lock_wait", "publish", "forward_only", "hold", "versions"),
    "review",
)
"""The keys that `tables` may give to a dbt model. dbt's own project decides the others."""
_RESERVED = (*BUILT_IN, REBUILD, SHRINK, REPEATED_FILE, "review")


def parsed(origin: Origin, data: Any) -> Origin:
    """Give the origin its dbt project, if the data names one. A wrong key is left to `checked`."""
    if not (isinstance(data, dict) and data.get("dbt")):
        return origin
    try:
        spec = Dbt.model_validate(data["dbt"])
    except ValidationError:
        return origin
    try:
        return replace(origin, dbt=manifest_of(spec, origin.folder))
    except EtlError as error:
        raise ProjectError(origin.locate(("dbt",), str(error))) from None


def expanded(origin: Origin, data: Any) -> tuple[Origin, Any]:
    """Add the steps of the origin's dbt project to the data, and locate each in its own file."""
    if not origin.dbt:
        return origin, data
    sections = (data.get(key) or {} for key in ("tables", "tasks", "connections", "defaults"))
    if not all(isinstance(section, dict) for section in sections):
        return origin, data
    try:
        steps = _Steps(origin, origin.dbt, data)
        steps.add_all()
    except Mistake as mistake:
        raise ProjectError(origin.locate(mistake.at, str(mistake))) from None
    document = replace(origin.document, lines=steps.lines | origin.document.lines)
    return replace(origin, document=document), data | {"tables": steps.tables, "tasks": steps.tasks}


def mistakes(project: ProjectSpec) -> Iterator[Mistake]:
    """Yield what is wrong between a project's connection and its dbt project."""
    manifest, home = project.origin.dbt, project.target or next(iter(project.connections))
    if not manifest or home not in project.connections:
        return
    if project.dialect_of(home).name not in ("", DIALECTS[manifest.adapter]):
        message = f"its profile is for {manifest.adapter}, and the connection {home} is not."
        yield Mistake(f"{message} They must lead to the same database.", "dbt")
    elif project.connections[home].engine == "generic":
        yield Mistake("dbt's models cannot be built by the generic engine.", "dbt")


class _Steps:
    """A project's tables and tasks, while those of its dbt project join them."""

    def __init__(self, origin: Origin, manifest: Manifest, data: Mapping[str, Any]) -> None:
        self._origin, self._manifest, self._data = origin, manifest, data
        self._spec = Dbt.model_validate(data["dbt"])
        self._folder = origin.folder / environment.resolve(self._spec.project, origin.folder)
        self.tables: dict[str, Any] = dict(data.get("tables") or {})
        self.tasks: dict[str, Any] = dict(data.get("tasks") or {})
        self.lines: dict[Any, Line] = {}
        self._first = [START] if START in manifest.hooks else []
        self._own: list[str] = []
        self._tests_before: dict[str, list[str]] = {}
        """The tests that are tasks, by the id of each model that waits for them."""

    def add_all(self) -> None:
        manifest, unchecked = self._manifest, self._unchecked()
        checks: dict[str, list[Test]] = {}
        gates = Gates(manifest.models, unchecked, dict(self._loaded()))
        loose: dict[str, Test] = {}
        model_names = [model.name for model in manifest.models.values()]
        for test in manifest.tests:
            gated = [] if test.name in self._spec.unchecked else gates.of(test)
            if not gated:
                name = _free(test.name, {*self.tables, *self.tasks, *model_names, *loose})
                loose[name] = test
                for id in gates.readers(test):  # As in dbt, a failure stops them.
                    self._tests_before.setdefault(id, []).append(name)
            for name in gated:
                checks.setdefault(name, []).append(test)
        self._add_hook(START, [])
        for id, model in manifest.models.items():
            if id in unchecked:
                keys = {"writes": names_of([model.place]), **self._shown(model)}
                self._add_task(model.name, model, keys)
            else:
                self._add_table(model, checks.pop(model.name, []))
        for name, tests in checks.items():  # They are dbt's sources.
            keys = self.tables[name]
            if isinstance(own := keys.get("checks") or {}, dict):
                self.tables[name] = keys | {"checks": own | _checks(tests, own)}
        for name, test in loose.items():
            self._add_task(name, test, {"description": test.description or None, "group": "dbt"})
        self._add_hook(END, self._own)

    def _unchecked(self) -> set[str]:
        """Find the models that are listed as unchecked, and refuse others that need to be."""
        manifest, listed = self._manifest, self._spec.unchecked
        if manifest.adapter not in DIALECTS:
            supported = ", ".join(DIALECTS)
            raise Mistake(
                f"dbt's {manifest.adapter} adapter is not supported, only {supported}.", "dbt"
            )
        if manifest.unsupported:
            lines = "".join(f"\n  {each}" for each in manifest.unsupported)
            raise Mistake(
                f"these need dbt to open the database by itself, which it does not here:{lines}\n"
                "Choose a `target` without them, or leave such models to dbt with `exclude`.",
                "dbt",
            )
        ids = {model.name: id for id, model in manifest.models.items()}
        known = [*ids, *(test.name for test in manifest.tests)]
        for name in listed:
            if name not in known:
                raise Mistake(f'no model "{name}". {suggestion(name, known)}', "dbt", "unchecked")
        refused = [m for m in manifest.models.values() if m.refusal and m.name not in listed]
        if refused:
            lines = "".join(f"\n  {each.name} ({each.file}) {each.refusal}." for each in refused)
            names = ", ".join([*listed, *(each.name for each in refused)])
            raise Mistake(
                f"these cannot be tested before they are published:{lines}\n"
                f"To have dbt run them all the same, say unchecked: [{names}]",
                "dbt",
            )
        return {ids[name] for name in listed if name in ids}

    def _loaded(self) -> Iterator[tuple[Place, str]]:
        """Yield the place and the name of each table that the project loads into dbt's database."""
        connections = self._data.get("connections") or {}
        home = self._data.get("target") or next(iter(connections), None)
        stated, usual = connections.get(home), _USUAL_SCHEMAS[self._manifest.adapter]
        if isinstance(stated, dict) and isinstance(stated.get("schema"), str):
            with suppress(EtlError):
                usual = environment.resolve(stated["schema"], self._origin.folder)
        for name, keys in self.tables.items():
            if _has_source(keys) and keys.get("connection") in (None, home):
                table = Name.parse(name)
                yield ((table.schema or usual).lower(), table.table.lower()), name

    def _after(self, node: Model | Test) -> list[str]:
        return [*self._first, *self._tests_before.get(node.id, ())]

    def _shown(self, model: Model) -> dict[str, Any]:
        keys = {"group": model.group, "owners": model.owners, "tags": model.tags}
        return keys | {"description": model.description or None}

    def _add_table(self, model: Model, tests: list[Test]) -> None:
        stated = self._our_keys(model.name)
        keys: dict[str, Any] = self._shown(model) | {
            "source": DbtSource(dbt=model.digest, node=model),
            "view": model.materialized == "view",
            "reads": names_of(list(model.parents.values())),
            "after": self._after(model),
            "allow_empty": True,
            "forward_only": model.full_refresh is False,
            "descriptions": model.columns,
        }
        keys["checks"] = _checks(tests, stated.get("checks") or {})
        for key, value in stated.items():
            if key not in _ADDING_UP:
                keys[key] = value
            elif isinstance(keys[key], dict):
                keys[key] = keys[key] | value if isinstance(value, dict) else value
            else:
                keys[key] = [*keys[key], *(value if isinstance(value, list) else [value])]
        self.tables[model.name] = keys
        self._locate("tables", model.name, model.file)

    def _our_keys(self, name: str) -> dict[str, Any]:
        """Give what `tables` says about a model, less the `defaults` that it cannot take."""
        stated, defaults = self.tables.get(name) or {}, self._data.get("defaults") or {}
        if not isinstance(stated, dict):
            raise Mistake("expected keys and values.", "tables", name)
        if _has_source(stated):
            message = "dbt has a model of this name. Name this table with its schema, as raw.NAME."
            raise Mistake(message, "tables", name)
        found = {}
        for key, value in stated.items():
            if key in _OUR_KEYS and value is not None:
                found[key] = value
            elif value is not None and value != defaults.get(key):
                message = f'a dbt model takes no "{key}" here. {suggestion(key, _OUR_KEYS)}'
                raise Mistake(message, "tables", name, key)
        return found

    def _add_task(self, name: str, node: Model | Test, keys: dict[str, Any]) -> None:
        self._require_free(name)
        reads = names_of(list(node.parents.values()))
        self.tasks[name] = DbtTask(
            dbt=node.id, reads=reads, after=self._after(node), retry_safe=True, **keys
        )
        self._locate("tasks", name, node.file)

    def _add_hook(self, name: str, after: list[str]) -> None:
        if name in self._manifest.hooks:
            self._require_free(name)
            said = f"dbt's `{name}`:\n\n```sql\n{self._manifest.hooks[name]}\n```"
            self.tasks[name] = DbtTask(
                dbt=name, after=list(after), group="dbt", description=said, retry_safe=True
            )
            self._locate("tasks", name, "dbt_project.yml")

    def _require_free(self, name: str) -> None:
        for section, steps in (("tables", self.tables), ("tasks", self.tasks)):
            if name in steps:
                raise Mistake("dbt runs a task of this name, which takes no keys.", section, name)

    def _locate(self, section: str, name: str, file: str) -> None:
        self._own.append(name)
        self.lines[section, name] = Line(Path(self._folder, file), 1)


def _has_source(keys: Any) -> bool:
    source = keys.get("source") if isinstance(keys, dict) else None
    return isinstance(source, dict) and not source.keys().isdisjoint(registry().sources)


def _checks(tests: list[Test], taken: Collection[str]) -> dict[str, DbtTest]:
    found: dict[str, DbtTest] = {}
    for test in tests:
        name = _free(test.name, {*_RESERVED, *taken, *found})
        found[name] = DbtTest(dbt_test=test.digest, level=test.level, node=test)
    return found


def _free(name: str, taken: Collection[str]) -> str:
    while name in taken:
        name += "_test"
    return name
