"""The errors that users are meant to read. Anything else is a bug, and keeps its traceback.

An alert holds no value of any row, but the terminal and the report do. So the text of an error, a
warning or a check's finding reaches an alert only if its author has vouched for it. For any other
text, the alert says that it was left out, and how to see it. Forgetting therefore leaks nothing.

    raise SourceError(f'{name} has "{cell}" in its last row.')      # left out of alerts
    raise SourceError.value_free(f"{name} is empty.")               # sent as it is
    run.warn(quoting(f'"{cell}" is new.', in_alert="A value is new."))
    raise SourceError(reworded(error, lambda cause: f"{name}: {cause}"))

Names of tables, columns and files, counts, and what the project file says are no values of rows.
What a driver, a program, a server or a user's function has said may hold some. Each of the three
functions gives a `Message`, which is a `str`. Whatever is made of it, as by an f-string or `+`, is
a plain `str` again, so call them last, and use `reworded` to put words around a message.
"""

import difflib
import json
import logging
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Self

from etl_assets.secrets import redact

logger = logging.getLogger("etl_assets")

LEFT_OUT = "the details may quote rows, and are left out of alerts."


class Message(str):
    """A text for the terminal and the report, together with what an alert says in its place."""

    in_alert: str

    def __str__(self) -> "Message":
        return self  # so that str(error) is still a Message


def value_free(text: str) -> Message:
    """Vouch that this text holds no value of any row, so that an alert may repeat it."""
    return quoting(text, in_alert=text)


def quoting(text: str, *, in_alert: str) -> Message:
    """Give a text that may quote values another wording, without any, for alerts."""
    message = Message(text)
    message.in_alert = str.__str__(in_alert)
    return message


def reworded(said: str | BaseException, change: Callable[[str], str]) -> Message:
    """Apply `change`, which adds no value of a row, to both wordings of a text or an error."""
    return quoting(change(str(said)), in_alert=change(for_alert(said)))


def for_alert(said: str | BaseException, otherwise: str = LEFT_OUT) -> str:
    """Return what an alert may say of a text or an error."""
    text = str(said)
    return text.in_alert if isinstance(text, Message) else otherwise


class EtlError(Exception):
    """A failure whose message is complete. `transient` means that trying again may help."""

    def __init__(self, message: str, *, transient: bool = False) -> None:
        super().__init__(message)
        self.transient = transient

    @classmethod
    def value_free(cls, text: str, *, transient: bool = False) -> Self:
        """Make the error from a text that holds no value of any row, so alerts may repeat it."""
        return cls(value_free(text), transient=transient)


class ProjectError(EtlError):
    """A wrong project file or call, found before anything runs."""


class SourceError(EtlError):
    """A source that cannot be read without guessing."""


class DatabaseError(EtlError):
    """What a database or its driver refused.

    `code` is its SQLSTATE or error number, and `kind` what the dialect says that this means:
    `lock`, `denied`, `no_parent`, `read_only`, `full`, `connect` or nothing.
    """

    def __init__(
        self, message: str, *, code: str = "", kind: str = "", transient: bool = False
    ) -> None:
        super().__init__(message, transient=transient)
        self.code, self.kind = code, kind


class SwapInDoubt(DatabaseError):
    """A swap that may have committed, while its database cannot say whether it has."""


class TableError(EtlError):
    """The fault of some of the tables that one op serves: each name, with its cause."""

    def __init__(self, causes: Mapping[str, str], *, transient: bool = False) -> None:
        super().__init__("\n".join(causes.values()), transient=transient)
        self.causes = causes


@contextmanager
def ignoring(*kinds: type[BaseException], during: str) -> Iterator[None]:
    """Log and suppress these errors, in work that may fail without harm."""
    try:
        yield
    except kinds as error:
        logger.info("Ignored during %s: %s", during, redact(f"{type(error).__name__}: {error}"))


def suggestion(word: str, choices: Iterable[str]) -> str:
    """Word the hint for an unknown word: the nearest choice, or else all the choices."""
    known = list(choices)
    folded = {choice.lower(): choice for choice in known}
    if nearest := difflib.get_close_matches(word.lower(), folded, n=1):
        return f'Did you mean "{folded[nearest[0]]}"?'
    if not known:
        return "There are none."
    return f"Choose from: {', '.join(known[:25])}{', …' if len(known) > 25 else '.'}"


def require_known(noun: str, name: str, known: Collection[str]) -> None:
    if name not in known:
        raise ProjectError(f'There is no {noun} "{name}". {suggestion(name, known)}')


def install_extra(extra: str) -> str:
    """Say how to install one of our extras. Our name is not ours on any package index."""
    return f"Add the extra {extra} to your installation. In a checkout: pip install '.[{extra}]'"


def legible(value: object) -> str:
    """Show a row's value. Text is quoted if its edges cannot be seen, or it could pass for NULL."""
    if not isinstance(value, str):
        return "NULL" if value is None else str(value)
    is_plain = value.isprintable() and value == value.strip() and value not in ("", "NULL")
    return value if is_plain else json.dumps(value, ensure_ascii=False)


def with_article(word: str) -> str:
    """Put "a" or "an" before a word, as it is spoken: an hour, a uuid, an .xz."""
    is_vowel = re.match(r"\.?(?:[aeio]|u(?!ui|ni|s[eu])|hour|x[lz]|html)", word, re.IGNORECASE)
    return f"{'an' if is_vowel else 'a'} {word}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
