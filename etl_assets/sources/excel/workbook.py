"""Opens a workbook in the format that its content shows, whatever its name says."""

import zipfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import IO

from etl_assets.errors import SourceError
from etl_assets.sources import archives, file_kinds
from etl_assets.sources.content import EmptyFile
from etl_assets.sources.excel.book import Workbook
from etl_assets.sources.excel.ods import Ods
from etl_assets.sources.excel.parts import Package, WorkbookError
from etl_assets.sources.excel.xls import Xls
from etl_assets.sources.excel.xlsb import Xlsb
from etl_assets.sources.excel.xlsx import Xlsx
from etl_assets.stores import StoredFile

_COMPOUND_FILE = bytes.fromhex("d0cf11e0a1b11ae1")
_BARE_XLS = (b"\x09\x00\x04\x00", b"\x09\x02\x06\x00", b"\x09\x04\x06\x00", b"\x09\x08")
"""Excel 2 to 4 had no container, and some programs still write none."""
_SAVE_AGAIN = "Save it as an Excel workbook (.xlsx)"


@contextmanager
def opened(file: StoredFile, check: Callable[[], None] = lambda: None) -> Iterator[Workbook]:
    """Open a workbook. `check` is called often, and may raise to stop the reading."""
    with (
        file.open(seekable=True) as stream,
        archives.naming_damage(f"{file.name} is damaged or cut short"),
    ):
        try:
            with _of_its_format(stream, file.name, check) as book:
                yield book
        except WorkbookError as error:
            raise SourceError(f"{file.name} {error}.") from None


@contextmanager
def _of_its_format(stream: IO[bytes], name: str, check: Callable[[], None]) -> Iterator[Workbook]:
    if not (head := stream.read(file_kinds.HEAD_BYTES)):
        raise EmptyFile(name)
    size = stream.seek(0, 2)
    if head.startswith((_COMPOUND_FILE, *_BARE_XLS)):
        yield Xls(stream, size, check)
    elif head.startswith(b"PK"):
        with zipfile.ZipFile(stream) as archive:
            package = Package(archive, size, name)
            if not package.main and ("content.xml" in package or "encrypted-package" in package):
                with closing(Ods(package, check)) as book:
                    yield book
            else:
                yield (Xlsb if package.main.endswith(".bin") else Xlsx)(package, check)
    elif kind := file_kinds.of(head):
        raise WorkbookError(f"is not an Excel workbook but {kind}")
    else:
        raise WorkbookError(
            f"is not an Excel workbook. {_SAVE_AGAIN} or, if it is text, load it as csv"
        )
