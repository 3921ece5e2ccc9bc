"""What running dbt's SQL takes of a database. Each adapter that is supported has a subclass."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, ClassVar, NamedTuple

from etl_assets.engines import Engine
from etl_assets.engines.plan import PublishRequest
from etl_assets.engines.session import rolled_back
from etl_assets.errors import DatabaseError
from etl_assets.features.dbt.mentions import Mention
from etl_assets.features.dbt.notes import Notes
from etl_assets.project.dbt.process import Link
from etl_assets.project.dbt_manifest import Manifest
from etl_assets.project.types import Name

Action = Callable[[], object]


class Answer(NamedTuple):
    """What a cursor has after a statement."""

    description: Sequence[tuple[str, int | str]] | None = None
    rows: Sequence[tuple[Any, ...]] = ()
    count: int = -1  # type: ignore[assignment]
    status: str = "OK"


class Backend(ABC):
    """One session of ours, as dbt's statements and their publication need it."""

    exists_already: ClassVar[Collection[str]]
    """The errors of making a constraint, an index or the like that is there."""
    not_read_only: ClassVar[Collection[str]]
    """The errors of a statement that `reading_only` has stopped."""
    temporary_schema: ClassVar[str]
    placeholder: ClassVar[str]
    """What stands for a value in dbt's statements."""
    case_matters: ClassVar[bool]
    """Whether names in quotes differ by their letter case."""

    def __init__(self, engine: Engine, manifest: Manifest) -> None:
        self.engine, self.session, self.manifest = engine, engine.session, manifest

    @abstractmethod
    def other_database(self, link: Link) -> str | None:
        """Say where dbt's profile leads, unless that is the session's database."""

    def conversation(self) -> AbstractContextManager[None]:
        """Surround all of dbt's statements, so that their settings and temporary tables last."""
        return nullcontext()

    @abstractmethod
    def run(self, sql: str) -> Answer:
        """Run statements as they are written, and give the last result as dbt's driver would."""

    def run_at_start(self, sql: str) -> Answer:
        """Run the statements of `on-run-start`."""
        return self.run(sql)

    @abstractmethod
    def with_values(self, sql: str, values: Any) -> str:
        """Write a statement's values into its text."""

    def literal(self, value: Any) -> str:
        return self.with_values(self.placeholder, [value])

    @abstractmethod
    def use_dbt_settings(self, *, is_local: bool) -> None:
        """Take the settings of dbt's sessions.

        Those that are local end with the transaction or, at the latest, with the conversation.
        """

    def as_local(self, statement: str, assignment: str) -> str:
        """Give a hook's SET as the swap is to run it. `assignment` is what follows its scope."""
        return statement

    def spellings(self, table: Name) -> Sequence[str]:
        """List what may stand for a table's schema in SQL."""
        return [table.schema or ""]

    def is_named(self, table: Name, mention: Mention) -> bool:
        """Tell whether a name in SQL would lead to this table now, if the table existed."""
        *schemas, name = mention.parts
        fold = str if self.case_matters else str.lower
        if name != fold(table.table):
            return False
        if schemas:
            return schemas[-1] in map(fold, self.spellings(table))
        return mention.is_table and self.is_on_search_path(table)

    def is_on_search_path(self, table: Name) -> bool:
        """Tell whether a table's bare name would lead to it, and to none in an earlier schema."""
        having = "select table_schema from information_schema.tables where table_name = "
        taken = {schema for (schema,) in self.run(having + self.literal(table.table)).rows}
        searched = "select unnest(current_schemas(false) || current_schemas(true))"
        path = [schema for (schema,) in self.run(searched).rows]
        return next((s for s in path if s == table.schema or s in taken), None) == table.schema

    def abandon_transaction(self) -> None:
        """Roll back what dbt has begun and not committed."""
        with self.session.translating():
            self.session.raw.rollback()

    def building(self, *, is_rehearsal: bool) -> AbstractContextManager[None]:
        """Surround what dbt does in a model's transaction."""
        return self.session.transaction()

    def testing(self) -> AbstractContextManager[None]:
        """Surround a data test, which is to leave nothing behind."""
        return rolled_back(self.session)

    @abstractmethod
    def reading_only(self) -> AbstractContextManager[None]:
        """Let statements write only temporary tables."""

    @abstractmethod
    def create_temporary_view(self, name: str, spare_name: str, select: str) -> Name:
        """Make a view under this name or, if that would hide a table, under the spare one."""

    @abstractmethod
    def create_like(self, name: Name, model: Name, *, is_unlogged: bool) -> None:
        """Make an empty table with another's columns, and what an INSERT would meet in them."""

    def identities(self, table: Name) -> dict[str, str]:
        """Give the sequence of each column that numbers a table's rows, and takes no UPDATE."""
        return {}

    def naming_sequences(self, staging: Name, target: Name) -> list[str]:
        """Write the statements that name a staged table's sequences after its target."""
        return []

    def rewriting_triggers(self, table: Name) -> list[str]:
        """Name the triggers that may change or skip a row while it is written."""
        return []

    def is_stored_as(self, view: Name, select: str) -> bool:
        """Tell whether a materialized view, if it exists, has this query."""
        return True

    def fingerprint(self, table: Name) -> str:
        """Give what `has_changed` needs to know of a table's rows as they are now."""
        return ""

    @abstractmethod
    def has_changed(self, table: Name, staging: Name, fingerprint: str) -> bool:
        """Tell whether a table has been written since a load was staged."""

    def detach(self, staging: Name, target: Name, notes: Notes) -> None:  # noqa: B027
        """Take off a staged table what would hinder its swap, and note it for afterwards."""

    @abstractmethod
    def clearing(self, request: PublishRequest, own: Collection[Name]) -> list[Action]:
        """List what drops the things that dbt drops with a table which it replaces.

        Among them are the foreign keys by which dbt's `own` tables point at it. Each model's build
        makes those again.
        """

    def outwait_old_readers(self, request: PublishRequest) -> None:  # noqa: B027
        """Wait, before any lock is taken, for the readers that would see the staged table empty."""

    @abstractmethod
    def may_break_views(self, table: Name, columns: Sequence[str]) -> bool:
        """Tell whether views need care when these columns go, or change their types."""

    @abstractmethod
    def minding_views(
        self,
        request: PublishRequest,
        other_select: Callable[[Name], str | None],
        give_up: Callable[[Name, DatabaseError], None],
    ) -> AbstractContextManager[None]:
        """Surround a swap, within its transaction, and `give_up` each view that it has broken."""

    @abstractmethod
    def before_post_hooks(self, target: Name, notes: Notes) -> None:
        """Get ready for the statements that have waited for the swap, within its transaction."""
