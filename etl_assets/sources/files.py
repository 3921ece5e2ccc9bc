"""Which files a source means on a date, and whether they are fit to be read."""

import datetime as dt
import glob
import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import takewhile

import pyarrow as pa

from etl_assets.engines import arrow
from etl_assets.errors import SourceError, counted, for_alert, quoting
from etl_assets.project.model.formats import JsonSource
from etl_assets.project.model.sources import DATE_CODE, FileSource
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.project.natural_order import natural_order
from etl_assets.sources import folders, limits, split_rejects
from etl_assets.sources.pages import JsonPaging, require_whole
from etl_assets.sources.request import Chunk, Request
from etl_assets.sources.settling import settled
from etl_assets.sources.text.converter import Converter, MixedConverter
from etl_assets.stopping import Stop
from etl_assets.stores import Store, StoredFile
from etl_assets.stores.locations import located

_LARGE_CHUNK_BYTES = 16 * limits.MB
_GROUP_BYTES, _GROUP_CHUNKS = 2 * limits.MB, 1000
_CHUNKS_AHEAD = 3
"""The chunks in the queue of `stopping.ahead`, and the one that waits for a place in it."""
_DATE_PARTS = {**dict.fromkeys("aAbB", "[A-Z][a-z]+"), "%": "%"}


class TooFewFiles(SourceError):
    """A source that lacks its files."""


def read_each(
    request: Request, read: Callable[[Request, StoredFile], Iterator[Chunk]]
) -> Iterator[Chunk]:
    """Read each of the request's files with `read`, and yield at least one chunk."""
    is_empty = True
    for file in request.files or ():
        for chunk in paced(map(partial(replace, file=file), read(request, file))):
            is_empty = False
            yield chunk
    if is_empty:
        yield split_rejects.empty(request.columns)


