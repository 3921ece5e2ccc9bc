"""Sorts the statements of a model's hooks and macros, so that none changes the published table.

In dbt `this` is the new table as soon as it is built. Here it is that only after the tests. So what
changes its rows or columns runs on the staged ones, where the tests see the result. What else
follows the build waits for the swap, and runs in its transaction. If that reads rows which a later
hook changes, it gets a copy of them.
"""

import re
from collections.abc import Callable

from etl_assets.errors import DatabaseError, EtlError
from etl_assets.features.dbt.backend import Answer
from etl_assets.features.dbt.mentions import PART, Mention, mentions, redirected
from etl_assets.features.dbt.notes import Notes
from etl_assets.features.dbt.routines import BUILDS_SQL, Routines, texts_in
from etl_assets.features.dbt.session import DbtSession
from etl_assets.project.types import Name

_QUERY = re.compile(
    r"[\s(]*(select|with|values|table|show|explain|from|describe|summarize|(un)?pivot)\b",
    re.IGNORECASE,
)
_SETTING = re.compile(r"set\s+(session\s+(?!auth)|local\s+)?(?!constraints\b)", re.IGNORECASE)
_INSERT = r"insert\s+(?:or\s+\w+\s+)?into"
_SUBJECT = re.compile(
    r"(?:create\s+(?:or\s+replace\s+)?(?P<temporary>temp(?:orary)?\s+)?(?:unlogged\s+)?"
    r"(?:table|view|function|macro|procedure|type|sequence)(?:\s+if\s+not\s+exists)?"
    rf"|{_INSERT}|update|delete\s+from|truncate(?:\s+table)?|drop\s+table(?:\s+if\s+exists)?)"
    rf"\s+(?:{PART}\.)*(?P<name>{PART})",
    re.IGNORECASE,
)
"""Finds what a statement makes or writes."""
_WRITING = (
    rf"(?:{_INSERT}|update|delete\s+from|merge\s+into|create\s+or\s+replace\s+table"
    r"|(?:truncate(?:\s+table)?|drop\s+table(?:\s+if\s+exists)?)(?:\s+[^,;]+,)*)"
)
_WRITING_ANY = re.compile(rf"\b{_WRITING}\s*(?:only\s+)?(?:\w+\.)?[%']", re.IGNORECASE)
"""SQL in a text, whose table is filled in as it runs."""
_DEFINING = re.compile(r"(alter|drop|create\s+(unique\s+)?index|grant|revoke|comment)\b", re.I)
_USING_ROWS = re.compile(
    r"(with|insert|update|delete|merge|copy|create\s+(or\s+replace\s+|unlogged\s+)?table\b.*?\bas)\b",
    re.IGNORECASE | re.DOTALL,
)
_CHANGING_COLUMNS = (
    r"\s+(?:(?:add|drop|rename)\s+(?!(?:constraint|primary|unique|foreign|check|exclude|to)\b)"
    rf"|alter\s+(?:column\s+)?{PART}\s+(?:set\s+data\s+)?type\b)"
)


def _spelled(name: str, case_matters: bool) -> str:
    """Match a name in quotes and, unless only those keep its letter case, without."""
    quoted = re.escape('"' + name.replace('"', '""') + '"')
    if case_matters:
        quoted = f"(?-i:{quoted})"
        if name != name.lower():
            return quoted
    return rf"(?:{quoted}|{re.escape(name)}(?![\w$]))"


