"""Gives a staged table all that the table it replaces has, while readers still use that one."""

import re
from dataclasses import dataclass

from etl_assets.engines.catalog import free_index_name
from etl_assets.engines.names import PREFIX, shorten
from etl_assets.engines.plan import PublishPlan
from etl_assets.engines.postgres import row_security
from etl_assets.engines.postgres.catalog import PostgresCatalog, Records
from etl_assets.project.types import Name

_CONSTRAINTS = {"p": "primary key", "u": "unique"}
_LIST_OF_VARCHARS = re.compile(
    r"'(?:[^']|'')*'|"
    r"(ANY|ALL) \(\((ARRAY\[(?:'(?:[^']|'')*'::character varying(?:, )?)+\])\)::text\[\]\)"
)


def as_written(sql: str) -> str:
    """Remove the cast that the server prints in `v IN ('a')`, and would not take back as is."""
    return _LIST_OF_VARCHARS.sub(lambda m: f"{m[1]} ({m[2]})" if m[1] else m[0], sql)


@dataclass(frozen=True)
class _Index:
    """An index to build, as `PostgresCatalog.indexes` describes one."""

    name: str
    body: str
    is_unique: bool = False
    kind: str | None = None
    """The kind of constraint that it serves: p, u or x."""
    exclusion: str | None = None
    timing: str = ""
    clustered: bool = False
    comment: str | None = None
    constraint_comment: str | None = None


