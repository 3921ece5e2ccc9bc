"""Write modes, as far as the project file has to know them."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

from pydantic import model_validator

from etl_assets.project.values import Mistake, Names, Spec

VALID_FROM, VALID_TO = "valid_from", "valid_to"
NO_WAY_TO_DELETE = "deletes needs `when: CONDITION`, `missing: true` or `within: [COLUMN]`."


@dataclass(frozen=True)
class Mode:
    """What a value of `mode` asks of a table, and allows it."""

    name: str
    description: str
    """For the asset's page. It may hold `{key}`."""
    replaces: bool = False
    """Whether a load stands for the whole table, or for all of its `period`."""
    deletes: bool = True
    """If not, an empty load is harmless, and the table shrinks only by the key `deletes`."""
    needs_key: bool = False
    takes: Collection[str] = ()
    """Which of a table's `cursor`, `latest`, `deletes` and `track` it honours."""
    needs_new_rows: bool = False
    """Whether rows that are read twice would be published twice."""
    keeps_versions: bool = False
    """Whether a key has a row for each span from `valid_from` to `valid_to`."""
    is_stated: bool = True
    """False for one that a source brings along, and that no project file can name."""


_KEYED = ("cursor", "latest", "deletes")
REPLACE = Mode("replace", "Replaced whole", replaces=True)
APPEND = Mode("append", "Appended to", deletes=False, takes=["cursor"], needs_new_rows=True)
MERGE = Mode("merge", "Merged by {key}", deletes=False, needs_key=True, takes=_KEYED)
HISTORY = Mode(
    "history",
    "Every version of each {key}",
    deletes=False,
    needs_key=True,
    takes=(*_KEYED, "track"),
    keeps_versions=True,
)


class Deletes(Spec):
    """How a merge or a history learns that a key is gone."""

    when: str | None = None
    """A SQL condition. A loaded row that meets it deletes its key."""
    missing: bool = False
    """Keys that the source no longer has are deleted."""
    within: Names | None = None
    """Rows that share these columns' values with the load, and that the load lacks, are deleted.
    With explode, by default the key's columns outside the array; [] deletes none."""
    mark: str | None = None
    """An added column that gets the time of the delete, while the row stays."""

    @model_validator(mode="after")
    def _says_when(self) -> Self:
        if not (self.when or self.missing or self.within is not None or self.mark):
            raise ValueError(NO_WAY_TO_DELETE)
        if self.within and self.missing:
            raise Mistake("missing deletes these rows and more; choose one.", "within")
        if self.within and len(set(self.within)) < len(self.within):
            raise Mistake("a column is listed twice.", "within")
        return self
