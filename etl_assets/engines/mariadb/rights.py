"""What our user may do, by SHOW GRANTS, which alone includes its roles."""

import re
from collections.abc import Sequence

from etl_assets.engines.mariadb.session import MariadbSession
from etl_assets.project.types import Name

ROWS = ("select", "insert", "update", "delete")
WORK = (*ROWS, "create", "drop", "alter", "index")
RENAME = ("create", "drop", "alter", "insert", "trigger")
"""Without TRIGGER the table's triggers may be hidden from us, and a rename would lose them."""

_NAME = r"""(\*|`(?:[^`]|``)+`|"(?:[^"]|"")+")"""
_GRANT = re.compile(rf"GRANT (.+?) ON {_NAME}\.{_NAME} TO ", re.DOTALL)


def lacking(session: MariadbSession, name: Name, rights: Sequence[str]) -> list[str]:
    """Those of the rights that we lack on a table or, if its name is empty, a whole database."""
    held: set[str] = set()
    for (line,) in session.rows("show grants"):
        if (grant := _GRANT.match(line)) and _covers(grant[2], grant[3], name):
            held.update(grant[1].lower().split(", "))
    return [] if "all privileges" in held else [right for right in rights if right not in held]


def _covers(schema: str, table: str, name: Name) -> bool:
    if table != "*":
        return Name(_unquoted(schema), _unquoted(table)) == name
    if schema == "*":
        return True
    wildcards = {"%": ".*", "_": "."}
    pieces = re.findall(r"\\?.", _unquoted(schema))
    pattern = "".join(wildcards.get(piece) or re.escape(piece[-1]) for piece in pieces)
    return bool(re.fullmatch(pattern, name.schema or ""))


def _unquoted(name: str) -> str:
    return name[1:-1].replace(name[0] * 2, name[0])