class TableClone:
    """A staged table on its way to the definition of the published one."""

    def __init__(self, catalog: PostgresCatalog, plan: PublishPlan, sequences: Records) -> None:
        """Ask for both tables' definitions. In a batch, all of these share a round trip."""
        self.catalog, self.session, self.plan = catalog, catalog.session, plan
        request, exists = plan.request, plan.current is not None
        self._staged = self.session.table(request.staged)
        self._sequences = sequences
        self._indexes = catalog.indexes(request.target) if exists else []
        self._checks = catalog.checks(request.target) if exists else []
        self._columns = catalog.column_details(request.target) if exists else []
        self._details = catalog.table_details(request.target) if exists else []
        self._staged_indexes = catalog.indexes(request.staged)
        self._inherits = not request.as_staged

    def prepare(self) -> None:
        """Give the staged table the published one's constraints, indexes, comments and owner."""
        self._final_names: dict[str, str] = {}
        self.session.execute(row_security.opening(self._staged))
        self._prepare_columns()
        self._prepare_indexes()
        self._name_not_nulls()
        for details in self._details:
            if details.options and self._inherits:
                self._alter(f"set ({', '.join(details.options)})")
            self._comment(f"table {self._staged}", details.comment if self._inherits else None)
            self._alter(f"owner to {details.owner}")
        # Statistics survive the rename, so no reader meets the table without them.
        self.session.execute(f"analyze {self._staged}")

    def respelled(self) -> str | None:
        """Name a check, index or default that the server did not take back as it was."""
        catalog, staged = self.catalog, self.plan.request.staged
        before = {c.name: c.definition for c in self._checks}
        before |= {c.name: c.default for c in self._columns if c.default}
        before |= {i.name: i.body for i in self._indexes if "::" in i.body}
        if not (before and self._inherits) or self.plan.changes.retyped:
            return None
        after = {c.name: c.definition for c in catalog.checks(staged)}
        after |= {c.name: c.default for c in catalog.column_details(staged) if c.default}
        after |= {self._final_names.get(i.name): i.body for i in catalog.indexes(staged)}
        return next((name for name, text in before.items() if after.get(name, text) != text), None)

    def _name_not_nulls(self) -> None:
        catalog, request, quote = self.catalog, self.plan.request, self.session.quote
        published = catalog.not_nulls(request.target) if self.plan.current else []
        staged = catalog.not_nulls(request.staged)
        theirs = {constraint.columns[0]: constraint for constraint in published}
        for ours in staged:
            old = theirs.get(ours.columns[0])
            name = shorten(self.session, f"{request.target.table}_{ours.columns[0]}_not_null")
            if old and not old.name.startswith(PREFIX):
                name = old.name
            if name != ours.name:
                self._alter(f"rename constraint {quote(ours.name)} to {quote(name)}")
            if old:
                self._comment(f"constraint {quote(name)} on {self._staged}", old.comment)

    def handover(self, old: Name) -> list[str]:
        """List the statements that close the old table, free its index names and cut its ties."""
        session, table = self.session, self.session.table(old)
        target = session.table(self.plan.request.target)
        statements = [
            f"alter sequence {sequence.name} owned by {target}.{session.quote(sequence.column)}"
            for sequence in self._sequences
            if sequence.owned and self._inherits and self._survives([sequence.column])
        ]
        constraints = [*(index for index in self._indexes if index.kind), *self._checks]
        actions = [f"drop constraint {session.quote(each.name)}" for each in constraints]
        actions += [
            f"alter {session.quote(c.name)} drop default" for c in self._columns if c.default
        ]
        statements += [f"alter table {table} {', '.join(actions)}"] if actions else []
        statements.append(row_security.closing(table))
        plain = [Name(old.schema, index.name) for index in self._indexes if not index.kind]
        return statements + [f"drop index {session.table(index)}" for index in plain]

    def naming(self) -> list[str]:
        """List the statements that name the new indexes, and with them their constraints."""
        session, schema = self.session, self.plan.request.target.schema
        return [
            f"alter index {session.table(Name(schema, name))} rename to {session.quote(final)}"
            for name, final in self._final_names.items()
        ]

    def _survives(self, columns: list[str]) -> bool:
        return all(name in self.plan.staged.columns for name in columns)

    def _alter(self, action: str) -> None:
        self.session.execute(f"alter table {self._staged} {action}")

    def _comment(self, subject: str, text: str | None) -> None:
        if text:
            self.session.execute(f"comment on {subject} is {self.session.literal(text)}")

    def _prepare_columns(self) -> None:
        quote, required = self.session.quote, self.plan.changes.required
        for column in self.plan.staged.loadable:
            if column.required != (column.name in required):
                verb = "drop" if column.required else "set"
                self._alter(f"alter {quote(column.name)} {verb} not null")
        if not self._inherits:
            return
        for old in self._columns:
            if self._survives([old.name]):
                name = quote(old.name)
                if old.default:
                    self._alter(f"alter {name} set default {old.default}")
                if old.statistics is not None:
                    self._alter(f"alter {name} set statistics {old.statistics}")
                if old.options:
                    self._alter(f"alter {name} set ({', '.join(old.options)})")
                self._comment(f"column {self._staged}.{name}", old.comment)
        for check in self._checks:
            if self._survives(check.columns):
                self._alter(f"add constraint {quote(check.name)} {as_written(check.definition)}")
                self._comment(f"constraint {quote(check.name)} on {self._staged}", check.comment)

    def _wanted_indexes(self) -> list[_Index]:
        changes, current = self.plan.changes, self.plan.current
        same_key = current is not None and current.key == changes.key
        if not self._inherits:
            own = [_Index(name, self._body(tuple(i))) for name, i in changes.owned.indexes.items()]
            if changes.key and changes.key != self.plan.staged.key:
                name = shorten(self.session, f"{self.plan.request.target.table}_pkey")
                own.append(_Index(name, self._body(changes.key), is_unique=True, kind="p"))
            return own
        wanted = [
            _Index(**{field: getattr(index, field) for field in _Index.__dataclass_fields__})
            for index in self._indexes
            if index.valid
            and self._survives(index.columns)
            and index.name not in changes.old_indexes
            and (same_key or index.kind != "p")
        ]
        if changes.key and not same_key:
            name = free_index_name(self.catalog, self.plan.request.target, "pkey")
            wanted.append(_Index(name, self._body(changes.key), is_unique=True, kind="p"))
        return wanted + [_Index(name, self._body(i)) for name, i in changes.new_indexes.items()]

    def _body(self, columns: tuple[str, ...]) -> str:
        """Spell an index as the catalog would, so that the key check's own is recognized."""
        sql = "select quote_ident(name) from unnest(cast(:names as text[])) name"
        names = [row[0] for row in self.session.rows(sql, names=list(columns))]
        return f"USING btree ({', '.join(names)})"

    def _prepare_indexes(self) -> None:
        session, staged = self.session, self.plan.request.staged
        spare = {(i.is_unique, i.body): i.name for i in self._staged_indexes}
        for number, index in enumerate(self._wanted_indexes()):
            ready = None if index.exclusion else spare.pop((index.is_unique, index.body), None)
            name = ready or shorten(self.session, f"{staged.table}_{number}")
            quoted = session.quote(name)
            if index.exclusion:
                self._alter(f"add constraint {quoted} {as_written(index.exclusion)}")
            elif not ready:
                kind = "unique index" if index.is_unique else "index"
                session.execute(
                    f"create {kind} {quoted} on {self._staged} {as_written(index.body)}"
                )
            if constraint := _CONSTRAINTS.get(index.kind or ""):
                self._alter(f"add {constraint} using index {quoted}{index.timing}")
            if index.clustered:
                self._alter(f"cluster on {quoted}")
            self._comment(f"index {session.table(Name(staged.schema, name))}", index.comment)
            self._comment(f"constraint {quoted} on {self._staged}", index.constraint_comment)
            self._final_names[name] = index.name
        for name in spare.values():
            if self._inherits:
                session.execute(f"drop index {session.table(Name(staged.schema, name))}")
            elif name.startswith(staged.table):  # The server has named it after its table.
                final = self.plan.request.target.table + name.removeprefix(staged.table)
                self._final_names[name] = shorten(session, final)