def held_to_total(file: StoredFile, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    """Pass a file's chunks on, and then stop if its headers count more rows."""
    rows = 0
    for chunk in chunks:
        rows += len(chunk.rows) + len(chunk.rejects)
        yield chunk
        del chunk  # The next may be as large.
    require_whole(file, rows)


def require_no_more(source: FileSource, file: StoredFile, rows: int) -> None:
    """Stop if a file's content is as when it had these rows, but its headers now count more."""
    if not isinstance(source, JsonSource):
        require_whole(file, rows)


def paced(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    """Keep the reader from running ahead of the database by several long rows.

    The queue between them counts chunks, so empty ones fill it until the long row is written.
    One goes before it too, as the writer keeps the first chunk of all.
    """
    for chunk in chunks:
        if chunk.rows.get_total_buffer_size() <= _LARGE_CHUNK_BYTES:
            yield chunk
            continue
        nothing = split_rejects.empty(arrow.columns_of(chunk.rows.schema))
        nothing = replace(chunk, rows=nothing.rows, lines=nothing.lines, rejects=(), undecided=())
        pa.default_memory_pool().release_unused()
        yield from (nothing, chunk)
        del chunk
        yield from [nothing] * _CHUNKS_AHEAD


def gathered(chunks: Iterable[Chunk]) -> Iterator[list[Chunk]]:
    """Group small files' chunks, as a rule or a statement costs as much for few rows as many."""
    group, size = list[Chunk](), 0
    for chunk in chunks:
        own = chunk.rows.nbytes if chunk.file and len(chunk.rows) and not chunk.rejects else None
        is_small = own is not None and own < _GROUP_BYTES // 4
        if group and not (is_small and size < _GROUP_BYTES and len(group) < _GROUP_CHUNKS):
            yield group
            group, size = [], 0
        if is_small:
            group.append(chunk)
            size += own or 0
        else:
            yield [chunk]
    if group:
        yield group


def finish_all(readers: Iterable[Converter | MixedConverter]) -> None:
    """Finish each column, and raise one error for all that can be read in two ways."""
    faults = []
    for reader in readers:
        try:
            reader.finish()
        except SourceError as error:
            faults.append(str(error))
    if faults:
        in_alert = "\n".join(map(for_alert, faults))
        raise SourceError(quoting("\n".join(faults), in_alert=in_alert))


@contextmanager
def place_of(
    project: ProjectSpec, source: FileSource, date: dt.date, stop: Stop | None = None
) -> Iterator["Place"]:
    """Open the store of a source's files, which can be read until the block ends."""
    with located(project, source.store, project.dated(source.path, date), stop) as found:
        yield Place(project, source, date, *found, stop or Stop())


@dataclass(frozen=True)
class Place:
    """Where a source's files of one date are."""

    project: ProjectSpec
    source: FileSource
    date: dt.date
    store: Store
    pattern: str
    stop: Stop

    def listed(self) -> list[StoredFile]:
        """List the source's files in natural order, less those in the archive."""
        return sorted(self._listed(), key=lambda file: natural_order(file.name))

    def _listed(self) -> list[StoredFile]:
        store, pattern = self.store, self.pattern
        if store.is_folder(pattern):
            every = self._unarchived(store.below(pattern), is_folder=True)
            folders.require_plain(store, pattern, every)
            return folders.to_read(every, self.source, self.project)
        if self.source.kind == "parquet" and glob.has_magic(pattern):
            folders.require_plain(store, self._top_path(is_folder=False) or ".", [])
        files = store.list(pattern)
        if isinstance(self.source, JsonSource):
            files = [file.paged(JsonPaging.of(self.source)) for file in files]
        else:
            for file in files:
                require_whole(file)
        return self._unarchived(files, is_folder=False)

    def _unarchived(self, files: Sequence[StoredFile], is_folder: bool) -> list[StoredFile]:
        if not self.source.archive:
            return list(files)
        archived = self._archive_names(self.source.archive)
        if archived.match(f"{self._top(is_folder)}/"):
            raise SourceError.value_free(
                f"its archive, {self.source.archive}, holds the files to be loaded."
            )
        return [file for file in files if not archived.match(file.name)]

    def enough_files(self) -> list[StoredFile]:
        """List the files for a load, once none is being written. Stop if there are too few."""
        files = self.settled_files()
        self.require_enough(files)
        return files

    def settled_files(self) -> list[StoredFile]:
        return settled(self.project, self.source, self.stop, self.listed)

    def require_enough(self, files: Sequence[StoredFile]) -> None:
        if len(files) < self.source.fewest_files:
            raise TooFewFiles.value_free(self.shortage(len(files)))

    def fit_files(self) -> list[StoredFile]:
        files = self.enough_files()
        for file in files:
            self.require_fresh(file)
        return files

    def shortage(self, count: int) -> str:
        """Say that the source has only `count` files, which is too few."""
        store, pattern, source = self.store, self.pattern, self.source
        late = " If the feed is often late, a scheduled job can `wait` for it."
        if source.wait:
            late = ""
        if not count and store.is_folder(pattern):
            endings = f" that ends in {', '.join(source.suffixes)}" if any(source.suffixes) else ""
            return f"the folder {pattern} has no file{endings}.{late}"
        if count or source.min_files > 1:
            found = counted(count, "file")
            return f"{pattern} matches {found}, and min_files is {source.min_files}.{late}"
        if glob.escape(pattern) != pattern:
            return f"no file matches {pattern}{store.where(pattern)}.{late}"
        return f"the file {pattern} does not exist{store.where(pattern)}.{late}"

    def require_fresh(self, file: StoredFile) -> None:
        max_age, age = self.source.max_age, time.time() - file.modified
        if max_age is not None and age > max_age.total_seconds():
            moment = dt.datetime.fromtimestamp(file.modified, self.project.zone)
            raise SourceError.value_free(
                f"{file.name} is too old: it was written {_roughly(age)} ago, at "
                f"{moment:%Y-%m-%d %H:%M %Z}, and max_age is {_roughly(max_age.total_seconds())}."
            )

    def _top(self, is_folder: bool) -> str:
        """Name the deepest folder that holds all of the source's files."""
        return self.store.name_of(self._top_path(is_folder))

    def _top_path(self, is_folder: bool) -> str:
        parts = self.pattern.split("/")
        fixed = takewhile(lambda part: not glob.has_magic(part), parts[: None if is_folder else -1])
        return "/".join(fixed)

    def _archive_names(self, archive: str) -> re.Pattern[str]:
        """Return a pattern for what lies in the archive of any date."""
        codes = iter(DATE_CODE.findall(archive))
        name = self.store.name_of(self.project.resolve(DATE_CODE.sub("\0", archive)))
        pattern = re.sub(
            "\0", lambda _: _DATE_PARTS.get(next(codes, " ")[-1], r"[\d -]+"), re.escape(name)
        )
        return re.compile(f"{pattern}/")

    @cached_property
    def _prefix(self) -> str:
        return f"{self._top(self.store.is_folder(self.pattern))}/"

    def in_archive(self) -> Iterator[tuple[str, StoredFile]]:
        """Yield each file in the archive of any date, with the name that it would have had."""
        archive = self.source.archive or ""
        fixed = takewhile(lambda part: not DATE_CODE.search(part), archive.split("/"))
        top, archived = self.project.resolve("/".join(fixed)) or ".", self._archive_names(archive)
        for file in self.store.below(top) if archive and self.store.is_folder(top) else ():
            if start := archived.match(file.name):
                name = self._prefix + file.name[start.end() :]
                yield name.removeprefix("./").removeprefix("/" * (self._prefix == "/")), file

    def archived_path(self, file: StoredFile) -> str:
        """Return a file's path in the archive, with its folders below the pattern's own."""
        is_below = file.name.startswith(self._prefix) or self._prefix == "/"
        inner = file.name.removeprefix(self._prefix) if is_below else file.name.rpartition("/")[2]
        parts = (part for part in inner.split("/") if part not in ("", ".", ".."))
        return "/".join([self.project.dated(self.source.archive or "", self.date), *parts])


def _roughly(seconds: float) -> str:
    units = (("d", 86_400), ("h", 3_600), ("m", 60))
    unit, size = next((pair for pair in units if seconds >= 2 * pair[1]), ("s", 1))
    return f"{round(seconds / size, 1):g}{unit}"
