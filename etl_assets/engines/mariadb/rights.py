"""What our user may do, by SHOW GRANTS, which alone includes its roles."""

import re
from collections.abc import Sequence

from etl_assets.engines.mariadb.definition import unquoted
from etl_assets.engines.mariadb.session import MariadbSession
from etl_assets.project.types import Name

ROWS = ("select", "insert", "update", "delete")
WORK = (*ROWS, "create", "drop", "alter", "index")
RENAME = ("create", "drop", "alter", "insert", "trigger")
"""The rights for a rename. Without TRIGGER, it might lose triggers that are hidden from us."""

_NAME = r"""(\*|`(?:[^`]|``)+`|"(?:[^"]|"")+")"""
_GRANT = re.compile(rf"(GRANT|REVOKE) (.+?) ON {_NAME}\.{_NAME} (?:TO|FROM) ", re.DOTALL)
_COLUMNS = re.compile(rf" \((?:{_NAME}|[^)])*\)")


def lacking(
    session: MariadbSession, name: Name, rights: Sequence[str], *, or_on_columns: bool = False
) -> list[str]:
    """List the rights that we lack on a table or, if its name is empty, a whole database."""
    everywhere: set[str] = set()
    here: set[str] = set()
    revoked: set[str] = set()  # MySQL's partial_revokes takes a database out of a global grant.
    for (line,) in session.rows("show grants"):
        if (grant := _GRANT.match(line)) and _covers(session, grant[3], grant[4], name):
            listed = _COLUMNS.sub("" if or_on_columns else " of some columns", grant[2]).lower()
            granted = everywhere if grant[3] == "*" else here
            held = revoked if grant[1] == "REVOKE" else granted
            held.update(rights if listed == "all privileges" else re.split(", ?", listed))
    return [right for right in rights if right not in here | (everywhere - revoked)]


def _covers(session: MariadbSession, schema: str, table: str, name: Name) -> bool:
    if table != "*":
        return session.matched(Name(unquoted(schema), unquoted(table))) == name
    if schema == "*":
        return True
    wildcards = {"%": ".*", "_": "."}
    pieces = re.findall(r"\\?.", unquoted(schema))
    pattern = "".join(wildcards.get(piece) or re.escape(piece[-1]) for piece in pieces)
    flags = re.IGNORECASE if session.server.folds_names else re.NOFLAG
    return bool(name.schema and re.fullmatch(pattern, name.schema, flags))
