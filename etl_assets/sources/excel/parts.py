"""The zip archive of a workbook, and its XML parts, which are parsed a piece at a time."""

import posixpath
import re
import zipfile
from collections.abc import Iterator
from typing import IO
from urllib.parse import unquote
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser
from xml.parsers import expat

from etl_assets.sources import limits
from etl_assets.sources.limits import MAX_ROW_BYTES

PIECE_BYTES = 64 << 10
PROTECTED = "is protected by a password (encrypted). Save a copy without one"

_ESCAPE = re.compile(r"_x([0-9A-Fa-f]{4})_")


class WorkbookError(Exception):
    """What is wrong with a part, as the end of a sentence about its workbook."""


def namespace(element: Element) -> str:
    """Return the prefix of an element's tag, which differs in strict workbooks."""
    return element.tag[: element.tag.find("}") + 1]


def stream(part: IO[bytes], *path: str) -> Iterator[list[Element]]:
    """Yield the children of the element at `path` below the root, some at a time.

    They are cut from the tree as it grows, which takes no call into Python for each element.
    """
    builder = TreeBuilder()
    top = builder.start("top", {})
    parser, prolog, waiting = XMLParser(target=builder), Prolog(), 0
    try:
        while piece := part.read(PIECE_BYTES):
            prolog.check(piece)
            parser.feed(piece)
            holder, is_closed = _holder(top, path)
            if holder is not None and is_closed:
                break
            if holder is not None and len(holder) > 1:
                yield holder[:-1]  # The last may be unfinished.
                del holder[:-1]
                waiting = 0
            if (waiting := waiting + len(piece)) > MAX_ROW_BYTES:
                raise WorkbookError(f"has a row or a text of more than {MAX_ROW_BYTES >> 20} MB")
        else:
            parser.close()
    except (ParseError, expat.ExpatError) as error:
        raise WorkbookError(f"is damaged: {error}") from None
    while part.read(PIECE_BYTES):  # The archive tests its checksum at the end.
        pass
    holder, _ = _holder(top, path)
    if holder is not None and len(holder):
        yield holder[:]


def _holder(top: Element, path: tuple[str, ...]) -> tuple[Element | None, bool]:
    """Return the element at `path`, if it has begun, and whether something follows it."""
    if not len(top):
        return None, False
    found, is_closed = top[0], False
    for name in path:
        if (child := found.find(namespace(found) + name)) is None:
            return None, False
        found, is_closed = child, is_closed or found[-1] is not child
    return found, is_closed


class Prolog:
    """Refuses a DTD, where entities would be declared, before the real parser can expand any."""

    def __init__(self) -> None:
        self._is_over = False
        self._parser = expat.ParserCreate()
        self._parser.StartDoctypeDeclHandler = self._refuse
        self._parser.StartElementHandler = self._end

    def check(self, piece: bytes) -> None:
        if not self._is_over:
            self._parser.Parse(piece)

    def _refuse(self, *_: object) -> None:
        raise WorkbookError("has an XML document type, which no spreadsheet program writes")

    def _end(self, *_: object) -> None:
        self._is_over, self._parser.StartElementHandler = True, None


def text_of(string: Element, prefix: str) -> str:
    """Return the text of a shared or inline string, with all its runs and no phonetic guides."""
    text = string.findtext(prefix + "t")
    if text is None or len(string) > 1:
        runs = (run.findtext(prefix + "t", "") for run in string.findall(prefix + "r"))
        text = (text or "") + "".join(runs)
    return unescaped(text) if "_x" in text else text


def unescaped(text: str) -> str:
    """Decode escapes such as _x000D_, which are UTF-16 code units that XML cannot hold."""
    units = _ESCAPE.sub(lambda match: chr(int(match[1], 16)), text)
    try:
        return units.encode("utf-16", "surrogatepass").decode("utf-16")
    except UnicodeDecodeError:
        return text


class Package:
    """Parts by name, and the relationships between them."""

    def __init__(self, archive: zipfile.ZipFile, size: int, shown: str) -> None:
        self._archive, self.size, self.shown = archive, size, shown
        # The names of parts do not depend on letter case, and some programs write backslashes.
        self._members = {
            member.filename.replace("\\", "/").lstrip("/").lower(): member
            for member in archive.infolist()
        }
        self.main = next((to for _, kind, to in self.links("") if kind == "officeDocument"), "")

    def __contains__(self, name: str) -> bool:
        return name in self._members

    def part(self, name: str) -> IO[bytes]:
        """Open a part. Its stated size can be trusted, since zipfile gives no more bytes."""
        if not (member := self._members.get(name)):
            raise WorkbookError(f"is damaged: it lacks its part {name}")
        if member.flag_bits & 1:
            raise WorkbookError(PROTECTED)
        limits.check_expansion(min(member.compress_size, self.size), member.file_size, self.shown)
        return self._archive.open(member)

    def children(self, name: str) -> Iterator[Element]:
        if name in self:
            with self.part(name) as part:
                for some in stream(part):
                    yield from some

    def links(self, source: str) -> Iterator[tuple[str, str, str]]:
        """Yield the id, kind and target of each of a part's relationships."""
        folder, file = posixpath.split(source)
        for link in self.children(posixpath.join(folder, "_rels", f"{file}.rels")):
            target = posixpath.join("/", folder, unquote(link.get("Target", "")).replace("\\", "/"))
            kind = link.get("Type", "").rpartition("/")[2]
            yield link.get("Id", ""), kind, posixpath.normpath(target).lstrip("/").lower()
