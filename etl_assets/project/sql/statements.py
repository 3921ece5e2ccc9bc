"""Finds binds, `@staged` and the ends of statements in SQL, leaving strings and comments alone."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache

from etl_assets.dialects import POSTGRES_QUOTING, Dialect
from etl_assets.errors import EtlError

_MARKS = r"""(?P<mark>(?<![:\w'"]):[^\W\d]\w*|(?<![@\w])@(?:staged|published)\b|;)"""
"""A colon that follows a quote ends a key, as in `{'id':id}`, and begins no bind."""
_COMMENT = ("--", "/*", "#")
_RUN_COMMENT = ("/*!", "/*M!")
"""MariaDB and MySQL run what is in these."""
_TOKEN = re.compile(r"\w+|\S")
_FIELD = re.compile(r"((?<=\.)\w+|\b\w+(?=\s*:(?!:)))")
"""As in `document.userId`, `{userId: 7}` and `userId := 7`."""
_HAS_BODY = re.compile(
    r"\s*(create\b[^(]*?\b(trigger|function|procedure|event)\b|begin\s+not\s+atomic)", re.I
)
_BLOCK_WORDS = re.compile(
    r"\b(?:(begin|case)|end\s+(?:if|loop|while|repeat|for)|(end)(?:\s+case)?)\b", re.I
)

# T-SQL's words. The same letters after @, # or a dot are a name.
_WORD = r"(?<![\w@#$.])(?:{})(?![\w@#$])"
_TSQL_BLOCK_WORDS = re.compile(
    _WORD.format(r"(case|begin(?!\s+(?:tran|distributed|dialog|conversation)))")
    + "|"
    + _WORD.format(r"(end)(?!\s+conversation)"),
    re.IGNORECASE,
)
_REACHES_ON = re.compile(_WORD.format("declare|return"), re.IGNORECASE)
_LOOKS_BACK = re.compile(
    _WORD.format("goto|scope_identity|rowcount_big|@@rowcount|@@error"), re.IGNORECASE
)
_MERGE = re.compile(_WORD.format("merge"), re.IGNORECASE)
_ELSE = re.compile(r"\s*else\b", re.IGNORECASE)
_ROUTINE = re.compile(
    r"\s*(create(\s+or\s+alter)?|alter)\s+(proc|procedure|function|trigger)\b", re.IGNORECASE
)
_AS_BEGIN = re.compile(r"\bas\s+begin\b(?!\s+(tran|try|distributed))", re.IGNORECASE)
_GO = r"(?P<go>^[ \t]*[gG][oO](?:[ \t]+(?P<times>[1-9]\d*))?[ \t\r]*(?=$|--|/\*))"

_NULL_IDIOMS = re.compile(
    r"\bcoalesce\s*\(\s*:(?P<defaulted>\w+)\s*,\s*(?P<default>'[^']*')\s*\)"
    r"|(?<![:\w]):(?P<tested>\w+)(?=\s+is\s+(?:not\s+)?null\b)|" + "|".join(POSTGRES_QUOTING),
    re.IGNORECASE | re.DOTALL,
)


@cache
def _scanner(dialect: Dialect) -> re.Pattern[str]:
    return re.compile("|".join([*dialect.quoting, _MARKS]), re.DOTALL)


def marks(sql: str, dialect: Dialect) -> set[str]:
    """Find the `:name` and `@name` words of the SQL."""
    return {match["mark"] for match in _scanner(dialect).finditer(sql) if match["mark"]} - {";"}


def substitute(sql: str, dialect: Dialect, replace: Callable[[str], str | None]) -> str:
    """Replace each `:name` and `@name` for which `replace` has an answer."""

    def each(match: re.Match[str]) -> str:
        return (replace(match[0]) if match["mark"] and match[0] != ";" else None) or match[0]

    return _scanner(dialect).sub(each, sql)


def typed_for_postgres(sql: str, binds: Mapping[str, object]) -> str:
    """Rewrite the two usual tests for a NULL bind so that PostgreSQL can tell their types.

    It takes `coalesce(NULL, '2000-01-01')` for text, which compares with no timestamp, and finds
    no type at all for a string in `:cursor is null`.
    """

    def each(match: re.Match[str]) -> str:
        if match["defaulted"] in binds and binds[match["defaulted"]] is None:
            return f" {match['default']} "
        if isinstance(binds.get(match["tested"]), str):
            return f"cast({match[0]} as text)"
        return match[0]

    return _NULL_IDIOMS.sub(each, sql)


def split(sql: str, dialect: Dialect) -> list[str]:
    """Split a script into statements, without their semicolons.

    A routine or trigger whose body is not quoted holds semicolons of its own, so it runs to the
    END that matches its BEGIN. In T-SQL, what must be sent together stays together.
    """
    pieces: Iterator[str]
    if dialect.runs_batches:
        pieces = (piece for batch in _batches(sql, dialect) for piece in _units(batch, dialect))
    else:
        pieces = _pieces(sql, dialect)
    return [piece for piece in pieces if code(piece, dialect).strip()]


def one(sql: str, dialect: Dialect) -> str:
    """Return a query without its semicolon, and refuse several statements."""
    batches = _batches(sql, dialect) if dialect.runs_batches else [sql]
    pieces = [p for batch in batches for p in _pieces(batch, dialect) if code(p, dialect).strip()]
    if len(pieces) != 1:
        raise EtlError.value_free(f"its SQL must be one statement, not {len(pieces)}.")
    return pieces[0]


def code(sql: str, dialect: Dialect) -> str:
    """Drop the SQL's comments, and empty whatever is quoted."""
    return _scanner(dialect).sub(
        lambda match: match["mark"] or (" " if match[0].startswith(_COMMENT) else "''"), sql
    )


def uncommented(sql: str, dialect: Dialect) -> str:
    return _scanner(dialect).sub(lambda m: " " if m[0].startswith(_COMMENT) else m[0], sql)


def tokens(sql: str, dialect: Dialect) -> list[str]:
    """List the SQL's words and signs, which its layout, comments and letter case do not change."""
    found, start = list[str](), 0
    for match in _scanner(dialect).finditer(sql):
        found += _words(sql[start : match.start()], dialect)
        is_comment = match[0].startswith(_COMMENT) and not match[0].startswith(_RUN_COMMENT)
        if not is_comment and match[0] != ";":
            found.append(match[0])
        start = match.end()
    return found + _words(sql[start:], dialect)


def _words(code: str, dialect: Dialect) -> list[str]:
    parts = _FIELD.split(code) if dialect.names_fields else [code]
    return _TOKEN.findall("".join(p if at % 2 else p.lower() for at, p in enumerate(parts)))


def _pieces(sql: str, dialect: Dialect) -> Iterator[str]:
    start = since = depth = 0
    for match in _scanner(dialect).finditer(sql):
        if match[0] == ";":
            words, since = code(sql[since : match.start()], dialect), match.end()
            if depth > 0 or _HAS_BODY.match(words):
                depth += sum(bool(a) - bool(z) for a, z in _BLOCK_WORDS.findall(words))
            if depth <= 0:
                yield sql[start : match.start()]
                start, depth = since, 0
    yield sql[start:]


def _batches(sql: str, dialect: Dialect) -> Iterator[str]:
    """Cut a T-SQL script at its lines that say GO, which the server itself does not know."""
    start = 0
    for match in re.finditer("|".join([*dialect.quoting, _GO]), sql, re.DOTALL | re.MULTILINE):
        if match["go"]:
            yield from [sql[start : match.start()]] * int(match["times"] or 1)
            start = match.end()
    yield sql[start:]


def _units(batch: str, dialect: Dialect) -> Iterator[str]:
    """Cut a T-SQL batch at each semicolon at which that changes no meaning.

    The server compiles all that it is sent at once, so a statement could not use a column that
    the one before it has added. But a block is whole, an ELSE needs its IF, and a variable, a
    RETURN and the body of a routine reach to the end of the batch. MERGE needs its semicolon.
    A batch that refers to an earlier statement, as SCOPE_IDENTITY does, is not cut at all.
    """
    ends = [match.start() for match in _scanner(dialect).finditer(batch) if match[0] == ";"]
    if _LOOKS_BACK.search(code(batch, dialect)):
        ends = []
    start = since = depth = 0
    unit = ""
    for end, following in zip(ends, [*ends[1:], len(batch)], strict=False):
        words, since = code(batch[since:end], dialect), end + 1
        unit += f" {words}"
        depth += sum(bool(a) - bool(z) for a, z in _TSQL_BLOCK_WORDS.findall(words))
        if _ROUTINE.match(unit):
            if not _AS_BEGIN.search(unit):
                break
        elif _REACHES_ON.search(words):
            break
        if depth <= 0 and not _ELSE.match(code(batch[since:following], dialect)):
            yield _terminated(batch[start:end], dialect)
            start, depth, unit = since, 0, ""
    yield _terminated(batch[start:], dialect)


def _terminated(unit: str, dialect: Dialect) -> str:
    words = code(unit, dialect).rstrip()
    return f"{unit}\n;" if _MERGE.search(words) and not words.endswith(";") else unit
