"""Finds the names of tables in a statement, and puts others in their place.

It reads tokens and parses nothing, since hooks and tests may hold any statement of their database.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

PART = r'(?:"(?:[^"]|"")+"|\w+(?:\$\w+)*)'
_TOKEN = re.compile(rf"\b[eE]'(?:[^'\\]|\\.)*'|'[^']*'|{PART}(?:\s*\.\s*(?:{PART}|\*))*|\S")
_COMMON_TABLE = re.compile(
    rf"({PART})\s*(?:\([^()]*\)\s*|\s)as\s*(?:(?:not\s+)?materialized\s*)?\(", re.IGNORECASE
)
_TAKING_ALIAS = {"from", "join", "using", "update", "into"}
_TAKING_TABLE = {*_TAKING_ALIAS, "table", "truncate", "copy", "describe", "summarize", "pivot"}
_LISTS = {"from", "using", "truncate"}
_ENDING_LIST = {
    *("select", "where", "group", "order", "having", "window", "qualify", "limit", "offset"),
    *("set", "returning", "values", "union", "intersect", "except", "when", ";"),
}
_NO_ALIAS = {
    *_ENDING_LIST,
    *("join", "inner", "left", "right", "full", "cross", "natural", "on", "using", "for", "fetch"),
    *("asof", "semi", "anti", "positional", "tablesample", "default", "overriding", "by", "with"),
    *("table", "from"),
}
_FUNCTIONS_WITH_FROM = {"extract", "substring", "trim", "overlay"}


@dataclass(frozen=True)
class Mention:
    """A name in a statement, which may be a table's."""

    parts: tuple[str, ...]
    """As the database compares them: with no quotes, and in lower case unless those keep it."""
    start: int
    end: int
    is_table: bool
    """Whether it stands where only a table can, and is none of the statement's own WITH."""
    lacks_alias: bool
    """Whether an alias could follow it, and none does."""


def mentions(sql: str, *, case_matters: bool) -> Iterator[Mention]:
    """Yield each name in SQL that has no comments. A call with no arguments counts as one."""

    def folded(part: str) -> str:
        plain = part[1:-1].replace('""', '"') if part.startswith('"') else part.lower()
        return plain if case_matters else plain.lower()

    common = {(folded(name),) for name in _COMMON_TABLE.findall(sql)}
    tokens = list(_TOKEN.finditer(sql))
    words = [*(token[0].lower() for token in tokens), "", "", ""]
    clauses, taker = [""], ""  # The clause at each depth, and the keyword that awaits a table.
    for place, token in enumerate(tokens):
        word, before = words[place], words[place - 1]
        if re.match(PART, word) and not word.endswith("'"):
            parts = tuple(map(folded, re.findall(rf"{PART}|\*", token[0])))
            last = place + 2 if words[place + 1 : place + 3] == ["(", ")"] else place
            has_alias = re.match(PART, words[last + 1]) and words[last + 1] not in _NO_ALIAS
            lacks_alias = taker in _TAKING_ALIAS and not has_alias
            is_table = bool(taker) and parts not in common
            yield Mention(parts, token.start(), tokens[last].end(), is_table, lacks_alias)
        if word == "(":
            clauses.append(before if before in _FUNCTIONS_WITH_FROM else "")
            taker = taker if taker in ("from", "join") else ""
        elif word == ")":
            clauses, taker = clauses[:-1] or [""], ""
        elif word == ",":
            taker = clauses[-1] if clauses[-1] in _LISTS else ""
        elif before in ("distinct", "temp", "temporary") or clauses[-1] in _FUNCTIONS_WITH_FROM:
            taker = ""
        elif word not in ("only", "if", "exists"):
            taker = word if word in _TAKING_TABLE else ""
            clauses[-1] = word if word in _LISTS | _ENDING_LIST else clauses[-1]


def redirected(
    sql: str, lead: Callable[[Mention], tuple[str, str] | None], *, case_matters: bool
) -> str:
    """Replace each table for which `lead` gives other SQL, and the name that it is known by.

    That name becomes its alias if it needs one, as for `orders.id` or a subquery. A column such as
    `public.orders.id` follows its table.
    """
    found = list(mentions(sql, case_matters=case_matters))
    qualifiers = {each.parts[0] for each in found if len(each.parts) == 2 and not each.is_table}
    for each in reversed(found):
        end, led = each.end, lead(each)
        is_column = not led and len(each.parts) > 2 and not each.is_table
        if is_column:
            led = lead(Mention(each.parts[:-1], each.start, end, False, False))
        if not led:
            continue
        text, name = led
        alias = '"' + name.replace('"', '""') + '"'
        is_aliased = text.startswith("(") or (name if case_matters else name.lower()) in qualifiers
        if is_column:
            column = re.findall(rf"{PART}|\*", sql[each.start : end])[-1]
            text = f"{alias if is_aliased else text}.{column}"
        elif is_aliased and each.lacks_alias:
            text = f"{text} as {alias}"
        sql = sql[: each.start] + text + sql[end:]
    return sql
