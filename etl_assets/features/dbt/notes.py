"""What the load of a dbt model tells its swap, which may come days later, in another run."""

from collections.abc import Mapping
from typing import Any, Literal

import msgspec

from etl_assets.ledger.provenance import Provenance

Extent = Literal["fresh", "whole", "keyed", "grouped", "appended"]
"""Which published rows the staged ones stand for.

`fresh` ones are a new table, and `whole` ones a changed copy of the published one. `keyed` ones
replace one row each, `grouped` ones all the rows that have their keys, and `appended` ones none.
"""


class Notes(msgspec.Struct, omit_defaults=True):
    """The part of a load's record that is dbt's."""

    materialized: str = ""
    extent: Extent = "fresh"
    primary_key: list[str] = []
    """The staged table's own, from a contract."""
    is_key_unique: bool = False
    """Whether its `unique_key` tells rows apart, both in a rebuild and in what that replaces."""
    constraints: list[str] = []
    """The staged table's others, where the swap must put them on the published one."""
    built_on: str = ""
    """The fingerprint of the published rows, where the database cannot tell of later writes."""
    before: list[str] = []
    """The statements of hooks that run in the swap's transaction, before the rows move."""
    after: list[str] = []
    afterwards: list[str] = []
    """Those that run once the swap has committed."""

    def as_position(self) -> Mapping[str, Any]:
        return {"dbt": msgspec.to_builtins(self)}


def notes_of(record: Provenance | None) -> Notes:
    return msgspec.convert(record.position.get("dbt", {}) if record else {}, Notes)
