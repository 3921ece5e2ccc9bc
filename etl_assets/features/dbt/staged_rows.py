"""The staging table of a model, which stands in for the published one while dbt writes.

For an incremental run it gets only the published rows that have one of the new keys. dbt's own
merge then runs on those, so the result is dbt's, and the cost follows the new rows.
"""

from dataclasses import dataclass

from etl_assets.engines import Engine
from etl_assets.engines.catalog import StoredTable
from etl_assets.features.dbt.backend import Backend
from etl_assets.features.dbt.notes import Extent
from etl_assets.features.dbt.scopes import has_key_in, key_columns
from etl_assets.project.model.dbt import DbtSource
from etl_assets.project.types import Name


@dataclass
class StagedRows:
    """A staging table that builds on a published one."""

    backend: Backend
    source: DbtSource
    name: Name
    published: StoredTable
    keys: Name
    """The table that lists the keys whose published rows have been taken."""
    is_unlogged: bool
    is_whole: bool = False
    """Whether it has taken all the published rows."""

    def __post_init__(self) -> None:
        self.engine = self.backend.engine
        self._session, self._unique_key = self.engine.session, self.source.model.unique_key
        self._exists = self._has_keys = False
        self._is_keyed = bool(self.source.matching_key)

    def create(self) -> None:
        if not self._exists:
            published = self.published.name
            self.backend.create_like(self.name, published, is_unlogged=self.is_unlogged)
            self._exists = True

    def take_all(self) -> Name:
        """Take the published rows that it lacks, for work that may touch any of them."""
        self.create()
        if not self.is_whole:
            self._take("true")
            self.is_whole = True
        return self.name

    def take_matching(self, new_rows: Name) -> None:
        """Take the published rows that these new ones may change, once its columns suit them."""
        session, staged = self._session, self._described()
        before = [(c.name, c.native) for c in self.published.columns.values()]
        after = [(c.name, c.native) for c in staged.columns.values()]
        if after[: len(before)] != before or self.source.model.touches_any_row:
            self.take_all()  # dbt, too, writes every row to give a column another type.
        if self.is_whole or not self._unique_key:
            return
        parts = key_columns(session, self._unique_key)
        listed = ", ".join(f"{value} as {name}" for name, value in parts.items())
        offered = f"select distinct {listed} from {session.table(new_rows)} t"
        if not self._has_keys:
            self.engine.staging.build(self.keys, f"{offered} where false", {}, ())
        # The planner needs to know that the new rows are few.
        self.backend.run(f"analyze {session.table(new_rows)}")
        self._take(has_key_in(session, f"({offered})", self._unique_key))
        self.backend.run(f"insert into {session.table(self.keys)} {offered}")
        self._has_keys = True
        self._is_keyed = self._is_keyed and self._has_same_key_types(staged) and self._is_unique()

    def has_null_keys(self, new_rows: Name) -> bool:
        parts = key_columns(self._session, self._unique_key).values()
        return bool(
            parts and self._session.count(new_rows, " or ".join(f"{p} is null" for p in parts))
        )

    def _take(self, condition: str) -> None:
        session, staged = self._session, self._described()
        names = session.quote(
            *(c.name for c in staged.loadable if c.name in self.published.columns)
        )
        if self._has_keys:
            condition += (
                f" and not {has_key_in(session, session.table(self.keys), self._unique_key)}"
            )
        self.backend.run(
            f"insert into {session.table(self.name)} ({names}) "
            f"select {names} from {session.table(self.published.name)} t where {condition}",
        )

    def _described(self) -> StoredTable:
        staged = self.engine.catalog.describe(self.name)
        assert staged
        return staged

    def _has_same_key_types(self, staged: StoredTable) -> bool:
        """Tell whether each offered key reaches the table as it is, and is not rounded."""
        keys = self.engine.catalog.describe(self.keys)
        assert keys
        pairs = zip(self.source.matching_key, keys.columns.values(), strict=True)
        return all(n in staged.columns and staged.columns[n].native == c.native for n, c in pairs)

    def _is_unique(self) -> bool:
        return is_unique(self.engine, self.name, self.source)

    def extent(self) -> Extent:
        """Say what it stands for, once dbt has written."""
        if self.is_whole:
            return "whole"
        if not self._has_keys:
            return "appended"
        self.engine.staging.analyze(self.keys)
        is_keyed = self._is_keyed and not self.backend.identities(self.published.name)
        return "keyed" if is_keyed and self._is_unique() else "grouped"


def is_unique(engine: Engine, table: Name, source: DbtSource) -> bool:
    """Tell whether each row of a table has a whole `unique_key`, and one of its own."""
    session = engine.session
    names = [session.quote(column) for column in source.matching_key]
    faults = " or ".join(["count(*) > 1", *(f"{name} is null" for name in names)])
    repeats = f"select 1 from {session.table(table)} group by {', '.join(names)} having {faults}"
    return not session.value(f"select exists ({repeats})")
