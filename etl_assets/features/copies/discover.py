"""Finds the tables of each copy in its source's catalog, and writes them to `etl.lock`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from etl_assets.engines import Engine, connect
from etl_assets.engines.catalog import SourceTable
from etl_assets.engines.names import PREFIX
from etl_assets.errors import EtlError, ProjectError, ignoring
from etl_assets.project.model.copies import matches
from etl_assets.project.model.masks import looks_personal
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.project.model.steps import Step
from etl_assets.project.model.table_source import TableSource, spell_name
from etl_assets.project.reading import lock_file
from etl_assets.project.reading.copied_tables import collision
from etl_assets.project.reading.lock_file import LockedCopy
from etl_assets.project.types import Name

_CHANGES = re.compile(r"updat|modif|chang|edit|version|revision", re.IGNORECASE)
_USUAL_MAX_NAME = 128


@dataclass(frozen=True)
class DiscoveredTable:
    """One table of a copy."""

    source: str
    name: str
    """Of its copy."""
    key: list[str]
    cursors: list[str]
    """Columns whose name and type suggest that they grow with each change of a row."""
    personal: list[str]
    """Columns whose name suggests personal data."""


@dataclass
class Discovery:
    """What `discover` found for one copy."""

    tables: list[DiscoveredTable] = field(default_factory=list)
    added: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    """Their copies stay in the database."""
    warnings: list[str] = field(default_factory=list)


def discover(project: ProjectSpec) -> dict[str, Discovery]:
    """Find each copy's tables, and write etl.lock unless a name cannot be used."""
    if not project.copies:
        raise ProjectError("The project has no `copies`, so there is nothing to discover.")
    before: dict[str, LockedCopy] = {}
    with ignoring(ProjectError, during="reading the lock file that is replaced"):
        before = lock_file.read(project.folder)
    taken = {n.lower(): f"{s.role}s.{n}" for n, s in _declared(project).items()}
    found, locks, problems = {}, {}, []
    for label, copy in project.copies.items():
        result = found[label] = Discovery()
        with connect(project, copy.from_, read_only=True) as engine, engine.session.snapshot():
            usual, listed = engine.session.default_schema, engine.catalog.source_names()
            for name in _matching(project, label, engine, listed):
                if not (table := engine.catalog.describe_source(engine.catalog.qualified(name))):
                    continue
                text, own = spell_name(name), copy.name_of(name, usual)
                personal = list(filter(looks_personal, table.columns))
                result.tables.append(
                    DiscoveredTable(text, own, [*table.key], _cursors(table), personal)
                )
                if table.hides_rows:
                    result.warnings.append(f"{text} has row security, which may hide rows from us.")
                if copy.snapshot and not table.is_in_snapshot:
                    result.warnings.append(f"{text} is in no snapshot, so needs snapshot: false.")
                source = f"{copy.from_}:{text}"
                if (first := taken.setdefault(own.lower(), source)) != source:
                    problems.append(collision(first, source, own))
                problems += _unfit(project, label, name, usual, table)
        if not (names := [table.source for table in result.tables]):
            raise EtlError(
                f"no table of {copy.from_} matches the copy {label}. Check its `include` and "
                "`exclude`, and that our user may see the tables."
            )
        result.warnings += [
            f"nothing matches {pattern}."
            for pattern in copy.include
            if not any(matches(pattern, name, usual) for name in listed)
        ]
        earlier = before[label].tables if label in before else []
        result.added = sorted(set(names).difference(earlier))
        result.removed = sorted(set(earlier).difference(names))
        stated = copy.model_dump(by_alias=True, include={"from_", "include", "exclude"})
        locks[label] = LockedCopy.model_validate(
            stated | {"default_schema": usual, "tables": names}
        )
    if problems:
        raise EtlError("\n".join([f"{lock_file.FILE_NAME} is not written.", *problems]))
    lock_file.write(project.folder, locks)
    return found


