"""Tells by its first bytes what kind of file one is, to name one that was taken for another."""

import codecs
import json
import re

HEAD_BYTES = 64 << 10

_UNPACK = "Unpack it first"
_EXPORT = "Export its data as CSV"
_SIGNATURES = {
    rb"PK\x03\x04": "a workbook or a zip archive. Read it with `excel`, or end its name in .zip",
    rb"\x1f\x8b": "compressed with gzip. End its name in .gz",
    rb"\xd0\xcf\x11\xe0": "an .xls or a protected workbook. Read it with `excel`",
    rb"PAR1\x15": "a Parquet file. Read it with `parquet`",
    rb"BZh[1-9]1AY&SY": "compressed with bzip2. End its name in .bz2",
    rb"\xfd7zXZ\x00": "compressed with xz. End its name in .xz",
    rb"\x28\xb5\x2f\xfd": "compressed with Zstandard. End its name in .zst",
    rb"\x04\x22\x4d\x18": f"compressed with LZ4. {_UNPACK}",
    rb"7z\xbc\xaf\x27\x1c": f"a 7-Zip archive. {_UNPACK}",
    rb"Rar!\x1a\x07": f"a RAR archive. {_UNPACK}",
    rb"(?s:.{257})ustar(?:\x00|  \x00)": f"a tar archive. {_UNPACK}",
    rb"-----BEGIN PGP MESSAGE": "encrypted with PGP. Decrypt it first",
    rb"SQLite format 3\x00": "a SQLite database. Read it with `sql` and a connection",
    rb"PGDMP\x01": "a PostgreSQL dump. Restore it, and read it with `sql`",
    rb"%PDF-\d": f"a PDF document. {_EXPORT}",
    rb"\{\\rtf1": f"an RTF document. {_EXPORT}",
    rb"(?s:.{4})Standard (?:Jet|ACE) DB": f"an Access database. {_EXPORT}",
    rb"(?s:.{8})DUCK[\x00-\x7f]\x00": "a DuckDB database. Read it with `sql` and a connection",
    rb"Obj\x01": f"an Avro file. {_EXPORT}",
    rb"ORC[\x00-\x08\x11]": f"an ORC file. {_EXPORT}",
    rb"ARROW1\x00\x00": f"an Arrow (Feather) file. {_EXPORT}",
    rb"\x89HDF\r\n": f"an HDF5 file. {_EXPORT}",
    rb"\x89PNG\r\n|\xff\xd8\xff[\xdb-\xee]|GIF8[79]a|II\*\x00|MM\x00\*": f"an image. {_EXPORT}",
}
_ANY_SIGNATURE = re.compile(b"|".join(_SIGNATURES))
_HTML = re.compile(r"(?:<!--.*?-->\s*)?<(?:!doctype html|html|head|body|table)[\s>]", re.I | re.S)
_XML = re.compile(r"<\?xml\s|<!DOCTYPE\s|<[\w:.-]+(?:\s[^<>]*)?>\s*<[\w!]")
_CUT_TOKEN = 16
"""How far before the end of a cut text JSON's parser may give up."""


def of_bytes(head: bytes) -> str | None:
    """Say what a binary file is and what to do, as the end of a sentence."""
    if not _ANY_SIGNATURE.match(head):  # One match spares each text file all the others.
        return None
    return next(kind for start, kind in _SIGNATURES.items() if re.match(start, head))


def of_text(head: bytes) -> str | None:
    """Say what kind of UTF-8 text this is, unless it may be rows. [id] or <DATE> may head some."""
    text = head[:HEAD_BYTES].removeprefix(codecs.BOM_UTF8).decode(errors="replace").lstrip()
    if _HTML.match(text):
        return "an HTML page. If it was downloaded, the server may have sent an error or a login"
    if _XML.match(text):
        return f"XML. {_EXPORT}"
    if text.startswith(("{", "[")) and (kind := _json(text, is_cut=len(head) >= HEAD_BYTES)):
        return f"{kind}. Read it with `json`"
    return None


def of(head: bytes) -> str | None:
    return of_bytes(head) or of_text(head)


def _json(text: str, is_cut: bool) -> str | None:
    try:
        _, end = json.JSONDecoder(parse_int=str).raw_decode(text)
    except json.JSONDecodeError as error:
        runs_out = error.msg.startswith("Unterminated") or error.pos > len(text) - _CUT_TOKEN
        has_member = re.match(r'[\[\s]*\{\s*"[^"]*"\s*:', text)
        return "JSON" if has_member or (is_cut and runs_out) else None
    except RecursionError:
        return "JSON"
    if not (rest := text[end:].lstrip()):
        return "JSON"
    return "JSON lines" if rest.startswith(text[0]) else None
