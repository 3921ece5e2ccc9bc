"""The errors that users are meant to read. Anything else is a bug, and keeps its traceback."""

import difflib
from collections.abc import Iterable, Mapping


class EtlError(Exception):
    """A failure whose message is complete. `transient` means that trying again may help."""

    def __init__(self, message: str, *, transient: bool = False) -> None:
        super().__init__(message)
        self.transient = transient


class ProjectError(EtlError):
    """A wrong project file or call, found before anything runs."""


class SourceError(EtlError):
    """A source that cannot be read without guessing."""


class DatabaseError(EtlError):
    """What a database or its driver refused. `code` is its SQLSTATE or error number."""

    def __init__(self, message: str, *, code: str = "", transient: bool = False) -> None:
        super().__init__(message, transient=transient)
        self.code = code


class TableError(EtlError):
    """The fault of some of the tables that one op serves: each name, with its cause."""

    def __init__(self, causes: Mapping[str, str], *, transient: bool = False) -> None:
        super().__init__("\n".join(causes.values()), transient=transient)
        self.causes = causes


def suggestion(word: str, choices: Iterable[str]) -> str:
    """The sentence that follows an unknown word: the nearest choice, or else the choices."""
    known = list(choices)
    folded = {choice.lower(): choice for choice in known}
    if nearest := difflib.get_close_matches(word.lower(), folded, n=1):
        return f'Did you mean "{folded[nearest[0]]}"?'
    if not known:
        return "There are none."
    return f"Choose from: {', '.join(known[:25])}{', …' if len(known) > 25 else '.'}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
