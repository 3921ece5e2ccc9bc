"""Compressed files and the members of zip archives, unpacked as they are read."""

import bz2
import gzip
import lzma
import shutil
import struct
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import IO, Any, cast

from etl_assets.errors import SourceError, counted, with_article
from etl_assets.project.model.formats import SpelledSource
from etl_assets.project.natural_order import natural_order
from etl_assets.sources import limits
from etl_assets.sources.request import Chunk, Request
from etl_assets.stores import StoredFile

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_DAMAGE = (
    *(EOFError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, zstd.ZstdError, struct.error),
    NotImplementedError,  # a version or a method of compression that nobody knows
    UnicodeDecodeError,  # a member's name
    OSError,  # gzip's and bzip2's, which have no error number
)
_CODECS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": zstd.open,
}
SUFFIXES = (*_CODECS, ".zip")

Reader = Callable[[Request, StoredFile], Iterator[Chunk]]


@contextmanager
def naming_damage(fault: str) -> Iterator[None]:
    """Report damage to an archive as `fault`. An error of the disk is left to the store."""
    try:
        yield
    except _DAMAGE as error:
        if isinstance(error, OSError) and error.errno:
            raise
        raise SourceError(f"{fault}: {error}.") from None


@contextmanager
def unpacked(file: StoredFile) -> Iterator[IO[bytes]]:
    """Open a file, unpacked as its name says. The caller bounds what it expands to."""
    if file.suffix == ".zip":
        with members(file) as found:
            if len(found) != 1:
                raise SourceError.value_free(
                    f"{file.name} holds {_listed(found)}, and must hold one. "
                    'Choose with `members`, as in `members: "*.csv"`.'
                )
            with found[0].open() as stream:
                yield stream
    elif codec := _CODECS.get(file.suffix):
        with file.open() as stored, naming_damage(_fault(file)), codec(stored) as stream:
            yield stream
    else:
        with file.open() as stream:
            yield stream


@dataclass(frozen=True)
class Member(StoredFile):
    """A file in an open zip archive. Its size is the packed one."""

    archive: zipfile.ZipFile
    entry: zipfile.ZipInfo

    @property
    def path(self) -> str:
        """The path inside the archive, with / where a program on Windows wrote backslashes."""
        return self.entry.filename.replace("\\", "/")

    @contextmanager
    def open(self, *, seekable: bool = False) -> Iterator[IO[bytes]]:
        """Open the member. Its stated size can be trusted, since zipfile gives no more bytes."""
        limits.check_expansion(self.size, self.entry.file_size, self.name)
        if self.entry.flag_bits & 1:
            raise SourceError.value_free(
                f"cannot unpack {self.name}: it is encrypted with a password."
            )
        with self.archive.open(self.entry) as stream:
            if not seekable:
                yield stream
                return
            with tempfile.TemporaryFile() as spooled:
                shutil.copyfileobj(stream, spooled)
                spooled.seek(0)
                yield spooled


@contextmanager
def members(file: StoredFile) -> Iterator[list[Member]]:
    """List an archive's files in name order, less those that macOS adds."""
    with (
        file.open(seekable=True) as stored,
        naming_damage(_fault(file)),
        zipfile.ZipFile(stored) as archive,
    ):
        yield [
            Member(
                name=f"{file.name}/{entry.filename}",
                size=min(entry.compress_size, file.size),
                modified=file.modified,
                arrived=file.arrived,
                version=file.version,
                archive=archive,
                entry=entry,
            )
            for entry in sorted(archive.infolist(), key=lambda each: natural_order(each.filename))
            if _is_content(entry)
        ]


def by_member(read: Reader) -> Reader:
    """Extend a format's reader to the source's `members`.

    A member is named as if the archive were a folder. Unless it is a workbook, its path there is
    also the sheet of its chunks, for `meta`.
    """

    def read_members(request: Request, file: StoredFile) -> Iterator[Chunk]:
        pattern = cast(SpelledSource, request.table.source).members
        if pattern is None or file.suffix != ".zip":
            yield from read(request, file)
            return
        with members(file) as found:
            chosen = [each for each in found if _matches(each.path, pattern)]
            if not chosen:
                raise SourceError.value_free(
                    f'no member of {file.name} matches "{pattern}". It holds {_listed(found)}.'
                )
            limits.check_expansion(file.size, sum(m.entry.file_size for m in chosen), file.name)
            for member in chosen:
                for chunk in read(request, member):
                    yield replace(chunk, sheet=chunk.sheet or member.path)

    return read_members


def _matches(path: str, pattern: str) -> bool:
    """Match a path in any letter case. A pattern with no folder is for names at any depth."""
    subject = path if "/" in pattern else PurePosixPath(path).name
    return subject == pattern or fnmatchcase(subject.lower(), pattern.lower())


def _is_content(entry: zipfile.ZipInfo) -> bool:
    path = PurePosixPath(entry.filename.replace("\\", "/"))
    is_added = "__MACOSX" in path.parts or path.name.startswith(("._", "~$", ".DS_Store"))
    return not (entry.filename.endswith(("/", "\\")) or is_added)


def _listed(found: list[Member]) -> str:
    return ", ".join([counted(len(found), "file"), *(each.path for each in found[:10])])


def _fault(file: StoredFile) -> str:
    return f"{file.name} is damaged, cut short or not {with_article(file.suffix)} file"