class Hooks:
    """The routes for one model's statements. `all_rows` gives a table that stands for its own."""

    def __init__(
        self,
        dbt: DbtSession,
        table: Name,
        notes: Notes,
        *,
        spare: Name,
        is_rehearsal: bool,
        log: Callable[[str], None],
    ) -> None:
        self._dbt, self._notes, self._is_rehearsal, self._log = dbt, notes, is_rehearsal, log
        self.all_rows: Callable[[], Name | None] = lambda: None
        self.stand_in: Name | None = None
        """The table that has stood for the model's own, if one was needed."""
        self.takes_changes = True
        """False for a view, whose staged rows are not what will be published."""
        self.has_written = False
        self._spare: Name | None = spare
        """A free name for a table that lasts until the swap. There is only one."""
        self._temporary: set[str] = set()
        self._table, self._routines = table, Routines(dbt.session)

    def _this(self, statement: str) -> str:
        """Match the model's name as it may be written in a statement that is about to run."""
        backend, table = self._dbt.backend, self._table
        schema = "|".join(_spelled(s, backend.case_matters) for s in backend.spellings(table))
        name = _spelled(table.table, backend.case_matters)
        qualified = rf"""(?<![\w$."])(?:{PART}\s*\.\s*)?(?:{schema})\s*\.\s*{name}"""
        is_bare = re.search(rf"""(?<![\w$."]){name}""", statement, re.IGNORECASE)
        if is_bare and not self._is_hidden() and backend.is_on_search_path(table):
            return f"(?:{qualified}|{name})"
        return qualified

    def _is_hidden(self) -> bool:
        return self._table.table.lower() in self._temporary

    def _change(self, statement: str) -> re.Pattern[str]:
        this = self._this(statement)
        return re.compile(
            rf"(\b{_WRITING}\s*(?:only\s+)?)(?<!\w){this}(?!\.)"
            rf"|(\bcopy\s+){this}(?=\s*(?:\([^)]*\))?\s*from\b)"
            rf"|(\balter\s+table\s+(?:if\s+exists\s+)?(?:only\s+)?){this}(?={_CHANGING_COLUMNS})",
            re.IGNORECASE,
        )

    def _may_name(self, statement: str) -> bool:
        """Tell cheaply whether the patterns, which are slow to compile, are needed."""
        return _words(self._table.table) <= _words(statement)

    def _changes_rows(self, statement: str) -> bool:
        return self._may_name(statement) and bool(self._change(statement).search(statement))

    def _require_no_hidden_change(self, statement: str) -> None:
        """Refuse what would write the table by a name that cannot be led to the staged rows."""
        if _DEFINING.match(statement) or statement.lower().startswith("create"):
            return
        is_given = self._may_name(texts_in(statement))
        own = [("a hook's DO", statement)] if statement.lower().startswith("do") else []
        called = ((f"{name}()", text) for name, text in self._routines.behind(statement))
        for name, text in (*own, *called):
            builds = is_given and BUILDS_SQL.search(text) and _WRITING_ANY.search(text)
            if builds or (text is not statement and self._changes_rows(text)):
                raise EtlError.value_free(
                    f"{name} would change the published rows, and no test would see that first. "
                    "Put its statement into the hook, or list the model under `unchecked`."
                )

    def _changes_definition(self, statement: str) -> bool:
        if not (_DEFINING.match(statement) and self._may_name(statement)):
            return False
        return bool(re.search(rf"\s{self._this(statement)}", statement, re.IGNORECASE))

    def redirected(self, sql: str) -> str:
        """Lead SQL to the table that stands for the model's own, if one does."""
        if not self.stand_in:
            return sql
        return self._led_to(";\n".join(self._dbt.statements(sql)), self.stand_in)

    def _led_to(self, sql: str, table: Name) -> str:
        name = self._dbt.session.table(table)
        sql = redirected(
            sql,
            lambda mention: (name, self._table.table) if self._is_own(mention) else None,
            case_matters=self._dbt.backend.case_matters,
        )
        # What is left is in quotes, as for EXECUTE.
        return self._change(sql).sub(lambda match: "".join(match.groups("")) + name, sql)

    def _is_own(self, mention: Mention) -> bool:
        if len(mention.parts) == 1 and self._is_hidden():
            return False
        return self._dbt.backend.is_named(self._table, mention)

    def _mentions(self, sql: str) -> bool:
        return any(map(self._is_own, mentions(sql, case_matters=self._dbt.backend.case_matters)))

    def while_compiling(self, sql: str) -> Answer:
        """Run what a macro sends while the model is compiled. The model may rest on it."""
        return self._early(sql, may_skip=False)

    def before_build(self, sql: str) -> Answer:
        return self._early(sql, may_skip=True)

    def _early(self, sql: str, *, may_skip: bool) -> Answer:
        answer = Answer()
        for statement in self._dbt.statements(sql):
            self._require_no_hidden_change(statement)
            if self._changes_rows(statement) and (table := self.all_rows()):
                answer = self._write(statement, table)
            elif self._changes_definition(statement):
                self._notes.before.append(statement)
            else:
                answer = self._run(self.redirected(statement), may_skip=may_skip)
        return answer

    def after_build(self, sql: str, waiting: list[str], *, is_asked: bool = False) -> Answer:
        """Run a post-hook's SQL, or add it to those `waiting`. A macro `is_asked` for rows."""
        answer = Answer()
        for statement in self._dbt.statements(sql):
            self._require_no_hidden_change(statement)
            subject = _SUBJECT.match(statement)
            is_temporary = (subject and subject["temporary"]) or self._temporary & _words(statement)
            if setting := _SETTING.match(statement):
                self._dbt.run(statement)
                waiting.append(self._dbt.backend.as_local(statement, statement[setting.end() :]))
            elif self._changes_rows(statement):
                if not self.takes_changes:
                    raise EtlError.value_free(
                        "a post-hook writes through the view, which no test would see. "
                        "Give that hook to a table."
                    )
                self._run_needed(statement)
                self._keep_rows_for_waiting()
                answer = self._write(statement, self._staged())
            elif is_temporary or (is_asked and _QUERY.match(statement)):
                self._run_needed(statement)
                answer = self._run(self._on_staged(statement), may_skip=not is_asked)
            else:
                waiting.append(statement)
        return answer

    def granting_and_commenting(self, sql: str) -> Answer:
        """Have dbt's own statements for `grants` and `persist_docs` wait for the swap."""
        if _QUERY.match(sql):
            return self._dbt.run(sql)
        self._notes.after += self._dbt.statements(sql)
        return Answer()

    def _staged(self) -> Name:
        table = self.all_rows()
        assert table
        return table

    def _on_staged(self, statement: str) -> str:
        return self._led_to(statement, self._staged()) if self._mentions(statement) else statement

    def _run_needed(self, statement: str) -> None:
        """Run the waiting statements that make or write something which this one names."""
        needed, words = [], _words(statement)
        for waiting in (self._notes.afterwards, self._notes.after):
            for earlier in waiting[::-1]:
                if (subject := _SUBJECT.match(earlier)) and _words(subject["name"]) <= words:
                    waiting.remove(earlier)
                    needed.append(earlier)
                    words |= _words(earlier)
        for earlier in reversed(needed):
            self._run(self._on_staged(earlier), may_skip=True)

    def _keep_rows_for_waiting(self) -> None:
        """Lead the waiting statements that read the model's rows to a copy of those, as of now."""
        notes, dbt = self._notes, self._dbt

        def reads_rows(statement: str) -> bool:
            return bool(_USING_ROWS.match(statement)) and self._mentions(statement)

        if self._is_rehearsal or not any(map(reads_rows, notes.after + notes.afterwards)):
            return
        if not self._spare or any(map(reads_rows, notes.afterwards)):
            raise EtlError.value_free(
                "a post-hook that waits for the swap reads rows that a later one changes. They "
                "are kept for it only once, and only within the transaction. Put the hooks that "
                "read `this` next to each other, or list the model under `unchecked`."
            )
        copy, self._spare = self._spare, None
        dbt.engine.staging.build(copy, f"select * from {dbt.session.table(self._staged())}", {}, ())
        notes.after[:] = [self._led_to(s, copy) if reads_rows(s) else s for s in notes.after]

    def _write(self, statement: str, table: Name) -> Answer:
        """Run a statement that changes the model's rows or columns on a table of ours."""
        dbt, self.stand_in, self.has_written = self._dbt, table, True
        is_ddl = statement.lower().startswith(("alter", "drop", "create"))
        if is_ddl or not dbt.session.settings.guards_production:
            return dbt.run(self._led_to(statement, table))
        # In an environment it must write nothing else, and only temporary tables allow for that.
        own, copy = dbt.session.table(table), Name(None, "_etl_hooked")
        dbt.run(f"create temporary table {copy.table} as table {own}")
        answer = dbt.run_reading(self._led_to(statement, copy))
        dbt.run(f"truncate {own}; insert into {own} table {copy.table}; drop table {copy.table}")
        return answer

    def _run(self, statement: str, *, may_skip: bool) -> Answer:
        """Run a statement now. In a trial or an environment, it may write no lasting table."""
        dbt, subject = self._dbt, _SUBJECT.match(statement)
        if subject and subject["temporary"]:
            self._temporary |= _words(subject["name"])
        is_own = subject and _words(subject["name"]) <= self._temporary
        if not self._is_rehearsal or is_own or _SETTING.match(statement):
            return dbt.run(statement)
        try:
            with dbt.backend.reading_only():
                return dbt.run(statement)
        except DatabaseError as error:
            if not (may_skip and error.code in dbt.backend.not_read_only):
                raise
        self._log(f"A hook's {statement.split()[0].upper()} is left out, as this is no real build.")
        return Answer()


def _words(sql: str) -> set[str]:
    return set(re.findall(r"[\w$]+", sql.lower()))
