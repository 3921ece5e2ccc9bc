"""A file's text as pieces of UTF-8 or as blocks of whole lines, whatever it is packed in."""

import codecs
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from typing import IO, NamedTuple

from etl_assets.errors import SourceError, value_free
from etl_assets.sources import archives, file_kinds, limits
from etl_assets.stores import StoredFile

PIECE_BYTES = 2 * limits.MB


@contextmanager
def opened(
    file: StoredFile, encoding: str, takes_any_text: bool = False, noun: str = "CSV text"
) -> Iterator[Iterator[bytes]]:
    """Yield a file's text with no byte order mark, or stop if it is not the `noun` it should be.

    UTF-8 is passed on unchecked, since only the reader of rows can name the line of a fault.
    `takes_any_text` is for a table of whole lines, which may well be JSON.
    """
    with archives.unpacked(file) as stream:
        raw = _bounded(stream, file, noun)
        text = raw if encoding in ("utf-8", "utf-8-sig") else _recoded(raw, encoding, file)
        first = next(text, b"").removeprefix(codecs.BOM_UTF8) or next(text, b"")
        if not first:
            raise EmptyFile(file.name)
        if not takes_any_text and (kind := file_kinds.of_text(first)):
            raise SourceError.value_free(f"{file.name} is not {noun} but {kind}.")
        yield chain([first], text)


class EmptyFile(SourceError):
    """A file that has no bytes, once it is unpacked."""

    def __init__(self, name: str) -> None:
        super().__init__(value_free(f"{name} is empty: it has no bytes. It may be cut short."))


class Undecodable(SourceError):
    """Bytes that are no text in the stated encoding."""

    def __init__(self, place: str, encoding: str, error: UnicodeDecodeError) -> None:
        culprit = error.object[error.start : error.start + 1]
        self.finding = f"{place} is not {encoding.upper()} text: it has the byte 0x{culprit.hex()}."
        advice = "State the source's encoding, as in `encoding: cp1252` or `encoding: utf-16`."
        if error.reason.startswith(("unexpected end", "truncated", "incomplete")):
            self.finding += " It ends within a character, so it may have been cut short."
            advice = f"If it is whole: s{advice[1:]}"
        super().__init__(value_free(f"{self.finding} {advice}"))


def require_no_utf16(head: bytes, name: str) -> None:
    """Stop at text that is read as UTF-8, but begins with the NUL bytes of UTF-16 or UTF-32."""
    if b"\0" in head[:2] and head[:64].count(0) > 3:
        raise SourceError.value_free(
            f"{name} is not UTF-8 text: it has NUL bytes. State the file's encoding in "
            "the source, as in `encoding: utf-16-le`."
        )


def _bounded(stream: IO[bytes], file: StoredFile, noun: str) -> Iterator[bytes]:
    expanded = 0
    for piece in iter(partial(stream.read, PIECE_BYTES), b""):
        if not expanded and (kind := file_kinds.of_bytes(piece)):
            raise SourceError.value_free(f"{file.name} is not {noun} but {kind}.")
        expanded += len(piece)
        if file.suffix in archives.SUFFIXES:
            limits.check_expansion(file.size, expanded, file.name)
        yield piece


def _recoded(raw: Iterator[bytes], encoding: str, file: StoredFile) -> Iterator[bytes]:
    try:
        yield from map(str.encode, codecs.iterdecode(raw, encoding))
    except UnicodeDecodeError as error:
        raise Undecodable(file.name, encoding, error) from None
    except UnicodeError as error:
        raise SourceError(f"{file.name} does not have the encoding {encoding}: {error}.") from None


class Lines(NamedTuple):
    """Whole lines, of a format in which no value holds a line break. A file's last may lack one."""

    data: bytes
    first: int
    """The number of the first."""


def checked(pieces: Iterable[bytes], name: str) -> Iterator[bytes]:
    """Check that the pieces are UTF-8, and yield them with LF for each CRLF and CR."""
    decoder, line, after_return = codecs.getincrementaldecoder("utf-8")(), 1, False
    try:
        for raw in filter(None, pieces):
            piece = raw.removeprefix(b"\n") if after_return else raw
            if b"\r" in piece:
                piece = piece.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            if line == 1:
                require_no_utf16(piece, name)
            decoder.decode(piece)
            line, after_return = line + piece.count(b"\n"), raw.endswith(b"\r")
            yield piece
        decoder.decode(b"", final=True)
    except UnicodeDecodeError as error:
        line += error.object.count(b"\n", 0, error.start)
        raise Undecodable(f"{name}:{line}", "utf-8", error) from None


def line_blocks(pieces: Iterable[bytes], name: str, hint: str = "") -> Iterator[Lines]:
    """Cut `checked` pieces into whole lines. `hint` follows the error for too long a line."""
    held, line = bytearray(), 1
    for piece in pieces:
        end = piece.rfind(b"\n") + 1
        if len(held) + (piece.find(b"\n") if end else len(piece)) > limits.MAX_ROW_BYTES:
            raise limits.long_row(f"{name}:{line}", hint)
        if end:
            data, held = b"".join([held, piece[:end]]), bytearray()
            yield Lines(data, line)
            line += data.count(b"\n")
        held += piece[end:]
    if held:
        yield Lines(bytes(held), line)
