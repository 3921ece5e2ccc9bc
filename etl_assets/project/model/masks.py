"""`mask`: which columns are hashed, blanked or dropped as their rows come into the database."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Literal, get_args

Action = Literal["keep", "hash", "blank", "drop"]
"""What becomes of a column's values. Each leaves less of them than the one before."""
MaskRules = dict[str, Action]
ACTIONS: Sequence[Action] = get_args(Action)

_PERSONAL = re.compile(
    r"e_?mail|phone|passw|passport|birth|surname|(first|last|full|middle|given|family|maiden)_?name"
    r"|street|(post|postal|zip)_?code|salary|gender|tax_?id|national_?id|social_?security"
    r"|(credit_?card|card_?(number|no))|address(?!_?id)"
    r"|(^|_)(ssn|dob|iban|ip|pwd|zip|mobile|token|secret)($|_)"
)


def looks_personal(column: str) -> bool:
    """Guess from its name whether a column holds personal data, or a secret."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|\W+", "_", column).lower()
    return bool(_PERSONAL.search(words))


@dataclass(frozen=True)
class Masks:
    """The rules that hold for one table."""

    levels: Sequence[Mapping[str, Action]] = ()
    """Those of the table, of its copy and of the project, nearest first."""
    source_names: Mapping[str, str] = field(default_factory=dict)
    """What the source calls the columns that have another name here."""

    def __bool__(self) -> bool:
        return any(action != "keep" for rules in self.levels for action in rules.values())

    def action(self, column: str) -> Action:
        """Find the nearest rule. Among its neighbours, a whole name wins, then a longer pattern."""
        names = {column.lower(), self.source_names.get(column, column).lower()}
        for rules in self.levels:
            ranked = [
                (pattern.lower() in names, len(pattern.replace("*", "")), ACTIONS.index(action))
                for pattern, action in rules.items()
                if any(n == pattern.lower() or fnmatchcase(n, pattern.lower()) for n in names)
            ]
            if ranked:
                return ACTIONS[max(ranked)[2]]
        return "keep"

    def among(self, columns: Iterable[str]) -> dict[str, Action]:
        """Give the action for each of these columns that is masked."""
        loaded = (column for column in columns if not column.startswith("_etl_"))
        actions = {column: self.action(column) for column in loaded} if self else {}
        return {column: action for column, action in actions.items() if action != "keep"}