def unlocked(project: ProjectSpec, label: str, engine: Engine) -> list[str]:
    """List the tables that match a copy now, and that etl.lock lacks."""
    sources = (project.tables[name].source for name in project.origin.copied)
    connection = project.copies[label].from_
    known = {s.table for s in sources if isinstance(s, TableSource) and s.connection == connection}
    names = map(spell_name, _matching(project, label, engine, engine.catalog.source_names()))
    return [name for name in names if name not in known]


def _declared(project: ProjectSpec) -> dict[str, Step]:
    return {name: s for name, s in project.steps.items() if name not in project.origin.copied}


def _target_of(project: ProjectSpec, label: str, own: dict[str, Any]) -> str:
    stated = own.get("connection") or project.copies[label].each.get("connection")
    return project.connection_named(
        str(stated or project.target or next(iter(project.connections)))
    )


def _matching(
    project: ProjectSpec, label: str, engine: Engine, listed: dict[Name, bool]
) -> list[Name]:
    """List a copy's tables, less those that the project writes, without the default schema."""
    copy, usual = project.copies[label], engine.session.default_schema

    def short(name: Name) -> Name:
        return Name(None if name.schema == usual else name.schema, name.table)

    def spellings(text: str) -> set[str]:
        return {text, str(short(Name.parse(text)))}

    names = [
        short(name)
        for name, is_implied in listed.items()
        if not name.table.startswith(PREFIX) and copy.takes(name, usual, is_implied=is_implied)
    ]
    tables = project.tables.items()
    written = {s for n, t in tables if project.connection_of(t) == copy.from_ for s in spellings(n)}
    if _target_of(project, label, {}) == copy.from_:
        written |= {s for n in names for s in spellings(copy.name_of(n, usual)) if s != str(n)}
    return sorted((name for name in names if str(name) not in written), key=str)


def _cursors(table: SourceTable) -> list[str]:
    return [
        column.name
        for column in table.columns.values()
        if column.type
        and (column.type.name.startswith("timestamp") or column.type.is_integer)
        and _CHANGES.search(column.name)
        and not re.search(r"(_by|_id)$", column.name, re.IGNORECASE)
    ]


def _unfit(
    project: ProjectSpec, label: str, name: Name, usual: str | None, table: SourceTable
) -> Iterator[str]:
    """Find the names that the target cannot take, by its dialect and without connecting."""
    copy = project.copies[label]
    own, keys = copy.name_of(name, usual), copy.tables.get(copy.label_of(name, usual) or "", {})
    source, home = f"{copy.from_}:{spell_name(name)}", _target_of(project, label, keys)
    dialect = project.dialect_of(home)
    most, unit = dialect.max_name or _USUAL_MAX_NAME, "bytes"
    unit = "characters" if dialect.names_in_characters else unit

    def is_long(text: str) -> bool:
        return len(text.encode() if unit == "bytes" else text) > most

    way = "Exclude it, or give it an `into` of its own under `tables`."
    if not re.fullmatch(r"(?!_etl_)[^.+:/]+(\.(?!_etl_)[^.+:/]+)?", own) or (
        "." in name.table and "into" not in keys
    ):
        yield f'{source} would be "{own}", but a name holds none of . + : / of its own. {way}'
    elif any(map(is_long, own.split(".") if dialect.has_schemas else [own])):
        yield f'{source} would be "{own}", which is longer than the {most} {unit} of {home}. {way}'
    keys = copy.each | keys
    if keys.get("columns") or keys.get("types"):  # They may have other names here.
        return
    without = (keys.get("source") or {}).get("without") or []
    without = [without] if isinstance(without, str) else without
    seen: dict[str, str] = {}
    way = "Leave it out with `without`, or rename it with `from` under `types`."
    for column in (column for column in table.columns if column not in without):
        first = seen.setdefault(column.lower(), column)
        if is_long(column):
            yield f'{source} has "{column}", longer than the {most} {unit} of {home}. {way}'
        elif first != column and not dialect.quotes_keep_case:
            yield f'{source} has "{first}" and "{column}", which are one name in {home}. {way}'
