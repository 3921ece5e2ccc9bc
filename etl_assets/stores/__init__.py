"""Where files lie. A store lists and opens them, and knows no format."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import IO, Self

from etl_assets.errors import SourceError

NextPage = Callable[[IO[bytes], str, str | None, Mapping[str, str]], str | None]
"""Takes a page, its name, the URL in its Link header and its headers. Gives the next page's URL."""
Paging = Callable[["StoredFile"], NextPage]
"""A format's knowledge of pages. It is called for each reading of a file."""


@dataclass(frozen=True)
class StoredFile(ABC):
    """One file, as it was when it was listed."""

    name: str
    """The name in messages and rejects: from the project's folder or the store, if inside."""
    size: int
    modified: float
    arrived: float
    """Since when it has been unchanged, as far as the store can tell."""
    version: str
    """Shows a change without reading the file. Empty if the store cannot tell."""
    headers: Mapping[str, str] = field(
        default_factory=dict, kw_only=True, compare=False, repr=False
    )
    """The headers of its answer, if it comes over HTTP."""

    @property
    def is_version_sure(self) -> bool:
        """Whether its content cannot change while its `version` stays."""
        return bool(self.version)

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix.lower()

    @abstractmethod
    def open(self, *, seekable: bool = False) -> AbstractContextManager[IO[bytes]]:
        """Open the file. A change meanwhile is reported, in place of any error that it caused."""

    def pinned(self) -> Self:
        """Return the file, such that reading it also reports a change since the listing."""
        return self

    def paged(self, paging: Paging) -> Self:
        """Return the file with all its pages, where its store has such a thing."""
        return self


def changed(name: str) -> SourceError:
    return SourceError.value_free(
        f"{name} changed while it was read. Run again once it is complete; "
        "a scheduled job can `wait` for that.",
        transient=True,
    )


def is_hidden(name: str) -> bool:
    """Whether a file or folder is a program's own, as _SUCCESS is. _day=1 is a partition."""
    return name.startswith((".", "~$")) or (name.startswith("_") and "=" not in name)


class Store(ABC):
    """A folder of files."""

    has_open_files = True
    """Whether a program can hold a file open, and go on writing to it."""

    @abstractmethod
    def list(self, pattern: str) -> list[StoredFile]:
        """List the files that a path or a glob means, in name order."""

    @abstractmethod
    def below(self, folder: str) -> Sequence[StoredFile]:
        """List a folder's files at any depth, in name order, less those that `is_hidden` names."""

    @abstractmethod
    def is_folder(self, path: str) -> bool: ...

    @abstractmethod
    def where(self, path: str) -> str:
        """Give the words that complete "the file … does not exist", such as " in /srv/feeds"."""

    @abstractmethod
    def name_of(self, path: str) -> str:
        """Return the `name` that a file at this path has."""

    def path_of(self, name: str) -> str:
        return name

    @abstractmethod
    def move(self, file: StoredFile, path: str) -> bool:
        """Move a file unless it has changed. Return False, and do nothing, if the path is taken."""

    @abstractmethod
    def remove(self, file: StoredFile) -> None:
        """Remove a file, unless it has changed."""
