"""How many values were erased from each table, as the run history notes it.

Only a ledger has the values' digests. A tally shows that a load is about to do without them: after
a move from a database that cannot be reached, to an empty one, or back to a backup.
"""

from collections.abc import Mapping
from typing import TypedDict

from etl_assets.project.fingerprint import source_digest
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.project.model.steps import Table

KEY = "erasures"
"""The name of the tallies among the project's values in the run history."""


class Tally(TypedDict):
    """One table's erasures."""

    values: int
    sources: list[str]
    """Each `source_digest` that the table had at one of them."""


def concerning(tallies: Mapping[str, Tally], project: ProjectSpec, table: Table) -> dict[str, int]:
    """Give the tallies under this table's name, and of the tables that had its source."""
    source = source_digest(project, table) if tallies else ""
    return {
        name: tally["values"]
        for name, tally in tallies.items()
        if name == table.name or source in tally["sources"]
    }


def note_erasure(tallies: dict[str, Tally], project: ProjectSpec, table: Table, known: int) -> None:
    """Note that the ledger now has `known` values. Repeating only some does not lower a tally."""
    tally = tallies.setdefault(table.name, Tally(values=0, sources=[]))
    tally["values"] = max(tally["values"], known)
    tally["sources"] = sorted({*tally["sources"], source_digest(project, table)})


def note_lift(tallies: dict[str, Tally], project: ProjectSpec, table: Table, lifted: int) -> None:
    """Lower a table's tally, and those of its former names."""
    for name, values in concerning(tallies, project, table).items():
        if name == table.name or name not in project.tables:
            tallies[name]["values"] = max(0, values - lifted)


def note_retirement(
    tallies: dict[str, Tally], project: ProjectSpec, table: Table, former: str
) -> None:
    """Forget the tally of `former`, unless that is another table which still needs it."""
    if former == table.name or former not in project.tables:
        tallies.pop(former, None)
