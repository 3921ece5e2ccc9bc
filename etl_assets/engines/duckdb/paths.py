"""Keeps the paths in a user's SQL relative to the project's folder, not the working directory."""

import re
from contextlib import suppress
from pathlib import Path

from etl_assets.dialects import POSTGRES_QUOTING
from etl_assets.dialects.duckdb import DIALECT
from etl_assets.errors import EtlError
from etl_assets.project.sql.statements import code

_DATA_FILE = re.compile(
    r"'([^'\0\n]{1,200}\.(?:[ct]sv|txt|parquet|jsonl?|ndjson|xlsx|gz|zst))'", re.IGNORECASE
)
_TAKES_PATH = re.compile(r"\s*(copy|attach|export|import)\b", re.IGNORECASE)
_BEFORE_PATH = re.compile(r"\b(to|from|attach|replace|database|exists)\s*$", re.IGNORECASE)
_PIECE = re.compile("|".join([*POSTGRES_QUOTING, "[()]"]), re.DOTALL)
_RELATIVE = re.compile(r"'(?![/~'])([^:=]+|[^:/]+/[^:]*)'")
"""Matches a quoted path, but no URL, `:memory:` or `dbname=shop`."""


def anchored(sql: str, folder: Path) -> str:
    """Write in full the path of a COPY, ATTACH or EXPORT, for which DuckDB searches no folder."""
    if not _TAKES_PATH.match(code(sql, DIALECT)):
        return sql
    depth = 0
    for piece in _PIECE.finditer(sql):
        depth += (piece[0] == "(") - (piece[0] == ")")
        if depth == 0 and piece[0].startswith("'"):
            is_path = _BEFORE_PATH.search(code(sql[: piece.start()], DIALECT))
            if not (is_path and _RELATIVE.fullmatch(piece[0])):
                break
            start, prefix = piece.start() + 1, str(folder.absolute()).replace("'", "''")
            return f"{sql[:start]}{prefix}/{sql[start:]}"
    return sql


def require_unshadowed(sql: str, folder: Path) -> None:
    """Stop if DuckDB would read a file from the working directory, and not from this folder."""
    for path in map(Path, _DATA_FILE.findall(sql)):
        with suppress(OSError):  # The text may be no path at all.
            own = folder / path
            if path.exists() and not (own.exists() and path.samefile(own)):
                raise EtlError.value_free(
                    f"DuckDB would read {path.resolve()} in place of {own}. Start "
                    "from another folder, or write the path in full."
                )
