"""Finds the other tables that still need a file, which must then stay out of the archive."""

import glob
import os
import posixpath
import re
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from functools import cache
from urllib.parse import urlsplit

from etl_assets.errors import EtlError, ignoring
from etl_assets.ledger import Ledger
from etl_assets.ledger.files import FileRecord
from etl_assets.project.model.sources import DATE_CODE, FileSource
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.project.model.steps import Table
from etl_assets.project.model.stores import scheme_of
from etl_assets.run import Run


class OtherReaders:
    """The tables besides one that read files. It compares patterns, and lists no store."""

    def __init__(self, run: Run, own: Table) -> None:
        self._run, self._own, project = run, own, run.project
        self._patterns: list[tuple[Table, FileSource, list[str]]] = []
        for table in project.tables.values():
            if table.name != own.name and isinstance(source := table.source, FileSource):
                with ignoring(EtlError, during="placing a table that cannot run here"):
                    self._patterns.append((table, source, _of_any_date(project, source)))
        self._digests_held_by = cache(self._held_by)

    def needing(self, record: FileRecord) -> list[str]:
        """Name the tables whose pattern matches this file, and that do not hold it for good.

        A table with neither `only_new` nor `archive` reads its files again in each run.
        """
        assert isinstance(self._own.source, FileSource)
        address = _address(self._run.project, self._own.source, record.path)
        return [
            table.name
            for table, source, pattern in self._patterns
            if _takes(source, pattern, address)
            and not (source.is_recorded and record.digest in self._digests_held_by(table.name))
        ]

    def _held_by(self, name: str) -> set[str]:
        table = self._run.project.tables[name]
        with self._run.connect(table, read_only=True) as engine:
            ledger, target = (
                Ledger.find(engine, self._run.project),
                engine.catalog.resolve(table.relation),
            )
            if not (ledger and engine.catalog.is_taken(target)):
                return set()
            is_feed, files = table.source.yields_only_new, ledger.files
            known = files.held(target).files if is_feed else files.published(target)
            return {record.digest for record in known.values()}


def matcher(project: ProjectSpec, source: FileSource) -> Callable[[str], bool]:
    """Give the test whether a source's path takes a file of this name, on some date."""
    pattern = _of_any_date(project, source)
    return lambda name: _takes(source, pattern, _address(project, source, name))


def _of_any_date(project: ProjectSpec, source: FileSource) -> list[str]:
    return _address(project, source, project.resolve(DATE_CODE.sub(_wildcard, source.path)))


def _wildcard(code: re.Match[str]) -> str:
    letter = code[0][-1]
    if letter == "%":
        return "%"
    return "[0-9]*" if letter not in "aAbBez" else "*"


def _address(project: ProjectSpec, source: FileSource, path: str) -> list[str]:
    """Split a path of this source into parts that are the same by whichever store it is reached."""
    if source.store:
        path = f"{project.store(source.store).url}/{path}"
    if not scheme_of(path):
        return os.path.realpath(project.folder / path).split("/")
    scheme, _, rest = path.partition("://")
    server, _, inner = rest.partition("/")
    host = urlsplit(f"//{server}").hostname
    return [f"{scheme}://{host}", *posixpath.normpath(f"/{inner.lstrip('/')}").split("/")[1:]]


def _takes(source: FileSource, pattern: Sequence[str], address: Sequence[str]) -> bool:
    """Whether a source's path is this file, matches it, or is a folder that holds it."""
    if address == pattern or _matches(pattern, address):
        return True
    may_be_folder = not glob.has_magic(source.path)
    return may_be_folder and _matches(pattern, address[: len(pattern)])


def _matches(pattern: Sequence[str], address: Sequence[str]) -> bool:
    if not (pattern and address):
        return not (pattern or address)
    if pattern[0] == "**":
        return _matches(pattern[1:] or ["*"], address) or _matches(pattern, address[1:])
    return fnmatchcase(address[0], pattern[0]) and _matches(pattern[1:], address[1:])
