"""A JSON file's records, parsed one level deep, whichever way the file holds them."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain

import msgspec
import numpy as np

from etl_assets.errors import SourceError, quoting
from etl_assets.ledger.findings import Reject
from etl_assets.sources import content, file_kinds, limits
from etl_assets.sources.json import documents, structure, uniform
from etl_assets.sources.json.documents import Records
from etl_assets.sources.json.values import ANY, OBJECT, Objects
from etl_assets.stores import StoredFile

_TOP_LINES = 50


@dataclass(frozen=True)
class ParsedRecords:
    """Some records, and a reject for each that is broken or no object."""

    objects: Objects
    texts: list[bytes]
    lines: np.ndarray
    rejects: list[Reject]


def parsed(
    file: StoredFile,
    encoding: str,
    path: str | None,
    see_end: Callable[[bool], None] = lambda has_line_break: None,
    *,
    ignores_errors: bool = False,
) -> Iterator[ParsedRecords]:
    """Parse the records at `path`. `see_end` is told how each block of JSON lines ends."""
    with _opened(file, encoding) as (head, pieces):
        found = _records(head, pieces, file.name, path, see_end, ignores_errors)
        for texts, numbers, are_lines in found:
            if texts:
                for part in limits.parts(np.zeros(len(texts), int)):
                    yield _parse(Records(texts[part], numbers[part], are_lines), file.name)


def arrays_of_objects(file: StoredFile, encoding: str) -> list[str]:
    """List the paths of the arrays of objects, largest first, in a file of one object."""
    with _opened(file, encoding) as (head, pieces):
        is_several = _has_a_document_a_line(head) and b"\n" in head.strip()
        if is_several or not head.lstrip().startswith(b"{"):
            return []
        cutter = documents.ArrayCutter(file.name, None)
        cutter.survey(pieces)
    return [path for path, size in cutter.arrays.most_common() if size and cutter.documents == 1]


@contextmanager
def _opened(file: StoredFile, encoding: str) -> Iterator[tuple[bytes, Iterator[bytes]]]:
    """Yield a file's beginning, and its whole text in pieces."""
    with content.opened(file, encoding, takes_any_text=True, noun="JSON") as raw:
        rest, head = content.checked(raw, file.name), b""
        while len(head) < file_kinds.HEAD_BYTES and (piece := next(rest, None)) is not None:
            head += piece
        yield head, chain([head], rest)


def _records(
    head: bytes,
    pieces: Iterator[bytes],
    name: str,
    path: str | None,
    see_end: Callable[[bool], None],
    ignores_errors: bool,
) -> Iterator[Records]:
    start = head.lstrip()[:1]
    if start not in b"[{" and not _has_a_document_a_line(head):
        kind = file_kinds.of_text(head) or f'text that begins "{_beginning(head)}"'
        fault = f"{name} is not JSON records"
        raise SourceError(quoting(f"{fault} but {kind}.", in_alert=f"{fault}."))
    if path is None and _has_a_document_a_line(head):
        for block in content.line_blocks(pieces, name, documents.RECORDS_HINT):
            see_end(block.data.endswith(b"\n"))
            yield _lines(block, name)
    elif path is None and start != b"[":
        yield from documents.DocumentCutter(name).cut(pieces)
    else:
        cutter = documents.ArrayCutter(name, path or "", ignores_errors=ignores_errors)
        yield from cutter.cut(pieces)


def _beginning(head: bytes) -> str:
    return head.lstrip()[:40].decode(errors="replace").splitlines()[0]


def _has_a_document_a_line(head: bytes) -> bool:
    """Whether at least half of the top lines are whole objects, and the file is not one array."""
    top = [line for line in head.lstrip().split(b"\n", _TOP_LINES)[:_TOP_LINES] if line.strip()]
    if not top or top[0].startswith(b"["):
        return False
    whole = sum(line.lstrip().startswith(b"{") and _is_valid(line) for line in top)
    return 2 * whole >= len(top)


def _is_valid(text: bytes) -> bool:
    try:
        ANY.decode(text)
    except (msgspec.DecodeError, RecursionError):
        return False
    return True


def _lines(block: content.Lines, name: str) -> Records:
    texts = block.data.split(b"\n")
    text = np.frombuffer(block.data, np.uint8)
    ends = np.append(np.flatnonzero(text == ord("\n")), len(text))
    brackets = np.diff(np.searchsorted(np.flatnonzero(text | 0x20 == ord("{")), ends), prepend=0)
    for row in np.flatnonzero(brackets > limits.MAX_DEPTH).tolist():
        structure.check_record(texts[row], f"{name}:{block.first + row}")
    filled = [row for row, line in enumerate(texts) if line and not line.isspace()]
    return Records([texts[row] for row in filled], [block.first + row for row in filled], True)


def _parse(records: Records, name: str) -> ParsedRecords:
    is_short = max(map(len, records.texts)) <= limits.MAX_VALUES
    if is_short and (alike := uniform.objects_of(records.texts)):
        return ParsedRecords(alike, records.texts, np.array(records.lines), [])
    objects, texts, numbers, rejects = [], [], [], []
    for text, line in zip(records.texts, records.lines, strict=True):
        if len(text) > limits.MAX_VALUES:
            structure.check_record(text, f"{name}:{line}")
        try:
            objects.append(OBJECT.decode(text))
        except msgspec.DecodeError:
            reason = _reason(text, name, line, records.are_lines)
            rejects.append(Reject(name, line, None, reason, text.decode().rstrip()))
            continue
        texts.append(text)
        numbers.append(line)
    return ParsedRecords(Objects(objects), texts, np.array(numbers, int), rejects)


def _reason(text: bytes, name: str, line: int, is_line: bool) -> str:
    """Word a broken record's reject, or raise if it may stand for several records."""
    try:
        ANY.decode(text)
    except msgspec.DecodeError as error:
        finding, offset = documents.fault(error)
        if text[offset:].startswith((b"NaN", b"Infinity")):
            finding = "JSON has no NaN or Infinity"
        if is_line or _is_one_value(text):
            return f"is not valid JSON: {finding}"
        finding = finding if text.strip() else "an array has a comma with no value beside it"
        place = f"{name}:{line + text.count(10, 0, offset)}"
        raise SourceError.value_free(f"{place} is not valid JSON: {finding}.") from None
    return "is not a JSON object"


def _is_one_value(text: bytes) -> bool:
    """Ask Python's own parser, which also takes NaN and halves of surrogate pairs."""
    try:
        json.loads(text, parse_int=str)
    except ValueError:
        return False
    return True
